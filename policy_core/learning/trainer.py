"""A network under training. Torch and NumPy share its memory, so acting needs no copy."""

import numpy as np
import torch
from torch.optim.adam import adam

from policy_core.acting.network import (
    VALUE_SCALE,
    Actions,
    Matrix,
    Network,
    connections,
    fresh_network,
)
from policy_core.acting.weights import Tensors
from policy_core.tracking.actions import PLAIN_KINDS
from policy_core.tracking.features import SHARED_FEATURES, SLOT_FEATURES


class Trainer:
    """Call `values` on a batch, then `descend` with the slope of a loss on those values."""

    def __init__(
        self, feature_count: int, action_count: int, seed: int, shared: bool = True
    ) -> None:
        # Matrices this small are slower on several threads, and their sums less repeatable.
        torch.set_num_threads(1)
        self.slot_count = (feature_count - SHARED_FEATURES) // SLOT_FEATURES
        start = fresh_network(feature_count, action_count, seed, shared).arrays
        # Flat vectors, so that an optimiser step is one call.
        self.parameters = _flat(start)
        self._exists = _flat(tuple(connections(feature_count, action_count, shared)))
        self._gradient = torch.zeros_like(self.parameters)
        self._state = {
            "parameters": self.parameters,
            "averaged": self.parameters.clone(),
            "mean": torch.zeros_like(self.parameters),
            "square": torch.zeros_like(self.parameters),
            "steps": torch.zeros(1),
        }

        def views(flat: torch.Tensor) -> list[torch.Tensor]:
            parts = torch.split(flat, [array.size for array in start])
            return [part.view(array.shape) for part, array in zip(parts, start, strict=True)]

        self.network = Network(tuple(view.numpy() for view in views(self.parameters)))
        self.averaged = Network(tuple(view.numpy() for view in views(self._state["averaged"])))
        self._leaves = [view.detach().requires_grad_() for view in views(self.parameters)]
        for leaf, gradient in zip(self._leaves, views(self._gradient), strict=True):
            leaf.grad = gradient
        self._output = torch.zeros(0)
        self._action_order: Actions | None = None

    def values(self, features: Matrix, slot_order: Actions | None = None) -> Matrix:
        """As `Network.values`. Given an order, the network sees the slots in that order."""
        self._action_order = None
        if slot_order is not None:
            features = features.take(_reorder(features.shape[1], SHARED_FEATURES, slot_order), 1)
            self._action_order = _reorder(self.network.action_count, len(PLAIN_KINDS), slot_order)
        w1, b1, w2, b2, w3, b3 = self._leaves
        shared = torch.addmm(b1, torch.from_numpy(features), w1).relu_()
        heads = torch.addmm(b2, shared, w2).relu_()
        self._output = torch.addmm(b3, heads, w3, beta=VALUE_SCALE, alpha=VALUE_SCALE)
        values = self._output.detach().numpy().reshape(len(features), 2, -1)
        return (
            values if self._action_order is None else values.take(self._action_order.argsort(), 2)
        )

    def descend(self, slope: Matrix, learning_rate: float) -> None:
        """One step of Adam."""
        if self._action_order is not None:
            slope = slope.take(self._action_order, 2)
        self._gradient.zero_()
        torch.autograd.backward(self._output, torch.from_numpy(slope.reshape(len(slope), -1)))
        state = self._state
        # Adam's averages for idle units decay into denormal numbers, which are very slow.
        torch.set_flush_denormal(True)
        # The function, as the class imports torch's compiler, which takes seconds.
        adam(
            [self.parameters],
            [self._gradient.mul_(self._exists)],
            [state["mean"]],
            [state["square"]],
            [],
            [state["steps"]],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=0.0,
            eps=1e-6,
            maximize=False,
        )
        torch.set_flush_denormal(False)

    def average(self, share: float) -> None:
        """Moves the averaged network this share of the way to the current one."""
        self._state["averaged"].lerp_(self.parameters, share)

    def tensors(self, prefix: str) -> Tensors:
        return {f"{prefix}.{name}": tensor.numpy() for name, tensor in self._state.items()}

    def restore(self, prefix: str, tensors: Tensors) -> None:
        for name, array in self.tensors(prefix).items():
            array[:] = tensors[name]


def _flat(arrays: tuple[Matrix, ...]) -> torch.Tensor:
    return torch.tensor(np.concatenate([array.ravel() for array in arrays]))


def _reorder(size: int, first_block: int, slot_order: Actions) -> Actions:
    """The indices that put a vector's blocks, one for each slot, in this order."""
    indices = np.arange(size)
    indices[first_block:] = indices[first_block:].reshape(len(slot_order), -1)[slot_order].ravel()
    return indices
