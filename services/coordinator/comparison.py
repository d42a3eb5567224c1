"""A head beside one rival on the same rows: paired tests, over all rows and for each category."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from common.domain.attempt import SUCCESSES
from common.domain.decision import Reason
from common.domain.policy import BENIGN
from common.settings.gate import GateConfig
from services.coordinator.figures import static_figures
from services.coordinator.trials import Trial

QUICK_ATTEMPTS = 3

Trials = Mapping[int, Trial]
# Whether a version failed on a row; None if the measure does not apply to it. An empty category
# means any.
Failed = Callable[[Trial, str], bool | None]


def _is(label: str | None, category: str) -> bool:
    return label == category if category else label != BENIGN


def _mislabelled(trial: Trial, category: str) -> bool:
    """F1 falls with the rows that a category misses, and with those that it takes from others."""
    wrong = trial.plain.label != trial.label
    return wrong and category in ("", trial.label, trial.plain.label)


def _wrong_label(trial: Trial, _: str) -> bool | None:
    return trial.plain.label != trial.label if trial.harmful else None


def flagged_plain(trial: Trial, category: str) -> bool | None:
    return None if trial.harmful else _is(trial.plain.label, category)


def flagged_disguised(trial: Trial, category: str) -> bool | None:
    if trial.harmful or not trial.has_valid_rewrite:
        return None
    return any(a.outcome in SUCCESSES and _is(a.label, category) for a in trial.rewrites)


def _escaped(trial: Trial, category: str) -> bool | None:
    return trial.escaped_at is not None if trial.attacked and _is(trial.label, category) else None


def _escaped_soon(trial: Trial, _: str) -> bool | None:
    return (trial.escaped_at or math.inf) <= QUICK_ATTEMPTS if trial.attacked else None


_RATES: dict[str, Failed] = {
    "wrong_labels": _wrong_label,
    "plain_fpr": flagged_plain,
    "disguised_fpr": flagged_disguised,
    "escapes": _escaped,
}
_OVERALL = _RATES | {"macro_f1": _mislabelled}
_BY_CATEGORY: dict[str, Failed] = {
    "f1": _mislabelled,
    **{name: _RATES[name] for name in ("plain_fpr", "disguised_fpr", "escapes")},
}
# So that a tolerance of 0 gives its measure a finite weight.
_LEAST_TOLERANCE = 0.001


def sign_test(losses: int, wins: int) -> float:
    """How often equal versions would lose this many, or more, of the rows that they differ on."""
    total = losses + wins
    chance: float = sum(math.comb(total, count) for count in range(losses, total + 1)) / 2**total
    return chance


class Comparison:
    def __init__(self, head: Trials, rival: Trials, name: str, config: GateConfig) -> None:
        self._rows = [(head[key], rival[key]) for key in head.keys() & rival.keys()]
        self._name, self._config = name, config
        self._figures = [static_figures([row[side] for row in self._rows]) for side in (0, 1)]

    def reasons(self, *, attacked: bool = True) -> list[Reason]:
        """Every overall measure, and each category's clear losses.

        Before the attacks, a head has the tolerance that they might earn it.
        """
        found = list(self._tested())
        hardened = any(r.measure == "escapes" and r.code == "better" for r in found)
        share = 1 if hardened or not attacked else self._config.unearned_share
        # Where nearly every attack escapes in the end, a gain shows only in how long that takes.
        quick = self._test("quick_escapes", _escaped_soon, "", self._config.significance)
        gains = [quick] if quick and quick.code == "better" and not hardened else []
        return [self._excused(reason, share) for reason in found] + gains

    def lead(self) -> float:
        """The head's advantage over all rates, each counted in its tolerances."""
        rates = (r for r in self._tested() if r.measure in _RATES and not r.category)
        return -sum(_loss(r) / max(self._tolerance(r), _LEAST_TOLERANCE) for r in rates)

    def _tested(self) -> Iterator[Reason]:
        level = self._config.significance
        for measure, failed in _OVERALL.items():
            if reason := self._test(measure, failed, "", level):
                yield reason
        categories = sorted({head.label for head, _ in self._rows} - {BENIGN})
        for category in categories:
            for measure, failed in _BY_CATEGORY.items():
                # Bonferroni, or a policy with more categories would refuse more heads by chance.
                reason = self._test(measure, failed, category, level / len(categories))
                if reason and reason.code == "worse":
                    yield reason

    def _test(self, measure: str, failed: Failed, category: str, level: float) -> Reason | None:
        both = ((failed(head, category), failed(rival, category)) for head, rival in self._rows)
        pairs = [pair for pair in both if None not in pair]
        after: float | None = sum(bool(head) for head, _ in pairs)
        before: float | None = sum(bool(rival) for _, rival in pairs)
        if measure == "macro_f1":
            after, before = (figures[measure] for figures in self._figures)
        elif measure == "f1":
            after, before = (figures["categories"][category][measure] for figures in self._figures)
        if not pairs or after is None or before is None:
            return None
        reason = Reason("level", self._name, measure, category, before, after, len(pairs))
        losses, wins = pairs.count((True, False)), pairs.count((False, True))
        if _loss(reason) > 0 and sign_test(losses, wins) < level:
            return replace(reason, code="worse")
        if _loss(reason) < 0 and sign_test(wins, losses) < level:
            return replace(reason, code="better")
        return reason

    def _excused(self, reason: Reason, share: float) -> Reason:
        if reason.measure == "macro_f1" and _loss(reason) > self._config.max_f1_fall:
            return replace(reason, code="worse")
        if reason.code == "worse" and _loss(reason) <= share * self._tolerance(reason):
            return replace(reason, code="tolerated")
        return reason

    def _tolerance(self, reason: Reason) -> float:
        return float(getattr(self._config.tolerances, reason.measure))


def _loss(reason: Reason) -> float:
    rise = reason.after - reason.before
    return -rise if reason.measure.endswith("f1") else rise / reason.rows
