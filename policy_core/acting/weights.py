"""A policy as bytes: safetensors that hold a network and all that is needed to act on it."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import asdict, replace
from random import Random
from typing import Any, Protocol

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from policy_core.acting.network import (
    DEFAULT_CONDUCT,
    PAPER_CONDUCT,
    Conduct,
    Network,
    NetworkPolicy,
    Precedents,
    fresh_network,
)
from policy_core.acting.posterior import (
    GREEDY,
    Exploring,
    Posterior,
    SamplingPolicy,
    from_tensors,
    to_tensors,
)
from policy_core.acting.rules import RulePolicy
from policy_core.errors import InputError
from policy_core.tracking.actions import ActionSpace
from policy_core.tracking.features import feature_count

FORMAT = 1
LARGEST_NUMBER = 1e9  # Far above any that is learned. Below it, a network's sums stay finite.
ARRAY_NAMES = tuple(
    f"{layer}.{part}" for layer in ("shared", "heads", "values") for part in ("weight", "bias")
)

Tensors = dict[str, NDArray[Any]]


def pack(tensors: Tensors, facts: Mapping[str, Any]) -> bytes:
    # The facts go in a tensor, as safetensors reads its own metadata only from a file.
    text = json.dumps({"format": FORMAT, **facts}).encode()
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    tensors |= {"facts": np.frombuffer(text, np.uint8)}
    return safetensors.numpy.save(tensors | {"checksum": np.array([_checksum(tensors)], np.uint32)})


def _checksum(tensors: Tensors) -> int:
    checksum = 0
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype.str} {tensor.shape}".encode(), checksum)
        checksum = zlib.crc32(tensor.tobytes(), checksum)
    return checksum


@contextmanager
def unpacked(packed: bytes, what: str) -> Iterator[tuple[Tensors, dict[str, Any]]]:
    """What `pack` was given. A part that the caller finds missing or misshapen is damage too."""
    try:
        tensors = safetensors.numpy.load(packed)
        checksum = tensors.pop("checksum").tolist()
        intact = checksum == [_checksum(tensors)]
        facts = json.loads(tensors.pop("facts").tobytes())
        if facts["format"] != FORMAT:
            raise InputError(f"The {what} has format {facts['format']}, from a later release.")
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise InputError(f"The {what} holds numbers that are not finite.")
        if not intact:
            raise ValueError("its checksum does not match")
        yield tensors, facts
    except InputError:
        raise
    except (
        SafetensorError,
        LookupError,
        TypeError,
        ValueError,
        ArithmeticError,
        RecursionError,
    ) as fault:
        raise InputError(f"The {what} is damaged: {fault}") from fault


def dump_weights(network: Network, conduct: Conduct, precedents: Precedents | None = None) -> bytes:
    tensors: Tensors = dict(zip(ARRAY_NAMES, network.arrays, strict=True))
    return pack(tensors | _dump_precedents(precedents), {"conduct": asdict(conduct)})


def dump_posterior(
    posterior: Posterior, exploring: Exploring, precedents: Precedents | None = None
) -> bytes:
    tensors, facts = to_tensors(posterior)
    return pack(tensors | _dump_precedents(precedents), facts | {"exploring": asdict(exploring)})


def _dump_precedents(precedents: Precedents | None) -> Tensors:
    if precedents is None:
        return {}
    states = precedents.features.astype(np.float16)
    return {"precedents.features": states, "precedents.actions": precedents.actions}


def _load_precedents(tensors: Tensors, actions: ActionSpace) -> Precedents | None:
    if "precedents.actions" not in tensors:
        return None
    taught = tensors["precedents.actions"]
    if taught.ndim != 1 or not np.isin(taught, range(len(actions))).all():
        raise ValueError("it names an action that does not exist")
    states = tensors["precedents.features"].reshape(len(taught), feature_count(actions))
    return Precedents(states.astype(np.float32), taught)


def _check_sizes(inputs: int, outputs: int, actions: ActionSpace) -> None:
    if (inputs, outputs) != (feature_count(actions), len(actions)):
        raise InputError("The policy was made for a domain with other search slots.")


def _check_numbers(tensors: Tensors, facts: dict[str, Any]) -> None:
    parts = [facts.get(name, {}) for name in ("conduct", "exploring", "kernel")]
    settings = [value for part in parts for value in dict(part).values()]
    if not all(type(value) in (bool, int, float) and value >= 0 for value in settings):
        raise ValueError("a setting is not a number of 0 or more")
    sizes = [np.abs(tensor).max(initial=0).item() for tensor in tensors.values()]
    if max(settings + sizes) > LARGEST_NUMBER:
        raise ValueError("it holds a number that is far too large")


def _check_choice(policy: NetworkPolicy | SamplingPolicy, actions: ActionSpace) -> None:
    """Fails unless the parts fit together."""
    trial = copy(policy)
    trial.random = Random(0)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        decision = trial.choose(
            np.ones(feature_count(actions), np.float32), np.ones(len(actions), np.bool_)
        )
    if decision.q_turn is None or decision.q_turn.shape != (len(actions),):
        raise ValueError("it does not give one value for each action")


class SchemeKind(Protocol):
    """All that acting needs to know of a teaching scheme."""

    @property
    def from_paper(self) -> bool: ...


def starting_weights(
    pipeline_feature_count: int,
    action_count: int,
    scheme: SchemeKind,
    from_scratch: bool,
    seed: int,
) -> bytes:
    """An untrained policy. Unless it starts from scratch, the rules act for it."""
    conduct = PAPER_CONDUCT if scheme.from_paper else DEFAULT_CONDUCT
    network = fresh_network(pipeline_feature_count, action_count, seed)
    return dump_weights(network, replace(conduct, rules_choose=not from_scratch))


def load_policy(
    weights: bytes, actions: ActionSpace, random: Random, greedy: bool = False
) -> NetworkPolicy | SamplingPolicy:
    """The policy that these weights describe. A greedy one never explores."""
    policy: NetworkPolicy | SamplingPolicy
    with unpacked(weights, "policy") as (tensors, facts):
        _check_numbers(tensors, facts)
        if "kernel" in facts:
            posterior = from_tensors(tensors, facts)
            _check_sizes(posterior.mean.centres.shape[1], len(posterior.covariances), actions)
            exploring = GREEDY if greedy else Exploring(**facts["exploring"])
            policy = SamplingPolicy(posterior, exploring, random)
        else:
            network = Network(tuple(tensors[name].astype(np.float32) for name in ARRAY_NAMES))
            _check_sizes(len(network.arrays[0]), network.action_count, actions)
            conduct = Conduct(**facts["conduct"])
            if greedy:
                conduct = replace(conduct, exploration=0.0)
            rules = RulePolicy(actions) if conduct.rules_choose else None
            policy = NetworkPolicy(network, conduct, random, rules=rules)
        policy.precedents = _load_precedents(tensors, actions)
        _check_choice(policy, actions)
    return policy
