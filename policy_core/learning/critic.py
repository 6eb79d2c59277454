"""EAPC's weak action predictor: it learns the teacher's examples, and judges the other turns."""

import numpy as np

from policy_core.acting.network import VALUE_SCALE, Matrix
from policy_core.episode import Step, Vector
from policy_core.learning.lessons import Rankings
from policy_core.learning.trainer import Trainer

UPDATES_PER_EXAMPLE = 1
BATCH_SIZE = 64
LEARNING_RATE = 3e-3


class PredictedCritic:
    def __init__(self, feature_count: int, action_count: int, seed: int) -> None:
        self.trainer = Trainer(feature_count, action_count, seed)  # Its first head holds logits.

    def fit(self, lessons: Rankings, new: int, random: np.random.Generator) -> None:
        for _ in range(new * UPDATES_PER_EXAMPLE):
            rows = random.integers(len(lessons.features), size=BATCH_SIZE)
            values = self.trainer.values(lessons.features[rows])
            better = lessons.better[rows]
            slope = np.zeros(values.shape, np.float32)  # Of the cross-entropy.
            slope[:, 0] = _softmax(values) - better / better.sum(1, keepdims=True)
            self.trainer.descend(slope, LEARNING_RATE)

    def judge(self, steps: list[Step]) -> Vector:
        """For each step, the predictor's confidence: positive if it agrees, negative if not."""
        chances = _softmax(self.trainer.network.values(np.array([s.features for s in steps])))
        agrees = chances.argmax(axis=1) == [step.action for step in steps]
        confidence: Vector = chances.max(axis=1)
        return np.where(agrees, confidence, -confidence)


def _softmax(values: Matrix) -> Matrix:
    logits = values[:, 0] / VALUE_SCALE
    odds: Matrix = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
