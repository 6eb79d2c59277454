"""What the runs of one setup come to, with intervals from resampling their seeds."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from policy_core.experiments import metrics
from policy_core.experiments.metrics import Curve
from policy_core.experiments.runs import Run

RESAMPLES = 200


class Estimate(NamedTuple):
    """A figure, and what it would have been for each resampling of the seeds. ULT is infinite."""

    value: float
    draws: Curve

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.quantile(self.draws, (0.025, 0.975), method="nearest")
        return float(low), float(high)

    def text(self, decimals: int = 0) -> str:
        return figure(self.value, decimals)

    def interval_text(self, decimals: int = 0) -> str:
        return " to ".join(figure(end, decimals) for end in self.interval)


def figure(value: float | None, decimals: int = 0) -> str:
    return "ULT" if value is None or math.isinf(value) else f"{value:,.{decimals}f}"


class Summary:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.outcomes = np.array([run.outcomes for run in runs], np.int8)
        self.test_times = [time for time, _ in runs[0].tests]
        self.test_rates = np.array([[rate for _, rate in run.tests] for run in runs])
        # The same picks for every setup, so that comparisons pair up runs of one seed.
        self._picks = np.random.default_rng(0).integers(len(runs), size=(RESAMPLES, len(runs)))

    @property
    def tests(self) -> Curve:
        """The mean test curve, as (dialogues so far, success rate) pairs."""
        return np.column_stack((self.test_times, self.test_rates.mean(axis=0)))

    @cached_property
    def fit(self) -> metrics.LearningCurve:
        return metrics.fit_learning_curve(self.tests)

    @cached_property
    def risk(self) -> Estimate:
        """The Risk Index of the mean curve, as the paper takes it."""
        draws = [metrics.risk_index(self.outcomes[picks]) for picks in self._picks]
        return Estimate(metrics.risk_index(self.outcomes), np.array(draws))

    @property
    def risk_by_run(self) -> list[float]:
        return [metrics.risk_index(outcomes) for outcomes in self.outcomes]

    @cached_property
    def hitting_time(self) -> Estimate:
        def time(fit: metrics.LearningCurve) -> float:
            found = fit.hitting_time()
            return math.inf if found is None else found

        curves = (
            np.column_stack((self.test_times, self.test_rates[picks].mean(axis=0)))
            for picks in self._picks
        )
        draws = [time(metrics.fit_learning_curve(curve, near=self.fit)) for curve in curves]
        return Estimate(time(self.fit), np.array(draws))

    @property
    def crossing(self) -> int | None:
        return metrics.lasting_crossing(self.tests)

    @property
    def final(self) -> Estimate:
        return self.mean_of(self.test_rates[:, -1])

    @property
    def teacher_turns(self) -> float:
        return float(np.mean([run.teacher_turns for run in self.runs]))

    @property
    def budget_used(self) -> Curve:
        """Taught turns so far, after each dialogue."""
        used: Curve = np.mean([run.taught for run in self.runs], axis=0).cumsum()
        return used

    def mean_of(self, by_run: Curve) -> Estimate:
        return Estimate(float(by_run.mean()), by_run[self._picks].mean(axis=1))
