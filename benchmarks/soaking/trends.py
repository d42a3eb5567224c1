"""Whether a series of sizes is flat."""

from collections.abc import Sequence
from statistics import fmean, linear_regression

# In an hour a flat series grows by at most this share of its level, or by at most so many MiB.
FLAT_SHARE = 0.05
FLAT_MIB = 5.0
MIN_SAMPLES = 6


def trend(seconds: Sequence[float], mib: Sequence[float]) -> dict[str, float | bool | None]:
    """The slope is that of least squares. With too few samples there is none, and no verdict."""
    found: dict[str, float | bool | None] = {
        "mib": round(fmean(mib), 1),
        "peak": round(max(mib), 1),
    }
    if len(mib) < MIN_SAMPLES:
        return found | {"mib_per_hour": None, "flat": None}
    slope = 3600 * linear_regression(seconds, mib).slope
    allowed = max(FLAT_MIB, FLAT_SHARE * fmean(mib))
    return found | {"mib_per_hour": round(slope, 1), "flat": slope <= allowed}
