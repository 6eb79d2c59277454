"""GP-SARSA (Engel et al. 2005, Gašić et al. 2011), with a sparse dictionary.

Its model is r[t] = Q[t] - Q[t+1] + noise, with noise covariance s² H Hᵀ for the matrix H that
takes those differences. Over a finished episode H can be inverted, which leaves plain regression
on each turn's return, with independent noise. The posterior is the same, and cheaper to get.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

import numpy as np

from policy_core.acting.network import SUCCESS, TURN
from policy_core.acting.posterior import (
    ADVICE,
    GREEDY,
    Array,
    Expansion,
    Exploring,
    Kernel,
    Posterior,
    SamplingPolicy,
)
from policy_core.acting.weights import dump_posterior, pack, unpacked
from policy_core.episode import SUCCESS_REWARD, TURN_REWARD, Ending, Episode, Mask, Step
from policy_core.learning.gp_regression import Dictionary, Indices, Regression
from policy_core.learning.lessons import Lessons, lessons_in
from policy_core.learning.replay import trusted_outcome

CANDIDATES = 1500  # States from which a new dictionary is chosen.
FIRST_REFIT, REFIT_PERIOD = 25, 400  # Episodes. The gap doubles from the one to the other.
PRACTICE_EPISODES, PRACTICE_EXAMPLES = 1500, 12_000


@dataclass(frozen=True)
class GpRecipe:
    kernel: Kernel = field(default_factory=Kernel)
    exploring: Exploring = field(default_factory=lambda: Exploring(spread=0.5))
    return_noise: float = 25.0  # The variance of a return, in kernel units.
    spare_centres: int = 24  # The dictionary's room beyond what the linear kernel needs.
    novelty: float = 0.1  # A state joins the dictionary if this much of it is not spanned.
    window: int = 2000  # Older episodes tell of a policy that is gone, and are dropped.
    # A lesson is an observation that the favoured actions lead the others by this much.
    margin: float = 20.0
    lesson_noise: float = 0.3
    letting_go: float = 300.0  # It counts half after this many trusted outcomes.
    doubt_after_practice: float = 0.2  # The share of the prior variance that pre-training leaves.


class _Returns(NamedTuple):
    """Observations of Q. A success of NaN is unknown: silence is not failure."""

    states: Array
    actions: Indices
    turn: Array
    success: Array


def _returns_in(episode: Episode) -> _Returns | None:
    steps, outcome = episode.steps, trusted_outcome(episode)
    if not steps or (outcome is None and episode.ending in (Ending.ABANDONED, Ending.OUR_FAULT)):
        return None  # It was cut off, so not even its length is known.
    return _Returns(
        np.array([step.features for step in steps], np.float64),
        np.array([step.action for step in steps]),
        np.arange(len(steps), 0, -1, dtype=np.float64) * np.float64(TURN_REWARD),
        np.full(len(steps), np.nan if outcome is None else SUCCESS_REWARD * outcome),
    )


class GpLearner:
    def __init__(self, feature_count: int, action_count: int, recipe: GpRecipe, seed: int) -> None:
        self.recipe = recipe
        self.sizes = (feature_count, action_count)
        self.random = np.random.default_rng(seed)
        self.lessons = Lessons(*self.sizes)
        self.prior = Expansion.empty(*self.sizes)  # What pre-training taught.
        self.practised = 0
        self.trusted = 0.0  # Outcomes that can be believed: the clock by which lessons fade.
        self._window: dict[str, _Returns] = {}  # Oldest first.
        self._new: list[_Returns] = []
        self._practice: deque[_Returns] = deque(maxlen=PRACTICE_EPISODES)
        self._examples: deque[Step] = deque(maxlen=PRACTICE_EXAMPLES)
        self._refit()

    @property
    def replay_episodes(self) -> int:
        return self.recipe.window

    def observe(self, episode: Episode) -> None:
        self._drop(episode.id)
        self.lessons.put(episode.id, lessons_in(episode, True))
        if returns := _returns_in(episode):
            self._window[episode.id] = returns
            self._new.append(returns)
            if len(self._window) > self.recipe.window:
                del self._window[next(iter(self._window))]  # It counts until the next refit.
            if len(self._new) > REFIT_PERIOD:
                self._new, self._refit_in = [], -1

    def forget(self, episode_id: str) -> None:
        self._drop(episode_id)
        self.lessons.put(episode_id, [])

    def learn(self, episodes: int) -> None:
        newest = zip(range(episodes), reversed(self._window.values()), strict=False)
        self.trusted += sum(not np.isnan(returns.success[0]) for _, returns in newest)
        self._refit_in -= len(self._new)
        if self.lessons.changed:
            before, new = len(self.lessons), self.lessons.take_in(self.trusted)
            if len(self.lessons) == before + len(new):
                self._add_lessons(new)
            else:
                self._refit_in = -1
        if self._refit_in < 0:
            self._refit()
        else:
            self._add_returns(self.regression, self.prior, self._new)
            self._new = []

    def practise(
        self, episodes: list[Episode], examples: list[Step], imitation: float, updates: int
    ) -> None:
        """Fits the prior mean to the newest simulated episodes. A GP needs no count of updates."""
        self._practice += filter(None, map(_returns_in, episodes))
        self._examples += examples
        states = np.array([step.features for step in self._examples], np.float64)
        masks = np.array([step.mask for step in self._examples])
        better = np.array([step.example for step in self._examples])[:, None] == range(
            self.sizes[1]
        )
        nothing = Expansion.empty(*self.sizes)
        regression = self._regression(states, 1.0)
        self._add_returns(regression, nothing, self._practice)
        self._add_advice(regression, nothing, states, better, masks & ~better, 1.0)
        regression.means[ADVICE] *= min(1.0, 2.0 * imitation)
        self.prior = regression.mean()
        self.practised += 1
        self._refit_in = -1
        self.learn(0)

    def end_practice(self) -> None:
        self._practice.clear()
        self._examples.clear()

    def policy(self, random: Random, greedy: bool = False) -> SamplingPolicy:
        recipe, regression = self.recipe, self.regression
        posterior = Posterior(
            recipe.kernel,
            regression.mean() + self.prior,
            regression.dictionary.whitener,
            regression.covariances[SUCCESS],  # The turn costs add little to the doubt.
        )
        exploring = replace(recipe.exploring, spread=recipe.exploring.spread * self._doubt**0.5)
        precedents = self.lessons.precedents()
        return SamplingPolicy(posterior, GREEDY if greedy else exploring, random, precedents)

    def weights(self) -> bytes:
        policy = self.policy(Random(0))
        return dump_posterior(policy.posterior, policy.exploring, policy.precedents)

    def checkpoint(self) -> bytes:
        """The posterior is not in it: observing the episodes again gives that back."""
        prior = {"prior.centres": self.prior.centres, "prior.weights": self.prior.weights}
        return pack(
            prior | self.lessons.tensors(), {"practised": self.practised, "trusted": self.trusted}
        )

    def restore(self, checkpoint: bytes) -> None:
        with unpacked(checkpoint, "checkpoint") as (tensors, facts):
            self.prior = Expansion(tensors["prior.centres"], tensors["prior.weights"])
            self.lessons.restore(tensors)
            self.practised, self.trusted = facts["practised"], facts["trusted"]
            self.prior.at(self.recipe.kernel, np.zeros((1, self.sizes[0])))  # It must fit.
        self._refit_in = -1

    @property
    def _doubt(self) -> float:
        return self.recipe.doubt_after_practice if self.practised else 1.0

    def _drop(self, episode_id: str) -> None:
        if self._window.pop(episode_id, None):
            self._refit_in = -1

    def _refit(self) -> None:
        """Starts again from the window, with a dictionary that suits the states now met."""
        taught: Array = self.lessons.rankings.features.astype(np.float64)
        states = np.concatenate([taught, *(returns.states for returns in self._window.values())])
        self.regression = self._regression(states, self._doubt)
        self._add_returns(self.regression, self.prior, self._window.values())
        self._add_lessons(np.arange(len(self.lessons)))
        self._new = []
        self._refit_in = min(max(FIRST_REFIT, len(self._window)), REFIT_PERIOD)

    def _regression(self, states: Array, doubt: float) -> Regression:
        recipe, (feature_count, action_count) = self.recipe, self.sizes
        room = feature_count + recipe.spare_centres
        dictionary = Dictionary(recipe.kernel, feature_count, room, recipe.novelty)
        dictionary.admit(states[self.random.permutation(len(states))[:CANDIDATES]])
        noise = recipe.return_noise / doubt
        return Regression(dictionary, action_count, (noise, noise, recipe.lesson_noise))

    def _add_returns(
        self, regression: Regression, prior: Expansion, episodes: Iterable[_Returns]
    ) -> None:
        if not (columns := [np.concatenate(column) for column in zip(*episodes, strict=True)]):
            return
        states, actions, turn, success = columns
        points = regression.dictionary.admit(states)
        expected = prior.at(self.recipe.kernel, states)[np.arange(len(actions)), :, actions]
        for head, returns in ((TURN, turn), (SUCCESS, success)):
            known = ~np.isnan(returns)
            regression.add(
                head, points[known], actions[known], (returns - expected[:, head])[known]
            )

    def _add_lessons(self, rows: Indices) -> None:
        states, better, worse = self.lessons.rankings
        states, better, worse = states[rows], better[rows], worse[rows]
        ages = (self.trusted - self.lessons.times[rows, None]) / self.recipe.letting_go
        force = 1.0 / (1.0 + np.square(ages))
        self._add_advice(self.regression, self.prior, states.astype(float), better, worse, force)

    def _add_advice(
        self,
        regression: Regression,
        prior: Expansion,
        states: Array,
        better: Mask,
        worse: Mask,
        force: Array | float,
    ) -> None:
        expected = prior.at(self.recipe.kernel, states)[:, ADVICE]
        targets = force * (self.recipe.margin * (better - 0.5) - expected)
        rows, actions = (better | worse).nonzero()
        points = regression.dictionary.admit(states)
        regression.add(ADVICE, points[rows], actions, targets[rows, actions])
