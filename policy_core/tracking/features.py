"""The policy's view of a dialogue. It is blind to values, so a table can change under it."""

import numpy as np

from policy_core.acts import DONTCARE
from policy_core.episode import MAX_TURNS, Vector
from policy_core.tracking.actions import ActionSpace, Kind
from policy_core.tracking.situation import Situation

HEARD_ACTS = ("inform", "request", "affirm", "negate", "reqalts", "repeat", "thankyou", "bye")


def features(situation: Situation, actions: ActionSpace) -> Vector:
    belief = situation.belief
    last = None if belief.last_action is None else actions[belief.last_action]
    count = situation.matches.bit_count()
    row: list[float] = [
        belief.confidence,
        max(belief.requested.values(), default=0.0),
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
    ]
    row += [belief.heard.get(act, 0.0) for act in HEARD_ACTS]
    row += [last is not None and last.kind is kind for kind in Kind]
    for slot in actions.slots:
        first, second, *_ = *sorted(belief.goals.get(slot, {}).values(), reverse=True), 0.0, 0.0
        row += (
            first,
            second,
            situation.understood.get(slot) == DONTCARE,
            slot in situation.open_slots,
            min(belief.asked.get(slot, 0), 2) / 2,
            last is not None and last.slot == slot,
        )
    return np.array(row, dtype=np.float32)
