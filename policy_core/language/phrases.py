"""Every phrase that means something in a domain, and the mending of misspelt words."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract, extractOne

from policy_core.acts import DONTCARE, NAME
from policy_core.domain.model import Domain
from policy_core.domain.slots import NO, YES, Slot, SlotKind
from policy_core.domain.text import plural, singular, tokens, words
from policy_core.language.mentions import ANY, NAMED, SLOT, SOURCES, THING, VALUE, Meaning
from policy_core.language.words import CHATTER, is_common

LONGEST_PHRASE = 16  # Tokens.
MOST_SHARING_A_PART = 3
MOST_NAMES_WITH_PARTS = 5000

Cue = tuple[str, str, str, str]  # A learned phrase: its words, slot, value and source.


class Phrases:
    """Phrases are kept without their spaces, so "sea food" and "seafood" are the same."""

    def __init__(self, domain: Domain, known: frozenset[str], cues: Iterable[Cue] = ()) -> None:
        self.meanings: dict[str, list[Meaning]] = {}
        self.starts: set[str] = set()  # Beginnings of phrases, so that a search can stop early.
        self.punctuated: set[str] = set()  # Such as "St. Ives".
        self.known = known
        self._words: set[str] = set()
        for noun in (domain.thing, domain.things, *domain.thing_aliases):
            self._add_forms(noun, Meaning(THING, "", "", "exact"))
        for phrase in ("name", "what is it called", "what's it called"):
            self._add_forms(phrase, Meaning(SLOT, NAME, "", "synonym"))
        for slot in domain.slots.values():
            self._add_slot(slot)
        for slot in domain.slots.values():
            if slot.kind in (SlotKind.TEXT, SlotKind.LIST):
                self._add_parts(slot)
        self._add_label_parts(domain)
        self._slot_words = sorted(word for word in self._words if len(word) > 3)
        self._add_names(domain)
        for phrase, slot_name, value, source in cues:
            if domain.knows(slot_name, value):
                symbol = NAMED if slot_name == NAME else ANY if value == DONTCARE else VALUE
                self._add(words(phrase), Meaning(symbol, slot_name, value, source))
        self._other_words: defaultdict[str, list[str]] = defaultdict(list)
        for word in sorted(self._words | known):
            self._other_words[word[:2]].append(word)
        self.mend = lru_cache(maxsize=20_000)(self._mend)

    def is_word(self, word: str) -> bool:
        return word in self.known or word in self._words

    def _mend(self, word: str) -> tuple[str, int]:
        """The word that was probably meant, and how doubtful that is."""
        if not 3 < len(word) < 25 or not word.isalpha() or word in self.meanings or is_common(word):
            return word, 0
        slips = 1 if len(word) < 7 else 2
        near = extract(word, self._slot_words, scorer=OSA.distance, score_cutoff=slips)
        # People seldom get the first letter wrong, unless it is their only slip in a long word.
        near = [n for n in near if n[0][0] == word[0] or (n[1] == 1 and len(word) > 5)]
        other = extractOne(
            word, self._other_words.get(word[:2], ()), scorer=OSA.distance, score_cutoff=1
        )
        if other and not (near and near[0][1] == 1):
            return other[0], 1
        if not near:
            return word, 0
        best, distance, _ = near[0]
        tied = any(d == distance and rival[:4] != best[:4] for rival, d, _ in near[1:])
        guess = tied or (distance * 4 >= len(word) and sorted(word) != sorted(best))
        return best, 1 + guess

    def _add(self, parts: list[str], meaning: Meaning) -> None:
        if not 0 < len(parts) <= LONGEST_PHRASE:
            return
        if meaning.source != "form":  # Made-up forms such as "thaiest" are no spelling to aim at.
            self._words.update(parts)
        key = ""
        for part in parts[:-1]:
            key += part
            self.starts.add(key)
        found = self.meanings.setdefault(key + parts[-1], [])
        if found:  # Within a slot, only the surest meanings of a phrase stay.
            rank = SOURCES.index(meaning.source)
            rivals = [m for m in found if m[:2] == meaning[:2]]
            if any(m == meaning or SOURCES.index(m.source) < rank for m in rivals):
                return
            found[:] = [m for m in found if m not in rivals or m.source == meaning.source]
        found.append(meaning)

    def _add_forms(self, phrase: str, meaning: Meaning) -> None:
        parts = words(phrase)
        if len(parts) != len(tokens(phrase)):
            self.punctuated.add("".join(parts))
        self._add(parts, meaning)
        if parts and (last := parts[-1]).isalpha() and len(last) > 2:
            forms = {plural(last), singular(last)}
            if meaning.symbol == VALUE and len(parts) == 1 and last not in CHATTER:
                stem = last.removesuffix("e")
                forms |= {f"{last}ly", f"{stem}er", f"{stem}est", f"{last}ish"}
            for form in sorted(forms - {last} - CHATTER):
                self._add([*parts[:-1], form], meaning._replace(source="form"))

    def _add_slot(self, slot: Slot) -> None:
        is_flag = slot.kind is SlotKind.YESNO and bool(slot.values)
        symbol, value = (VALUE, YES) if is_flag else (SLOT, "")
        for phrase in (slot.label, slot.name):
            self._add_forms(phrase, Meaning(symbol, slot.name, value, "exact"))
        for phrase in slot.aliases:
            self._add_forms(phrase, Meaning(symbol, slot.name, value, "synonym"))
        for phrase in (slot.label, *slot.aliases) if is_flag else ():
            self._add(["non", *words(phrase)], Meaning(VALUE, slot.name, NO, "exact"))
        if slot.kind in (SlotKind.TEXT, SlotKind.LIST):
            for value in slot.values:
                self._add_forms(value, Meaning(VALUE, slot.name, value, "exact"))
        for value, phrase in slot.shown.items() if slot.values else ():
            if value in slot.values:
                self._add_forms(phrase, Meaning(VALUE, slot.name, value, "synonym"))
        for value, phrases in slot.synonyms.items():
            meaning = Meaning(ANY if value == DONTCARE else VALUE, slot.name, value, "synonym")
            for phrase in phrases:
                self._add_forms(phrase, meaning)

    def _add_parts(self, slot: Slot) -> None:
        """People shorten values: "i5" for "intel core i5"."""
        for part, values in _owners({value: value for value in slot.values}).items():
            if len(values) <= MOST_SHARING_A_PART and self._is_distinctive(part):
                for value in values:
                    self._add(list(part), Meaning(VALUE, slot.name, value, "part"))

    def _add_label_parts(self, domain: Domain) -> None:
        """And labels: "check in" for "check in time"."""
        slots = [slot for slot in domain.slots.values() if slot.kind is not SlotKind.YESNO]
        owners = _owners({slot.name: slot.label for slot in slots})
        for part, (slot, *rivals) in owners.items():
            talk = len(part) == 1 and (
                part[0] in CHATTER or part[0] in self.known or len(part[0]) < 4
            )
            if not (
                rivals or talk or part[0] in ("of", "in", "per") or "".join(part) in self.meanings
            ):
                self._add_forms(" ".join(part), Meaning(SLOT, slot, "", "part"))

    def _is_distinctive(self, part: tuple[str, ...]) -> bool:
        if "".join(part) in self.meanings:
            return False
        if len(part) == 2 and len(part[0]) == 1 and part[0].isalpha() and part[1].isdigit():
            return True  # A model number, as "i7".
        if {part[0], part[-1]} & CHATTER:
            return False
        if len(part) == 1:
            return len(part[0]) > 2 and part[0].isalpha() and not is_common(part[0])
        return not all(word in self.meanings for word in part)

    def _add_names(self, domain: Domain) -> None:
        named = {name: words(name) for name in domain.names}
        short: dict[tuple[str, ...], str] = {}
        if len(named) <= MOST_NAMES_WITH_PARTS:
            for name, parts in named.items():
                core = parts[1:] if parts[:1] == ["the"] else parts
                for end in range(len(core), 0, -1):
                    part = tuple(core[:end])
                    if part and self._is_distinctive(part) and not self._is_wish(part):
                        short.setdefault(part, name)
            # A model goes without its maker: "Marlin 7" for "Trek Marlin 7".
            models = {name: name for name in named if any(map(str.isdigit, name))}
            for part, (name, *rivals) in _owners(models).items():
                is_model = part[0].isalpha() and any(map(str.isdigit, part))
                is_end = list(part) == named[name][-len(part) :]
                if is_model and is_end and not rivals and self._is_distinctive(part[:1]):
                    short.setdefault(part, name)
        for name, parts in named.items():
            if not self._is_wish(parts):
                self._add(parts, Meaning(NAMED, NAME, name, "exact"))
            if len(named) > MOST_NAMES_WITH_PARTS and parts[:1] == ["the"] and len(parts) > 2:
                short.setdefault(tuple(parts[1:]), name)
        for part, name in short.items():
            self._add(list(part), Meaning(NAMED, NAME, name, "part"))
        for name, phrases in domain.name_synonyms.items():
            for phrase in phrases:
                self._add(words(phrase), Meaning(NAMED, NAME, name, "synonym"))

    def _is_wish(self, parts: Sequence[str]) -> bool:
        """Whether a name reads as a plain search, as "Thai Restaurant" does."""
        symbols = [found[0].symbol if (found := self.meanings.get(p)) else "" for p in parts[:3]]
        return symbols in ([VALUE, THING], [VALUE, SLOT])


def _owners(phrases: Mapping[str, str]) -> dict[tuple[str, ...], list[str]]:
    """Each run of words that is part of a phrase, with the keys of the phrases that have it."""
    owners: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for key, phrase in phrases.items():
        parts = words(phrase)
        runs = (parts[start:end] for start, end in combinations(range(min(len(parts), 6) + 1), 2))
        for run in dict.fromkeys(tuple(run) for run in runs if run != parts):
            owners[run].append(key)
    return owners
