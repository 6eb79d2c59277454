"""Reads a slot's value from a recogniser's very words, as "west" from "what part of town".

The other classifiers judge only the values that were spotted, and most errors on speech come from
one that is nowhere in the list. Those are too rare to learn from, so each list also teaches through
its entries that lost the value.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from policy_core.language.mentions import VALUE, Context, Sentence
from policy_core.language.model import Classifier, WordModel

LEAST_GUESS = 0.25
GUESS_WEIGHT = 0.8  # For the entries that hold no value, out of what the spotted ones leave.
LEAST_VOTE = 0.05
VOTE_WEIGHT = 0.35  # For the whole list, beside the other classifiers.
INERTIA = 1.5  # The log odds that a rival loses against a goal that is surely held.
LEAST_DOUBT = 0.01
SPOTTED = 6.0  # The log odds that a value gains by being spotted, before any fitting.

Chances = Mapping[str, float]  # By value.
Entries = Sequence[tuple[float, Sentence]]


def reconsidered(
    spotted: Chances, held: Chances, model: WordModel, slot: str, entries: Entries, context: Context
) -> Chances:
    """The chances that each value of a slot was said. `held` is the belief before this turn."""
    chances = dict(spotted)
    if lacking := without_value(entries, slot):
        room = GUESS_WEIGHT * sum(weight for weight, _ in lacking) * (1.0 - sum(spotted.values()))
        for value, p in model.chances(word_features(lacking, slot, context)).items():
            if p >= LEAST_GUESS:
                chances[value] = chances.get(value, 0.0) + room * p
    for value, p in model.chances(word_features(entries, slot, context)).items():
        if value in chances or p >= LEAST_VOTE:
            chances[value] = (1 - VOTE_WEIGHT) * chances.get(value, 0.0) + VOTE_WEIGHT * p
    # A goal that the system has just failed to meet is likely to be dropped.
    standing = {v: p for v, p in held.items() if context.said.get((slot, v)) != "canthelp"}
    return _against(standing, chances)


def _against(goal: Chances, chances: Chances) -> dict[str, float]:
    """People seldom drop a goal, so a rival to it is more likely to have been misheard."""
    held = sum(goal.values())
    odds = {v: p * math.exp(INERTIA * (goal.get(v, 0.0) - held)) for v, p in chances.items()}
    total = sum(odds.values()) + max(LEAST_DOUBT, 1.0 - sum(chances.values()))
    return {value: odd / total for value, odd in odds.items()}


def literal_classifier(values: Sequence[str]) -> Classifier:
    """Where a fit starts, so that even a rare value is believed when it is spotted."""
    rows = {f"={value}": row for row, value in enumerate(values)}
    return Classifier(rows, SPOTTED * np.eye(len(values), 1 + len(values), 1, np.float32))


def without_value(entries: Entries, slot: str) -> Entries:
    return [
        (weight, sentence)
        for weight, sentence in entries
        if all(m.meanings[0][:2] != (VALUE, slot) for m in sentence.mentions)
    ]


def word_features(entries: Entries, slot: str, context: Context) -> dict[str, float]:
    mass = sum(weight for weight, _ in entries)
    whole = ["bias", f"after {context.kind}", f"system {context.about(slot)}"]
    features = dict.fromkeys([*whole, f"mass {int(mass * 3.01)}"], 1.0)
    for weight, sentence in entries:
        phrases = {mention.at: mention.phrase for mention in sentence.mentions}
        said = [phrases.get(at, symbol) for at, symbol in enumerate(sentence.symbols)]
        grams = [*said, *map("+".join, pairwise(["^", *said, "$"]))]
        meanings = (meaning for mention in sentence.mentions for meaning in mention.meanings)
        grams += [f"={meaning.value}" for meaning in meanings if meaning.slot == slot]
        if slot in context.asked:
            grams += [f"asked {word}" for word in said]
        for gram in dict.fromkeys(grams):
            features[gram] = features.get(gram, 0.0) + weight / mass
    return features
