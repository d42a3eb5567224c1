"""Means over seeds, and the cut against a baseline, with 95% intervals."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from scipy.special import stdtrit

from common.rates import Interval
from services.coordinator.figures import Figures

CUT_RATES = ("asr", "escape_rate")


def mean_figures(seeds: Sequence[Any]) -> Any:
    """In the shape of one seed's figures. A figure that any seed lacks has no mean."""
    first = seeds[0]
    if any(own is None for own in seeds) or isinstance(first, str):
        return first if len(set(map(str, seeds))) == 1 else None
    if isinstance(first, bool):
        return all(seeds)
    if isinstance(first, list):
        return [mean_figures(own) for own in zip(*seeds, strict=True)]
    if not isinstance(first, dict):
        return fmean(seeds)
    shared = [name for name in first if name != "intervals" and all(name in own for own in seeds)]
    means = {name: mean_figures([own[name] for own in seeds]) for name in shared}
    if "intervals" in first:
        means["intervals"] = {
            name: mean_interval([own[name] for own in seeds], [s["intervals"][name] for s in seeds])
            for name in first["intervals"]
        }
    return means


def mean_interval(values: Sequence[float], intervals: Sequence[Interval | None]) -> Interval | None:
    """Seeds share their rows, so more seeds leave the rows' error as it is.

    It is added in quadrature to Student's interval over the seeds.
    """
    known = [interval for interval in intervals if interval]
    if len(known) < len(values):
        return None
    mean, count = fmean(values), len(values)
    seeds = stdtrit(count - 1, 0.975) * stdev(values) / math.sqrt(count) if count > 1 else 0
    low, high = (fmean(ends) for ends in zip(*known, strict=True))
    below, above = math.hypot(mean - low, seeds), math.hypot(high - mean, seeds)
    return max(0.0, mean - below), min(1.0, mean + above)


def with_cuts(figures: Figures, baseline: Figures) -> Figures:
    """Adds `asr_cut` and `escape_rate_cut`. Invalid figures give none."""
    cuts, intervals = {}, dict(figures["intervals"])
    for name in CUT_RATES:
        new, old = figures[name], baseline[name]
        comparable = new is not None and old and figures["valid"] and baseline["valid"]
        cuts[f"{name}_cut"] = 1 - new / old if comparable else None
        intervals[f"{name}_cut"] = (
            _cut_interval(new, intervals[name], old, baseline["intervals"][name])
            if comparable
            else None
        )
    return figures | cuts | {"intervals": intervals}


def _cut_interval(new: float, of_new: Interval, old: float, of_old: Interval) -> Interval | None:
    """From the limits of a ratio of two independent estimates (MOVER)."""
    (new_low, new_high), (old_low, old_high), both = of_new, of_old, new * old
    if old_low <= 0:
        return None
    below, above = new_low * (2 * new - new_low), old_low * (2 * old - old_low)
    least = below and below / (both + math.sqrt(both**2 - below * old_high * (2 * old - old_high)))
    greatest = (both + math.sqrt(both**2 - above * new_high * (2 * new - new_high))) / above
    return 1 - greatest, 1 - least
