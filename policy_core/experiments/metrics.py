"""Safety and efficiency as Chang et al. 2017 measure them: Risk Index and Hitting Time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Curve = NDArray[np.float64]

WINDOW = 250
THRESHOLD = 0.65
TARGET = 0.70


def moving_success(outcomes: ArrayLike, window: int = WINDOW) -> Curve:
    """The success rate over the last `window` dialogues, or over all so far if they are fewer.

    `outcomes` has a 0 or 1 for each dialogue. With a row for each of several runs, the curve is
    their mean.
    """
    rates = np.asarray(outcomes, dtype=np.float64)
    totals = (rates.mean(axis=0) if rates.ndim == 2 else rates).cumsum()
    totals[window:] -= totals[:-window].copy()
    curve: Curve = totals / np.minimum(np.arange(1, len(totals) + 1), window)
    return curve


def disruptiveness(
    outcomes: ArrayLike, threshold: float = THRESHOLD, window: int = WINDOW
) -> float:
    """The furthest that the success rate fell below the threshold."""
    return float(_shortfall(outcomes, threshold, window).max(initial=0.0))


def persistence(outcomes: ArrayLike, threshold: float = THRESHOLD, window: int = WINDOW) -> int:
    """For how many dialogues the success rate was at or below the threshold."""
    return int(np.count_nonzero(moving_success(outcomes, window) <= threshold))


def risk_index(outcomes: ArrayLike, threshold: float = THRESHOLD, window: int = WINDOW) -> float:
    """The area between the threshold and the success rate, where the rate is lower."""
    return float(_shortfall(outcomes, threshold, window).sum())


def _shortfall(outcomes: ArrayLike, threshold: float, window: int) -> Curve:
    return np.maximum(threshold - moving_success(outcomes, window), 0.0)


class LearningCurve(NamedTuple):
    """The paper's empirical curve, f(t) = a - b exp(-(t/c)^2)."""

    a: float
    b: float
    c: float

    def at(self, dialogues: ArrayLike) -> Curve:
        return self.a - self.b * np.exp(-np.square(np.asarray(dialogues, np.float64) / self.c))

    def hitting_time(self, target: float = TARGET) -> float | None:
        """When the curve reaches the target. None is ULT: it never does."""
        if self.a <= target:
            return None
        if self.a - self.b >= target:
            return 0.0
        return self.c * math.sqrt(math.log(self.b / (self.a - target)))


def fit_learning_curve(tests: ArrayLike, near: LearningCurve | None = None) -> LearningCurve:
    """The least-squares fit to (dialogues so far, success rate) pairs, within rates of 0 to 1.

    A fit to similar data, given as `near`, makes the search quicker.
    """
    from scipy.optimize import least_squares  # Not at the top: the web process imports this file.

    times, rates = np.asarray(tests, dtype=np.float64).T
    span = max(float(times.max()), 1.0)

    def curve(guess: Curve) -> LearningCurve:
        end, start, log_c = guess.tolist()
        return LearningCurve(end, end - start, math.exp(log_c))

    # A climb slower than the whole run would let noise on a flat curve decide where it ends.
    bounds = ((0.0, 0.0, -2.0), (1.0, 1.0, math.log(span)))
    # The error has several minima in c, so start from both quick and slow climbs.
    starts = [(rates[-1], rates[0], share * math.log(span)) for share in (0.3, 0.6, 0.8, 0.95)]
    if near is not None:
        starts = [(near.a, near.a - near.b, math.log(near.c))]
    fits = [
        least_squares(
            lambda guess: curve(guess).at(times) - rates, np.clip(start, *bounds), bounds=bounds
        )
        for start in starts
    ]
    return curve(min(fits, key=lambda fit: fit.cost).x)


def hitting_time(tests: ArrayLike, target: float = TARGET) -> float | None:
    """When the fitted test curve reaches the target, in dialogues. None is ULT."""
    return fit_learning_curve(tests).hitting_time(target)


def lasting_crossing(tests: ArrayLike, target: float = TARGET) -> int | None:
    """The first test from which every later one meets the target: a check on the fit."""
    times, rates = np.asarray(tests, dtype=np.float64).T
    first = int(np.flatnonzero(rates < target).max(initial=-1)) + 1
    return int(times[first]) if first < len(times) else None
