"""Turns a summary action into full dialogue acts, and records in the belief that it was taken."""

from dataclasses import replace
from typing import NamedTuple

from policy_core.acts import DONTCARE, NAME, Act, Acts
from policy_core.domain.model import Domain, RowSet, first_row
from policy_core.domain.slots import SlotKind
from policy_core.tracking.actions import Action, Kind
from policy_core.tracking.belief import Belief
from policy_core.tracking.situation import Situation, allowed_rows

WORTH_ANSWERING = 0.3
NEEDS = (SlotKind.YESNO, SlotKind.LIST)


class Move(NamedTuple):
    """A system turn. The forms of `acts` are:

    - `request(slot)`, `expl-conf(slot=value)`, or `select(slot=value)` twice;
    - `offer(name=…)` then `inform(slot=value)` for each fact, the value None for an empty cell;
    - `canthelp(slot=value)` for each wish, then `select(slot=value)` for what would match;
    - the same `canthelp`s, then `canthelp.exception(name=…)` when only that offer is left;
    - `welcomemsg`, `reqmore`, `repeat` or `bye` alone.
    """

    acts: Acts
    row: int | None = None  # The row that the acts speak of.


WELCOME = Move((Act("welcomemsg"),))
PARDON = Move((Act("repeat"),))


def realise(domain: Domain, situation: Situation, action: Action) -> Move:
    """Any action can be taken at any time. One with nothing to work on asks for a repeat."""
    kind, slot = action
    offered = situation.offered
    if slot is not None:
        return _ask_about(situation.belief, kind, slot)
    if kind is Kind.OFFER:
        if not situation.matches:
            return _no_match(domain, situation)
        keep = offered is not None and situation.offer_fits
        row = offered if keep else first_row(situation.unseen or situation.matches)
        return _present(domain, situation, row or 0)
    if kind is Kind.ALTERNATIVE:
        return _alternative(domain, situation)
    if kind is Kind.ANSWER and offered is not None:
        return _describe(domain, offered, _questions(situation.belief))
    if kind is Kind.RESTATE and situation.belief.last_acts:
        speaks_of_offer = any(act.act == "offer" for act in situation.belief.last_acts)
        if speaks_of_offer and offered is None:  # The row has left the table since.
            return PARDON
        return Move(situation.belief.last_acts, offered if speaks_of_offer else None)
    if kind in (Kind.REQMORE, Kind.BYE):
        return Move((Act(kind.value),))
    return PARDON


def after_move(domain: Domain, belief: Belief, number: int, move: Move) -> Belief:
    """The belief once the system has taken action `number` by making this move."""
    repeats = belief.repeats + 1 if move.acts == belief.last_acts else 0
    after = replace(belief, last_acts=move.acts, last_action=number, repeats=repeats)
    first = move.acts[0]
    if move.row is not None:
        after.offered = domain.keys[move.row]
        if after.offered not in belief.seen:
            after.seen = [*belief.seen, after.offered]
        after.requested = {}
        after.wants_other = 0.0
    elif first.act == "canthelp":
        after.wants_other = 0.0
    elif first.act == "request" and first.slot is not None:
        after.asked = belief.asked | {first.slot: belief.asked.get(first.slot, 0) + 1}
        if first.slot in belief.requested:
            after.requested = {s: p for s, p in belief.requested.items() if s != first.slot}
    return after


def _ask_about(belief: Belief, kind: Kind, slot: str) -> Move:
    if kind is Kind.REQUEST:
        return Move((Act("request", slot),))
    values = [value for value, _ in belief.ranked(slot)[:2]]
    if kind is Kind.CONFIRM and values:
        return Move((Act("expl-conf", slot, values[0]),))
    if kind is Kind.SELECT and len(values) == 2:
        return Move(tuple(Act("select", slot, value) for value in values))
    return PARDON


def _questions(belief: Belief) -> list[str]:
    """The slots that the user probably asked about, or failing that the likeliest one."""
    bar = min(WORTH_ANSWERING, max(belief.requested.values(), default=0.0))
    return [slot for slot, p in belief.requested.items() if p >= bar]


def _wishes(situation: Situation) -> dict[str, str]:
    return {slot: value for slot, value in situation.understood.items() if value != DONTCARE}


def _describe(domain: Domain, row: int, slots: list[str]) -> Move:
    cells = domain.rows[row]
    facts = (Act("inform", slot, cells.get(slot)) for slot in slots if slot != NAME)
    return Move((Act("offer", NAME, cells[NAME]), *facts), row)


def _present(domain: Domain, situation: Situation, row: int) -> Move:
    belief, wishes, cells = situation.belief, _wishes(situation), domain.rows[row]
    # With few slots all of them fit in a sentence. With many, only those the user cares about.
    slots = [
        slot
        for place, slot in enumerate(domain.asking_order)
        if slot in cells and (place < 3 or slot in wishes)
    ]
    asked = [s for s, p in belief.requested.items() if p >= WORTH_ANSWERING and s not in slots]
    return _describe(domain, row, slots + asked)


def _alternative(domain: Domain, situation: Situation) -> Move:
    if not situation.matches:
        return _no_match(domain, situation)
    if situation.unseen:
        return _present(domain, situation, first_row(situation.unseen))
    if situation.offered is None or not situation.offer_fits:
        return _present(domain, situation, first_row(situation.matches))
    only = Act("canthelp.exception", NAME, domain.rows[situation.offered][NAME])
    return Move((*_cannot_help(situation), only))


def _cannot_help(situation: Situation) -> Acts:
    wishes = _wishes(situation).items()
    return tuple(Act("canthelp", slot, value) for slot, value in wishes) or (Act("canthelp"),)


def _no_match(domain: Domain, situation: Situation) -> Move:
    """Say that nothing matches, and the smallest change of wishes that would find something."""
    wishes = _wishes(situation)
    allowed = allowed_rows(domain, situation.belief)
    # Earlier slots matter more to people, so later ones are the first to give way. But someone
    # who needs parking or brings a dog cannot do otherwise, so such needs go last.
    needs = [
        slot for slot in domain.asking_order if slot in wishes and domain.slots[slot].kind in NEEDS
    ]
    choices = [s for s in reversed(domain.asking_order) if s in wishes and s not in needs]
    for slot in choices + needs:
        near = allowed & domain.matching({s: v for s, v in wishes.items() if s != slot})
        values = [DONTCARE] * bool(near) if slot in needs else values_among(domain, near, slot)
        if values:
            return Move((*_cannot_help(situation), *(Act("select", slot, v) for v in values)))
    near = allowed
    dropped: list[str] = []
    for slot in needs + choices[::-1]:
        narrower = near & domain.rows_with(slot, wishes[slot])
        near, dropped = (narrower, dropped) if narrower else (near, [*dropped, slot])
    changes = []
    for slot in dropped if near else ():
        instead = () if slot in needs else domain.values_in(first_row(near), slot)
        changes.append(Act("select", slot, (*instead, DONTCARE)[0]))
    return Move((*_cannot_help(situation), *changes))


def values_among(domain: Domain, rows: RowSet, slot: str, most: int = 3) -> list[str]:
    """A few values of a search slot, each of which finds one of these rows."""
    values: list[str] = []
    rows &= domain.rows_filled(slot)
    while rows and len(values) < most:
        values.append(domain.values_in(first_row(rows), slot)[0])
        rows ^= rows & domain.rows_with(slot, values[-1])
    return values
