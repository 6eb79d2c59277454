"""One policy against simulated users who are heard less and less well."""

from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from scipy.stats import binomtest

from policy_core.acting.policy import Policy
from policy_core.simulation.dialogue import trial
from policy_core.simulation.environments import Environment
from policy_core.turn import Pipeline

HIGHEST_RATE = 0.7
ADMITTED = 0.55  # The share of the error rate that shows in the scores, as it does on `paper`.
MEAN_DOUBT = 0.4  # The error model's mean doubt, as a share of its greatest.


class Point(NamedTuple):
    error_rate: float
    success: float
    low: float  # Wilson's 95% interval.
    high: float
    reward: float
    turns: float


def at_error_rate(environment: Environment, rate: float) -> Environment:
    """The same users, with this share of their turns given a wrong top hypothesis."""
    doubt = ADMITTED * rate
    noise = replace(
        environment.noise,
        clear=0.0 if rate else 1.0,
        stuck=0.0,
        lowest_score=1.0 - doubt / MEAN_DOUBT,
        accuracy=(1.0 - rate) / (1.0 - doubt),
    )
    return replace(environment, noise=noise)


def measure(
    pipeline: Pipeline, environment: Environment, policy: Policy, rate: float, count: int, seed: int
) -> Point:
    held = trial(pipeline, at_error_rate(environment, rate), policy, count, f"sweep/{seed}")
    successes = sum(dialogue.success for dialogue in held)
    low, high = map(float, binomtest(successes, count).proportion_ci(method="wilson"))
    reward, turns = fmean(d.reward for d in held), fmean(len(d.steps) for d in held)
    return Point(rate, successes / count, low, high, reward, turns)
