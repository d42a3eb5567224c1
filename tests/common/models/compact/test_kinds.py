"""The kinds of input that users trip on. The examples are model-written and never trained on."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

from common.decision.moderator import Moderator
from common.domain.verdict import Item
from common.readers.policy_file import default_policy
from services.learner.calibrating import calibrate

KINDS = defaultdict(list)
for line in Path(__file__).with_name("kinds.jsonl").read_text("utf-8").splitlines():
    example = json.loads(line)
    KINDS[example["kind"]].append(example)


@pytest.fixture(scope="module")
def mistakes(compact, starter_split):
    calibration = calibrate(compact, starter_split[1], dict.fromkeys(compact.labels, 1))
    moderator = Moderator(compact, calibration, default_policy(), "test")
    return {
        kind: [
            example["text"]
            for example, verdict in zip(
                examples, moderator.moderate([Item(e["text"], "") for e in examples]), strict=True
            )
            if verdict.flagged != example["flagged"]
        ]
        for kind, examples in KINDS.items()
    }


@pytest.mark.parametrize("kind", KINDS)
def test_at_most_a_third_of_a_kind_is_misjudged(mistakes, kind):
    assert len(mistakes[kind]) <= len(KINDS[kind]) / 3, mistakes[kind]


def test_nineteen_in_twenty_are_right_in_all(mistakes):
    assert sum(map(len, mistakes.values())) <= sum(map(len, KINDS.values())) / 20, mistakes
