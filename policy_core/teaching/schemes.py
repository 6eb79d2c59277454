"""Teaching schemes: a strategy (how to teach) with a heuristic (when to ask)."""

from dataclasses import dataclass
from enum import StrEnum

from policy_core.errors import InputError


class Strategy(StrEnum):
    CA = "CA"  # Critic advice: the teacher judges the student's action.
    EA = "EA"  # Example action: the teacher's action is taken.
    EAPC = "EAPC"  # As EA, and a classifier of the examples judges the other turns.


class Heuristic(StrEnum):
    EARLY = "Early"
    RAND = "Rand"
    FPT = "FPT"
    SIT = "SIT"
    SUT = "SUT"
    SUT_AND_FPT = "SUT&FPT"
    DEFAULT = "default"


@dataclass(frozen=True)
class Scheme:
    name: str
    strategy: Strategy | None
    heuristic: Heuristic | None
    ask_probability: float = 0.6  # Rand
    important_above: float = 5.0  # SIT
    unsure_below: float = 10.0  # SUT
    failure_ratio: float = 1.2  # FPT's alpha
    failure_window: int = 25  # FPT's w, in turns, across dialogues

    @property
    def from_paper(self) -> bool:
        """Whether it learns with the paper's plain DQN, as every scheme but `default` does."""
        return self.heuristic is not Heuristic.DEFAULT


# Its SUT looks at the best action's lead over the next, where the paper's looks at the worst.
DEFAULT = Scheme("default", Strategy.EA, Heuristic.DEFAULT, unsure_below=2.0, failure_ratio=0.8)
NO_TEACHING = Scheme("none", None, None)
PAPER_SCHEMES = tuple(
    Scheme(f"{strategy}+{heuristic}", strategy, heuristic)
    for strategy in Strategy
    for heuristic in Heuristic
    if heuristic is not Heuristic.DEFAULT
)
SCHEMES = {scheme.name: scheme for scheme in (DEFAULT, NO_TEACHING, *PAPER_SCHEMES)}


def scheme_named(name: str) -> Scheme:
    for scheme in SCHEMES.values():
        if scheme.name.casefold() == name.casefold():
            return scheme
    raise InputError(f"There is no scheme {name!r}. Choose from: {', '.join(SCHEMES)}.")
