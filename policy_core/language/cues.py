"""Learns phrases for values from labelled turns in which no known phrase gave the value."""

from collections import Counter
from collections.abc import Iterator, Sequence

from policy_core.acts import DONTCARE, Act
from policy_core.domain.text import words
from policy_core.language.examples import Example
from policy_core.language.mentions import Context
from policy_core.language.parser import LinearParser
from policy_core.language.phrases import Cue
from policy_core.language.words import CHATTER, CLASSES

LEAST_TURNS = 4
LEAST_PRECISION = 0.35


def mine_cues(parser: LinearParser, examples: Sequence[Example]) -> list[Cue]:
    """Words that often stand for a value: a turn of phrase, or a recogniser's usual mistake."""
    turns_with: Counter[str] = Counter()
    meaning: Counter[tuple[str, str, str]] = Counter()
    rescuing: Counter[tuple[str, str, str]] = Counter()
    for example in examples:
        phrases = dict.fromkeys(
            p for text, _ in example.transcripts[:5] for p in _phrases(parser, text)
        )
        turns_with.update(phrases.keys())
        missed = _unspotted(parser, example)
        for act in example.acts:
            if act.act == "inform" and act.slot and act.value:
                found = [(phrase, act.slot, act.value) for phrase in phrases]
                meaning.update(found)
                rescuing.update(found if act in missed else ())
    best: dict[str, Cue] = {}
    for (phrase, slot, value), count in rescuing.most_common():
        precise = meaning[phrase, slot, value] >= LEAST_PRECISION * turns_with[phrase]
        if count >= LEAST_TURNS and precise:
            best.setdefault(phrase, (phrase, slot, value, "cue"))
    return [cue for p, cue in best.items() if " " not in p or not best.keys() & set(p.split())]


def taught_cue(parser: LinearParser, example: Example) -> Cue | None:
    """The phrase in a corrected sentence that must stand for its one unexplained value."""
    missed = _unspotted(parser, example)
    if len(missed) != 1 or not missed[0].slot or not missed[0].value:
        return None
    parts = words(example.transcripts[0].text)
    free = [place for place, word in enumerate(parts) if _is_free(parser, word)]
    unknown = [place for place in free if parts[place] not in parser.model.words]
    # Everyday words stand for a value only together, as "on the house" might.
    places = unknown or (free if len(free) > 1 else [])
    if not places:
        return None
    phrase = parts[places[0] : places[-1] + 1]
    if any(word in parser.spotter.phrases.meanings for word in phrase):
        return None
    return " ".join(phrase), missed[0].slot, missed[0].value, "taught"


def _unspotted(parser: LinearParser, example: Example) -> list[Act]:
    wishes = [
        act
        for act in example.acts
        if act.act == "inform"
        and act.value != DONTCARE
        and parser.domain.knows(act.slot or "", act.value or "")
    ]
    context = Context.of(example.system_acts)
    for text, _ in example.transcripts[:3]:
        if wishes:
            mentions = parser.spotter.read(text, context).mentions
            spotted = {(m.slot, m.value) for mention in mentions for m in mention.meanings}
            wishes = [act for act in wishes if act[1:] not in spotted]
    return [
        act for act in wishes if context.said.get((act.slot or "", act.value or "")) != "expl-conf"
    ]


def _is_free(parser: LinearParser, word: str) -> bool:
    return not (word in CHATTER or word in CLASSES or word in parser.spotter.phrases.meanings)


def _phrases(parser: LinearParser, text: str) -> Iterator[str]:
    parts = words(text)
    yield from (word for word in parts if _is_free(parser, word))
