"""A finished dialogue as a learner sees it, whether it was simulated or stored."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
Mask = NDArray[np.bool_]

MAX_TURNS = 20
TURN_REWARD = -1.0
SUCCESS_REWARD = 30.0


class Ending(StrEnum):
    GOODBYE = "goodbye"
    TURN_LIMIT = "turn_limit"
    USER_LEFT = "user_left"  # They chose to stop: rated early, or lost patience.
    ABANDONED = "abandoned"  # They went silent.
    OUR_FAULT = "our_fault"


class Chooser(StrEnum):
    RULES = "rules"
    POLICY = "policy"
    TEACHER = "teacher"


@dataclass(slots=True)
class Step:
    """One decision: what the policy saw, what was done, and what a teacher made of it."""

    features: Vector
    mask: Mask
    action: int
    chooser: Chooser
    example: int | None = None  # A teacher's action here. One given later was not the one taken.
    critique: bool | None = None  # A teacher's verdict on `action`: good or bad.


@dataclass(slots=True)
class Episode:
    id: str
    steps: list[Step]
    ending: Ending
    rating: bool | None = None  # The user's word on success. Silence is not failure.
    verdict: bool | None = None  # A teacher's word on success, which outranks the user's.
    task_check: bool | None = None  # Success against a known goal, where the user had a set task.
    policy_version: int = 0
