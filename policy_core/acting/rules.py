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
        informs = heard.get("inform", 0.0) >= LIKELY
        lost = max(heard.get("null", 0.0), heard.get("help", 0.0)) > LIKELY
        if not heard or (lost and not informs):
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
            if not informs:
                return Kind.REQMORE, None
        elif situation.offered is not None:
            # Nothing met the new wish, so a question is about the offer before it.
            if (
                has_question
                and not informs
                and any(act.act == "canthelp" for act in belief.last_acts)
            ):
                return Kind.ANSWER, None
        elif not informs and (unsure := _asked_back(situation)):
            return Kind.REQUEST, unsure
        elif not belief.seen and not (has_question and situation.understood):
            unasked = [slot for slot in situation.open_slots if slot not in belief.asked]
            if unasked and len(belief.asked) < MOST_QUESTIONS:
                return Kind.REQUEST, unasked[0]
        return Kind.OFFER, None


def _asked_back(situation: Situation) -> str | None:
    """The slot in "what kinds of food are there?", which is answered by asking with examples."""
    requested = situation.belief.requested
    return next((s for s in situation.open_slots if requested.get(s, 0.0) > LIKELY), None)
