"""Checks on input that only the domain can make."""

from collections.abc import Iterable

from app.services.refusals import Invalid
from policy_core.acts import DONTCARE, NAME, THIS, USER_ACTS, Act
from policy_core.domain.model import Domain

WITH_VALUE = ("inform", "confirm", "deny")


def check_user_acts(domain: Domain, acts: Iterable[Act]) -> None:
    for act in acts:
        if fault := _fault(domain, act):
            raise Invalid("bad_act", fault)


def _fault(domain: Domain, act: Act) -> str | None:
    name, slot, value = act
    if name not in USER_ACTS:
        return f"{name!r} is not a user act. They are: {', '.join(USER_ACTS)}."
    if name != "request" and name not in WITH_VALUE:
        return f"{name} takes no slot or value." if slot or value else None
    if (name, slot, value) == ("inform", THIS, DONTCARE):
        return None
    slots = (*(domain.slots if name == "request" else domain.search_slots), NAME)
    if slot is None or slot not in slots:
        return f"{name} needs one of these slots: {', '.join(dict.fromkeys(slots))}."
    if name == "request":
        return None if value is None else "request takes a slot and no value."
    if value is None or not domain.knows(slot, value):
        return f"{value!r} is not a value of {slot}."
    return None
