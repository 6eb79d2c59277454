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

TEST_DIALOGUES = 1000


def agreeing(episodes: Sequence[Episode]) -> list[Episode]:
    return [episode for episode in episodes if episode.rating == episode.task_check]


def retrained_success(
    pipeline: Pipeline,
    episodes: Sequence[Episode],
    effort: int,
    environment: Environment,
    seed: int,
) -> float:
    """Success with simulated users of a new policy that takes these ratings at their word.

    It has no pre-training and no teaching, so that it knows only what the ratings told it, and
    does the updates that `effort` episodes earn, so that a smaller set is not trained less.
    """
    learner = create_learner(pipeline.feature_count, len(pipeline.actions), DEFAULT, seed)
    shares = [effort * (number + 1) // len(episodes) for number in range(-1, len(episodes))]
    for episode, before, after in zip(episodes, shares, shares[1:], strict=False):
        steps = [replace(step, example=None, critique=None) for step in episode.steps]
        learner.observe(replace(episode, steps=steps, task_check=None, verdict=None))
        learner.learn(after - before)
    policy = learner.policy(Random(seed), greedy=True)
    return success_rate(trial(pipeline, environment, policy, TEST_DIALOGUES, f"offline {seed}"))
