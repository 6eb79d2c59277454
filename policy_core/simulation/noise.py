"""The error model: what a recogniser and parser would make of a user's acts."""

from random import Random

from policy_core.acts import DONTCARE, NAME, THIS, USER_ACTS, Act, Acts, Hypothesis
from policy_core.domain.model import Domain
from policy_core.simulation.environments import Noise

UNHEARD: Acts = (Act("null"),)
# What a word such as "yes" or "bye" is mistaken for.
SHORT_ACTS = tuple(Act(act) for act in ("affirm", "negate", "reqalts", "thankyou", "bye", "repeat"))

# Of the errors in an act that has a slot: lost, heard as another act, or heard with another slot.
# The rest have the wrong value.
LOST, OTHER_ACT, OTHER_SLOT = 0.15, 0.25, 0.4


class ErrorModel:
    def __init__(self, domain: Domain, noise: Noise, random: Random) -> None:
        self.domain = domain
        self.noise = noise
        self.random = random
        self._unheard: Acts = ()

    def hear(self, acts: Acts) -> list[Hypothesis]:
        """Up to three readings of `acts`, best first, with scores that sum to at most 1."""
        noise, chance = self.noise, self.random.random
        if acts == self._unheard and chance() < noise.stuck:
            return [Hypothesis(UNHEARD, 1.0)]
        clear = chance() < noise.clear
        doubt = 0.0 if clear else (1.0 - noise.lowest_score) * chance() ** 1.5
        right = chance() < (1.0 - doubt) * noise.accuracy
        top = acts if right else self._confuse(acts, omission=clear)
        self._unheard = acts if top == UNHEARD else ()
        doubt *= 1.0 - noise.inflation
        scores = {top: 1.0 - doubt}
        if not clear:
            place_of_truth = None
            if not right and chance() < noise.recovered:
                place_of_truth = 0 if chance() < 0.75 else 1
            for place in range(2):
                reading = acts if place == place_of_truth else self._confuse(acts)
                score = min(doubt * (0.5 + 0.4 * chance()), scores[top])
                doubt -= score
                scores.setdefault(reading, score)
        return [Hypothesis(reading, score) for reading, score in scores.items()]

    def any_act(self) -> Act:
        """An act of any kind that a parser can give, whatever the dialogue is about."""
        act = self.random.choice((*USER_ACTS, "inform", "inform", "inform", "inform", "request"))
        if act == "request":
            return self._any_request()
        if act not in ("inform", "confirm", "deny"):
            return Act(act)
        if act == "inform" and self.random.random() < 0.2:
            return self.random.choice((Act(act, THIS, DONTCARE), self._with_value(act, NAME)))
        return self._with_value(act, self.random.choice(self.domain.search_slots))

    def _confuse(self, acts: Acts, omission: bool = False) -> Acts:
        """A wrong reading. A parser that is sure of itself misses things, but invents none."""
        chance = self.random.random
        if chance() < self.noise.unheard:
            return UNHEARD
        place = int(chance() * len(acts))
        instead = () if omission else self._mistake(acts[place])
        return acts[:place] + instead + acts[place + 1 :] or UNHEARD

    def _mistake(self, said: Act) -> Acts:
        act, slot, _ = said
        kind, choose = self.random.random(), self.random.choice
        if kind < LOST:
            return ()
        if slot is None and kind > 0.7:
            return (self._with_value("inform", choose(self.domain.search_slots)),)
        if slot is None or kind < OTHER_ACT:
            return (choose(SHORT_ACTS),)
        if act == "request":
            return (self._any_request(),)
        if kind < OTHER_SLOT or slot == THIS:
            slot = choose(self.domain.search_slots)
        return (self._with_value(act, slot),)

    def _any_request(self) -> Act:
        return Act("request", self.random.choice(self.domain.info_slots + self.domain.search_slots))

    def _with_value(self, act: str, slot: str) -> Act:
        if slot == NAME:
            return Act(act, slot, self.random.choice(self.domain.rows)[NAME])
        return Act(act, slot, self.random.choice(self.domain.slots[slot].values or (DONTCARE,)))
