"""The parser's fitted part: its linear classifiers and what was learned by heart."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from policy_core.acts import Act, Acts
from policy_core.errors import InputError
from policy_core.language.mentions import SOURCES
from policy_core.language.phrases import Cue

FORMAT = 1
INDIFFERENT = "indifferent"  # "Anything will do", when no slot was asked about.
MISSED = "null"  # The user wished for something that was not made out.

# The turn's acts are each present or not. A value or a slot has exactly one of its readings.
TURN_ACTS = (
    *("affirm", "negate", "reqalts", "reqmore", "ack", "hello", "help", "repeat", "restart"),
    *("thankyou", "bye", INDIFFERENT, MISSED),
)
VALUE_READINGS = ("none", "inform", "deny", "confirm")
SLOT_READINGS = ("none", "request", "dontcare")
OUTPUTS = {"turn": TURN_ACTS, "value": VALUE_READINGS, "slot": SLOT_READINGS}


@dataclass(frozen=True)
class Classifier:
    rows: dict[str, int]  # Each feature's row of the weights.
    weights: NDArray[np.float32]

    def scores(self, features: dict[str, float] | list[str]) -> list[float]:
        """Each output's score. Features with no amounts count once each."""
        rows = map(self.rows.get, features, repeat(-1))
        if isinstance(features, dict):
            summed = np.dot(list(features.values()), self._padded.take(list(rows), 0))
        else:
            summed = np.add.reduce(self._padded.take(list(set(rows)), 0))
        scores: list[float] = summed.tolist()
        return scores

    def chances(self, features: dict[str, float] | list[str]) -> list[float]:
        """Each output's probability, where exactly one holds."""
        scores = self.scores(features)
        top = max(scores)
        odds = [math.exp(score - top) for score in scores]
        total = sum(odds)
        return [odd / total for odd in odds]

    @cached_property
    def _padded(self) -> NDArray[np.float32]:
        """The weights, then a row of zeros for every feature that was never seen."""
        return np.pad(self.weights, ((0, 1), (0, 0)))


@dataclass(frozen=True)
class WordModel:
    """Chooses among one slot's values. Its classifier's first output is that none was said."""

    values: Sequence[str]
    classifier: Classifier

    def chances(self, features: dict[str, float]) -> dict[str, float]:
        return dict(zip(self.values, self.classifier.chances(features)[1:], strict=True))


@dataclass(frozen=True)
class Model:
    classifiers: dict[str, Classifier]  # By the keys of OUTPUTS.
    words: frozenset[str]  # Any other word is read as unknown.
    own_slots: Sequence[str] = ()  # Slots for which it has learned words of their own.
    hears_lists: bool = False  # It was fitted on n-best lists, and knows how far to trust them.
    cues: Sequence[Cue] = ()
    remembered: Mapping[str, Acts] = field(default_factory=dict)  # Teachers' corrections.
    word_models: Mapping[str, WordModel] = field(default_factory=dict)  # By slot, for lists.

    def to_bytes(self) -> bytes:
        by_slot = {f"slot {slot}": part.classifier for slot, part in self.word_models.items()}
        parts = self.classifiers | by_slot
        described = {
            "format": FORMAT,
            "features": {name: list(part.rows) for name, part in parts.items()},
            "values": {slot: part.values for slot, part in self.word_models.items()},
            "words": sorted(self.words),
            "own_slots": self.own_slots,
            "hears_lists": self.hears_lists,
            "cues": self.cues,
            "remembered": self.remembered,
        }
        arrays = {name: part.weights.astype(np.float16) for name, part in parts.items()}
        text = np.frombuffer(json.dumps(described, separators=(",", ":")).encode(), np.uint8)
        return save({**arrays, "described": text})

    @classmethod
    def from_bytes(cls, data: bytes, source: object) -> Self:
        try:
            arrays = load(data)
            described = json.loads(arrays["described"].tobytes())
            if described["format"] > FORMAT:
                raise InputError(f"{source}: this parser needs a later release of Companion")

            def classifier(name: str, outputs: int) -> Classifier:
                features, weights = _texts(described["features"][name]), arrays[name]
                if weights.dtype != np.float16 or not np.isfinite(weights).all():
                    raise ValueError("the weights are not finite half-precision numbers")
                rows = {feature: row for row, feature in enumerate(features)}
                return Classifier(rows, weights.astype(np.float32).reshape(len(features), outputs))

            return cls(
                {name: classifier(name, len(outputs)) for name, outputs in OUTPUTS.items()},
                frozenset(_texts(described["words"])),
                tuple(_texts(described["own_slots"])),
                bool(described["hears_lists"]),
                [_cue(cue) for cue in described["cues"]],
                {k: tuple(map(_act, acts)) for k, acts in described["remembered"].items()},
                {
                    slot: WordModel(_texts(values), classifier(f"slot {slot}", 1 + len(values)))
                    for slot, values in described.get("values", {}).items()
                },
            )
        except InputError:
            raise
        except (
            SafetensorError,
            KeyError,
            TypeError,
            ValueError,
            AttributeError,
            RecursionError,
        ) as error:
            raise InputError(
                f"{source}: not a fitted parser; delete it, or run `companion language train`"
            ) from error


def _texts(stored: Any) -> list[str]:
    if not isinstance(stored, list) or not all(isinstance(entry, str) for entry in stored):
        raise TypeError("not a list of texts")
    return stored


def _cue(stored: Any) -> Cue:
    phrase, slot, value, source = _texts(stored)
    if source not in SOURCES:
        raise ValueError(f"no such source of a phrase: {source}")
    return phrase, slot, value, source


def _act(stored: Any) -> Act:
    act = Act(*stored)
    _texts([act.act, *(part for part in act[1:] if part is not None)])
    return act
