"""Default labels, synonyms and wording for a column, from what English calls such columns."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from policy_core.acts import DONTCARE
from policy_core.domain.numbers import NUMBER
from policy_core.domain.slots import NO, YES, Slot, SlotKind
from policy_core.domain.text import plural, singular, spelling_key, words

_ADJECTIVE = re.compile(r"(is|for|allowed|good|suitable|open|in) .*|.*(ed|ble|ly|proof|ic|an|free)")
_FILLERS = frozenset(
    ["is", "has", "for", "allowed", "friendly", "good", "suitable", "available", "in", "a", "to"]
)
_SMALL_WORDS = frozenset(["a", "and", "at", "de", "du", "in", "of", "on", "the"])


@cache
def _english() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def _word_set(name: str) -> frozenset[str]:
    return frozenset(_english()[name].split())


def capitalised(value: str, every_word: bool = False) -> str:
    """Restore the capitals of a value from a table kept in lower case."""
    if not value.islower():
        return value
    return " ".join(
        word.capitalize()
        if word in _word_set("proper") or (every_word and not (place and word in _SMALL_WORDS))
        else word
        for place, word in enumerate(value.split(" "))
    )


def header_words(header: str) -> list[str]:
    """The words in "PriceRange", "price_range" or "pricerange"."""
    spaced = re.sub(r"(?<=[A-Za-z]{2})(?=[A-Z][a-z]{2})", " ", header)
    return [part for word in words(spaced) for part in _split(word) or [word]]


def _split(joined: str) -> list[str] | None:
    known = _word_set("header_words")
    if joined in known:
        return [joined]
    for end in range(min(len(joined) - 2, 12), 1, -1) if len(joined) <= 30 else ():
        if joined[:end] in known and (rest := _split(joined[end:])):
            return [joined[:end], *rest]
    return None


def known_column(name: str) -> Mapping[str, Any]:
    """What is known of columns with this name. Empty for most."""
    key = "".join(words(name))
    columns: list[dict[str, Any]] = list(_english()["columns"].values())
    return next((c for c in columns if key in map(spelling_key, c["headers"])), {})


def known_thing(text: str) -> str | None:
    nouns = [noun for word in header_words(text) for noun in (word, word[:-1], singular(word))]
    return next((noun for noun in nouns if noun in _word_set("things")), None)


def default_slot(
    name: str, kind: SlotKind, values: Sequence[str], label: str | None = None, unit: str = ""
) -> Slot:
    """A slot with every word filled in. `values` is empty unless users may search by it."""
    known = known_column(name) or known_column(label or "")
    if kind is SlotKind.YESNO:
        return _yes_no_slot(name, label or " ".join(header_words(name)), values)
    if kind is SlotKind.NUMBER and known.get("search") is not None:
        known = {}  # An "area" of 80 is no part of town.
    known = {**(known or _known_by_one_word(label or name))}
    if (
        (special := known.get("when"))
        and values
        and {v.lower() for v in values} <= set(special["values"])
    ):
        known |= special
    label = label or known.get("label") or " ".join(header_words(name))
    many = singular(label) != label
    ask, describe = "Which {label} would you like?", "whose {label} is {value}"
    answer = "its {label} are {value}" if many else "its {label} is {value}"
    of_food = bool(_word_set("food_words") & {*header_words(name), *words(label)})
    synonyms = _synonyms(values, of_food) if kind is not SlotKind.NUMBER else {}
    if kind is SlotKind.LIST:
        describe = "with {value}"
    elif kind is SlotKind.NUMBER:
        counts = many and " " not in label and unit in ("", "{value}")
        ask = "How many {label} would you like?" if counts else "What {label} would suit you?"
        describe = "with {value} {label}" if counts else "with a {label} of {value}"
        answer = "it has {value} {label}" if counts else "its {label} is {value}"
        scale = known.get("number", {})
        describe = scale.get("describe", describe)
        if len(values) > 1:
            ends = dict(zip(_ends(values), (scale.get("low"), scale.get("high")), strict=True))
            synonyms = {value: tuple(phrases) for value, phrases in ends.items() if phrases}
    if values and "any" in known:
        synonyms[DONTCARE] = tuple(known["any"])
    return Slot(
        name,
        label,
        tuple(values),
        tuple(alias for alias in known.get("aliases", ()) if alias != label),
        synonyms,
        kind,
        unit or "{value}",
        ask=known.get("ask", ask).replace("{label}", label),
        describe=known.get("describe", describe).replace("{label}", label),
        answer=known.get("answer", answer).replace("{label}", label),
        shown={v: known["shown"][v.lower()] for v in values if v.lower() in known.get("shown", ())},
    )


def _ends(values: Sequence[str]) -> tuple[str, str]:
    """The lowest and highest thirds of a number slot, as ranges."""
    if not NUMBER.fullmatch(values[0]):
        return values[0], values[-1]
    third = (len(values) - 1) // 3
    return f"at most {values[third]}", f"at least {values[-1 - third]}"


def _known_by_one_word(header: str) -> dict[str, Any]:
    """A "weekly price" has the aliases of a price, though not its label or wording."""
    parts = header_words(header)
    for word in parts[-1:] + parts[:1] * ("per" in parts):
        if known := known_column(word):
            scale = {end: known.get("number", {}).get(end) for end in ("low", "high")}
            return {
                "aliases": known.get("aliases", ()) if "number" in known else (),
                "number": scale,
            }
    return {}


def _synonyms(values: Sequence[str], of_food: bool) -> dict[str, tuple[str, ...]]:
    taken = {spelling_key(value).replace("-", ""): value for value in values}
    found = {}
    for group in _english()["synonyms"] + _english()["cuisines"] * of_food:
        phrases = [*group["values"], *group.get("also", ())]
        members = [taken[key] for key in map(spelling_key, group["values"]) if key in taken]
        others = tuple(phrase for phrase in phrases if spelling_key(phrase) not in taken)
        if members and others:
            found[members[0]] = others
    return found


def _yes_no_slot(name: str, label: str, values: Sequence[str]) -> Slot:
    bare = re.sub(r"^(is|has) ", "", label)
    last = "".join(bare.split()[-1:])
    countable = last in _word_set("countable")
    adjective = last in _word_set("adjectives") or (_ADJECTIVE.fullmatch(label) and not countable)
    if label.startswith(("is ", "for ")) or (adjective and not label.startswith("has ")):
        yes, no = f"that is {bare}", f"that is not {bare}"
        if allowed := re.fullmatch(r"(.+) allowed|allowed (?:for )?(.+)", bare):
            who = allowed[1] or allowed[2]
            yes, no = f"where {who} are allowed", f"where {who} are not allowed"
            if singular(who) == who and who != "children":
                yes, no = (phrase.replace(" are ", " is ") for phrase in (yes, no))
    else:
        needs_article = countable and not bare.startswith(("a ", "an "))
        one = f"{'an' if re.match('[aeio]', bare) else 'a'} " * needs_article
        yes, no = f"with {one}{bare}", f"without {one}{bare}"
    topic = [word for word in words(bare) if word not in _FILLERS]
    aliases = [" ".join(topic)] if topic else []
    for group in _english()["alike"]:
        if {*topic, *map(plural, topic)} & set(group):
            aliases += group
    return Slot(
        name,
        bare,
        (NO, YES) if values else (),
        tuple(alias for alias in dict.fromkeys(aliases) if alias != bare),
        kind=SlotKind.YESNO,
        ask=f"Would you like one {yes}? You can say yes, no or either.",
        describe=yes,
        describe_no=no,
    )
