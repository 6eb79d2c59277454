"""Sparse Gaussian process regression: one process for each head and action, over one dictionary."""

import numpy as np
from numpy.typing import NDArray

from policy_core.acting.posterior import HEADS, Array, Expansion, Kernel

Indices = NDArray[np.int64]


class Dictionary:
    """At most `capacity` states, whose kernels stand in for those of all others."""

    def __init__(self, kernel: Kernel, feature_count: int, capacity: int, novelty: float) -> None:
        self.kernel = kernel
        self.novelty = novelty
        self.size = 0
        # Unused rows are zero, so their coordinates are too.
        self.centres = np.zeros((capacity, feature_count))
        self.whitener = np.zeros((capacity, capacity))

    def coordinates(self, states: Array) -> Array:
        """Vectors whose dot products are the kernel, as far as the dictionary spans it."""
        return self.kernel.between(states, self.centres) @ self.whitener.T

    def admit(self, states: Array) -> Array:
        """While there is room, adds the state that is spanned worst. Gives their coordinates."""
        points = self.coordinates(states)
        unexplained = self.kernel.own(states) - np.square(points).sum(axis=1)
        while self.size < len(self.centres) and unexplained.max(initial=0.0) > self.novelty:
            worst, place = unexplained.argmax(), self.size
            scale = np.sqrt(unexplained[worst])
            self.centres[place] = states[worst]
            self.whitener[place] = points[worst] @ self.whitener / -scale
            self.whitener[place, place] = 1.0 / scale
            kernels = self.kernel.between(states, states[worst, None])[:, 0]
            points[:, place] = (kernels - points @ points[worst]) / scale
            unexplained -= np.square(points[:, place])
            self.size += 1
        return points


class Regression:
    """In the dictionary's coordinates, each process is a Bayesian linear regression."""

    def __init__(
        self, dictionary: Dictionary, action_count: int, noises: tuple[float, ...]
    ) -> None:
        size = len(dictionary.centres)
        self.dictionary = dictionary
        self.noises = noises  # The variance of a target, by head, in kernel units.
        self.means = np.zeros((HEADS, action_count, size))
        self.covariances = np.tile(np.eye(size), (HEADS, action_count, 1, 1))

    def add(self, head: int, points: Array, actions: Indices, targets: Array) -> None:
        """Conditions on more observations, exactly."""
        noise = self.noises[head]
        for action in set(actions.tolist()):
            rows = actions == action
            mean, covariance, x = (
                self.means[head, action],
                self.covariances[head, action],
                points[rows],
            )
            errors = targets[rows] - x @ mean
            if len(x) < len(mean):
                across = x @ covariance
                gain = np.linalg.inv(across @ x.T + noise * np.eye(len(x))) @ across
                covariance -= np.dot(across.T, gain)
                mean += errors @ gain
            else:  # The same, by inverting the smaller matrix.
                inner = np.eye(len(mean)) + covariance @ (x.T @ x) / noise
                covariance[:] = np.linalg.solve(inner, covariance)
                mean += covariance @ (errors @ x) / noise

    def mean(self) -> Expansion:
        return Expansion(self.dictionary.centres, self.means @ self.dictionary.whitener)
