"""Word error rate, and how success depends on it, as in Gašić et al. 2011."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

Z = 1.96  # All intervals are 95% ones.
FEWEST_DIALOGUES = 10
PRIOR_SPREAD = 10.0  # Of each coefficient. It keeps the fit finite when errors predict perfectly.


class Estimate(NamedTuple):
    value: float
    low: float | None
    high: float | None


class Fit(NamedTuple):
    slope: Estimate  # In log odds of success, for an error rate of 1.
    curve: list[Estimate]  # The chance of success at each rate asked for.


def spoken_words(text: str) -> list[str]:
    """Case and punctuation can't be heard, so they are no errors."""
    return re.findall(r"[^\W_]+", re.sub(r"['\u2019]", "", text.casefold()))


def word_errors(said: str, recognised: str) -> tuple[int, int]:
    """Substitutions, deletions and insertions together, and how many words were said."""
    words = spoken_words(said)
    return Levenshtein.distance(words, spoken_words(recognised)), len(words)


def error_rate(errors: Sequence[int], words: Sequence[int]) -> Estimate | None:
    """From counts by dialogue, since one speaker's errors go together."""
    if not sum(words):
        return None
    rate, count = sum(errors) / sum(words), len(words)
    if count < 2 or not sum(errors):
        return Estimate(rate, None, None)
    residuals = np.asarray(errors) - rate * np.asarray(words)
    margin = Z * float(np.sqrt(residuals @ residuals * count / (count - 1))) / sum(words)
    return Estimate(rate, max(0.0, rate - margin), rate + margin)


def regress_success(
    rates: Sequence[float], successes: Sequence[bool], at: Sequence[float]
) -> Fit | None:
    """Logistic regression with Wald intervals. None if the dialogues can't support one."""
    if len(rates) < FEWEST_DIALOGUES or len(set(rates)) < 2 or len(set(successes)) < 2:
        return None
    x, weights = np.column_stack((np.ones(len(rates)), rates)), np.zeros(2)
    prior = np.eye(2) / PRIOR_SPREAD**2
    for _ in range(50):  # Newton's method.
        p = 0.5 + 0.5 * np.tanh(x @ weights / 2)
        covariance = np.linalg.inv((x.T * (p * (1.0 - p))) @ x + prior)
        step = covariance @ (x.T @ (np.asarray(successes) - p) - prior @ weights)
        weights += step
        if np.abs(step).max() < 1e-9:
            break

    def interval(*direction: float) -> list[float]:
        along = np.array(direction)
        centre, margin = float(along @ weights), Z * float(np.sqrt(along @ covariance @ along))
        return [centre, centre - margin, centre + margin]

    chances = (0.5 + 0.5 * np.tanh(np.array([interval(1.0, rate) for rate in at]) / 2)).tolist()
    return Fit(Estimate(*interval(0.0, 1.0)), [Estimate(*chance) for chance in chances])
