"""Fits the parser: on generated sentences, on corpora, and on teachers' corrections."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from policy_core.acts import DONTCARE, NAME, THIS, Act, Transcript
from policy_core.domain.model import Domain
from policy_core.domain.slots import BOTH, NO, YES, SlotKind
from policy_core.domain.text import words
from policy_core.language.cues import mine_cues, taught_cue
from policy_core.language.examples import Correction, Example
from policy_core.language.loading import general_model, load_model
from policy_core.language.mentions import Context
from policy_core.language.model import (
    INDIFFERENT,
    OUTPUTS,
    SLOT_READINGS,
    TURN_ACTS,
    VALUE_READINGS,
    Model,
)
from policy_core.language.parser import NULL, LinearParser, memory_key
from policy_core.language.quantities import opposite
from policy_core.language.regression import Cases
from policy_core.language.sentences import generate

__all__ = ["Correction", "Lessons", "fit_parser", "train"]

GENERATED = 5000
ANCHORS = 1500  # Generated sentences that hold the rest in place while corrections are learned.
CORRECTION_WEIGHT = 5.0
MOST_CORRECTIONS_FITTED = 2000  # The latest. All are remembered.
STIFFNESS = {"turn": 1.0, "value": 1.0, "slot": 1.0}


class Lessons:
    """Labelled turns, laid out as the decisions that the parser would have to make on them."""

    def __init__(self) -> None:
        self.cases = {name: Cases(exclusive=name != "turn") for name in OUTPUTS}

    def add(self, parser: LinearParser, examples: Iterable[Example], weight: float = 1.0) -> None:
        for example in examples:
            context = Context.of(example.system_acts)
            decisions = parser.decisions(parser.read(example.transcripts, context), context)
            self.cases["turn"].add(
                decisions.turn.weighted(), _turn_answer(example, context), weight
            )
            for (slot, value), evidence in decisions.values.items():
                right = _value_readings(parser.domain, example, slot, value)
                answer = [reading in right for reading in VALUE_READINGS]
                self.cases["value"].add(evidence.weighted(), answer, weight)
            for slot, evidence in decisions.slots.items():
                right = _slot_readings(example, slot, context)
                answer = [reading in right for reading in SLOT_READINGS]
                self.cases["slot"].add(evidence.weighted(), answer, weight)

    def refine(self, model: Model, stiffening: float = 1.0, least_weight: float = 2.0) -> Model:
        classifiers = {
            name: cases.refine(model.classifiers[name], STIFFNESS[name] * stiffening, least_weight)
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
    return lessons.refine(model, 4.0)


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
        model = lessons.refine(model, stiffening=4.0)
    return model.to_bytes()


def _turn_answer(example: Example, context: Context) -> list[int]:
    names = {act.act for act in example.acts}
    if not example.all_acts:
        known = {}
        proposed = [pair for pair, act in context.said.items() if act == "expl-conf"]
        if proposed and example.goal is not None:
            if any(example.goal.get(slot) != value for slot, value in proposed):
                known["affirm"] = 0
            elif any(Act("inform", *pair) in example.acts for pair in proposed):
                known["affirm"] = 1
        return [known.get(act, -1) for act in TURN_ACTS]
    answer = {act: int(act in names) for act in TURN_ACTS}
    answer[INDIFFERENT] = -1 if context.asked else Act("inform", THIS, DONTCARE) in example.acts
    return list(answer.values())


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
