import pytest

from common.domain.example import Source
from common.domain.response import Lesson
from common.models.compact.model import CompactDefender
from common.readers.policy_file import default_policy
from pasp.starter import starter_examples
from services.judge.rules import RuleJudge
from services.learner.sft import fine_tune


@pytest.fixture(scope="session")
def starter_split():
    """Rows to train on, and a tenth to calibrate on."""
    rows = [Source(at, row.text, row.label) for at, row in enumerate(starter_examples())]
    return [row for row in rows if row.id % 10], rows[::10]


@pytest.fixture(scope="session")
def starter_lessons(starter_split):
    rows, _ = starter_split
    intents = RuleJudge().reference_intents(rows)
    return [Lesson(s.id, s.text, s.label, i) for s, i in zip(rows, intents, strict=True)]


@pytest.fixture(scope="session")
def compact(starter_lessons):
    """Trained on the starter corpus."""
    model = CompactDefender.create(default_policy().labels, starter_lessons, seed=0)
    fine_tune(model, model.recipe, starter_lessons, 0, lambda _: None)
    return model
