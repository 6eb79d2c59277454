"""Gašić et al.'s off-line experiment: retrain on only the ratings that can be believed."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from policy_core.episode import Episode
from policy_core.learning.learner import create_learner
from policy_core.simulation.dialogue import success_rate, trial
from policy_core.simulation.environments import Environment
from policy_core.teaching.schemes import DEFAULT
from policy_core.turn import Pipeline

TEST_DIALOGUES = 2000
ROUNDS = 6
UPDATES_A_ROUND = 700
# Off-line, nothing corrects a high guess at an action that was never tried, and with no pull
# towards the actions on record both sets often end far below the policy that made them.
IMITATION = 0.02


def agreeing(episodes: Sequence[Episode]) -> list[Episode]:
    return [episode for episode in episodes if episode.rating == episode.task_check]


def retrained_success(
    pipeline: Pipeline, episodes: Sequence[Episode], environment: Environment, seed: int
) -> float:
    """Success with simulated users of a new policy that takes these ratings at their word.

    It has no pre-training and no teaching, and as many updates however large the set is.
    """
    learner = create_learner(pipeline.feature_count, len(pipeline.actions), DEFAULT, seed)
    believed = [replace(episode, task_check=None, verdict=None) for episode in episodes]
    for first in range(ROUNDS):
        share = believed[first::ROUNDS]
        on_record = [replace(step, example=step.action) for e in share for step in e.steps]
        learner.practise(share, on_record, IMITATION, UPDATES_A_ROUND)
    policy = learner.policy(Random(seed), greedy=True)
    return success_rate(trial(pipeline, environment, policy, TEST_DIALOGUES, f"offline {seed}"))
