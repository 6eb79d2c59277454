"""Sentences in a user's voice: examples for the chat page, and words for simulated users."""

from random import Random

from policy_core.acts import DONTCARE, NAME, THIS, Acts
from policy_core.domain.model import Domain, listed
from policy_core.domain.slots import SlotKind
from policy_core.language.wording import article, noun_phrase, sentence

_OPENERS = {
    "hello": ("Hello.", "Hi."),
    "restart": ("Let's start again.",),
    "affirm": ("Yes.", "Yes, that's right."),
    "negate": ("No.",),
    "ack": ("OK.", "Sounds good."),
    "reqalts": ("Is there anything else?", "Do you have another one?"),
    "reqmore": ("Tell me more.",),
    "repeat": ("Could you say that again?",),
    "help": ("What can you do?",),
}
_CLOSERS = {"thankyou": ("Thanks.", "Thank you."), "bye": ("Goodbye.", "Bye.")}
_WISHES = ("I'm looking for {}.", "I'd like {}.", "Can you find me {}?")


def example_requests(domain: Domain) -> list[str]:
    """Three things that a user could type, each of which finds a row."""
    requests: dict[str, None] = {}
    for attempt in range(30):
        row = attempt * len(domain.rows) // 3 % len(domain.rows) + attempt // 3
        row %= len(domain.rows)
        pairs = [(s, v) for s in domain.asking_order for v in domain.values_in(row, s)[:1]]
        chosen = (pairs * 2)[attempt % 3 :][: min(len(pairs), 1 + (attempt % 3 != 1))]
        if chosen and len(requests) < 3:
            wish = article(noun_phrase(domain, chosen, domain.thing))
            requests[_WISHES[len(requests)].format(wish).removesuffix(".")] = None
    return list(requests)


def word_user_acts(domain: Domain, acts: Acts, random: Random) -> str:
    names = [act.act for act in acts]
    said = [random.choice(choices) for name, choices in _OPENERS.items() if name in names]
    wishes = []
    for act, slot, value in acts:
        if slot is None or value is None:
            continue
        if slot == NAME:
            said.append(f"{'Not' if act == 'deny' else 'Tell me about'} {value}.")
        elif value == DONTCARE:
            about = "" if slot == THIS else f" about the {domain.label(slot)}"
            said.append(f"I {'do' if act == 'deny' else 'do not'} care{about}.")
        elif act == "inform":
            wishes.append((slot, value))
        else:
            one = article(noun_phrase(domain, [(slot, value)], domain.thing))
            said.append(f"Is it {one}?" if act == "confirm" else f"I don't want {one}.")
    if wishes:
        wish = article(noun_phrase(domain, wishes, domain.thing))
        said.append(random.choice(_WISHES).format(wish))
    labels = []
    for slot in (act.slot for act in acts if act.act == "request" and act.slot):
        if slot in domain.slots and domain.slots[slot].kind is SlotKind.YESNO:
            said.append(f"Is it one {domain.slots[slot].describe}?")
        else:
            labels.append(domain.label(slot))
    if labels:
        said.append(random.choice(["What is the {}?", "Can I have the {}?"]).format(listed(labels)))
    said += [random.choice(choices) for name, choices in _CLOSERS.items() if name in names]
    return " ".join(map(sentence, said)) or "Hmm."
