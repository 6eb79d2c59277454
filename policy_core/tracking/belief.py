"""What the system believes about a dialogue so far."""

from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from policy_core.acts import Act, Acts, Hypothesis


@dataclass(slots=True)
class Belief:
    """Never changed once made, so a turn that fails leaves the dialogue as it was."""

    # Search slot → value → probability. What is left over is "not said yet".
    goals: dict[str, dict[str, float]] = field(default_factory=dict)
    # Search slot → values ruled out, as in "not Italian".
    excluded: dict[str, list[str]] = field(default_factory=dict)
    # A thing asked for by name → probability.
    named: dict[str, float] = field(default_factory=dict)
    # Slots asked about and not yet answered → probability.
    requested: dict[str, float] = field(default_factory=dict)
    # Slot → the value that the user has just checked, as in "is it cheap?".
    checked: dict[str, str] = field(default_factory=dict)
    # The probability that the user wants something other than the offer.
    wants_other: float = 0.0
    # Act name → probability, for the user's latest turn, and that turn's best score.
    heard: dict[str, float] = field(default_factory=dict)
    confidence: float = 0.0
    # Row keys: the thing under discussion, and all that have been offered.
    offered: str | None = None
    seen: list[str] = field(default_factory=list)
    # Search slot → how many times the system has asked for it.
    asked: dict[str, int] = field(default_factory=dict)
    # The system's latest turn, and how many times running it has said just that before.
    last_acts: Acts = ()
    last_action: int | None = None
    repeats: int = 0
    turn: int = 0
    # Kept by the HIS tracker: whole goals with their probabilities, likeliest first, and the
    # values that it has split off for each slot.
    partitions: list[tuple[dict[str, str], float]] = field(default_factory=list)
    mentioned: dict[str, list[str]] = field(default_factory=dict)

    def understood(self) -> dict[str, str]:
        """Each slot's likeliest value, where that is likelier than its not having been said."""
        believed = {}
        for slot, values in self.goals.items():
            if values:
                value = max(values, key=values.__getitem__)
                if values[value] > 1.0 - sum(values.values()):
                    believed[slot] = value
        return believed

    def ranked(self, slot: str) -> list[tuple[str, float]]:
        """A slot's values with their probabilities, likeliest first."""
        return sorted(self.goals.get(slot, {}).items(), key=lambda entry: -entry[1])

    def to_dict(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in self.__slots__}
        return plain | {"last_acts": [list(act) for act in self.last_acts]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        belief = cls(**stored)
        belief.last_acts = tuple(Act(*act) for act in belief.last_acts)
        return belief


class Tracker(Protocol):
    def update(self, belief: Belief, hypotheses: list[Hypothesis]) -> Belief:
        """The belief after one more user turn."""
