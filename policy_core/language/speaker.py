"""System moves to English. Every fact in a reply comes from the move's acts or the table."""

from policy_core.acts import DONTCARE, NAME, Acts
from policy_core.domain.model import Domain, listed
from policy_core.domain.slots import SlotKind
from policy_core.language.wording import article, fill, noun_phrase, one_of, sentence
from policy_core.tracking.belief import Belief
from policy_core.tracking.moves import WORTH_ANSWERING, Move, values_among
from policy_core.tracking.situation import Situation

LIKELY = 0.5
MOST_LISTED = 4

Pairs = list[tuple[str, str]]


class TemplateSpeaker:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        labels = [domain.label(slot) for slot in domain.asking_order]
        more = ["more"] if len(labels) > MOST_LISTED else []
        self._searches = listed(labels[:MOST_LISTED] + more, "and" if more else "or")
        self._details = listed([domain.label(slot) for slot in domain.info_slots[:3]], "or")

    def say(self, move: Move, situation: Situation) -> str:
        """The move in English. The same move in the same situation gives the same words."""
        belief, first = situation.belief, move.acts[0]
        match first.act:
            case "welcomemsg":
                return self._stock("welcome", belief, self._welcome())
            case "bye":
                return self._goodbye(belief)
            case "repeat":
                return self._pardon(situation)
            case "reqmore":
                text = self._anything_else(belief)
            case "request":
                text = self._request(first.slot or "", situation)
            case "expl-conf" | "select":
                text = self._check(_pairs(move.acts, first.act), belief)
            case "offer":
                text = self._offer(move, situation)
            case _:
                text = self._no_match(move.acts, situation)
        return self._acknowledgement(belief) + text

    def _stock(self, name: str, belief: Belief, *defaults: str) -> str:
        return _vary(belief, *(self.domain.replies.get(name) or defaults))

    def _acknowledgement(self, belief: Belief) -> str:
        if _heard(belief, "restart"):
            return "OK, let's start again. "
        if _heard(belief, "null"):
            return "I didn't understand all of that. "
        if _heard(belief, "hello"):
            return _vary(belief, "Hi! ", "Hello! ")
        if _heard(belief, "thankyou") and sum(p > LIKELY for p in belief.heard.values()) == 1:
            return _vary(belief, "You're welcome. ", "My pleasure. ")
        return ""

    def _welcome(self) -> str:
        thing = article(self.domain.thing)
        return f"Hello! I can help you find {thing} by {self._searches}. What are you looking for?"

    def _goodbye(self, belief: Belief) -> str:
        if _heard(belief, "thankyou") and belief.offered:
            return self._stock("goodbye", belief, "You're welcome. Goodbye!", "Glad to help. Bye!")
        return self._stock("goodbye", belief, "Thanks for stopping by. Goodbye!", "Goodbye!")

    def _pardon(self, situation: Situation) -> str:
        belief = situation.belief
        if not any(_heard(belief, act) for act in ("null", "help", "repeat")):
            return _vary(
                belief, "Sorry, could you say that again?", "Sorry, could you rephrase that?"
            )
        can_do = f"I can find {self.domain.things} by {self._searches}"
        if situation.offered is not None:
            name = self._name(self.domain.rows[situation.offered][NAME])
            details = f", give you the {self._details} of {name}," if self._details else ""
            can_do += f"{details} or suggest another."
        else:
            can_do += f", and tell you their {self._details}." if self._details else "."
        can_do = self._stock("help", belief, can_do)
        if not _heard(belief, "null"):
            return f'{can_do} Say "start again" at any time to begin afresh.'
        sorry = _vary(belief, "Sorry, I didn't understand that.", "Sorry, I didn't follow that.")
        asked = next((a.slot for a in belief.last_acts if a.act == "request"), None)
        if asked in self.domain.search_slots and (
            choices := self._examples(asked or "", situation)
        ):
            can_do += f" For the {self.domain.label(asked or '')}, you could say {choices}."
        return f"{sorry} {can_do}"

    def _anything_else(self, belief: Belief) -> str:
        if self._details and any(_heard(belief, act) for act in ("affirm", "reqmore", "ack")):
            return f"I can give you its {self._details}, or look for another. What would you like?"
        if _heard(belief, "negate"):
            return "You can ask for another, or tell me what to change. Is there anything else?"
        return self._stock(
            "anything_else",
            belief,
            "Can I help with anything else?",
            "Is there anything else you need?",
        )

    def _request(self, slot: str, situation: Situation) -> str:
        belief, described = situation.belief, self.domain.slots.get(slot)
        if described is None:
            return f"Which {self.domain.label(slot)} would you like?"
        text = described.ask
        unsure = slot in belief.asked or slot in belief.requested
        # Nobody can guess a table's own categories, but a long list of them is no help at first.
        if (unsure or len(described.values) <= 8 or len(self.domain.search_slots) > 3) and (
            choices := self._examples(slot, situation)
        ):
            text += f" For example, {choices}."
        count = situation.matches.bit_count()
        if count > 1 and (_heard(belief, "inform") or _heard(belief, "deny")):
            if self._wishes(situation) or belief.excluded:
                found = f"{count:,} {self._sought(self._wishes(situation), belief)}"
                return f"{_vary(belief, 'There are', 'I know of', 'I have')} {found}. {text}"
            return f"{_vary(belief, 'OK.', 'No problem.')} {text}"
        return text

    def _examples(self, slot: str, situation: Situation) -> str:
        """A few values that would find something."""
        domain, described = self.domain, self.domain.slots[slot]
        if described.kind is SlotKind.YESNO:
            return ""
        rows = situation.matches & domain.rows_filled(slot) or domain.all_rows
        values = values_among(domain, rows, slot, 5 if len(described.values) <= 5 else 3)
        values.sort(key=described.values.index)
        return listed([domain.spoken(slot, value) for value in values], "or")

    def _check(self, pairs: Pairs, belief: Belief) -> str:
        slot, value = pairs[0]
        if len(pairs) > 1:
            return f"Would you prefer {self._alternatives(pairs)}?"
        if value == DONTCARE:
            return f"Just to check: you don't mind about the {self.domain.label(slot)}?"
        wish = article(noun_phrase(self.domain, pairs, self.domain.thing))
        return _vary(belief, f"Just to check: you'd like {wish}?", f"Did you mean {wish}?")

    def _alternatives(self, pairs: Pairs) -> str:
        domain, slot = self.domain, pairs[0][0]
        kind = domain.slots[slot].kind if slot in domain.slots else None
        wanted = [pair for pair in pairs if pair[1] != DONTCARE]
        if len(wanted) < len(pairs):
            return f"{self._any_of(wanted)}, or don't you mind"
        if kind in (SlotKind.YESNO, SlotKind.NUMBER):
            return self._any_of(pairs)
        return listed([domain.spoken(*pair) for pair in pairs], "or")

    def _any_of(self, pairs: Pairs) -> str:
        slots = {slot for slot, _ in pairs}
        described = self.domain.slots.get(slots.pop()) if len(slots) == 1 else None
        if described is None or described.kind is SlotKind.YESNO:
            return listed([self._one([pair]) for pair in pairs], "or")
        return one_of(self.domain, described.name, [value for _, value in pairs])

    def _offer(self, move: Move, situation: Situation) -> str:
        domain, belief = self.domain, situation.belief
        name = self._name(move.acts[0].value or "")
        facts = {act.slot: act.value for act in move.acts[1:] if act.slot}
        is_new = move.row != situation.offered
        told = [
            slot for slot in facts if slot in belief.requested or slot not in domain.search_slots
        ]
        if not is_new and told and len(told) == len(facts):
            return self._answers(facts, move.row, belief, name)
        asked = [slot for slot in told if belief.requested.get(slot, 1.0) >= WORTH_ANSWERING]
        shown = [(s, v) for s, v in facts.items() if v is not None and s not in asked]
        what = article(noun_phrase(domain, shown, domain.thing))
        if not facts and not is_new:
            details = f" I can give you its {self._details}." if self._details else ""
            return f"It is called {name}.{details}"
        if not shown:
            text = f"I found {name}."
        elif situation.name is not None or _heard(belief, "repeat"):
            text = f"{name} is {what}."
        elif not is_new:
            text = f"{name} still fits: it is {what}."
        elif belief.wants_other > LIKELY:
            text = _vary(belief, f"There is also {name}, {what}.", f"Another is {name}, {what}.")
        else:
            text = _vary(
                belief,
                f"{name} is {what}.",
                f"How about {name}? It is {what}.",
                f"I suggest {name}, {what}.",
            )
        if asked:
            text += " " + self._answers(
                {slot: facts[slot] for slot in asked}, move.row, belief, None
            )
        return text

    def _answers(
        self, facts: dict[str, str | None], row: int | None, belief: Belief, name: str | None
    ) -> str:
        """The first answer names the thing, if `name` is given."""
        domain, told, verdicts = self.domain, [], []
        for slot, value in facts.items():
            if value is None:
                continue
            described = domain.slots.get(slot)
            if described is not None and described.answer and described.kind is not SlotKind.YESNO:
                told.append(fill(described.answer, domain.spoken(slot, value)))
            else:
                told.append(f"it is {article(noun_phrase(domain, [(slot, value)], domain.thing))}")
            if slot in belief.checked and slot in domain.search_slots and row is not None:
                verdicts.append(domain.fits(row, slot, belief.checked[slot]))
        if name and told:
            told[0] = _naming(told[0], name)
        text = listed(told)
        if len(set(verdicts)) == 1:
            text = f"{'Yes' if verdicts[0] else 'No'}, {text}"
        said = [sentence(text)] if told else []
        if missing := [domain.label(slot) for slot, value in facts.items() if value is None]:
            subject = name if name and not told else "it"
            said.append(f"I'm sorry, I have no {listed(missing, 'or')} listed for {subject}.")
        return " ".join(said)

    def _no_match(self, acts: Acts, situation: Situation) -> str:
        belief = situation.belief
        sought = self._sought(_pairs(acts, "canthelp"), belief)
        if only := _pairs(acts, "canthelp.exception"):
            name = self._name(only[0][1])
            if situation.matches.bit_count() > 1:
                text = f"That's all the {sought} I have. The last was {name}."
            else:
                text = f"I have no other {sought}, only {name}."
            return f"{text} You can ask about it, or change what you're looking for."
        if acts == belief.last_acts and not _heard(belief, "repeat"):
            if _heard(belief, "affirm") and len(choices := _pairs(acts, "select")) > 1:
                return f"Which would you like: {self._alternatives(choices)}?"
            about = " to tell you about" * (_heard(belief, "request") or _heard(belief, "confirm"))
            return (
                f"I haven't found one{about} yet: there are no {sought}."
                f' {self._way_out(acts)} Or say "start again".'
            )
        text = _vary(
            belief, f"Sorry, I have no {sought}.", f"I'm afraid I can't find any {sought}."
        )
        return f"{text} {self._way_out(acts)}"

    def _way_out(self, acts: Acts) -> str:
        changes, wishes = _pairs(acts, "select"), dict(_pairs(acts, "canthelp"))
        instead = [(slot, value) for slot, value in changes if value != DONTCARE]
        if len(changes) > 1 and len({slot for slot, _ in changes}) == 1:
            either = ", or don't you mind" * (len(instead) < len(changes))
            return f"Would {self._any_of(instead)} do instead{either}?"
        dropped = [(s, wishes[s]) for s, v in changes if v == DONTCARE and s in wishes]
        one = self._one(instead)
        if dropped:
            given_up = self._one(dropped)
            return f"Shall I stop looking for {given_up}{f', and try {one}' * bool(instead)}?"
        return f"Would {one} do instead?" if instead else "Could you change one of your wishes?"

    def _one(self, pairs: Pairs) -> str:
        phrase = noun_phrase(self.domain, pairs, "one")
        return phrase if phrase.startswith("one") else article(phrase)

    def _wishes(self, situation: Situation) -> Pairs:
        understood = situation.understood
        wishes = ((slot, understood.get(slot, DONTCARE)) for slot in self.domain.asking_order)
        return [(slot, value) for slot, value in wishes if value != DONTCARE]

    def _sought(self, wishes: Pairs, belief: Belief) -> str:
        domain, wished = self.domain, dict(wishes)
        text = noun_phrase(domain, wishes, domain.things, many=True)
        ruled_out = [
            domain.spoken(slot, value)
            for slot, values in belief.excluded.items()
            if slot not in wished
            or (slot in domain.slots and domain.slots[slot].kind is SlotKind.LIST)
            for value in values
        ]
        return f"{text} (leaving out {listed(ruled_out)})" if ruled_out else text

    def _name(self, name: str) -> str:
        return self.domain.spoken(NAME, name)


def _naming(answer: str, name: str) -> str:
    """ "its phone number is…" with the name in place of the pronoun."""
    if answer.startswith("it "):
        return name + answer[2:]
    for verb in (" is ", " are "):
        if answer.startswith("its ") and verb in answer:
            label, _, rest = answer[4:].partition(verb)
            return f"the {label} of {name}{verb}{rest}"
    return answer


def _pairs(acts: Acts, name: str) -> Pairs:
    return [(slot, value) for act, slot, value in acts if act == name and slot and value]


def _heard(belief: Belief, act: str) -> bool:
    return belief.heard.get(act, 0.0) > LIKELY


def _vary(belief: Belief, *choices: str) -> str:
    return choices[(belief.turn + len(belief.goals)) % len(choices)]
