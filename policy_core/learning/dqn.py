"""The multitask DQN. A recipe makes it the paper's, ours, or anything between."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from random import Random

import numpy as np

from policy_core.acting.network import Actions, Conduct, Matrix, Network, NetworkPolicy
from policy_core.acting.weights import dump_weights, pack, unpacked
from policy_core.episode import TURN_REWARD, Chooser, Episode, Mask, Step, Vector
from policy_core.learning.critic import PredictedCritic
from policy_core.learning.habits import Habits
from policy_core.learning.lessons import Lessons, lessons_in
from policy_core.learning.losses import best_among, margin_slope, squared_error_slope
from policy_core.learning.recipe import Recipe
from policy_core.learning.replay import Replay, trusted_outcome
from policy_core.learning.trainer import Trainer

LESSON_BATCH = 32
BATCHES_AT_ONCE = 10
DRILL = 20  # Updates between checks of whether new lessons have been learned.
MOST_UPDATES = 2000  # For one call of `learn`, however much has been observed.
PRACTICE_EPISODES = 4000


@dataclass
class Counters:
    updates: int = 0
    episodes: int = 0
    trusted: float = 0.0  # Live outcomes that can be believed: the clock by which lessons fade.
    practised: int = 0  # Rounds of pre-training.


class DqnLearner:
    def __init__(self, feature_count: int, action_count: int, recipe: Recipe, seed: int) -> None:
        self.recipe = recipe
        self.sizes = (feature_count, action_count)
        self.random = np.random.default_rng(seed)
        self.trainer = Trainer(*self.sizes, seed, recipe.shared_layer)
        self.target = deepcopy(self.trainer.network)
        self.replay = Replay(*self.sizes, recipe.replay_episodes, recipe.steps)
        self.lessons = Lessons(*self.sizes)
        self.habits = Habits(*self.sizes)
        self.critic = PredictedCritic(*self.sizes, seed) if recipe.predicts_critique else None
        self.counters = Counters()
        self._practice: Replay | None = None

    @property
    def replay_episodes(self) -> int:
        return self.recipe.replay_episodes

    @property
    def practised(self) -> int:
        return self.counters.practised

    @property
    def acting(self) -> Network:
        return self.trainer.averaged if self.recipe.averaging else self.trainer.network

    def observe(self, episode: Episode) -> None:
        outcome = trusted_outcome(episode)
        if self.recipe.silence_fails:
            outcome = bool(outcome)
        self.replay.put(episode, self._turn_rewards(episode.steps), outcome)
        if self.recipe.lesson_weight or self.recipe.keeps_precedents or self.critic:
            self.lessons.put(episode.id, lessons_in(episode, self.recipe.conduct.masked))

    def forget(self, episode_id: str) -> None:
        self.replay.remove(episode_id)
        self.lessons.put(episode_id, [])

    def learn(self, episodes: int) -> None:
        recipe, counters = self.recipe, self.counters
        counters.episodes += episodes
        counters.trusted += episodes * self.replay.trusted_share
        new = self._take_in_lessons()
        hold = recipe.habit_weight
        self._update(self.replay, min(episodes * recipe.updates_per_episode, MOST_UPDATES), hold)
        # A teacher expects to see a lesson followed, so go on until it is, within reason.
        for _ in range(min(recipe.drills + len(new) // 4, MOST_UPDATES // DRILL)):
            if not recipe.lesson_weight or not recipe.drills or self._follows(new):
                break
            self._update(self.replay, DRILL, hold, new)

    def practise(
        self, episodes: list[Episode], examples: list[Step], imitation: float, updates: int
    ) -> None:
        if self._practice is None:
            self._practice = Replay(*self.sizes, PRACTICE_EPISODES, self.recipe.steps)
        for episode in episodes:
            costs = np.full(len(episode.steps), TURN_REWARD, np.float32)
            self._practice.put(episode, costs, trusted_outcome(episode))
        self.habits.add(examples)
        self._take_in_lessons()
        self.habits.defer_to(self.lessons.rankings)
        self._update(self._practice, updates, imitation)
        self.habits.note_values(self.acting)
        self.counters.practised += 1

    def end_practice(self) -> None:
        # From now on the thing to hold on to is the pre-trained policy, not the rules.
        habits = self.habits
        habits.actions = self._best(self.acting.values(habits.features), habits.masks)
        habits.note_values(self.acting)
        habits.defer_to(self.lessons.rankings)
        self._practice = None

    def policy(self, random: Random, greedy: bool = False) -> NetworkPolicy:
        precedents = self.lessons.precedents() if self.recipe.keeps_precedents else None
        return NetworkPolicy(self.acting, self._conduct(greedy), random, precedents)

    def weights(self) -> bytes:
        policy = self.policy(Random(0))
        return dump_weights(policy.network, policy.conduct, policy.precedents)

    def checkpoint(self) -> bytes:
        tensors = self.trainer.tensors("online") | self.habits.tensors() | self.lessons.tensors()
        tensors |= {f"target.{n}": array for n, array in enumerate(self.target.arrays)}
        if self.critic:
            tensors |= self.critic.trainer.tensors("critic")
        facts = {"counters": asdict(self.counters), "random": self.random.bit_generator.state}
        return pack(tensors, facts)

    def restore(self, checkpoint: bytes) -> None:
        with unpacked(checkpoint, "checkpoint") as (tensors, facts):
            self.trainer.restore("online", tensors)
            for n, array in enumerate(self.target.arrays):
                array[:] = tensors[f"target.{n}"]
            self.habits.restore(tensors)
            self.lessons.restore(tensors)
            if self.critic and "critic.steps" in tensors:  # The scheme may have been changed.
                self.critic.trainer.restore("critic", tensors)
            self.counters = Counters(**facts["counters"])
            self.random.bit_generator.state = facts["random"]

    def _update(
        self, replay: Replay, updates: int, hold: float, drilled: Actions | None = None
    ) -> None:
        """Each batch has rows of experience, then of lessons, then of habits."""
        recipe, lessons, habits = self.recipe, self.lessons, self.habits
        usable = replay.usable_rows()
        sizes = (
            recipe.batch_size if len(usable) else 0,
            LESSON_BATCH if recipe.lesson_weight and len(lessons) else 0,
            recipe.batch_size if len(habits.standing) else 0,
        )
        if not sizes[0] + sizes[1]:
            return
        # A handful of dialogues, replayed over and over, must not outweigh all else.
        evidence = min(1.0, len(usable) / recipe.enough_turns)
        chances, force = lessons.emphasis(self.counters.trusted, recipe.letting_go, drilled)
        for rows, targets, weights in self._batches(replay, usable, sizes[0], updates):
            states = replay.features.take(rows, axis=0)
            if sizes[1]:
                taught = chances.searchsorted(self.random.random(sizes[1]))
                states = np.concatenate((states, lessons.rankings.features[taught]))
            if sizes[2]:
                held = self._draw(habits.standing, sizes[2])
                states = np.concatenate((states, habits.features[held]))
            values = self.trainer.values(states, self._slot_order())
            part, actions = values[: len(rows)], replay.actions[rows]
            slopes = [squared_error_slope(part, actions, targets, evidence * weights)]
            if sizes[1]:
                _, better, worse = lessons.rankings
                part = values[len(rows) : len(rows) + len(taught)]
                slope = margin_slope(part, better[taught], worse[taught], recipe.margin)
                slopes.append(recipe.lesson_weight * force * slope)
            if sizes[2]:
                live = replay is self.replay
                slopes.append(hold * self._habit_slope(values[-len(held) :], held, live))
            self._descend(np.concatenate(slopes))

    def _batches(
        self, replay: Replay, usable: Actions, size: int, count: int
    ) -> Iterator[tuple[Actions, Matrix, Matrix]]:
        """Rows with their targets and weights, worked out several batches at a time."""
        for done in range(0, count, BATCHES_AT_ONCE):
            batches = min(BATCHES_AT_ONCE, count - done)
            rows = self._draw(usable, batches * size)
            rewards, weights = replay.rewards_and_weights(rows)
            targets = rewards + self._ahead(replay, rows)
            for batch in range(batches):
                part = slice(batch * size, (batch + 1) * size)
                yield rows[part], targets[part], weights[part]

    def _descend(self, slope: Matrix) -> None:
        recipe, counters = self.recipe, self.counters
        self.trainer.descend(slope, recipe.learning_rate)
        counters.updates += 1
        # The average starts short, so that it soon forgets the random network.
        if recipe.averaging:
            self.trainer.average(max(recipe.averaging, 10 / (10 + counters.updates)))
        if counters.updates % recipe.target_period == 0:
            self.target = deepcopy(self.trainer.network)

    def _ahead(self, replay: Replay, rows: Actions) -> Matrix:
        """Equation 4's last term. Both heads follow the action that is best for their sum."""
        later = replay.later[rows]
        states = replay.features.take(later, axis=0)
        values = self.target.values(states)
        judged = self.trainer.network.values(states) if self.recipe.double else values
        best = self._best(judged, replay.masks[later])
        ahead: Matrix = replay.goes_on[rows] * values[np.arange(len(rows)), :, best]
        return ahead

    def _habit_slope(self, values: Matrix, rows: Actions, hold_values: bool) -> Matrix:
        actions = self.habits.actions[rows]
        better = actions[:, None] == np.arange(self.sizes[1])
        worse = ~better & self.habits.masks[rows] if self.recipe.conduct.masked else ~better
        slope = margin_slope(values, better, worse, self.recipe.margin)
        if hold_values:
            slope += squared_error_slope(values, actions, self.habits.values[rows], 1.0)
        return slope

    def _turn_rewards(self, steps: list[Step]) -> Vector:
        """The turn cost, with the paper's extra reward for critiques, real and predicted."""
        extra = np.zeros(len(steps), np.float32)
        if self.critic and steps and self.lessons.learned_at:
            extra = self.critic.judge(steps)
        for turn, step in enumerate(steps):
            if step.chooser is Chooser.TEACHER:
                extra[turn] = self.critic is not None
            elif step.critique is not None:
                extra[turn] = 1.0 if step.critique else -1.0
        return np.float32(TURN_REWARD) + np.float32(self.recipe.advice_reward) * extra

    def _take_in_lessons(self) -> Actions:
        """Brings in the teaching observed since last time, and gives the rows that are new."""
        if not self.lessons.changed:
            return np.zeros(0, np.int64)
        new = self.lessons.take_in(self.counters.trusted)
        if self.recipe.lesson_weight:
            self.habits.defer_to(self.lessons.rankings)
        if self.critic:
            self.critic.fit(self.lessons.rankings, min(len(new), MOST_UPDATES), self.random)
        return new

    def _follows(self, rows: Actions) -> bool:
        if not len(rows):
            return True
        states, better, worse = self.lessons.rankings
        chosen = best_among(self.acting.values(states[rows]), better[rows] | worse[rows])
        return bool(better[rows, chosen].all())

    def _best(self, values: Matrix, masks: Mask) -> Actions:
        return best_among(values, masks if self.recipe.conduct.masked else True)

    def _draw(self, rows: Actions, size: int) -> Actions:
        return rows[(self.random.random(size) * len(rows)).astype(np.int64)]

    def _slot_order(self) -> Actions | None:
        shuffles = self.recipe.shuffles_slots
        return self.random.permutation(self.trainer.slot_count) if shuffles else None

    def _conduct(self, greedy: bool) -> Conduct:
        recipe, counters = self.recipe, self.counters
        left = max(0.0, 1.0 - counters.episodes / recipe.exploring_episodes)
        if greedy or counters.practised:
            left = 0.0
        first = recipe.conduct.exploration
        if counters.episodes and not self.lessons.learned_at:
            first = max(first, recipe.unguided_exploration)
        return replace(recipe.conduct, exploration=first * left)
