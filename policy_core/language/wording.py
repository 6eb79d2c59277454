"""Noun phrases from a domain's wording: "a restaurant serving Thai food in the north"."""

import re
from collections.abc import Iterable

from policy_core.acts import DONTCARE
from policy_core.domain.model import Domain, listed
from policy_core.domain.slots import NO, SlotKind
from policy_core.domain.text import singular

_TAKES_AN = re.compile(r"(?!eu|uni|us[eu]|one\b|once)[aeiou]|8|1[18]\b|hour|hones", re.IGNORECASE)
_CLAUSES = ("without ", "whose ", "that ", "where ")


def article(phrase: str) -> str:
    return f"{'an' if _TAKES_AN.match(phrase) else 'a'} {phrase}"


def fill(template: str, value: str) -> str:
    """The value is put in as text, with "a" made "an" as needed, and no "seafood food"."""
    before, _, after = template.partition("{value}")
    if re.search(r"\ba $", before):
        before, value = before[:-2], article(value)
    if value == "1" and after.count(" ") == 1:
        after = singular(after)
    following = after.split()[:1]
    if following and len(following[0]) > 3 and value.lower().endswith(following[0]):
        after = after.replace(f" {following[0]}", "", 1)
    return before + value + after


def modifier(domain: Domain, slot: str, value: str) -> str:
    """The words for one wish or fact. They hold "{thing}" if they go before the noun."""
    described = domain.slots.get(slot)
    if described is not None and described.kind is SlotKind.YESNO and value == DONTCARE:
        return f"that need not be one {described.describe}"
    if described is None or value == DONTCARE:
        return f"with {domain.spoken(slot, value)} {domain.label(slot)}"
    if described.kind is SlotKind.YESNO:
        return described.describe_no if value == NO else described.describe
    return fill(described.describe, domain.spoken(slot, value))


def one_of(domain: Domain, slot: str, values: Iterable[str]) -> str:
    """A choice that says what it is a choice of: "one with a deposit of £100 or £150"."""
    choices = listed([domain.spoken(slot, value) for value in values], "or")
    phrase = fill(domain.slots[slot].describe, choices)
    if phrase.endswith(" {thing}"):
        return article(phrase.replace("{thing}", "one"))
    return f"one {phrase}".replace("{thing}", domain.thing)


def noun_phrase(
    domain: Domain, pairs: Iterable[tuple[str, str]], noun: str, many: bool = False
) -> str:
    place = {slot: number for number, slot in enumerate(domain.asking_order)}
    before, short, things_with, clauses = list[str](), list[str](), list[str](), list[str]()
    for slot, value in sorted(pairs, key=lambda pair: place.get(pair[0], len(place))):
        phrase = modifier(domain, slot, value)
        if phrase.endswith(" {thing}"):
            if (adjective := phrase.removesuffix(" {thing}")).lower() != domain.thing:
                before.insert(0, adjective)
            continue
        phrase = phrase.replace("{thing}", noun)
        if many:
            phrase = re.sub(r"^that has ", "that have ", re.sub(r"^that is ", "that are ", phrase))
        if phrase.startswith("with "):
            things_with.append(phrase.removeprefix("with "))
        elif phrase.startswith(_CLAUSES):
            clauses.append(phrase)
        else:
            repeats = bool(short) and short[-1].removeprefix(", ").split()[0] == phrase.split()[0]
            short.append(f", {phrase}" if repeats else phrase)
    parts = [
        *before,
        noun,
        *short,
        f"with {listed(things_with)}" * bool(things_with),
        listed(clauses),
    ]
    return " ".join(filter(None, parts)).replace(" , ", ", ")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")
