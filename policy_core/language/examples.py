"""User turns whose meaning is known: what the parser is fitted on and scored against."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from policy_core.acts import Acts, Transcript


class Example(NamedTuple):
    transcripts: tuple[Transcript, ...]
    system_acts: Acts
    acts: Acts
    goal: Mapping[str, str] | None = None  # After this turn, where a corpus gives it.
    goal_before: Mapping[str, str] = MappingProxyType({})
    all_acts: bool = True  # False where only informs and requests were labelled.


class Correction(NamedTuple):
    """A teacher's word on what a sentence meant."""

    text: str
    system_acts: Acts
    acts: Acts
