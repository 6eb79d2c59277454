"""Fits the parser: on generated sentences, on corpora, and on teachers' corrections."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from policy_core.acts import DONTCARE, NAME, THIS, Act, Transcript
from policy_core.domain.model import Domain
from policy_core.domain.slots import BOTH, NO, YES, SlotKind
from policy_core.domain.text import words
from policy_core.language.cues import mine_cues, taught_cue
from policy_core.language.examples import Correction, Example
from policy_core.language.features import Decisions
from policy_core.language.loading import general_model, load_model
from policy_core.language.mentions import Context
from policy_core.language.mishearing import literal_classifier, without_value, word_features
from policy_core.language.model import (
    INDIFFERENT,
    MISSED,
    OUTPUTS,
    SLOT_READINGS,
    TURN_ACTS,
    VALUE_READINGS,
    Model,
    WordModel,
)
from policy_core.language.parser import NULL, LinearParser, memory_key
from policy_core.language.quantities import opposite
from policy_core.language.regression import Cases
from policy_core.language.sentences import generate

__all__ = ["Correction", "Lessons", "fit_parser", "train"]

GENERATED = 2000
ANCHORS = 1500  # Generated sentences that hold the rest in place while corrections are learned.
CORRECTION_WEIGHT = 5.0
MOST_CORRECTIONS_FITTED = 2000  # The latest. All are remembered.
# How hard a fit is drawn back towards the model that it starts from.
STIFFNESS = {"typed": 1.5, "lists": 4.0, "words": 0.3, "corrections": 4.0}


class Lessons:
    """Labelled turns, laid out as the decisions that the parser would have to make on them."""

    def __init__(self) -> None:
        self.cases = {name: Cases(exclusive=name != "turn") for name in OUTPUTS}

    def add(self, parser: LinearParser, examples: Iterable[Example], weight: float = 1.0) -> None:
        for example in examples:
            context = Context.of(example.system_acts)
            decisions = parser.decisions(parser.read(example.transcripts, context), context)
            unheard = _unheard_slots(example, decisions)
            turn = _turn_answer(example, context) | {MISSED: int(bool(unheard))}
            answer = [turn.get(act, -1) for act in TURN_ACTS]
            self.cases["turn"].add(decisions.turn.weighted(), answer, weight)
            for (slot, value), evidence in decisions.values.items():
                if slot in unheard:
                    continue
                right = _value_readings(parser.domain, example, slot, value)
                answer = [reading in right for reading in VALUE_READINGS]
                self.cases["value"].add(evidence.weighted(), answer, weight)
            for slot, evidence in decisions.slots.items():
                if slot in unheard:
                    continue
                right = _slot_readings(example, slot, context)
                answer = [reading in right for reading in SLOT_READINGS]
                self.cases["slot"].add(evidence.weighted(), answer, weight)

    def refine(self, model: Model, stiffness: float, least_weight: float = 2.0) -> Model:
        classifiers = {
            name: cases.refine(model.classifiers[name], stiffness, least_weight)
            for name, cases in self.cases.items()
        }
        return replace(model, classifiers=classifiers)


def train(
    domain: Domain,
    corpus: Sequence[Example] = (),
    track: Callable[[Sequence[Example]], Iterable[Example]] = iter,
) -> Model:
    """Adapt the general model to a domain. `track` may show progress through the examples."""
    model = general_model()
    if corpus:
        said = Counter(
            w for turn in corpus for w in {w for t in turn.transcripts for w in words(t.text)}
        )
        phrases = LinearParser(domain, model).spotter.phrases
        # A slip that the corpus repeats must still be mended, so it does not become a word.
        new = {
            w for w, turns in said.items() if turns > 2 and (turns > 9 or phrases.mend(w)[0] == w)
        }
        labelled = {act.slot for turn in corpus for act in turn.acts}
        model = replace(
            model,
            words=model.words | new,
            own_slots=[slot for slot in domain.slots if slot in labelled],
            hears_lists=any(len(turn.transcripts) > 1 for turn in corpus),
        )
        model = replace(model, cues=mine_cues(LinearParser(domain, model), corpus))
    lessons = Lessons()
    lessons.add(LinearParser(domain, model), track([*generate(domain, GENERATED, seed=1), *corpus]))
    if not model.hears_lists:
        return lessons.refine(model, STIFFNESS["typed"])
    # Recognised speech is too garbled for the general model's confidence about values.
    value = model.classifiers["value"]
    unsure = model.classifiers | {"value": replace(value, weights=value.weights * np.float32(0.5))}
    model = lessons.refine(replace(model, classifiers=unsure), STIFFNESS["lists"])
    return replace(model, word_models=_word_models(LinearParser(domain, model), corpus))


def _word_models(parser: LinearParser, corpus: Sequence[Example]) -> dict[str, WordModel]:
    turns = []
    for example in corpus:
        context = Context.of(example.system_acts)
        wishes = {slot: value for act, slot, value in example.acts if act == "inform"}
        turns.append((parser.read(example.transcripts, context), context, wishes))
    models = {}
    for slot in parser.domain.search_slots:
        values = sorted({value for *_, wishes in turns if (value := wishes.get(slot))})
        if not values:
            continue
        cases = Cases(exclusive=True)
        for entries, context, wishes in turns:
            answer = [value == wishes.get(slot) for value in (None, *values)]
            lacking = without_value(entries, slot)
            for part in (entries, lacking) if 0 < len(lacking) < len(entries) else (entries,):
                cases.add(word_features(part, slot, context), answer, 1.0)
        fitted = cases.refine(literal_classifier(values), STIFFNESS["words"], 0.5, steps=40)
        models[slot] = WordModel(values, fitted)
    return models


def fit_parser(domain: Domain, folder: Path, corrections: Sequence[Correction]) -> bytes:
    """The folder's parser with the corrections learned, for `load_parser(..., fitted)`.

    Give every correction each time, oldest first. Each is remembered word for word, so no fit can
    undo one, and the classifiers move towards them for the sake of similar sentences.
    """
    model = load_model(folder)
    parser = LinearParser(domain, model)
    remembered, cues, examples = dict(model.remembered), {}, {}
    for text, system_acts, acts in corrections:
        context = Context.of(system_acts)
        key = memory_key(text, context)
        remembered[key] = tuple(acts) or NULL
        if not any(
            slot in context.asked and value in (DONTCARE, YES, NO) for _, slot, value in acts
        ):
            remembered[memory_key(text, None)] = remembered[key]
        examples[key] = Example((Transcript(text),), system_acts, tuple(acts))
    for example in examples.values():
        if cue := taught_cue(parser, example):
            cues[cue[0]] = cue
    latest = list(examples.values())[-MOST_CORRECTIONS_FITTED:]
    taught_words = {word for example in latest for word in words(example.transcripts[0].text)}
    mend = parser.spotter.phrases.mend
    model = replace(
        model,
        words=model.words | {word for word in taught_words if mend(word)[0] == word},
        cues=[*model.cues, *cues.values()],
        remembered=remembered,
    )
    if latest:
        parser, lessons = LinearParser(domain, model), Lessons()
        lessons.add(parser, latest, CORRECTION_WEIGHT)
        taught = {name: len(cases.columns) for name, cases in lessons.cases.items()}
        lessons.add(parser, generate(domain, ANCHORS, seed=1))
        for name, cases in lessons.cases.items():
            cases.free_columns = taught[name]
        model = lessons.refine(model, STIFFNESS["corrections"])
    return model.to_bytes()


def _unheard_slots(example: Example, decisions: Decisions) -> set[str | None]:
    """Slots whose value was not spotted at all. No choice about them can be right."""
    return {
        slot
        for act, slot, value in example.acts
        if act == "inform"
        and value not in (None, DONTCARE, NO)
        and (slot, value) not in decisions.values
        and (len(example.transcripts) > 1 or all(slot != seen for seen, _ in decisions.values))
        and example.goal is not None
        and example.goal_before.get(slot or "") != value  # A rival would undo what was known.
        and Act("expl-conf", slot, value) not in example.system_acts
    }


def _turn_answer(example: Example, context: Context) -> dict[str, int]:
    """1 or 0 for each of the turn's acts on which the labels have a say."""
    if example.all_acts:
        names = {act.act for act in example.acts}
        answer = {act: int(act in names) for act in TURN_ACTS if act != INDIFFERENT}
        if not context.asked:
            answer[INDIFFERENT] = int(Act("inform", THIS, DONTCARE) in example.acts)
        return answer
    proposed = [pair for pair, act in context.said.items() if act == "expl-conf"]
    if any((example.goal or {}).get(slot) != value for slot, value in proposed):
        return {"affirm": 0}
    return {"affirm": 1} if any(Act("inform", *pair) in example.acts for pair in proposed) else {}


