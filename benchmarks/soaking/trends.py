"""Whether a series of sizes is flat."""

from collections.abc import Sequence
from statistics import fmean, linear_regression

# In an hour a flat series grows by at most this share of its level, or by at most so many MiB.
FLAT_SHARE = 0.05
FLAT_MIB = 5.0
# A shorter series says little about an hour.
MIN_SECONDS = 300


def trend(seconds: Sequence[float], mib: Sequence[float]) -> dict[str, float | bool | None]:
    """The verdict is on the whole series. Its second half's slope shows whether it levels off."""
    slope, half = _per_hour(seconds, mib), len(mib) // 2
    allowed = max(FLAT_MIB, FLAT_SHARE * fmean(mib))
    too_short = seconds[-1] - seconds[0] < MIN_SECONDS
    return {
        "mib": round(fmean(mib), 1),
        "peak": round(max(mib), 1),
        "mib_per_hour": slope,
        "second_half_mib_per_hour": _per_hour(seconds[half:], mib[half:]),
        "flat": None if slope is None or too_short else slope <= allowed,
    }


def _per_hour(seconds: Sequence[float], mib: Sequence[float]) -> float | None:
    return round(3600 * linear_regression(seconds, mib).slope, 1) if len(mib) > 1 else None
