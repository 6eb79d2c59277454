"""The check that a policy version must pass before people meet it."""

from dataclasses import dataclass
from random import Random
from statistics import fmean

from policy_core.acting.weights import load_policy
from policy_core.simulation.dialogue import success_rate, trial
from policy_core.simulation.environments import environment_named
from policy_core.turn import Pipeline

DIALOGUES = 400
# Between versions that are equally good, chance alone moves success by about 2 points.
SUCCESS_TOLERANCE = 0.07
REWARD_TOLERANCE = 3.5


@dataclass(frozen=True)
class Score:
    success: float
    reward: float
    dialogues: int


class Gate:
    def __init__(self, pipeline: Pipeline, environment_name: str = "typed") -> None:
        self.pipeline = Pipeline(pipeline.domain, tracker=pipeline.tracker)  # Acts, not words.
        self.environment = environment_named(environment_name)

    def score(self, weights: bytes) -> Score:
        """How the policy does, without exploring, with the same simulated users every time."""
        policy = load_policy(weights, self.pipeline.actions, Random(0), greedy=True)
        held = trial(self.pipeline, self.environment, policy, DIALOGUES, "gate")
        return Score(success_rate(held), fmean(dialogue.reward for dialogue in held), len(held))


def clearly_worse(candidate: Score, serving: Score) -> bool:
    return (
        candidate.success < serving.success - SUCCESS_TOLERANCE
        or candidate.reward < serving.reward - REWARD_TOLERANCE
    )
