"""A goal as a task card for a person."""

from random import Random
from typing import Any, TypedDict

from rapidfuzz import fuzz, utils

from policy_core.domain.model import Domain, listed
from policy_core.language.wording import noun_phrase
from policy_core.simulation.goals import Goal

SHORTEST_PASTE = 40  # Characters. Anything shorter is what a person might well type.
NEARLY_THE_SAME = 90


class Card(TypedDict):
    heading: str
    background: str
    wishes: list[dict[str, str]]  # Each has a label, words, and perhaps a fallback.
    questions: str


def card_for(domain: Domain, goal: Goal, random: Random) -> Card:
    """Notes, not a sentence. They name things that aren't wanted too, so pasting them misleads."""
    wishes, unwanted = [], []
    for slot in domain.asking_order:
        if slot not in goal.constraints:
            continue
        value = goal.constraints[slot]
        wish = {"label": domain.label(slot), "words": domain.spoken(slot, value)}
        first = value
        if goal.first_wish is not None and goal.first_wish[0] == slot:
            first = goal.first_wish[1]
            fallback = f"If there is none, try {wish['words']}."
            wish |= {"words": domain.spoken(slot, first), "fallback": fallback}
        wishes.append(wish)
    for slot in domain.asking_order[:3]:
        named = {goal.constraints.get(slot), goal.first_wish and goal.first_wish[1]}
        if others := [value for value in domain.slots[slot].values if value not in named]:
            unwanted.append((slot, random.choice(others)))
    questions = listed([f"the {domain.label(slot)}" for slot in goal.requests])
    suggested = noun_phrase(domain, unwanted, domain.thing)
    return Card(
        heading=f"Your task: find one {domain.thing}",
        background=f"A friend suggests the {suggested}. But you want:" if unwanted else "",
        wishes=wishes,
        questions=f"Find out {questions}." if questions else "",
    )


def card_text(card: Card) -> str:
    wishes = (" ".join(wish.values()) for wish in card["wishes"])
    return " ".join([card["heading"], card["background"], *wishes, card["questions"]])


def is_pasted(card: Card, said: str) -> bool:
    """Whether the words are the card's own, or a long stretch of them."""
    words = " ".join(utils.default_process(said).split())
    printed = " ".join(utils.default_process(card_text(card)).split())
    return len(words) >= SHORTEST_PASTE and fuzz.partial_ratio(words, printed) >= NEARLY_THE_SAME


def goal_from_dict(stored: dict[str, Any]) -> Goal:
    first_wish = stored["first_wish"] and tuple(stored["first_wish"])
    return Goal(stored["constraints"], tuple(stored["requests"]), first_wish)
