"""What pre-training left, kept for rehearsal so that live learning does not wash it out."""

import numpy as np

from policy_core.acting.network import NEAR, Actions, Matrix, Network
from policy_core.acting.weights import Tensors
from policy_core.episode import Mask, Step
from policy_core.learning.lessons import Rankings

MOST_HABITS = 4096
OVERRULED_WITHIN = 3 * NEAR  # Wider than a precedent, so that a lesson has room to generalise.
LESSONS_AT_ONCE = 256


class Habits:
    """A sample of pre-training's states, each with an action and that action's two values."""

    def __init__(self, feature_count: int, action_count: int) -> None:
        self.features: Matrix = np.zeros((0, feature_count), np.float32)
        self.masks: Mask = np.zeros((0, action_count), np.bool_)
        self.actions: Actions = np.zeros(0, np.int64)
        self.values: Matrix = np.zeros((0, 2), np.float32)
        self.standing: Actions = np.zeros(0, np.int64)  # The rows that no lesson overrules.

    def add(self, steps: list[Step]) -> None:
        """Keeps the newest examples. `defer_to` and `note_values` must follow."""
        self.features = np.vstack([self.features, *(s.features for s in steps)])[-MOST_HABITS:]
        self.features = _from_bytes(_to_bytes(self.features))  # As a restart would leave them.
        self.masks = np.vstack([self.masks, *(s.mask for s in steps)])[-MOST_HABITS:]
        examples = np.array([step.example for step in steps], np.int64)
        self.actions = np.concatenate([self.actions, examples])[-MOST_HABITS:]

    def note_values(self, network: Network) -> None:
        self.values = network.values(self.features)[np.arange(len(self.actions)), :, self.actions]

    def defer_to(self, lessons: Rankings) -> None:
        """Sets aside each habit that a lesson in much the same state speaks against."""
        overruled = np.zeros(len(self.actions), np.bool_)
        lengths = np.square(self.features).sum(axis=1, keepdims=True)
        for start in range(0, len(lessons.features) if len(overruled) else 0, LESSONS_AT_ONCE):
            states, _, worse = (part[start : start + LESSONS_AT_ONCE] for part in lessons)
            distances = lengths + np.square(states).sum(axis=1) - 2.0 * self.features @ states.T
            overruled |= ((distances < OVERRULED_WITHIN) & worse.T[self.actions]).any(axis=1)
        self.standing = np.flatnonzero(~overruled)

    def tensors(self) -> Tensors:
        return {
            "habits.features": _to_bytes(self.features),
            "habits.masks": self.masks,
            "habits.actions": self.actions,
            "habits.values": self.values,
        }

    def restore(self, tensors: Tensors) -> None:
        self.features = _from_bytes(tensors["habits.features"])
        self.masks = tensors["habits.masks"]
        self.actions = tensors["habits.actions"]
        self.values = tensors["habits.values"]
        self.standing = np.arange(len(self.actions))


def _to_bytes(features: Matrix) -> np.ndarray:
    return np.rint(features * 255).astype(np.uint8)


def _from_bytes(stored: np.ndarray) -> Matrix:
    return stored.astype(np.float32) / np.float32(255)
