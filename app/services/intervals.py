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


def success_among(people: list[tuple[int, int]]) -> Estimate | None:
    """From each person's successes and dialogues.

    One person's dialogues tend to go alike, so the interval is as wide as that makes it.
    """
    if not people:
        return None
    total = sum(count for _, count in people)
    rate = sum(hits for hits, _ in people) / total
    worth = float(len(people))  # With nothing to go on, a person is worth one dialogue.
    if len(people) > 1 and 0 < rate < 1:
        spread = sum((hits - rate * count) ** 2 for hits, count in people) / total**2
        variance = spread * len(people) / (len(people) - 1)
        worth = max(worth, min(total, rate * (1 - rate) / max(variance, 1e-12)))
    low, high = wilson(rate, worth)
    return Estimate(rate, float(low), float(high))


def difference(one: Estimate, other: Estimate) -> Estimate:
    """One rate less the other, by Newcombe's method."""
    gap = one.value - other.value
    below = np.hypot(one.value - one.low, other.high - other.value)
    above = np.hypot(one.high - one.value, other.value - other.low)
    return Estimate(gap, gap - float(below), gap + float(above))
