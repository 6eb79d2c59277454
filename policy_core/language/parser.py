"""Text to scored dialogue acts."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from policy_core.acts import DONTCARE, NAME, THIS, Act, Acts, Hypothesis, Transcript
from policy_core.domain.model import Domain
from policy_core.domain.slots import BOTH, NO, YES, SlotKind
from policy_core.domain.text import PUNCTUATION, words
from policy_core.language.features import Decisions, Evidence, gather
from policy_core.language.mentions import SLOT, UNKNOWN, VALUE, Context, Sentence
from policy_core.language.mishearing import Chances, Entries, reconsidered
from policy_core.language.model import INDIFFERENT, MISSED, TURN_ACTS, Model
from policy_core.language.quantities import opposite
from policy_core.language.spotting import Spotter
from policy_core.language.words import CLASSES

MOST_TRANSCRIPTS = 10
MOST_CHARACTERS = 3000  # Over the entries of one list.
MOST_HYPOTHESES = 24
NEGLIGIBLE = 0.02
FLATTENING = 0.5  # Recognisers are too sure of their first entry.
NULL: Acts = (Act("null"),)
_NEVER_MIND = re.compile(r"(?i)\W*((oh|ok|okay|no)\W+)?never ?mind(\W+(then|that|thanks))?\W*")

Choice = dict[Act, float]  # Acts of which at most one holds. What is left over is "none".
Goals = Mapping[str, Chances]  # What is believed so far, by slot.


class LinearParser:
    def __init__(self, domain: Domain, model: Model) -> None:
        self.domain = domain
        self.model = model
        self.spotter = Spotter(domain, model.words, model.cues)
        self._kinds = {name: slot.kind for name, slot in domain.slots.items()}

    def parse(
        self, transcripts: Sequence[Transcript], system_acts: Acts, goals: Goals | None = None
    ) -> list[Hypothesis]:
        """Scored readings of what the user said in answer to `system_acts`, best first."""
        context = Context.of(system_acts)
        ranked = sorted(transcripts, key=lambda transcript: -transcript.score)
        # A recogniser that gives no scores at all is believed. One that gives low ones is not.
        heard = min(1.0, sum(transcript.score for transcript in ranked)) or 1.0
        if not ranked:
            return [Hypothesis(NULL, 1.0)]
        if self.model.remembered and (acts := self._recall(ranked[0].text, context)):
            return [Hypothesis(acts, heard)]
        if _NEVER_MIND.fullmatch(ranked[0].text):  # It has the words of "I don't mind", no more.
            return [Hypothesis(NULL, heard)]
        sentences = self.read(ranked, context)
        missed = len(sentences) == 1 and self._wishes_for_unknown(sentences[0][1])
        decisions = self.decisions(sentences, context)
        choices = self._choices(decisions, context, missed, sentences, goals or {})
        return _likeliest(choices + _turning_down(choices, sentences[0][1], context), heard)

    def read(self, ranked: Sequence[Transcript], context: Context) -> list[tuple[float, Sentence]]:
        kept, room = list[Transcript](), MOST_CHARACTERS
        for text, score in ranked[:MOST_TRANSCRIPTS]:
            if not kept or len(text) <= room:
                kept.append(Transcript(text[:MOST_CHARACTERS], score))
                room -= len(text)
        power = FLATTENING if self.model.hears_lists else 1.0
        weights = [max(score, 1e-6) ** power for _, score in kept]
        total = sum(weights)
        return [
            (weight / total, self.spotter.read(text, context))
            for weight, (text, _) in zip(weights, kept, strict=True)
        ]

    def decisions(self, sentences: list[tuple[float, Sentence]], context: Context) -> Decisions:
        return gather(self.domain, sentences, context, self.model.own_slots)

    def _recall(self, text: str, context: Context) -> Acts | None:
        remembered = self.model.remembered
        acts = remembered.get(memory_key(text, context)) or remembered.get(memory_key(text, None))
        if acts and all(self._still_holds(act) for act in acts):
            return acts
        return None

    def _still_holds(self, act: Act) -> bool:
        if act.slot in (None, THIS):
            return True
        if act.value is None or act.act == "confirm":
            return act.slot == NAME or act.slot in self.domain.slots
        return self.domain.knows(act.slot or "", act.value)

    def _readings(self, name: str, evidence: Evidence) -> list[float]:
        chances = self.model.classifiers[name].chances(evidence.features())
        trust = evidence.trust / evidence.mass if self.model.hears_lists else evidence.trust
        return [chance * trust for chance in chances[1:]]

    def _choices(
        self, decisions: Decisions, context: Context, missed: bool, entries: Entries, goals: Goals
    ) -> list[Choice]:
        scores = self.model.classifiers["turn"].scores(decisions.turn.features())
        turn = {a: 0.5 + 0.5 * math.tanh(s / 2) for a, s in zip(TURN_ACTS, scores, strict=True)}
        turn[MISSED] = max(turn[MISSED], missed)
        wishes: defaultdict[str, Choice] = defaultdict(dict)
        questions: dict[str, float] = {}
        others: list[Choice] = []
        indifference: dict[str, float] = {}
        denial = 0.0
        for slot, evidence in decisions.slots.items():
            request, dontcare = self._readings("slot", evidence)
            if slot in self.domain.search_slots:
                wishes[slot][Act("inform", slot, DONTCARE)] = indifference[slot] = dontcare
            questions[slot] = request
        for (slot, value), evidence in decisions.values.items():
            inform, deny, confirm = self._readings("value", evidence)
            kind, contrary, denial = self._kinds.get(slot), None, max(denial, deny)
            if kind is SlotKind.YESNO:
                cares = 1.0 - indifference.get(slot, 0.0) - questions.get(slot, 0.0)
                inform, deny, confirm = inform * cares, deny * cares, confirm * cares
                contrary = NO if value == YES else YES
            elif kind is SlotKind.NUMBER:
                contrary = opposite(value)
            elif slot == NAME:  # "Is the Mill cheap?" is about the Mill.
                inform, confirm = inform + confirm, 0.0
            wishes[slot][Act("inform", slot, value)] = inform
            if slot in questions and kind is not SlotKind.YESNO:
                questions[slot] *= 1.0 - inform - deny  # Nobody asks what they have just said.
            if contrary:
                wishes[slot][Act("inform", slot, contrary)], deny = deny, 0.0
            if deny + confirm > NEGLIGIBLE:
                others.append(
                    {Act("deny", slot, value): deny, Act("confirm", slot, value): confirm}
                )
        self._answer_yes_or_no(context, decisions, turn, wishes, denial, _says_no(entries[0][1]))
        if not self.model.hears_lists and wishes:  # Nobody leaves in the breath that they ask.
            turn["bye"] *= 1.0 - min(1.0, max(sum(wish.values()) for wish in wishes.values()))
        indifferent = turn.pop(INDIFFERENT)
        if not context.asked and max(indifference.values(), default=0.0) < 0.3:
            others.append({Act("inform", THIS, DONTCARE): indifferent})
        others += ({Act(name): p} for name, p in turn.items() if p > NEGLIGIBLE)
        asked = ({Act("request", slot): p} for slot, p in questions.items() if p > NEGLIGIBLE)
        settled = {slot: self._one_wish(slot, wish) for slot, wish in wishes.items()}
        for slot, model in self.model.word_models.items() if len(entries) > 1 else ():
            spotted = {act.value or "": p for act, p in settled.get(slot, {}).items()}
            chances = reconsidered(spotted, goals.get(slot, {}), model, slot, entries, context)
            settled[slot] = {
                Act("inform", slot, v): p for v, p in chances.items() if self.domain.knows(slot, v)
            }
        return [*settled.values(), *asked, *others]

    def _answer_yes_or_no(
        self,
        context: Context,
        decisions: Decisions,
        turn: dict[str, float],
        wishes: defaultdict[str, Choice],
        denial: float,
        says_no: bool,
    ) -> None:
        """After "would you like one with parking?", a yes or a no is the slot's value.

        `denial` is the chance that something else was ruled out, as in "no basket". Then only a
        "no" of its own answers the question.
        """
        named = {slot for slot, _ in decisions.values}
        for slot in context.asked if context.kind in ("request", "select") else ():
            if self._kinds.get(slot) is SlotKind.YESNO and slot not in named:
                turn["negate"] += denial * (says_no - turn["negate"])
                cares = 1.0 - wishes[slot].get(Act("inform", slot, DONTCARE), 0.0)
                for act, value in (("affirm", YES), ("negate", NO)):
                    wishes[slot][Act("inform", slot, value)], turn[act] = cares * turn[act], 0.0

    def _one_wish(self, slot: str, choice: Choice) -> Choice:
        """A slot has one value at a time, though a list's may be several things together."""
        if self._kinds.get(slot) is SlotKind.LIST:
            sure = {act.value or "": p for act, p in choice.items() if p > 0.6}
            if len(sure) > 1 and DONTCARE not in sure:
                parts = {part for value in sure for part in value.split(BOTH)}
                return {Act("inform", slot, BOTH.join(sorted(parts))): min(sure.values())}
        if sum(choice.values()) <= 1.0:
            return choice
        if slot == NAME:  # Nothing asks which of two names was meant, so take the likelier.
            best = max(choice, key=choice.__getitem__)
            return {best: choice[best]}
        total = sum(p**3 for p in choice.values())
        return {act: p**3 / total for act, p in choice.items()}

    def _wishes_for_unknown(self, sentence: Sentence) -> bool:
        """Whether the sentence has a wish like "Martian food", for a value that no one listed."""
        slots = [mention.slot for mention in sentence.mentions]
        return any(
            sentence.symbols[max(0, mention.at - 1) : mention.at + 1] == [UNKNOWN, SLOT]
            and mention.slot in self.domain.search_slots
            and mention.phrase == self.domain.slots[mention.slot].label
            and slots.count(mention.slot) == 1
            for mention in sentence.mentions
        )


