"""The two-headed Q-network of Chang et al. 2017, and the policy that acts on it."""

from dataclasses import dataclass
from itertools import pairwise
from random import Random

import numpy as np
from numpy.typing import NDArray

from policy_core.acting.policy import Decision, Observation, Policy
from policy_core.episode import SUCCESS_REWARD, Chooser, Mask, Vector

Matrix = NDArray[np.float32]
Actions = NDArray[np.int64]

TURN, SUCCESS = 0, 1  # The heads.
VALUE_SCALE = 10.0  # Outputs near 1 suit the optimiser; rewards are ten times that.
SHARED_UNITS, HEAD_UNITS = 64, 32
FIRST_FORECAST = 0.8 * SUCCESS_REWARD  # Optimism, so that untried actions get tried.
NEAR = 0.5  # The squared distance within which two states are the same case.


@dataclass(frozen=True)
class Network:
    """A shared hidden layer, then a hidden layer for each head.

    The heads lie side by side in the same matrices, with zeros where one would feed the other.
    `arrays` holds each layer's weights and then its biases.
    """

    arrays: tuple[Matrix, ...]

    @property
    def action_count(self) -> int:
        return len(self.arrays[-1]) // 2

    def values(self, features: Matrix) -> Matrix:
        """Q-values by head and action, for one state or a batch of them."""
        w1, b1, w2, b2, w3, b3 = self.arrays
        shared = np.maximum(features.dot(w1) + b1, 0.0)
        heads = np.maximum(shared.dot(w2) + b2, 0.0)
        values: Matrix = (heads.dot(w3) + b3) * VALUE_SCALE
        return values.reshape((*features.shape[:-1], 2, len(b3) // 2))


def connections(feature_count: int, action_count: int, shared: bool = True) -> list[Matrix]:
    """For each of a network's arrays, 1 where a parameter exists. Unshared, it is two networks."""
    sizes = (feature_count, SHARED_UNITS * (1 if shared else 2), 2 * HEAD_UNITS, 2 * action_count)
    arrays = []
    for layer, (inputs, outputs) in enumerate(pairwise(sizes)):
        weights = np.ones((inputs, outputs), np.float32)
        if layer >= (2 if shared else 1):
            weights[: inputs // 2, outputs // 2 :] = weights[inputs // 2 :, : outputs // 2] = 0.0
        arrays += [weights, np.ones(outputs, np.float32)]
    return arrays


def fresh_network(feature_count: int, action_count: int, seed: int, shared: bool = True) -> Network:
    random = np.random.default_rng(seed)
    arrays = []
    for weights in connections(feature_count, action_count, shared)[::2]:
        spread = 1.0 / np.sqrt(weights.sum(axis=0))
        arrays.append((weights * random.normal(0.0, spread, weights.shape)).astype(np.float32))
        arrays.append(np.zeros(weights.shape[1], np.float32))
    arrays[-2] *= 0.1
    arrays[-1][action_count:] = FIRST_FORECAST / VALUE_SCALE
    return Network(tuple(arrays))


@dataclass(frozen=True)
class Conduct:
    """How a policy turns Q-values into a choice."""

    masked: bool = True  # Choose only among the actions that make sense.
    exploration: float = 0.0  # The chance of a random action.
    rules_choose: bool = False  # The network only forecasts, and the rule policy acts.


DEFAULT_CONDUCT = Conduct()
PAPER_CONDUCT = Conduct(masked=False, exploration=0.1)


class Precedents:
    """States in which a teacher has shown what to do."""

    def __init__(self, features: Matrix, actions: Actions) -> None:
        self.features = features
        self.actions = actions
        self._half_lengths = 0.5 * np.square(features).sum(axis=1)

    def action_near(self, features: Vector) -> int | None:
        """What a teacher did in the nearest such state, if it is the same case."""
        if not len(self.actions):
            return None
        closeness = self.features.dot(features) - self._half_lengths
        nearest = closeness.argmax()
        distance = features.dot(features) - 2.0 * closeness[nearest]
        return int(self.actions[nearest]) if distance < NEAR else None


class NetworkPolicy:
    def __init__(
        self,
        network: Network,
        conduct: Conduct,
        random: Random,
        precedents: Precedents | None = None,
        rules: Policy | None = None,
    ) -> None:
        self.network = network
        self.conduct = conduct
        self.random = random
        self.precedents = precedents
        self.rules = rules

    def decide(self, observation: Observation) -> Decision:
        ruled = self.rules.decide(observation).action if self.rules else None
        return self.choose(observation.features, observation.mask, ruled)

    def choose(self, features: Vector, mask: Mask, ruled: int | None = None) -> Decision:
        conduct = self.conduct
        heads = self.network.values(features)
        q_turn, q_success = heads[TURN], heads[SUCCESS]
        values = (q_turn + q_success).tolist()
        taught = self.precedents.action_near(features) if self.precedents else None
        allowed = mask.nonzero()[0].tolist() if conduct.masked else list(range(len(values)))
        if taught is not None and taught not in allowed:
            allowed.append(taught)  # A teacher outranks the mask.
        allowed.sort(key=values.__getitem__, reverse=True)
        action, best = allowed[0], values[allowed[0]]
        if ruled is not None:
            action = ruled
        elif conduct.exploration and self.random.random() < conduct.exploration:
            action = self.random.choice(allowed)
        return Decision(
            action,
            Chooser.POLICY if ruled is None else Chooser.RULES,
            q_turn,
            q_success,
            importance=best - values[allowed[-1]],
            settled=action == taught or len(allowed) == 1,
            lead=best - values[allowed[min(1, len(allowed) - 1)]],
        )
