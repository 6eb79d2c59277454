"""95% intervals for rates."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Z = 1.959964
FEW = 30  # With fewer cases than this, a rate says little.


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def wilson(rate: ArrayLike, count: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Wilson's score interval, which stays sensible near 0 and 1 and with few cases."""
    p, n = np.asarray(rate, np.float64), np.asarray(count, np.float64)
    centre, spread = p + Z**2 / (2 * n), Z * np.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    scale = 1 + Z**2 / n
    return np.clip((centre - spread) / scale, 0, 1), np.clip((centre + spread) / scale, 0, 1)


def rate_of(hits: int, count: int) -> Estimate | None:
    if not count:
        return None
    low, high = wilson(hits / count, count)
    return Estimate(hits / count, float(low), float(high))


def difference(one: Estimate, other: Estimate) -> Estimate:
    """One rate less the other, by Newcombe's method."""
    gap = one.value - other.value
    below = np.hypot(one.value - one.low, other.high - other.value)
    above = np.hypot(one.high - one.value, other.value - other.low)
    return Estimate(gap, gap - float(below), gap + float(above))
