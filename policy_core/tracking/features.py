"""The policy's view of a dialogue. It is blind to values, so a table can change under it."""

import numpy as np

from policy_core.acts import DONTCARE, USER_ACTS
from policy_core.episode import MAX_TURNS, Vector
from policy_core.tracking.actions import ActionSpace, Kind
from policy_core.tracking.situation import Situation

# A vector holds the facts of the whole dialogue, the acts just heard, the kind of the system's
# last action, and then a block for each search slot. Every entry lies between 0 and 1.
_FACTS = 16
_HEARD_AT = {act: _FACTS + place for place, act in enumerate(USER_ACTS)}
_LAST_KIND_AT = {kind: _FACTS + len(USER_ACTS) + place for place, kind in enumerate(Kind)}
SHARED_FEATURES = _FACTS + len(USER_ACTS) + len(Kind)
SLOT_FEATURES = 10

_NOTHING_YET = [0.0] * (SHARED_FEATURES - _FACTS)


def feature_count(actions: ActionSpace) -> int:
    return SHARED_FEATURES + SLOT_FEATURES * len(actions.slots)


def features(situation: Situation, actions: ActionSpace) -> Vector:
    belief, understood = situation.belief, situation.understood
    count = situation.matches.bit_count()
    row: list[float] = [
        belief.confidence,
        max(belief.requested.values()) if belief.requested else 0.0,
        belief.wants_other,
        situation.name is not None,
        situation.offered is not None,
        situation.offer_fits,
        count == 0,
        count == 1,
        count > 4,
        situation.unseen != 0,
        min(belief.repeats, 3) / 3,
        belief.turn / MAX_TURNS,
        min(len(belief.asked), 3) / 3,
        min(len(understood), 4) / 4,
        bool(belief.excluded),
        bool(belief.last_acts) and belief.last_acts[0].act == "canthelp",
        *_NOTHING_YET,
    ]
    for act, probability in belief.heard.items():
        row[_HEARD_AT.get(act, _HEARD_AT["null"])] = probability
    last_slot = None
    if belief.last_action is not None:
        last_kind, last_slot = actions.actions[belief.last_action]
        row[_LAST_KIND_AT[last_kind]] = 1.0
    unasked = next((slot for slot in situation.open_slots if slot not in belief.asked), None)
    for place, slot in enumerate(actions.slots):
        first = second = 0.0
        if values := belief.goals.get(slot):
            *_, second, first = 0.0, *sorted(values.values())
        row += (
            first,
            second,
            4.0 * first * (1.0 - first),  # Doubt: nothing when the slot is unsaid or certain.
            understood.get(slot) == DONTCARE,
            slot in situation.open_slots,
            slot in belief.asked,
            belief.requested.get(slot, 0.0),
            slot == last_slot,
            slot == unasked,
            place / len(actions.slots),
        )
    return np.array(row, dtype=np.float32)
