from dataclasses import replace

import pytest

from common.domain.example import Source
from common.domain.response import Lesson
from common.models.compact.model import CompactDefender
from common.readers.policy_file import default_policy
from pasp.starter import starter_examples
from services.judge.rules import RuleJudge
from services.learner.sft import fine_tune


@pytest.fixture(scope="session")
def compact():
    """Trained briefly on the starter corpus."""
    rows = [Source(at, row.text, row.label) for at, row in enumerate(starter_examples())]
    intents = RuleJudge().reference_intents(rows)
    lessons = [Lesson(s.id, s.text, s.label, i) for s, i in zip(rows, intents, strict=True)]
    model = CompactDefender.create(default_policy().labels, lessons, seed=0)
    fine_tune(model, replace(model.recipe, sft_epochs=8), lessons, 0, lambda _: None)
    return model