def _value_readings(domain: Domain, example: Example, slot: str, value: str) -> set[str]:
    kind = domain.slots[slot].kind if slot != NAME else None
    contrary = NO if kind is SlotKind.YESNO else opposite(value)
    readings = set()
    for act, act_slot, act_value in example.acts:
        if act_slot == slot and act_value is not None:
            if value in act_value.split(BOTH):
                readings.add(act)
            elif act == "inform" and act_value == contrary:
                readings.add("deny")
            elif act == "confirm" and act_value == contrary:
                readings.add(act)
        if act_slot == slot and act_value in (None, DONTCARE) and kind is SlotKind.YESNO:
            return set(VALUE_READINGS)  # The slot's own classifier decides this.
    if readings & set(VALUE_READINGS):
        return readings
    if example.goal is not None and example.goal.get(slot) == value:
        return {"inform"}  # Corpora often leave a repeated wish unlabelled.
    if example.all_acts:
        return {"none"}
    return set(VALUE_READINGS) if slot == NAME else {"none", "deny", "confirm"}


def _slot_readings(example: Example, slot: str, context: Context) -> set[str]:
    shrugs = [
        Act("inform", slot, DONTCARE),
        *[Act("inform", THIS, DONTCARE)] * (slot in context.asked),
    ]
    if any(act in example.acts for act in shrugs):
        return {"dontcare"}
    if Act("request", slot) in example.acts:
        return {"request"}
    if example.goal is not None and example.goal.get(slot) == DONTCARE:
        return {"none", "dontcare"}
    return {"none"}
