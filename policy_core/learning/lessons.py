"""What a network is to imitate: teachers' lessons, and the habits that pre-training left."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from policy_core.acting.network import NEAR, Actions, Matrix, Precedents
from policy_core.acting.weights import Tensors
from policy_core.episode import Episode, Mask, Step, Vector

MOST_LESSONS = 5000
MOST_PRECEDENTS = 500
MOST_HABITS = 4096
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
        self._stack([])

    def __len__(self) -> int:
        return len(self.times)

    def put(self, episode_id: str, lessons: list[Lesson]) -> None:
        old = self._by_episode.pop(episode_id, [])
        if lessons:
            self._by_episode[episode_id] = lessons
        self.changed |= bool(old or lessons)
        self._count += len(lessons) - len(old)
        while self._count > MOST_LESSONS:
            self._count -= len(self._by_episode.pop(next(iter(self._by_episode))))

    def take_in(self, now: float) -> int:
        """Makes every lesson put so far ready to draw, and counts those never learned before."""
        lessons = [lesson for held in self._by_episode.values() for lesson in held]
        new = sum(lesson.key not in self.learned_at for lesson in lessons)
        self.learned_at = {lesson.key: self.learned_at.get(lesson.key, now) for lesson in lessons}
        self._stack(lessons)
        self.changed = False
        return new

    def precedents(self) -> Precedents:
        """The newest examples that have been learned and not withdrawn."""
        examples = [
            lesson
            for held in self._by_episode.values()
            for lesson in held
            if lesson.example != NO_EXAMPLE and lesson.key in self.learned_at
        ][: -MOST_PRECEDENTS - 1 : -1]  # Newest first, so that it wins a tie.
        states = np.array([lesson.features for lesson in examples], np.float32)
        actions = np.array([lesson.example for lesson in examples], np.int64)
        return Precedents(states.reshape(-1, self._shape[0]), actions)

    def _stack(self, lessons: list[Lesson]) -> None:
        features, actions = self._shape
        self.rankings = Rankings(
            np.array([lesson.features for lesson in lessons], np.float32).reshape(-1, features),
            np.array([lesson.better for lesson in lessons], np.bool_).reshape(-1, actions),
            np.array([lesson.worse for lesson in lessons], np.bool_).reshape(-1, actions),
        )
        self.times = np.array([self.learned_at[lesson.key] for lesson in lessons], np.float32)


class Habits:
    """A sample of pre-training's states, each with an action and that action's two values."""

    def __init__(self, feature_count: int, action_count: int) -> None:
        self.features: Matrix = np.zeros((0, feature_count), np.float32)
        self.masks: Mask = np.zeros((0, action_count), np.bool_)
        self.actions: Actions = np.zeros(0, np.int64)
        self.values: Matrix = np.zeros((0, 2), np.float32)

    def __len__(self) -> int:
        return len(self.actions)

    def add(self, steps: list[Step]) -> None:
        """Keeps the newest examples. The caller then gives them their values."""
        self.features = np.vstack([self.features, *(s.features for s in steps)])[-MOST_HABITS:]
        self.masks = np.vstack([self.masks, *(s.mask for s in steps)])[-MOST_HABITS:]
        examples = np.array([step.example for step in steps], np.int64)
        self.actions = np.concatenate([self.actions, examples])[-MOST_HABITS:]

    def not_overruled(self, lessons: Rankings) -> Actions:
        """The habits that no lesson speaks against: in the same case, the teacher is right."""
        overruled = np.zeros(len(self), np.bool_)
        lengths = np.square(self.features).sum(axis=1, keepdims=True)
        for start in range(0, len(lessons.features) if len(self) else 0, 256):
            states, _, worse = (part[start : start + 256] for part in lessons)
            distances = lengths + np.square(states).sum(axis=1) - 2.0 * self.features @ states.T
            overruled |= ((distances < 3 * NEAR) & worse.T[self.actions]).any(axis=1)
        return np.flatnonzero(~overruled)

    def tensors(self) -> Tensors:
        return {
            "habits.features": np.rint(self.features * 255).astype(np.uint8),
            "habits.masks": self.masks,
            "habits.actions": self.actions,
            "habits.values": self.values,
        }

    def restore(self, tensors: Tensors) -> None:
        self.features = tensors["habits.features"].astype(np.float32) / np.float32(255)
        self.masks = tensors["habits.masks"]
        self.actions = tensors["habits.actions"]
        self.values = tensors["habits.values"]
