"""What a policy in front of the public must never get wrong, whatever it has learned.

Reward hardly sees these cases: a user who has said goodbye is gone either way. So a network's
choice in them drifts, though to a person it is a plain fault.
"""

from dataclasses import replace

from policy_core.acting.policy import Decision, Observation, Policy
from policy_core.acting.rules import RulePolicy
from policy_core.episode import Chooser
from policy_core.tracking.actions import ActionSpace, Kind

CLEARLY_HEARD = 0.8


class WithManners:
    def __init__(self, policy: Policy, actions: ActionSpace) -> None:
        self._policy = policy
        self._actions = actions

    def decide(self, observation: Observation) -> Decision:
        decision, situation = self._policy.decide(observation), observation.situation
        leaving = situation.belief.heard.get("bye", 0.0) > CLEARLY_HEARD
        of_the_wrong_thing = (
            self._actions[decision.action].kind is Kind.ANSWER and not situation.offer_fits
        )
        if not (leaving or of_the_wrong_thing):
            return decision
        action = RulePolicy(self._actions).decide(observation).action
        return replace(decision, action=action, chooser=Chooser.RULES, settled=leaving)
