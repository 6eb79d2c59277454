"""What every policy is given, and what it gives back."""

from dataclasses import dataclass
from typing import Protocol

from policy_core.episode import Chooser, Mask, Vector
from policy_core.tracking.situation import Situation


@dataclass(slots=True)
class Observation:
    situation: Situation
    features: Vector
    mask: Mask


@dataclass(slots=True)
class Decision:
    action: int
    chooser: Chooser
    # The two heads, by action: the turn costs still to come, and the success reward expected.
    q_turn: Vector | None = None
    q_success: Vector | None = None
    # Best value less worst, over the actions that the policy chose among: Chang's I(s).
    importance: float = 0.0
    # Teachers' examples already say what to do here, so asking again would buy little.
    settled: bool = False
    # Best value less second best: how clear the choice was.
    lead: float = 0.0

    @property
    def forecast(self) -> float:
        """The success reward expected after this action: Chang's T(s)."""
        return 0.0 if self.q_success is None else float(self.q_success[self.action])


class Policy(Protocol):
    def decide(self, observation: Observation) -> Decision: ...
