"""Shares, and how sure one can be of them."""

import math

Interval = tuple[float, float]


def wilson_interval(rate: float | None, count: int) -> Interval | None:
    """At 95%."""
    if rate is None:
        return None
    z2 = 1.96**2 / count
    centre, spread = rate + z2 / 2, math.sqrt(z2 * rate * (1 - rate) + z2**2 / 4)
    return max(0.0, (centre - spread) / (1 + z2)), min(1.0, (centre + spread) / (1 + z2))
