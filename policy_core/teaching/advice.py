"""What passes between student and teacher."""

from enum import StrEnum
from typing import NamedTuple, Protocol

from policy_core.acting.policy import Decision


class Reason(StrEnum):
    """Why the student asks."""

    LIKELY_TO_FAIL = "likely_to_fail"  # FPT
    UNSURE = "unsure"  # SUT
    IMPORTANT = "important"  # SIT
    EARLY = "early"
    RANDOM = "random"


class Advice(NamedTuple):
    """An action to take instead of the student's, or a verdict on the student's: good or bad."""

    example: int | None = None
    critique: bool | None = None


class Asker(Protocol):
    def reasons(self, decision: Decision) -> tuple[Reason, ...]:
        """Why a teacher is wanted on this turn, if one is. Called once for every turn, in order."""
