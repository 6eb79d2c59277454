"""An agenda-based user, after Schatzmann et al. 2007.

The agenda is a stack of constraints still to be said. Each system turn pushes what it calls for
(an answer, a correction, a new wish), and the user pops a few acts. Once an offer fits, the
questions come next, and then goodbye.
"""

from random import Random

from policy_core.acts import DONTCARE, NAME, THIS, Act, Acts
from policy_core.domain.model import Domain
from policy_core.simulation.environments import Habits
from policy_core.simulation.goals import Goal, TaskCheck

AFFIRM, NEGATE, REQALTS, BYE = Act("affirm"), Act("negate"), Act("reqalts"), Act("bye")
THANKS, HELLO = Act("thankyou"), Act("hello")
INDIFFERENT = Act("inform", THIS, DONTCARE)


class AgendaUser:
    def __init__(self, domain: Domain, goal: Goal, habits: Habits, random: Random) -> None:
        self.domain = domain
        self.goal = goal
        self.habits = habits
        self.random = random
        self.check = TaskCheck(domain, goal)
        self.wishes = dict(goal.constraints)
        if goal.first_wish is not None:
            self.wishes[goal.first_wish[0]] = goal.first_wish[1]
        self.agenda = list(self.wishes)
        self.patience = random.randint(*habits.patience)
        self.wants_alternative = NAME not in self.wishes and self._does(habits.wants_alternative)
        self.turned_down: str | None = None
        self.weighed: str | None = None  # The offer that `trusting` speaks of.
        self.trusting = False
        self.told: set[str] = set()  # Slots on which the user has spoken.
        self.answered: set[tuple[str, str | None]] = set()
        self.said: Acts = ()
        self.heard: Acts = ()
        self.digressed = False
        self.leaving = False

    def respond(self, system_acts: Acts) -> Acts | None:
        """The user's next acts, or None if they have gone."""
        if not self.leaving:
            self.check.hear(system_acts)
        if system_acts[0].act == "bye":
            return None
        if self.leaving:
            return None if self._does(self.habits.hangs_up) else (BYE,)
        before = self.patience
        acts = self._digression(system_acts) if self._does(self.habits.digresses) else ()
        digresses = bool(acts)
        acts = acts or self._react(system_acts)
        self.digressed = digresses
        asked_for_it = self.said[:1] == (Act("repeat"),)
        if system_acts == self.heard and not asked_for_it:
            self.patience -= 1
        if self.patience < min(before, 0):
            acts = (BYE,)
        self.heard, self.said = system_acts, acts
        self.leaving = acts[-1] == BYE
        return None if self.leaving and self._does(self.habits.hangs_up) else acts

    def _react(self, system_acts: Acts) -> Acts:
        act, slot, value = system_acts[0]
        if act == "offer":
            return self._consider_offer()
        if act == "canthelp":
            return self._consider_refusal(system_acts)
        if act == "repeat" and self.said:
            self.patience -= 1
            return self._carry_on() if self.digressed else self.said
        if act in ("expl-conf", "select", "request"):
            again = (act, slot) in self.answered
            self.patience -= self._does(self.habits.minds_questions[again])
            self.answered.add((act, slot))
        if act == "expl-conf" and slot is not None:
            return self._confirm(slot, value)
        if act in ("request", "select") and slot is not None:
            if act == "request" and slot in self.told:
                self.patience -= 1
            answer = self._inform(slot)
            if slot not in self.wishes and self._does(0.7):
                answer = INDIFFERENT
            return (answer, *self._volunteer())
        if self.said and self.said[0].act in ("inform", "request", "confirm", "reqalts", "negate"):
            self.patience -= 1  # What they said was passed over.
        return self._carry_on()

    def _carry_on(self) -> Acts:
        """What the user says when the system's turn calls for nothing in particular."""
        if self.check.name is not None:
            return self._consider_offer(just_made=False)
        slot = self.agenda[-1] if self.agenda else self.random.choice(list(self.wishes))
        return (self._inform(slot), *self._volunteer())

    def _confirm(self, slot: str, value: str | None) -> Acts:
        if value == self.wishes.get(slot, DONTCARE):
            if slot in self.agenda:
                self.agenda.remove(slot)
            self.told.add(slot)
            return (AFFIRM, *self._volunteer())
        if self._does(self.habits.bare_no):
            return (NEGATE,)
        return self._correct(slot, value)

    def _correct(self, slot: str, wrong: str | None) -> Acts:
        if wrong is not None and slot != NAME and self._does(self.habits.denies):
            return (Act("deny", slot, wrong), self._inform(slot))
        return (NEGATE, self._inform(slot))

    def _consider_refusal(self, system_acts: Acts) -> Acts:
        assumed = {slot: value for act, slot, value in system_acts if act == "canthelp" and slot}
        for slot, value in assumed.items():
            if value != self.wishes.get(slot):
                self.patience -= 1
                return self._correct(slot, value)
        if system_acts[-1].act == "canthelp.exception":
            self.wants_alternative, self.turned_down = False, None
        elif self.goal.first_wish is not None and self.wishes != self.goal.constraints:
            self.wishes = dict(self.goal.constraints)
            fallback = self._inform(self.goal.first_wish[0])
            return (REQALTS, fallback) if self._does(0.5) else (fallback,)
        else:
            self.patience -= 1  # Told again what they have already given up on.
        return self._carry_on()

    def _consider_offer(self, just_made: bool = True) -> Acts:
        check, domain = self.check, self.domain
        rows = check.offered_rows()
        if check.name != self.weighed and self.told >= self.wishes.keys():
            self.weighed, self.trusting = check.name, self._does(self.habits.trusts_offer)
        unstated = None
        for slot, value in () if self.trusting else self.wishes.items():
            if slot != NAME and slot not in check.facts:
                unstated = slot
            elif not rows & domain.rows_with(slot, value):
                if slot not in self.told:
                    return (self._inform(slot), *self._volunteer())
                self.patience -= just_made * self.habits.wrong_offer_annoys
                return self._correct(slot, check.facts.get(slot))
        if unstated is not None:
            if unstated in self.told:
                return (Act("confirm", unstated, self.wishes[unstated]),)
            return (self._inform(unstated), *self._volunteer())
        self.agenda.clear()
        if self.wants_alternative:
            self.wants_alternative, self.turned_down = False, check.name
            return (REQALTS,)
        if check.name == self.turned_down:
            self.patience -= just_made
            return (REQALTS,)
        return self._ask(just_made)

    def _ask(self, just_answered: bool) -> Acts:
        facts = self.check.facts
        open_questions = [slot for slot in self.goal.requests if slot not in facts]
        if not open_questions:
            return (THANKS, BYE) if self._does(0.85) else (BYE,)
        if just_answered and Act("request", open_questions[0]) in self.said:
            self.patience -= 1
        if NAME not in self.wishes and self._does(self.habits.checks_offer):
            return (Act("confirm", *self.random.choice(list(self.wishes.items()))),)
        count = 1
        while count < len(open_questions) and self._does(self.habits.bundles):
            count += 1
        return tuple(Act("request", slot) for slot in open_questions[:count])

    def _digression(self, system_acts: Acts) -> Acts:
        """What people type that is not a step towards their goal."""
        kind = self.random.choice(
            ("hello", "null", "null", "thankyou", "ack", "help", "repeat", "restart", "deny", "bye")
        )
        if system_acts[0].act == "welcomemsg" and self._does(0.6):
            return (HELLO, *self._carry_on()) if self._does(0.5) else (HELLO,)
        if kind == "restart":
            self.agenda, self.told, self.trusting = list(self.wishes), set(), False
            self.check = TaskCheck(self.domain, self.goal)
        elif kind == "deny":
            slot = self.random.choice(self.domain.search_slots)
            value = self.random.choice(self.domain.slots[slot].values or (DONTCARE,))
            unwanted = slot in self.wishes and value not in (
                self.wishes[slot],
                self.goal.constraints[slot],
            )
            return (Act("deny", slot, value),) if unwanted else ()
        elif kind == "bye" and self._does(0.7):
            return ()
        return (Act(kind),)

    def _inform(self, slot: str) -> Act:
        if slot in self.agenda:
            self.agenda.remove(slot)
        self.told.add(slot)
        return Act("inform", slot, self.wishes.get(slot, DONTCARE))

    def _volunteer(self) -> list[Act]:
        extra = []
        while self.agenda and self._does(self.habits.volunteers):
            extra.append(self._inform(self.agenda[-1]))
        return extra

    def _does(self, probability: float) -> bool:
        return self.random.random() < probability
