"""A Gaussian process's posterior over Q-values, and the low-risk policy of Gašić et al. 2011."""

from dataclasses import asdict, dataclass
from random import Random
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from policy_core.acting.network import SUCCESS, TURN, Precedents
from policy_core.acting.policy import Decision, Observation
from policy_core.episode import SUCCESS_REWARD, Chooser, Mask, Vector

Array = NDArray[np.float64]

ADVICE = 2  # A third head beside the DQN's two: how far teachers favour each action.
HEADS = 3
FIRST_GUESS = np.array([-5.0, 0.6 * SUCCESS_REWARD, 0.0])  # The prior mean, by head.


@dataclass(frozen=True)
class Kernel:
    """Between states: linear plus Gaussian. Between actions, a delta: each has its own GP."""

    linear: float = 1.0
    gaussian: float = 0.1
    width: float = 1.0

    def between(self, these: Array, those: Array) -> Array:
        products = these @ those.T
        distances = _lengths(these)[:, None] + _lengths(those) - 2.0 * products
        return self._of(products, distances)

    def own(self, states: Array) -> Array:
        return self._of(_lengths(states), 0.0)

    def _of(self, products: Array, distances: Array | float) -> Array:
        nearness = np.exp(distances / (-2.0 * self.width**2))
        values: Array = self.linear * (products + 1.0) + self.gaussian * nearness
        return values


def _lengths(states: Array) -> Array:
    lengths: Array = np.einsum("ij,ij->i", states, states)
    return lengths


@dataclass(frozen=True)
class Expansion:
    """Values by head and action, as a weighted sum of kernels."""

    centres: Array
    weights: Array  # By head, action and centre.

    @classmethod
    def empty(cls, feature_count: int, action_count: int) -> Self:
        return cls(np.zeros((0, feature_count)), np.zeros((HEADS, action_count, 0)))

    def at(self, kernel: Kernel, states: Array) -> Array:
        """By state, head and action."""
        sums = np.tensordot(kernel.between(states, self.centres), self.weights, (1, 2))
        values: Array = sums + FIRST_GUESS[:, None]
        return values

    def __add__(self, other: Self) -> Self:
        centres = np.concatenate((self.centres, other.centres))
        return type(self)(centres, np.concatenate((self.weights, other.weights), axis=2))


@dataclass(frozen=True)
class Posterior:
    kernel: Kernel
    mean: Expansion  # Its first centres are the dictionary.
    whitener: Array  # From kernels with the dictionary to coordinates whose prior is N(0, I).
    covariances: Array  # Of those coordinates, by action.

    def at(self, features: Vector, actions: list[int]) -> tuple[Array, Array]:
        """The means by head and action, and the variances of these actions, in kernel units."""
        state = features.astype(np.float64)[None]
        kernels = self.kernel.between(state, self.mean.centres)[0]
        point = self.whitener @ kernels[: len(self.whitener)]
        unexplained = max(0.0, self.kernel.own(state)[0] - point @ point)
        variances = np.array([point @ self.covariances[action] @ point for action in actions])
        return self.mean.weights @ kernels + FIRST_GUESS[:, None], variances + unexplained


@dataclass(frozen=True)
class Exploring:
    spread: float = 0.0  # A sampled Q-value's standard deviation, for a variance of one unit.
    epsilon: float = 0.0  # The chance of a random action: the alternative to sampling.


GREEDY = Exploring()


class SamplingPolicy:
    """Draws each action's Q-value from the posterior, and takes the best."""

    def __init__(
        self,
        posterior: Posterior,
        exploring: Exploring,
        random: Random,
        precedents: Precedents | None = None,
    ) -> None:
        self.posterior = posterior
        self.exploring = exploring
        self.random = random
        self.precedents = precedents

    def decide(self, observation: Observation) -> Decision:
        return self.choose(observation.features, observation.mask)

    def choose(self, features: Vector, mask: Mask) -> Decision:
        spread, epsilon, random = self.exploring.spread, self.exploring.epsilon, self.random
        allowed = mask.nonzero()[0].tolist()
        taught = self.precedents.action_near(features) if self.precedents else None
        if taught is not None and taught not in allowed:
            allowed.append(taught)  # A teacher outranks the mask.
        heads, variances = self.posterior.at(features, allowed if spread else [])
        values = draws = heads.sum(axis=0)[allowed]
        if spread:
            draws = values + np.sqrt(variances) * [random.gauss(0.0, spread) for _ in allowed]
        action = allowed[draws.argmax()]
        if epsilon and random.random() < epsilon:
            action = random.choice(allowed)
        ranked = sorted(values.tolist(), reverse=True)
        return Decision(
            action,
            Chooser.POLICY,
            heads[TURN].astype(np.float32),
            heads[SUCCESS].clip(0.0, SUCCESS_REWARD).astype(np.float32),
            importance=ranked[0] - ranked[-1],
            settled=action == taught or len(allowed) == 1,
            lead=ranked[0] - ranked[min(1, len(ranked) - 1)],
        )


def to_tensors(posterior: Posterior) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    # Rounding a covariance could make a variance negative. Rounding its root cannot.
    roots = np.linalg.cholesky(posterior.covariances)
    lower = np.tri(len(posterior.whitener), dtype=bool)
    tensors = {
        "gp.centres": posterior.mean.centres.astype(np.float32),
        "gp.weights": posterior.mean.weights,
        "gp.whitener": posterior.whitener[lower],
        "gp.roots": roots[:, lower].astype(np.float16),
    }
    facts = {"kernel": asdict(posterior.kernel), "dictionary": len(lower)}
    return {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}, facts


def from_tensors(tensors: dict[str, NDArray[Any]], facts: dict[str, Any]) -> Posterior:
    mean = Expansion(tensors["gp.centres"].astype(np.float64), tensors["gp.weights"])
    lower = np.tri(min(facts["dictionary"], len(mean.centres)), dtype=bool)
    whitener, roots = np.zeros(lower.shape), np.zeros((mean.weights.shape[1], *lower.shape))
    whitener[lower], roots[:, lower] = tensors["gp.whitener"], tensors["gp.roots"]
    return Posterior(Kernel(**facts["kernel"]), mean, whitener, roots @ roots.transpose(0, 2, 1))
