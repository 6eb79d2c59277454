"""The one turn pipeline: understand, track, decide, perhaps ask a teacher, speak.

It is synchronous and does no I/O. `begin` runs up to the decision and says whether a teacher is
wanted; `finish` takes the teacher's advice, or none. Between the two a caller may wait.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from policy_core.acting.policy import Decision, Observation, Policy
from policy_core.acts import Acts, Hypothesis, Transcript
from policy_core.domain.model import Domain
from policy_core.episode import MAX_TURNS, Chooser, Ending, Step
from policy_core.teaching.advice import Advice, Asker, Reason
from policy_core.tracking.actions import ActionSpace, Kind
from policy_core.tracking.belief import Belief, Tracker
from policy_core.tracking.features import features
from policy_core.tracking.focus import FocusTracker
from policy_core.tracking.moves import WELCOME, Move, after_move, realise
from policy_core.tracking.situation import Situation, survey


class Parser(Protocol):
    def parse(
        self,
        transcripts: Sequence[Transcript],
        system_acts: Acts,
        goals: Mapping[str, Mapping[str, float]],
    ) -> list[Hypothesis]:
        """Scored readings of what the user said in answer to `system_acts`, best first."""


class Speaker(Protocol):
    def say(self, move: Move, situation: Situation) -> str:
        """The move in English. The same move in the same situation gives the same words."""


@dataclass(slots=True)
class Pending:
    """A turn that is decided but not yet spoken."""

    hypotheses: list[Hypothesis]
    observation: Observation
    decision: Decision
    reasons: tuple[Reason, ...]  # Why a teacher is wanted. Empty if none is.


@dataclass(slots=True)
class Outcome:
    belief: Belief
    move: Move
    text: str  # Empty without a speaker: simulated users read the acts.
    step: Step
    ending: Ending | None


class Pipeline:
    def __init__(
        self,
        domain: Domain,
        parser: Parser | None = None,
        speaker: Speaker | None = None,
        tracker: Tracker | None = None,
    ) -> None:
        self.domain = domain
        self.parser = parser
        self.speaker = speaker
        self.tracker = tracker or FocusTracker(domain)
        self.actions = ActionSpace(domain)
        self.opening = Belief(last_acts=WELCOME.acts)
        self.feature_count = len(self.observe(self.opening).features)

    def welcome(self) -> str:
        return self._say(WELCOME, survey(self.domain, self.opening))

    def understand(self, belief: Belief, transcripts: Sequence[Transcript]) -> list[Hypothesis]:
        if self.parser is None:
            raise TypeError("this pipeline was built without a parser")
        return self.parser.parse(transcripts, belief.last_acts, belief.goals)

    def observe(self, belief: Belief) -> Observation:
        situation = survey(self.domain, belief)
        return Observation(
            situation, features(situation, self.actions), self.actions.mask(situation)
        )

    def begin(
        self,
        belief: Belief,
        hypotheses: list[Hypothesis],
        policy: Policy,
        asker: Asker | None = None,
    ) -> Pending:
        observation = self.observe(self.tracker.update(belief, hypotheses))
        decision = policy.decide(observation)
        return Pending(hypotheses, observation, decision, asker.reasons(decision) if asker else ())

    def preview(self, situation: Situation, action: int) -> tuple[Move, str]:
        """What the user would get if this action were taken."""
        move = realise(self.domain, situation, self.actions[action])
        return move, self._say(move, situation)

    def finish(self, pending: Pending, advice: Advice | None = None) -> Outcome:
        seen, decision = pending.observation, pending.decision
        step = Step(seen.features, seen.mask, decision.action, decision.chooser)
        if advice is not None:
            step.critique = advice.critique
            if advice.example is not None:
                step.action = step.example = advice.example
                step.chooser = Chooser.TEACHER
        move, text = self.preview(seen.situation, step.action)
        belief = after_move(self.domain, seen.situation.belief, step.action, move)
        ending = None
        if self.actions[step.action].kind is Kind.BYE:
            ending = Ending.GOODBYE
        elif belief.turn >= MAX_TURNS:
            ending = Ending.TURN_LIMIT
        return Outcome(belief, move, text, step, ending)

    def _say(self, move: Move, situation: Situation) -> str:
        return self.speaker.say(move, situation) if self.speaker else ""
