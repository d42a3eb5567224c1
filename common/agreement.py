"""How far people agree with the judge."""

from collections.abc import Mapping
from typing import Any

from common.rates import wilson_interval

# How many rewrites there are of each (the judge found it valid, a person found it valid).
Tally = Mapping[tuple[bool, bool], int]


def agreement_of(tally: Tally) -> dict[str, Any]:
    """A figure with no answers behind it is None, and so is kappa unless both sides have some."""
    sides, agreed, total = {}, 0, sum(tally.values())
    for name, accepted in (("accepted", True), ("rejected", False)):
        valid, invalid = (tally.get((accepted, person), 0) for person in (True, False))
        agreed += valid if accepted else invalid
        confirmed = valid / answered if (answered := valid + invalid) else None
        intervals = {"confirmed": wilson_interval(confirmed, answered)}
        sides[name] = {"answered": answered, "confirmed": confirmed, "intervals": intervals}
    agreement = agreed / total if total else None
    return {
        **sides,
        "agreement": agreement,
        "intervals": {"agreement": wilson_interval(agreement, total)},
        "kappa": _kappa(tally, agreed, total),
    }


def _kappa(tally: Tally, agreed: int, total: int) -> float | None:
    """Cohen's."""
    by_judge = sum(count for (accepted, _), count in tally.items() if accepted)
    by_people = sum(count for (_, valid), count in tally.items() if valid)
    if by_judge in (0, total):
        return None
    by_chance = (by_judge * by_people + (total - by_judge) * (total - by_people)) / total
    return (agreed - by_chance) / (total - by_chance)
