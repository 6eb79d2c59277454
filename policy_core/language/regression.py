"""Logistic regression that starts from an earlier classifier and is drawn back towards it."""

from array import array
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, softmax
from threadpoolctl import threadpool_limits

from policy_core.language.model import Classifier

MOST_STEPS = 80

Floats = NDArray[np.float64]


class Cases:
    """Decisions with their right answers, gathered for one classifier.

    With `exclusive` outputs, an answer marks each output that may be the right one. Otherwise it
    holds 1 or 0 for each output, or -1 where that is not known.
    """

    def __init__(self, exclusive: bool) -> None:
        self.exclusive = exclusive
        self.columns: dict[str, int] = {}
        self.indices, self.starts, self.amounts = array("i"), array("i", [0]), array("f")
        self.answers: list[Sequence[int]] = []
        self.weights: list[float] = []
        self.free_columns: int | None = None  # If set, only the first so many features may move.

    def add(self, features: Mapping[str, float], answer: Sequence[int], weight: float) -> None:
        columns = self.columns
        self.indices.extend([columns.setdefault(name, len(columns)) for name in features])
        self.amounts.extend(features.values())
        self.starts.append(len(self.indices))
        self.answers.append(answer)
        self.weights.append(weight)

    def refine(
        self, earlier: Classifier, stiffness: float, least_weight: float, steps: int = MOST_STEPS
    ) -> Classifier:
        """Features that carry less than `least_weight` over all cases are left as they were."""
        if not self.answers:
            return earlier
        shape = len(self.answers), len(self.columns)
        cases = csr_array((self.amounts, self.indices, self.starts), shape=shape, dtype=np.float64)
        weights, answers = np.array(self.weights), np.array(self.answers)
        start = np.zeros((shape[1], answers.shape[1]))
        shared = [(c, earlier.rows[f]) for f, c in self.columns.items() if f in earlier.rows]
        start[[column for column, _ in shared]] = earlier.weights[[row for _, row in shared]]
        offsets = cases @ start
        seen = cases.T @ weights
        free = np.flatnonzero(seen[: self.free_columns] >= least_weight)
        if not len(free):
            return earlier
        # Steps in a common feature are scaled down, which lets L-BFGS converge far sooner.
        scale = 1 / np.sqrt(stiffness + 0.02 * seen[free, None])
        cases = cases[:, free]
        transposed = cases.T.tocsr()

        def cost(flat: Floats) -> tuple[float, Floats]:
            change = flat.reshape(len(free), -1) * scale
            losses, slopes = self._losses(offsets + cases @ change, answers)
            slope = transposed @ (slopes * weights[:, None]) + stiffness * change
            return weights @ losses + stiffness * np.sum(change**2) / 2, (slope * scale).ravel()

        options = {"maxiter": steps, "maxcor": 5, "ftol": 1e-5}
        with threadpool_limits(1):
            nothing = np.zeros(len(free) * answers.shape[1])
            found = minimize(cost, nothing, jac=True, method="L-BFGS-B", options=options)
        names, rows = list(self.columns), dict(earlier.rows)
        change = found.x.reshape(len(free), -1) * scale
        matters = np.abs(change).max(axis=1) > 0.01
        changed = [rows.setdefault(names[column], len(rows)) for column in free[matters]]
        refined = np.zeros((len(rows), answers.shape[1]), np.float32)
        refined[: len(earlier.rows)] = earlier.weights
        refined[changed] += change[matters]
        return Classifier(rows, refined)

    def _losses(self, scores: Floats, answers: NDArray[np.int64]) -> tuple[Floats, Floats]:
        if self.exclusive:
            chances = softmax(scores, axis=1) + 1e-12
            right = (chances * answers).sum(axis=1)
            return -np.log(right), chances - chances * answers / right[:, None]
        known = answers >= 0
        losses = (np.logaddexp(0, scores) - answers * scores) * known
        return losses.sum(axis=1), (expit(scores) - answers) * known
