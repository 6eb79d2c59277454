"""Dialogue acts, with the names of DSTC2."""

from typing import NamedTuple

DONTCARE = "dontcare"
NAME = "name"  # The slot that names a thing, whatever the table calls that column.
THIS = "this"  # In inform(this=dontcare): the slot that the system has just asked about.

USER_ACTS = (
    "inform",
    "request",
    "confirm",
    "deny",
    "affirm",
    "negate",
    "reqalts",
    "reqmore",
    "ack",
    "hello",
    "help",
    "repeat",
    "restart",
    "thankyou",
    "bye",
    "null",
)


class Act(NamedTuple):
    """One dialogue act. A request names its slot and has no value: `Act("request", "phone")`."""

    act: str
    slot: str | None = None
    value: str | None = None


Acts = tuple[Act, ...]


class Hypothesis(NamedTuple):
    """One reading of a user's turn. A turn's scores are probabilities that sum to at most 1."""

    acts: Acts
    score: float


class Transcript(NamedTuple):
    """One entry of a recogniser's n-best list. Typed text is a single entry with score 1."""

    text: str
    score: float = 1.0
