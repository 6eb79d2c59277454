"""Finds the domain's values, slots and names in a sentence."""

from collections.abc import Iterable

from policy_core.domain.model import Domain
from policy_core.domain.text import PUNCTUATION, tokens
from policy_core.language.mentions import (
    NAMED,
    SLOT,
    SOURCES,
    THING,
    UNKNOWN,
    VALUE,
    Context,
    Meaning,
    Mention,
    Sentence,
)
from policy_core.language.phrases import LONGEST_PHRASE, Cue, Phrases
from policy_core.language.quantities import SPELT, Quantities
from policy_core.language.words import CHATTER, CLASSES, PRAISE

MOST_TOKENS = 250
MOST_MENDED = 12
MOST_MENTIONS = 30

_LEADS = ("some", "any", "no", "too")  # Of "something fancy" and "not too little".
_ALL = frozenset(["anything", "anywhere", "everything", "everywhere"])
_LINKS = frozenset(["a", "an", "the", "in"])
_NAMING = frozenset(["called", "named", "about", "of", "for", "at"])
_POLITE = PUNCTUATION | {"please", "a", "the", "one", "just", "um", "uh", "maybe", "is", "fine"}


class Spotter:
    def __init__(self, domain: Domain, known: frozenset[str], cues: Iterable[Cue] = ()) -> None:
        self.domain = domain
        self.phrases = Phrases(domain, known, cues)
        self.quantities = Quantities(domain)
        self._order = {slot: place for place, slot in enumerate(domain.slots)}

    def read(self, text: str, context: Context) -> Sentence:
        parts = tokens(text)[:MOST_TOKENS]
        doubts = [0] * len(parts)
        is_word, known = self.phrases.is_word, self.phrases.known
        for place in [p for p, word in enumerate(parts) if not is_word(word)][:MOST_MENDED]:
            parts[place], doubts[place] = self.phrases.mend(parts[place])
        symbols: list[str] = []
        mentions: list[Mention] = []
        done = 0
        for start, end, meanings in [
            *self._spans(parts, context)[:MOST_MENTIONS],
            (len(parts), 0, []),
        ]:
            symbols += [word if word in known else UNKNOWN for word in parts[done:start]]
            if meanings:
                phrase = " ".join(parts[start:end])
                mentions.append(Mention(len(symbols), phrase, meanings, max(doubts[start:end])))
                symbols.append(meanings[0].symbol)
            done = end
        for place in range(1, len(symbols) - 1):
            # Here "but" begins no new clause, as it does in "anything, but cheap".
            if symbols[place] == "but" and symbols[place - 1] in _ALL:
                following = [word for word in symbols[place + 1 : place + 4] if word not in _LINKS]
                symbols[place] = "except" if following[:1] == [VALUE] else "but"
        sentence = Sentence(symbols, mentions)
        for mention in mentions:
            if len(mention.meanings) > 1:
                self._settle(mention, sentence, context)
        kept = [m for m in mentions if self._stands(m, sentence, context)]
        return Sentence(symbols, kept)

    def _spans(self, parts: list[str], context: Context) -> list[tuple[int, int, list[Meaning]]]:
        """The longest phrase at each place, so that a value inside another is not seen."""
        meanings, starts = self.phrases.meanings, self.phrases.starts
        spans: list[tuple[int, int, list[Meaning]]] = []
        place = 0
        while place < len(parts):
            key, end, found = "", place, None
            for last in range(place, min(len(parts), place + LONGEST_PHRASE)):
                if parts[last] not in PUNCTUATION:
                    key += parts[last]
                    if key in meanings and not self._is_accident(parts[place : last + 1], key):
                        end, found = last + 1, meanings[key]
                # One word past any known beginning, for a word that was typed as two.
                if not key or (last > place and key not in starts):
                    break
            word = parts[place]
            if self.quantities.scales and (word[0].isdigit() or word in SPELT or word == "a"):
                wish = self.quantities.at(parts, place, context.asked)
                if wish and (found is None or (wish.end > end == place + 1)):
                    while spans and spans[-1][0] >= wish.start:
                        spans.pop()
                    start = max(wish.start, spans[-1][1] if spans else 0)
                    spans.append(
                        (start, wish.end, [Meaning(VALUE, wish.slot, wish.value, "exact")])
                    )
                    place = wish.end
                    continue
            if found:
                spans.append((place, end, found))
            place = max(end, place + 1)
        return spans

    def _is_accident(self, parts: list[str], key: str) -> bool:
        """Whether words only happen to run together into a phrase, as "so me" or "a sian"."""
        if len(parts) == 1:
            return False
        if self.phrases.meanings[key][0].symbol != NAMED and PUNCTUATION.intersection(parts):
            return key not in self.phrases.punctuated
        return parts[0] in CHATTER and parts[0] not in self.phrases.starts

    def _settle(self, mention: Mention, sentence: Sentence, context: Context) -> None:
        """Choose one slot for a phrase that has a meaning in several."""
        near = [m for m in sentence.mentions if m is not mention and abs(m.at - mention.at) <= 3]
        classes = {CLASSES.get(word) for word in sentence.symbols}
        shrugs = "ANY" in classes or classes >= {"NOT", "CARE"}

        def aptness(meaning: Meaning) -> float:
            partner = VALUE if meaning.symbol == SLOT else SLOT
            closeness = (
                8 - abs(other.at - mention.at) + (other.at > mention.at) / 2
                for other in near
                if any(m.symbol == partner and m.slot == meaning.slot for m in other.meanings)
            )
            return (
                max(closeness, default=0)
                + 3 * (meaning.slot in context.asked)
                + 3 * (shrugs and meaning.slot in self.domain.search_slots)
                # "How much is it?" is better answered with a price than with a price range.
                + 0.3 * (meaning.symbol == SLOT and meaning.slot in self.domain.info_slots)
                + 20 * (meaning.source == "taught")
                + 0.5 * (meaning.symbol == THING)
                - SOURCES.index(meaning.source)
                - 0.01 * self._order.get(meaning.slot, 50)
                - 0.6 * (meaning.symbol == VALUE and not self.domain.rows_with(*meaning[1:3]))
            )

        best = max(mention.meanings, key=aptness)
        mention.meanings = [m for m in mention.meanings if m[:2] == best[:2]]
        sentence.symbols[mention.at] = best.symbol

    def _stands(self, mention: Mention, sentence: Sentence, context: Context) -> bool:
        """Whether a mention is to be judged. If it is just talk, its word is put back."""
        symbols, at, meaning = sentence.symbols, mention.at, mention.meanings[0]
        if meaning.symbol == THING:
            return False
        if meaning.source == "cue" and mention.phrase in self.phrases.known:
            symbols[at] = mention.phrase
            return True
        if meaning.symbol not in (VALUE, NAMED) or mention.phrase not in CHATTER:
            return True
        before, after = symbols[at - 1] if at else "", "".join(symbols[at + 1 : at + 2])
        alone = sum(word not in _POLITE for word in symbols) == 1
        if meaning.source == "taught":
            pointed_at = True
        elif meaning.symbol == NAMED:
            ends = after in PUNCTUATION or after in ("", THING, "please")
            pointed_at = alone or (before in _NAMING and ends)
        else:
            pointed_at = (
                any(
                    m.meanings[0][:2] == (SLOT, meaning.slot) and -4 <= m.at - at <= 2
                    for m in sentence.mentions
                )
                or (meaning.slot in context.asked and after not in ("bye", "morning", "night"))
                or (
                    mention.phrase not in PRAISE
                    and (alone or after in (THING, "one", "place") or before.startswith(_LEADS))
                )
            )
        if not pointed_at:
            symbols[at] = mention.phrase
        return pointed_at
