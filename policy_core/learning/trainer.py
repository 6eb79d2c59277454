"""A network under training. Torch and NumPy share its memory, so acting needs no copy."""

import numpy as np
import torch
from torch.optim.adam import adam

from policy_core.acting.network import VALUE_SCALE, Matrix, Network, connections, fresh_network
from policy_core.acting.weights import Tensors


class Trainer:
    def __init__(
        self, feature_count: int, action_count: int, seed: int, shared: bool = True
    ) -> None:
        # Matrices this small are slower on several threads, and their sums less repeatable.
        torch.set_num_threads(1)
        # Adam's averages for idle units decay into denormal numbers, which are very slow.
        torch.set_flush_denormal(True)
        start = fresh_network(feature_count, action_count, seed, shared).arrays
        # One flat vector, so that an optimiser step is one call.
        self.parameters = _flat(start)
        self._exists = _flat(tuple(connections(feature_count, action_count, shared)))
        self._gradient = torch.zeros_like(self.parameters)
        self._state = {
            "parameters": self.parameters,
            "mean": torch.zeros_like(self.parameters),
            "square": torch.zeros_like(self.parameters),
            "steps": torch.zeros(1),
        }
        sizes = [array.size for array in start]
        self._leaves = []
        for array, part, gradient in zip(
            start,
            torch.split(self.parameters, sizes),
            torch.split(self._gradient, sizes),
            strict=True,
        ):
            leaf = part.view(array.shape).detach().requires_grad_()
            leaf.grad = gradient.view(array.shape)
            self._leaves.append(leaf)
        self.network = Network(tuple(leaf.detach().numpy() for leaf in self._leaves))

    def values(self, features: Matrix) -> torch.Tensor:
        """As `Network.values`, with gradients."""
        w1, b1, w2, b2, w3, b3 = self._leaves
        shared = torch.addmm(b1, torch.from_numpy(features), w1).relu_()
        heads = torch.addmm(b2, shared, w2).relu_()
        values = torch.addmm(b3, heads, w3, beta=VALUE_SCALE, alpha=VALUE_SCALE)
        return values.view(len(features), 2, -1)

    def descend(self, values: torch.Tensor, slope: Matrix, learning_rate: float) -> None:
        """One step of Adam, given the slope of a loss with respect to `values`."""
        self._gradient.zero_()
        torch.autograd.backward(values, torch.from_numpy(slope))
        state = self._state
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

    def tensors(self, prefix: str) -> Tensors:
        return {f"{prefix}.{name}": tensor.numpy() for name, tensor in self._state.items()}

    def restore(self, prefix: str, tensors: Tensors) -> None:
        for name, array in self.tensors(prefix).items():
            array[:] = tensors[name]


def _flat(arrays: tuple[Matrix, ...]) -> torch.Tensor:
    return torch.tensor(np.concatenate([array.ravel() for array in arrays]))