def _says_no(sentence: Sentence) -> bool:
    """Whether it has a "no" of its own, and not just one before a value."""
    first, second = [*sentence.symbols, "", ""][:2]
    stands_alone = second in PUNCTUATION or second in ("and", "but", "no", "not", "thanks")
    return CLASSES.get(first) == "NOPE" or (first == "no" and stands_alone)


def _turning_down(choices: list[Choice], sentence: Sentence, context: Context) -> list[Choice]:
    """Unlike "how about Thai?", "another Thai place" rules out the offer even if that is Thai."""
    if VALUE not in sentence.symbols or "OTHER" not in map(CLASSES.get, sentence.symbols):
        return []
    if not any(choice.get(Act("reqalts"), 0.0) > 0.5 for choice in choices):
        return []
    return [{Act("deny", *pair): 1.0} for pair, act in context.said.items() if act == "offer"]


def memory_key(text: str, context: Context | None) -> str:
    """How a corrected sentence is looked up: after one kind of system turn, or after any."""
    setting = "" if context is None else " ".join([context.kind, *context.asked])
    return f"{setting}|{' '.join(words(text)) or text.strip()}"


def _likeliest(choices: list[Choice], heard: float) -> list[Hypothesis]:
    """The best few ways to make all the choices, taking them to be independent."""
    beam: list[tuple[float, Acts]] = [(heard, ())]
    for choice in choices:
        options: list[tuple[float, Acts]] = [(p, (a,)) for a, p in choice.items() if p > NEGLIGIBLE]
        if not options:
            continue
        if (rest := 1.0 - sum(p for p, _ in options)) > NEGLIGIBLE:
            options.append((rest, ()))
        beam = [(p * q, acts + more) for p, acts in beam for q, more in options]
        if len(options) > 1:
            beam.sort(key=lambda entry: -entry[0])
            del beam[MOST_HYPOTHESES:]
    scores: dict[Acts, float] = {}
    for p, acts in beam:
        scores[acts or NULL] = scores.get(acts or NULL, 0.0) + p
    ranked = sorted(scores.items(), key=lambda entry: -entry[1])
    return [Hypothesis(*entry) for entry in ranked if entry[1] > 0.002 or entry is ranked[0]]
