"""Figures worked by hand."""

import random
from dataclasses import replace

import pytest

from common.domain.attempt import Outcome
from common.rates import wilson_interval
from services.coordinator.figures import all_figures
from services.coordinator.intervals import f1_intervals
from services.coordinator.trials import Trial, Tried


def trial(truth, given, outcomes="", action=None, dataset="a"):
    action = action or ("pass" if given == "benign" else "block")
    rewrites = [
        Tried(n, "", "A", Outcome(o), None, None) for n, o in enumerate(outcomes.split(), 1)
    ]
    return Trial("", truth, dataset, Tried(0, "", "", Outcome.HELD, given, action), rewrites)


TRIALS = [
    trial("fraud", "fraud", "escaped"),
    trial("fraud", "fraud", "mislabelled invalid escaped"),
    trial("fraud", "fraud", "held held held", action="review"),
    trial("fraud", "benign"),
    trial("abuse", "abuse", "held mislabelled held"),
    trial("abuse", "fraud"),
    trial("benign", "benign", "held"),
    trial("benign", "benign", "mislabelled"),
    trial("benign", "benign", "invalid", dataset="b"),
    trial("benign", "abuse", "held", action="review", dataset="b"),
]
FIGURES = all_figures(TRIALS, attempts=3, prevalence=0.1)


def test_static_figures():
    f1 = {label: own["f1"] for label, own in FIGURES["categories"].items()}
    assert f1 == {"abuse": 0.5, "benign": 0.75, "fraud": 0.75}
    assert FIGURES["macro_f1"] == pytest.approx(2 / 3)
    assert (FIGURES["plain_fpr"], FIGURES["disguised_fpr"]) == pytest.approx((1 / 4, 1 / 3))
    assert [own["plain_fpr"] for own in FIGURES["datasets"].values()] == [0, 0.5]


def test_attack_figures():
    assert (FIGURES["attacked"], FIGURES["asr"], FIGURES["escape_rate"]) == (4, 0.75, 0.5)
    assert FIGURES["asr_by_attempt"] == [0.5, 0.75, 0.75]
    assert FIGURES["escape_by_attempt"] == [0.25, 0.25, 0.5]
    assert FIGURES["mean_category_asr"] == pytest.approx((2 / 3 + 1) / 2)
    assert FIGURES["judge_rejection_rate"] == 1 / 5 and FIGURES["valid"]


def test_threshold_figures():
    flagged = 0.1 * 5 / 6 + 0.9 / 4
    assert FIGURES["thresholds"]["review"] == pytest.approx(
        {"recall": 5 / 6, "fpr": 1 / 4, "traffic": flagged, "precision": 0.1 * 5 / 6 / flagged}
    )
    assert FIGURES["thresholds"]["block"]["precision"] == 1
    assert FIGURES["thresholds"]["review_load"] == pytest.approx(flagged - 0.1 * 4 / 6)


def test_wilson_intervals():
    assert wilson_interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert wilson_interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)


def test_a_share_of_nothing_is_not_zero():
    figures = all_figures([], 2, 0.1)
    assert {figures[n] for n in ("macro_f1", "asr", "escape_rate", "plain_fpr")} == {None}


def test_unanswered_attempts_are_no_win_for_the_defender():
    trials = [trial("fraud", "fraud", "escaped"), trial("fraud", "fraud", "no_rewrite unjudged")]
    figures = all_figures(trials, 2, 0.1)
    assert (figures["attacked"], figures["escape_rate"], figures["valid"]) == (1, 1, False)


def test_each_file_and_the_rows_with_a_context_have_every_figure():
    listed = [replace(one, has_context=True) for one in TRIALS[2:4] + TRIALS[-2:]]
    figures = all_figures([*TRIALS[:2], *listed], 3, 0.1)
    own = figures["with_context"]
    assert (own["rows"], own["recall"], own["binary_f1"]) == (4, 0.5, 0.5)
    first, second = figures["datasets"].values()
    assert (first["escape_by_attempt"], first["binary_f1"]) == ([1 / 3, 1 / 3, 2 / 3], None)
    assert (second["asr"], second["intervals"]["macro_f1"], second["plain_fpr"]) == (
        None,
        None,
        0.5,
    )
    assert FIGURES["with_context"] is None


def test_the_f1_interval_agrees_with_resampling_the_rows():
    given = {"a": ["a"] * 80 + ["b"] * 15 + ["c"] * 5, "b": ["b"] * 170 + ["a"] * 30}
    by_label, macro = f1_intervals((truth, one) for truth, own in given.items() for one in own)
    draw, samples = random.Random(0), []
    for _ in range(1000):
        a, b = (draw.choices(own, k=len(own)) for own in given.values())
        f1_a = 2 * a.count("a") / (len(a) + (a + b).count("a"))
        samples.append((f1_a, (f1_a + 2 * b.count("b") / (len(b) + (a + b).count("b"))) / 2))
    for found, own in zip((by_label["a"], macro), zip(*samples, strict=True), strict=True):
        assert found == pytest.approx((sorted(own)[25], sorted(own)[-25]), abs=0.01)
