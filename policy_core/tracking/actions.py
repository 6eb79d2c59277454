"""Summary actions: the short list that a policy chooses from, and which of them make sense."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from policy_core.domain.model import Domain
from policy_core.episode import Mask
from policy_core.tracking.situation import Situation


class Kind(StrEnum):
    OFFER = "offer"  # Present a match, or say that there is none and what there is instead.
    ANSWER = "answer"
    ALTERNATIVE = "alternative"
    REQMORE = "reqmore"
    REPEAT = "repeat"  # Ask the user to say it again.
    RESTATE = "restate"  # Say our last turn again.
    BYE = "bye"
    REQUEST = "request"
    CONFIRM = "confirm"
    SELECT = "select"


SLOT_KINDS = (Kind.REQUEST, Kind.CONFIRM, Kind.SELECT)
PLAIN_KINDS = tuple(kind for kind in Kind if kind not in SLOT_KINDS)

SURE = 0.99
HINTED = 0.1


class Action(NamedTuple):
    kind: Kind
    slot: str | None = None

    def __str__(self) -> str:
        return f"{self.kind}:{self.slot}" if self.slot else str(self.kind)


class ActionSpace:
    """Numbers the actions of a domain. Policies, masks and episodes use these numbers."""

    def __init__(self, domain: Domain) -> None:
        self.slots = domain.search_slots
        self.actions = [Action(kind) for kind in PLAIN_KINDS]
        self.actions += [Action(kind, slot) for slot in self.slots for kind in SLOT_KINDS]
        self.names = [str(action) for action in self.actions]
        self._numbers = {action: number for number, action in enumerate(self.actions)}

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, number: int) -> Action:
        return self.actions[number]

    def number(self, kind: Kind, slot: str | None = None) -> int:
        return self._numbers[Action(kind, slot)]

    def mask(self, situation: Situation) -> Mask:
        """Which actions make sense now. At least one always does."""
        belief, heard = situation.belief, situation.belief.heard
        has_offer = situation.offered is not None
        has_wish = bool(situation.understood or situation.name or belief.excluded)
        allowed = [
            has_wish or bool(belief.asked) or not situation.open_slots,
            has_offer and bool(belief.requested),
            has_offer,  # Even unasked: a plain "no" may mean that the offer is wrong.
            has_offer,
            True,
            heard.get("repeat", 0.0) > HINTED,
            heard.get("bye", 0.0) > HINTED,
        ]
        for slot in self.slots:
            values = belief.goals.get(slot, {})
            doubtful = max(values.values(), default=0.0) < SURE
            allowed += (doubtful, doubtful and len(values) > 0, doubtful and len(values) > 1)
        return np.array(allowed)
