"""Teachers' examples and critiques, as things for a network to imitate."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from policy_core.acting.network import Actions, Matrix, Precedents
from policy_core.acting.weights import Tensors
from policy_core.episode import Episode, Mask, Vector

MOST_LESSONS = 5000
MOST_PRECEDENTS = 500
NO_EXAMPLE = -1


class Rankings(NamedTuple):
    """States in which some action in `better` should lead every action in `worse`."""

    features: Matrix
    better: Mask
    worse: Mask


class Lesson(NamedTuple):
    key: int  # The same for the same advice on the same turn, in any process.
    features: Vector
    better: Mask
    worse: Mask
    example: int


def lessons_in(episode: Episode, masked: bool) -> list[Lesson]:
    lessons = []
    for turn, step in enumerate(episode.steps):
        if step.example is None and step.critique is None:
            continue
        allowed = step.mask if masked else np.ones_like(step.mask)
        named = np.arange(len(allowed)) == (step.action if step.example is None else step.example)
        if step.example is None and not step.critique:
            better, worse, example = allowed & ~named, named, NO_EXAMPLE
        else:
            better, worse, example = named, allowed & ~named, int(named.argmax())
        if better.any():
            digest = blake2b(ascii((episode.id, turn, example)).encode(), digest_size=7).digest()
            lessons.append(Lesson(int.from_bytes(digest), step.features, better, worse, example))
    return lessons


class Lessons:
    """Examples and critiques. They outlast the replay, as a teacher's time is dear."""

    def __init__(self, feature_count: int, action_count: int) -> None:
        self._shape = (feature_count, action_count)
        self._by_episode: dict[str, list[Lesson]] = {}
        self._count = 0
        # When each lesson was first learned, on the clock of trusted outcomes. It is kept in
        # checkpoints, so that a restart makes no lesson new again.
        self.learned_at: dict[int, float] = {}
        self.changed = False
        self._precedents: Precedents | None = None
        self._stack([])

    def __len__(self) -> int:
        return len(self.times)

    def put(self, episode_id: str, lessons: list[Lesson]) -> None:
        old = self._by_episode.pop(episode_id, [])
        if lessons:
            self._by_episode[episode_id] = lessons
        if old or lessons:
            self.changed, self._precedents = True, None
        self._count += len(lessons) - len(old)
        while self._count > MOST_LESSONS:
            self._count -= len(self._by_episode.pop(next(iter(self._by_episode))))

    def take_in(self, now: float) -> Actions:
        """Makes every lesson put so far ready to draw, and gives the rows never learned before."""
        lessons = [lesson for held in self._by_episode.values() for lesson in held]
        new = np.flatnonzero([lesson.key not in self.learned_at for lesson in lessons])
        self.learned_at = {lesson.key: self.learned_at.get(lesson.key, now) for lesson in lessons}
        self._stack(lessons)
        self.changed, self._precedents = False, None
        return new

    def emphasis(
        self, now: float, letting_go: float, drilled: Actions | None
    ) -> tuple[NDArray[np.float64], float]:
        """The cumulative chance of drawing each lesson, and how much a drawn one weighs.

        A lesson fades as trusted outcomes arrive after it. Drilled ones get half of the draws.
        """
        if not len(self):
            return np.zeros(0), 0.0
        weights = 1.0 / (1.0 + np.square((now - self.times) / letting_go))
        chances = weights.copy()
        if drilled is not None:
            chances[drilled] += weights.sum() / len(drilled)
        totals = chances.cumsum()
        return totals / totals[-1], float(chances.dot(weights) / totals[-1])

    def precedents(self) -> Precedents:
        """The newest examples that have been learned and not withdrawn."""
        if self._precedents is None:
            examples = [
                lesson
                for held in self._by_episode.values()
                for lesson in held
                if lesson.example != NO_EXAMPLE and lesson.key in self.learned_at
            ][: -MOST_PRECEDENTS - 1 : -1]  # Newest first, so that it wins a tie.
            states = np.array([lesson.features for lesson in examples], np.float32)
            actions = np.array([lesson.example for lesson in examples], np.int64)
            self._precedents = Precedents(states.reshape(-1, self._shape[0]), actions)
        return self._precedents

    def tensors(self) -> Tensors:
        return {
            "lessons.keys": np.array(list(self.learned_at), np.int64),
            "lessons.times": np.array(list(self.learned_at.values()), np.float64),
        }

    def restore(self, tensors: Tensors) -> None:
        keys, times = tensors["lessons.keys"].tolist(), tensors["lessons.times"].tolist()
        self.learned_at = dict(zip(keys, times, strict=True))

    def _stack(self, lessons: list[Lesson]) -> None:
        features, actions = self._shape
        self.rankings = Rankings(
            np.array([lesson.features for lesson in lessons], np.float32).reshape(-1, features),
            np.array([lesson.better for lesson in lessons], np.bool_).reshape(-1, actions),
            np.array([lesson.worse for lesson in lessons], np.bool_).reshape(-1, actions),
        )
        self.times = np.array([self.learned_at[lesson.key] for lesson in lessons], np.float64)
