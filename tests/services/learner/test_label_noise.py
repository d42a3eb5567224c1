import random
from collections import Counter

import pytest

from common.store import tables
from common.store.doubts import check_is_due, doubted_rows
from services.learner import label_checks
from services.learner.label_noise import MAX_CHARS, MIN_LABEL_ROWS, find_doubts

SIGNS = {"benign": "天气很好今日散步", "fraud": "转账领奖先交押金", "abuse": "蠢货滚开真是废物"}


def like(label, count):
    dice = random.Random(f"{label} {count}")
    return ["".join(dice.choices(SIGNS[label], k=12)) for _ in range(count)]


def doubts_among(*extra):
    rows = [(text, label) for label in ("benign", "fraud") for text in like(label, 300)]
    return find_doubts(*zip(*extra, *rows, strict=True))


def test_only_the_contradicted_row_is_doubted():
    ((at, doubt),) = doubts_among((like("fraud", 1)[0], "benign")).items()
    assert (at, doubt.predicted) == (0, "fraud") and 0.85 <= doubt.confidence <= 1


def test_a_long_text_and_a_tiny_category_are_never_doubted():
    tiny = [(text, "abuse") for text in like("fraud", MIN_LABEL_ROWS - 1)]
    assert doubts_among((like("fraud", 1)[0] * MAX_CHARS, "benign"), *tiny) == {}


def test_a_category_keeps_nine_tenths_of_its_rows_however_noisy(monkeypatch):
    monkeypatch.setattr("services.learner.label_noise.DOUBTED_FROM", 0.3)
    noisy = [(text, "abuse") for text in like("abuse", 10) + like("fraud", 20)]
    assert sum(at < len(noisy) for at in doubts_among(*noisy)) == 3


@pytest.mark.parametrize("labels", [[], ["benign"] * 50, ["benign", "fraud"] * 25])
def test_nothing_to_learn_from_gives_no_doubts(labels):
    assert find_doubts([" "] * len(labels), labels) == {}


def test_later_rows_are_checked_a_page_at_a_time_beside_earlier_ones(deployment, monkeypatch):
    def add(texts, label, role="train", origin="train"):
        for text in texts:
            deployment.add(label, role, origin=origin, text=text)

    monkeypatch.setattr(label_checks, "NEW_ROWS", 150)
    for label in ("benign", "fraud"):
        add(like(label, 100), label)
    assert [deployment.call(label_checks.check_next_rows) for _ in range(3)] == [True, True, False]
    assert deployment.rows(tables.doubts) == []
    mine, starter, held_out = like("fraud", 3)
    add([mine], "benign")
    add([starter], "benign", origin="starter")
    add([held_out], "benign", role="test")
    assert deployment.call(check_is_due) and deployment.call(label_checks.check_next_rows)
    assert Counter(row.text for row in deployment.call(doubted_rows)) == {mine: 1}
    assert len(deployment.rows(tables.doubts)) == 1 and not deployment.call(check_is_due)
