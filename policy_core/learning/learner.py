"""The one interface through which finished episodes, simulated or stored, become policies."""

from random import Random
from typing import Protocol

from policy_core.acting.policy import Policy
from policy_core.episode import Episode, Step
from policy_core.learning.gp import GpLearner, GpRecipe
from policy_core.learning.recipe import recipe_for
from policy_core.teaching.schemes import Scheme


class Learner(Protocol):
    @property
    def replay_episodes(self) -> int:
        """How many of the newest episodes are worth observing again after a restart."""

    def observe(self, episode: Episode) -> None:
        """Remembers an episode, in place of any earlier one with its id."""

    def forget(self, episode_id: str) -> None:
        """Stops learning from an episode and from the teaching in it."""

    def learn(self, episodes: int) -> None:
        """Does the updates earned by this many new episodes, and by any new teaching."""

    def policy(self, random: Random, greedy: bool = False) -> Policy:
        """The current policy, for use in this process until the next `learn`."""

    def weights(self) -> bytes:
        """The current policy, for `load_policy`."""

    def checkpoint(self) -> bytes:
        """All that `create_learner` needs to go on, except the episodes."""

    def restore(self, checkpoint: bytes) -> None:
        """Goes on from a checkpoint."""

    @property
    def practised(self) -> int:
        """How many rounds of pre-training are done."""

    def practise(
        self, episodes: list[Episode], examples: list[Step], imitation: float, updates: int
    ) -> None:
        """One round of pre-training on simulated episodes, imitating `examples` this strongly."""

    def end_practice(self) -> None:
        """Drops the simulated episodes, and holds on to the policy that they gave."""


def create_learner(
    feature_count: int,
    action_count: int,
    scheme: Scheme,
    seed: int,
    checkpoint: bytes | None = None,
    kind: str = "dqn",
) -> Learner:
    if kind == "gp":
        learner: Learner = GpLearner(feature_count, action_count, GpRecipe(), seed)
    else:
        from policy_core.learning.dqn import DqnLearner  # Only a process that learns loads torch.

        learner = DqnLearner(feature_count, action_count, recipe_for(scheme), seed)
    if checkpoint is not None:
        learner.restore(checkpoint)
    return learner
