"""A belief laid against the table: what rules, features, masks and replies all need to know."""

from dataclasses import dataclass

from policy_core.acts import NAME
from policy_core.domain.model import Domain, RowSet, first_row
from policy_core.tracking.belief import Belief


@dataclass(slots=True)
class Situation:
    belief: Belief
    understood: dict[str, str]
    name: str | None  # The thing asked for by name, which outranks the search.
    matches: RowSet
    unseen: RowSet  # Matches not offered yet.
    offered: int | None  # The row under discussion.
    offer_fits: bool
    open_slots: list[str]  # Unknown slots whose answer would narrow the matches.


def survey(domain: Domain, belief: Belief) -> Situation:
    understood = belief.understood()
    name = next((name for name, p in belief.named.items() if p > 0.5), None)
    matches = allowed_rows(domain, belief) & domain.matching(understood)
    if name is not None:
        namesakes = domain.rows_with(NAME, name)
        matches = namesakes & matches or namesakes
    offered = domain.row_number(belief.offered)
    open_slots = []
    if matches and name is None:
        sample = first_row(matches)
        for slot in domain.asking_order:
            if slot not in understood and slot not in belief.excluded:
                values = domain.values_in(sample, slot)
                if values:
                    narrows = matches & domain.rows_with(slot, values[0]) != matches
                else:
                    narrows = bool(matches & domain.rows_filled(slot))
                if narrows:
                    open_slots.append(slot)
    return Situation(
        belief=belief,
        understood=understood,
        name=name,
        matches=matches,
        unseen=matches ^ (matches & domain.row_set(belief.seen)),
        offered=offered,
        offer_fits=offered is not None and bool(matches >> offered & 1),
        open_slots=open_slots,
    )


def allowed_rows(domain: Domain, belief: Belief) -> RowSet:
    """The rows that the user has not ruled out."""
    allowed = domain.all_rows
    for slot, values in belief.excluded.items():
        for value in values:
            allowed ^= allowed & domain.rows_with(slot, value)
    return allowed
