"""The multitask DQN. A recipe makes it the paper's, ours, or anything between."""

from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from random import Random

import numpy as np

from policy_core.acting.network import Actions, Conduct, Matrix, NetworkPolicy, Precedents
from policy_core.acting.weights import dump_weights, pack, unpacked
from policy_core.episode import TURN_REWARD, Chooser, Episode, Step, Vector
from policy_core.learning.critic import PredictedCritic
from policy_core.learning.lessons import Habits, Lessons, lessons_in
from policy_core.learning.losses import margin_slope, squared_error_slope, worth
from policy_core.learning.recipe import Recipe
from policy_core.learning.replay import Replay, trusted_outcome
from policy_core.learning.trainer import Trainer

IMITATION_BATCH = 32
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
        self._standing_habits = np.zeros(0, np.int64)
        self._precedents: Precedents | None = None

    @property
    def replay_episodes(self) -> int:
        return self.recipe.replay_episodes

    @property
    def practised(self) -> int:
        return self.counters.practised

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
        counters.trusted += episodes * self.replay.rated_share
        updates = episodes * recipe.updates_per_episode
        if self.lessons.changed:
            new = self._take_in_lessons()
            updates += new * recipe.updates_per_lesson
            if self.critic:
                self.critic.fit(self.lessons.rankings, min(new, MOST_UPDATES), self.random)
        fading = self._fading(counters.trusted)
        hold = max(recipe.habit_weight * fading, recipe.least_habit_weight)
        self._update(self.replay, min(updates, MOST_UPDATES), hold, hold_values=True)

    def practise(
        self, episodes: list[Episode], examples: list[Step], imitation: float, updates: int
    ) -> None:
        if self._practice is None:
            self._practice = Replay(*self.sizes, PRACTICE_EPISODES, self.recipe.steps)
        for episode in episodes:
            costs = np.full(len(episode.steps), TURN_REWARD, np.float32)
            self._practice.put(episode, costs, trusted_outcome(episode))
        habits = self.habits
        habits.add(examples)
        self._take_in_lessons()
        self._update(self._practice, updates, imitation, hold_values=False)
        self._note_habit_values()
        self.counters.practised += 1

    def end_practice(self) -> None:
        # From now on the thing to hold on to is the pre-trained policy, not the rules.
        habits = self.habits
        habits.actions = self._best(self.trainer.network.values(habits.features), habits.masks)
        self._note_habit_values()
        self._take_in_lessons()
        self._practice = None

    def policy(self, random: Random, greedy: bool = False) -> NetworkPolicy:
        conduct = replace(self.recipe.conduct, exploration=0.0) if greedy else self._conduct()
        return NetworkPolicy(self.trainer.network, conduct, random, self._current_precedents())

    def weights(self) -> bytes:
        return dump_weights(self.trainer.network, self._conduct(), self._current_precedents())

    def checkpoint(self) -> bytes:
        tensors = self.trainer.tensors("online") | self.habits.tensors()
        tensors |= {f"target.{n}": array for n, array in enumerate(self.target.arrays)}
        tensors["lessons.keys"] = np.array(list(self.lessons.learned_at), np.int64)
        tensors["lessons.times"] = np.array(list(self.lessons.learned_at.values()), np.float64)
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
            keys, times = tensors["lessons.keys"].tolist(), tensors["lessons.times"].tolist()
            self.lessons.learned_at = dict(zip(keys, times, strict=True))
            if self.critic and "critic.steps" in tensors:  # The scheme may have been changed.
                self.critic.trainer.restore("critic", tensors)
            self.counters = Counters(**facts["counters"])
            self.random.bit_generator.state = facts["random"]
        self._standing_habits = np.arange(len(self.habits))

    def _update(self, replay: Replay, updates: int, hold: float, hold_values: bool) -> None:
        recipe, usable = self.recipe, replay.usable_rows()
        imitates = recipe.lesson_weight > 0 and len(self.lessons) > 0
        remembers = hold > 0 and len(self._standing_habits) > 0
        if not (len(usable) or imitates):
            return
        size = recipe.batch_size if len(usable) else 0
        for _ in range(updates):
            rows = self._draw(usable, size)
            states = [replay.features[rows]]
            if imitates:
                taught = self._draw(np.arange(len(self.lessons)), IMITATION_BATCH)
                states.append(self.lessons.rankings.features[taught])
            if remembers:
                held = self._draw(self._standing_habits, recipe.batch_size)
                states.append(self.habits.features[held])
            output = self.trainer.values(np.concatenate(states))
            values = output.detach().numpy()
            slope = np.empty_like(values)
            if size:
                slope[:size] = squared_error_slope(
                    values[:size],
                    replay.actions[rows],
                    self._targets(replay, rows),
                    replay.known[rows],
                )
            if imitates:
                part = slice(size, size + len(taught))
                slope[part] = self._lesson_slope(values[part], taught)
            if remembers:
                part = slice(-len(held), None)
                slope[part] = hold * self._habit_slope(values[part], held, hold_values)
            self.trainer.descend(output, slope, recipe.learning_rate)
            self.counters.updates += 1
            if self.counters.updates % recipe.target_period == 0:
                self.target = deepcopy(self.trainer.network)

    def _targets(self, replay: Replay, rows: Actions) -> Matrix:
        """Equation 4. Both heads follow the one action that is best for their sum."""
        later = replay.later[rows]
        states = replay.features[later]
        values = self.target.values(states)
        judged = self.trainer.network.values(states) if self.recipe.double else values
        best = self._best(judged, replay.masks[later])
        ahead: Matrix = replay.goes_on[rows] * values[np.arange(len(rows)), :, best]
        return replay.rewards[rows] + ahead

    def _lesson_slope(self, values: Matrix, rows: Actions) -> Matrix:
        recipe, (_, better, worse) = self.recipe, self.lessons.rankings
        ages = self.counters.trusted - self.lessons.times[rows]
        weights = (recipe.lesson_weight / (1 + np.square(ages / recipe.letting_go))).astype(
            np.float32
        )
        return margin_slope(
            values, better[rows], worse[rows], recipe.margin, recipe.conduct.success_weight, weights
        )

    def _habit_slope(self, values: Matrix, rows: Actions, hold_values: bool) -> Matrix:
        recipe, habits = self.recipe, self.habits
        actions = habits.actions[rows]
        better = actions[:, None] == np.arange(self.sizes[1])
        worse = ~better & habits.masks[rows] if recipe.conduct.masked else ~better
        slope = margin_slope(
            values, better, worse, recipe.margin, recipe.conduct.success_weight, 1.0
        )
        if hold_values:
            slope += squared_error_slope(values, actions, habits.values[rows], 1.0)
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

    def _best(self, values: Matrix, masks: np.ndarray) -> Actions:
        conduct = self.recipe.conduct
        totals = worth(values, conduct.success_weight)
        best: Actions = (np.where(masks, totals, -np.inf) if conduct.masked else totals).argmax(1)
        return best

    def _draw(self, rows: Actions, size: int) -> Actions:
        return rows[(self.random.random(size) * len(rows)).astype(np.int64)]

    def _fading(self, age: float) -> float:
        return 1.0 / (1.0 + (age / self.recipe.letting_go) ** 2)

    def _take_in_lessons(self) -> int:
        new = self.lessons.take_in(self.counters.trusted) if self.lessons.changed else 0
        self._standing_habits = self.habits.not_overruled(self.lessons.rankings)
        self._precedents = None
        return new

    def _note_habit_values(self) -> None:
        habits = self.habits
        values = self.trainer.network.values(habits.features)
        habits.values = values[np.arange(len(habits)), :, habits.actions]

    def _current_precedents(self) -> Precedents | None:
        if self.recipe.keeps_precedents and (self._precedents is None or self.lessons.changed):
            self._precedents = self.lessons.precedents()
        return self._precedents

    def _conduct(self) -> Conduct:
        recipe, counters = self.recipe, self.counters
        left = 0.0 if counters.practised else 1.0 - counters.episodes / recipe.exploring_episodes
        return replace(recipe.conduct, exploration=recipe.conduct.exploration * max(0.0, left))
