"""Makes up what users might say in a domain, with its meaning, to fit the parser on."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random

from policy_core.acts import DONTCARE, NAME, THIS, Act, Acts, Transcript
from policy_core.domain.model import Domain, listed
from policy_core.domain.slots import NO, YES, SlotKind
from policy_core.language.examples import Example
from policy_core.language.grammar import expand, roughen
from policy_core.language.wording import article, noun_phrase
from policy_core.language.words import QUESTIONS

Clause = tuple[str, list[Act]]

_BEFORE_OFFERS = ("welcomemsg", "request")
_SOCIAL = ("affirm", "negate", "ack", "reqalts", "reqmore", "hello", "help", "repeat", "restart")


def generate(domain: Domain, count: int, seed: int = 0) -> Iterator[Example]:
    writer = _Writer(domain, Random(seed))
    return (writer.example() for _ in range(count))


class _Writer:
    def __init__(self, domain: Domain, random: Random) -> None:
        self.domain = domain
        self.random = random
        self.names = list(domain.names)
        self.asked: str | None = None
        self.offering = False
        self.clauses: dict[Callable[[], Clause], float] = {
            self._search: 16,
            self._answer: 12,
            self._refuse: 8,
            self._two_values: 9,
            self._shrug: 9,
            self._any_slot: 6,
            self._ask: 12,
            self._check: 6,
            self._by_name: 5,
            self._social: 18,
            self._closing: 6,
            self._stray: 8,
            self._own_wording: 6,
        }

    def example(self) -> Example:
        random, system_acts = self.random, self._system_acts()
        [clause] = random.choices(list(self.clauses), list(self.clauses.values()))
        self.offering = not system_acts or system_acts[0].act not in _BEFORE_OFFERS
        if self.asked and system_acts[0].act == "request" and random.random() < 0.08:
            clause = self._yes_or_no
        if clause == self._check and not self.offering:
            clause = self._answer if random.random() < 0.9 else clause
        clauses = [clause()]
        if clauses[0][1] and clause not in (self._social, self._closing, self._yes_or_no):
            if (
                clause in (self._search, self._answer, self._shrug, self._any_slot)
                and random.random() < 0.25
            ):
                clauses.append(self._ask(alone=False))
            if random.random() < 0.15:
                clauses[0] = f"{clauses[0][0]} {self._say('tail')}", clauses[0][1]
            if random.random() < 0.12:
                clauses.insert(random.choice([0, len(clauses)]), (self._say("chat"), []))
            if random.random() < 0.2:
                opener = random.choice(
                    ["hello", "affirm", "negate", "negate", "thankyou", "restart"]
                )
                clauses.insert(0, (self._say(opener), [Act(opener)]))
            elif random.random() < 0.04:
                clauses.append((self._say("thankyou"), [Act("thankyou")]))
        if random.random() < 0.12:
            clauses.insert(0, (self._say("lead"), []))
        text = "".join(
            f"{text}{random.choice(['', ',', '.', '.', '?', '!'])} " for text, _ in clauses
        )
        if random.random() < 0.35:
            text = re.sub(r"[,.?!](?!\d)", "", text)
        acts = [act for _, acts in clauses for act in acts]
        if (
            acts == [Act("ack")]
            and system_acts[:1]
            and system_acts[0].act in ("expl-conf", "canthelp")
        ):
            acts = [Act("affirm")]
        checking = bool(system_acts) and system_acts[0].act == "expl-conf"
        if checking and acts and all(act.slot not in (None, THIS, self.asked) for act in acts):
            acts.append(Act("affirm"))  # To go straight on to something else is to agree.
        if acts == [Act("negate")] and self._is_open_question(system_acts):
            acts.append(Act("inform", self.asked, DONTCARE))  # "Any area in mind?" "No."
        return Example((Transcript(roughen(text, random)),), system_acts, tuple(acts))

    def _is_open_question(self, system_acts: Acts) -> bool:
        asks = system_acts == (Act("request", self.asked),)
        return asks and self.domain.slots[self.asked or ""].kind is not SlotKind.YESNO

    def _system_acts(self) -> Acts:
        self.asked = None
        slot, value = self._pick()
        _, rival = self._pick(slot)
        offer = (Act("offer", NAME, self.random.choice(self.names)), Act("inform", slot, value))
        turns: dict[Acts, float] = {
            (Act("welcomemsg"),): 4,
            (Act("request", slot),): 6,
            (Act("expl-conf", slot, value),): 2,
            (Act("select", slot, value), Act("select", slot, rival)): 0.7,
            (Act("canthelp", slot, value), Act("select", slot, rival)): 1,
            (Act("canthelp", slot, value),): 0.7,
            offer: 5,
            (Act("reqmore"),): 1.5,
            (Act("repeat"),): 0.7,
            (): 2,
        }
        [acts] = self.random.choices(list(turns), list(turns.values()))
        if acts and acts[-1].act in ("request", "expl-conf", "select"):
            self.asked = slot
        return acts

    def _pick(self, slot: str | None = None) -> tuple[str, str]:
        if slot is None:
            follows = self.asked and self.random.random() < 0.5
            slot = (follows and self.asked) or self.random.choice(self.domain.search_slots)
        described = self.domain.slots[slot]
        is_flag = described.kind is SlotKind.YESNO
        return slot, YES if is_flag else self.random.choice(described.values)

    def _slot_word(self, slot: str) -> str:
        described = self.domain.slots[slot]
        aliases = [alias for alias in described.aliases if not alias.startswith(QUESTIONS)]
        return self.random.choice([described.label] * (1 + len(aliases)) + aliases)

    def _blanks(self, slot: str, value: str) -> dict[str, str]:
        described = self.domain.slots[slot]
        if described.kind is SlotKind.YESNO:
            return {"v": self._slot_word(slot), "s": ""}
        synonyms = described.synonyms.get(value, ())
        said = self.domain.spoken(slot, value)
        said = self.random.choice(synonyms) if synonyms and self.random.random() < 0.3 else said
        return {"v": said, "s": self._slot_word(slot)}

    def _say(self, rule: str, blanks: Mapping[str, str] | None = None) -> str:
        nouns = {"thing": self.domain.thing, "things": self.domain.things}
        return expand(rule, {**nouns, **(blanks or {})}, self.random)

    def _wish(self) -> Clause:
        random, slots = self.random, self.domain.search_slots
        before, after, acts = list[str](), list[str](), list[Act]()
        for slot in random.sample(slots, min(len(slots), random.choice([1, 1, 2, 2, 3]))):
            _, value = self._pick(slot)
            blanks, draw = self._blanks(slot, value), random.random()
            if acts and draw < 0.14:
                phrases = self.domain.slots[slot].synonyms.get(DONTCARE, ())
                shrug = self._say("any_modifier", {"s": self._slot_word(slot)})
                after.append(random.choice([shrug, shrug, *phrases[:1]]))
                acts.append(Act("inform", slot, DONTCARE))
            elif acts and draw < 0.26:
                after.append(self._say("unless", blanks))
                acts.append(Act("deny", slot, value))
            else:
                if draw < 0.55:
                    before.append(blanks["v"])
                else:
                    after.append(
                        random.choice(["", "", "", "and "]) * bool(after)
                        + self._say("modifier", blanks)
                    )
                acts.append(Act("inform", slot, value))
        opening = random.choice(["a", "a", "a", "an", "the", "some", "any", "", "a nice", "a good"])
        noun = self._say("one") if before or random.random() < 0.8 else "something"
        return " ".join([opening * (noun != "something"), *before, noun, *after]), acts

    def _search(self) -> Clause:
        wish, acts = self._wish()
        return self._say("search", {"wish": wish}), acts

    def _about_value(self, rule: str, act: str) -> Clause:
        slot, value = self._pick()
        return self._say(rule, self._blanks(slot, value)), [Act(act, slot, value)]

    def _answer(self) -> Clause:
        text, acts = self._about_value("answer", "inform")
        slot, value = self._pick()
        if slot != acts[0].slot and self.random.random() < 0.25:
            more = self._say("value", self._blanks(slot, value))
            return f"{text}{self.random.choice([',', ' and', ''])} {more}", [
                *acts,
                Act("inform", slot, value),
            ]
        return text, acts

    def _refuse(self) -> Clause:
        text, acts = self._about_value("refuse", "deny")
        if self.random.random() < 0.25:
            more, wishes = self._search()
            if all(wish.slot != acts[0].slot for wish in wishes):
                return (
                    f"{text}{self.random.choice([',', '.', ' but', ' and'])} {more}",
                    acts + wishes,
                )
        return text, acts

    def _own_wording(self) -> Clause:
        """People echo the words that the system uses."""
        slot, value = self._pick()
        if self.domain.slots[slot].kind is SlotKind.YESNO:
            value = self.random.choice([YES, NO])
        wish = article(noun_phrase(self.domain, [(slot, value)], self._say("one")))
        if self.offering and self.random.random() < 0.25:
            return f"is {self.random.choice(['it', 'that'])} {wish}", [Act("confirm", slot, value)]
        if value != NO and self.random.random() < 0.2:
            return self._say("unwanted", {"wish": wish}), [Act("deny", slot, value)]
        return self._say("search", {"wish": wish}), [Act("inform", slot, value)]

    def _check(self) -> Clause:
        return self._about_value("check", "confirm")

    def _two_values(self) -> Clause:
        slot, value = self._pick()
        _, rival = self._pick(slot)
        if rival == value:
            return self._answer()
        blanks = self._blanks(slot, value) | {"w": self._blanks(slot, rival)["v"]}
        meanings = {
            "swap": ("inform", "deny"),
            "second_thought": ("inform", None),
            "either": ("inform", "inform"),
            "neither": ("deny", "deny"),
            "check_either": ("confirm", "confirm"),
        }
        [rule] = self.random.choices(list(meanings), [5, 2, 2, 1, self.offering])
        pairs = zip(meanings[rule], (value, rival), strict=True)
        return self._say(rule, blanks), [Act(act, slot, v) for act, v in pairs if act]

    def _shrug(self) -> Clause:
        text, acts = self._say("shrug"), [Act("inform", self.asked or THIS, DONTCARE)]
        slot, value = self._pick()
        if self.random.random() < 0.15:
            text += f", {self._say('shrug')}"
        elif self.random.random() < 0.1:
            link = self.random.choice([",", ".", " but"])
            text += f"{link} just not {self._blanks(slot, value)['v']}"
            acts.append(Act("deny", slot, value))
        elif self.asked not in (None, slot) and self.random.random() < 0.4:
            link = self._say("proviso")
            text += f" {link} {self._blanks(slot, value)['v']}"
            acts.append(Act("inform", slot, value))
        return text, acts

    def _any_slot(self) -> Clause:
        slot, _ = self._pick()
        described, word = self.domain.slots[slot], self._slot_word(slot)
        acts = [Act("inform", slot, DONTCARE)]
        if (phrases := described.synonyms.get(DONTCARE)) and self.random.random() < 0.3:
            return self._say("any_phrase", {"v": self.random.choice(phrases)}), acts
        if described.kind is SlotKind.YESNO:
            blanks = {"v": word, "s": word, "described": described.describe}
            if self.random.random() < 0.25:
                return self._say("ask_flag", blanks), [Act("request", slot)]
            return self._say("any_flag", blanks), acts
        other, value = self._pick()
        if other != slot and self.random.random() < 0.15:
            word += f" {self.random.choice(['or', 'or the', 'and'])} {self._slot_word(other)}"
            return self._say("any_slot", {"s": word}), [*acts, Act("inform", other, DONTCARE)]
        text = self._say("any_slot", {"s": word})
        if other != slot and self.random.random() < 0.4:
            link = self.random.choice([",", ".", " but", " and", ""])
            text += f"{link} {self._say('answer', self._blanks(other, value))}"
            acts.append(Act("inform", other, value))
        return text, acts

    def _questions(self, taken: Sequence[Act] = ()) -> Clause:
        slots = [*self.domain.info_slots * 3, *self.domain.search_slots]
        slots = [s for s in slots if self.domain.slots[s].kind is not SlotKind.YESNO] or slots
        slots = [s for s in slots if all(act.slot != s for act in taken)] or slots
        chosen = dict.fromkeys(self.random.choices(slots, k=self.random.choice([1, 1, 2, 2, 3])))
        link = self.random.choice(["and", "and", "and the", "and their", "", "as well as the"])
        asked = listed([self._slot_word(slot) for slot in chosen], link)
        return asked, [Act("request", slot) for slot in chosen]

    def _ask(self, alone: bool = True) -> Clause:
        slots, draw = self.domain.slots.values(), self.random.random()
        phrases = [(s.name, a) for s in slots for a in s.aliases if a.startswith(QUESTIONS)]
        if draw < 0.04:
            return self._say("ask_name"), [Act("request", NAME)]
        if phrases and draw < 0.18:
            slot, phrase = self.random.choice(phrases)
            text = self._say("ask_phrase", {"v": phrase})
            return (text, [Act("request", slot)]) if phrase in text else self._ask(alone)
        wish, wishes = self._wish() if alone and draw > 0.85 else ("", [])
        asked, acts = self._questions(wishes)
        rule = "ask_with_wish" if wishes else "ask"
        return self._say(rule, {"asked": asked, "wish": wish}), acts + wishes

    def _by_name(self) -> Clause:
        name, (slot, value) = self.random.choice(self.names), self._pick()
        asked, questions = self._questions()
        meanings = {
            "by_name": [Act("inform", NAME, name)],
            "ask_by_name": [Act("inform", NAME, name), *questions],
            "check_by_name": [Act("inform", NAME, name), Act("confirm", slot, value)],
            "refuse_name": [Act("deny", NAME, name)],
        }
        [rule] = self.random.choices(list(meanings), [4, 3, 2, 1.5])
        blanks = self._blanks(slot, value) | {"name": name, "asked": asked}
        return self._say(rule, blanks), meanings[rule]

    def _social(self) -> Clause:
        [act] = self.random.choices(_SOCIAL, [3, 3, 2.5, 6, 1.5, 1.5, 2, 2.5, 3])
        if act == "reqalts" and self.random.random() < 0.25:
            text, acts = self._about_value("reqalts_wish", "inform")
            return text, [Act(act), *acts]
        if act == "reqalts" and self.random.random() < 0.2:
            return f"{self._say('negate')}, {self._say(act)}", [Act("negate"), Act(act)]
        return self._say(act), [Act(act)]

    def _yes_or_no(self) -> Clause:
        act = self.random.choice(["affirm", "negate"])
        return self._say(act), [Act(act)]

    def _closing(self) -> Clause:
        chances = {"negate": 0.2, "ack": 0.2, "thankyou": 0.65, "bye": 0.6}
        acts = [act for act, p in chances.items() if self.random.random() < p] or ["bye"]
        said = ["no" if act == "negate" else self._say(act) for act in acts]
        if self.random.random() < 0.2:
            said.reverse()
        return ", ".join(said), [Act(act) for act in acts if act != "ack" or len(acts) == 1]

    def _stray(self) -> Clause:
        draw = self.random.random()
        if draw < 0.2:
            return self._say("vague"), [Act("inform", THIS, DONTCARE)] * (not self.asked)
        return self._say("passing" if draw < 0.26 else "stray", self._blanks(*self._pick())), []
