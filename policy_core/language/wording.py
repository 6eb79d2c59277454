"""Noun phrases from a domain's wording: "a restaurant serving Thai food in the north"."""

import re
from collections.abc import Iterable

from policy_core.acts import DONTCARE
from policy_core.domain.model import Domain
from policy_core.domain.slots import NO, SlotKind

_TAKES_AN = re.compile(r"(?!eu|uni|us[eu]|one\b|once)[aeiou]|8|1[18]\b|hour|hones", re.IGNORECASE)
_LINKS = ("with", "without", "whose", "that", "where")


def article(phrase: str) -> str:
    return f"{'an' if _TAKES_AN.match(phrase) else 'a'} {phrase}"


def fill(template: str, value: str) -> str:
    """Values are put in as text, never read as a template."""
    return value.join(
        part[:-2] + article(value)[: -len(value)] if re.search(r"\ba $", part) and value else part
        for part in template.split("{value}")
    )


def modifier(domain: Domain, slot: str, value: str) -> str:
    """The words for one wish or fact. They hold "{thing}" if they go before the noun."""
    described = domain.slots.get(slot)
    if described is None or value == DONTCARE:
        return f"with {domain.spoken(slot, value)} {domain.label(slot)}"
    if described.kind is SlotKind.YESNO:
        return described.describe_no if value == NO else described.describe
    return fill(described.describe, domain.spoken(slot, value))


def noun_phrase(
    domain: Domain, pairs: Iterable[tuple[str, str]], noun: str, many: bool = False
) -> str:
    before, after = [], list[str]()
    for slot, value in pairs:
        phrase = modifier(domain, slot, value)
        if phrase.endswith(" {thing}"):
            before.append(phrase.removesuffix(" {thing}"))
        else:
            after.append(phrase.replace("{thing}", noun))
    # Clauses read best after the short phrases, and each kind is said once: "with a and b".
    after.sort(key=lambda phrase: _LINKS.index(w) if (w := phrase.split()[0]) in _LINKS else -1)
    parts, last = [*before, noun], ""
    for phrase in after:
        first = phrase.split()[0]
        if many and phrase.startswith(("that is ", "that has ")):
            phrase = phrase.replace(" is ", " are ", 1).replace("that has ", "that have ", 1)
        if first == last == "with":
            phrase = f"and {phrase.removeprefix('with ')}"
        elif first == last == "in":
            parts[-1] += ","
        elif last in _LINKS:
            phrase = f"and {phrase}"
        parts.append(phrase)
        last = first
    return " ".join(parts)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")
