"""A hand-written policy: what the first user gets, and the standard that learning must meet."""

from policy_core.acting.policy import Decision, Observation
from policy_core.episode import Chooser
from policy_core.tracking.actions import ActionSpace, Kind
from policy_core.tracking.situation import Situation

LIKELY = 0.5
TRUSTED = 0.7
RIVAL = 0.25
MOST_QUESTIONS = 3  # Before an offer. People correct a poor offer sooner than fill in a form.


class RulePolicy:
    def __init__(self, actions: ActionSpace) -> None:
        self.actions = actions

    def decide(self, observation: Observation) -> Decision:
        return Decision(self.actions.number(*self._choose(observation.situation)), Chooser.RULES)

    def _choose(self, situation: Situation) -> tuple[Kind, str | None]:
        belief, heard = situation.belief, situation.belief.heard
        has_question = max(belief.requested.values(), default=0.0) > 0.3
        if heard.get("bye", 0.0) > LIKELY and not has_question:
            return Kind.BYE, None
        if heard.get("repeat", 0.0) > LIKELY:
            return Kind.RESTATE, None
        if heard.get("null", 0.0) > LIKELY or not heard:
            return Kind.REPEAT, None
        for slot in self.actions.slots:
            (_, first), (_, second), *_ = *belief.ranked(slot), ("", 0.0), ("", 0.0)
            if second > RIVAL:
                return Kind.SELECT, slot
            if RIVAL < first < TRUSTED:
                return Kind.CONFIRM, slot
        if situation.offer_fits:
            if belief.wants_other > LIKELY:
                return Kind.ALTERNATIVE, None
            if has_question:
                return Kind.ANSWER, None
            if heard.get("inform", 0.0) < LIKELY:
                return Kind.REQMORE, None
        elif not belief.seen and not (has_question and situation.understood):
            unasked = [slot for slot in situation.open_slots if slot not in belief.asked]
            if unasked and len(belief.asked) < MOST_QUESTIONS:
                return Kind.REQUEST, unasked[0]
        return Kind.OFFER, None
