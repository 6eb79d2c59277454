"""The simulated teacher: a trained policy that gives examples or critiques, within a budget."""

from pathlib import Path
from random import Random

from policy_core.acting.policy import Decision, Observation, Policy
from policy_core.acting.rules import RulePolicy
from policy_core.acting.weights import load_policy
from policy_core.domain.folder import load_domain
from policy_core.episode import Chooser
from policy_core.teaching.advice import Advice
from policy_core.teaching.schemes import Strategy
from policy_core.tracking.actions import ActionSpace
from policy_core.turn import Pending, Pipeline

TEACHERS = Path(__file__).parent / "teachers"


def trained_teacher(actions: ActionSpace, name: str = "paper") -> Policy:
    """A shipped teacher for the bundled domain: the paper's DQN, trained with no teaching."""
    weights = (TEACHERS / f"{name}.safetensors").read_bytes()
    return load_policy(weights, actions, Random(0), greedy=True)


def teacher_for(pipeline: Pipeline, name: str) -> Policy:
    """The shipped teacher of this name if it suits the domain, and otherwise the rule policy."""
    shipped = (TEACHERS / f"{name}.safetensors").exists()
    if shipped and pipeline.domain.signature == load_domain().signature:
        return trained_teacher(pipeline.actions, name)
    return RulePolicy(pipeline.actions)


class Erring:
    """A policy that now and then takes a random one of the actions that make sense."""

    def __init__(self, policy: Policy, error_rate: float, random: Random) -> None:
        self.policy = policy
        self.error_rate = error_rate
        self.random = random

    def decide(self, observation: Observation) -> Decision:
        if self.random.random() >= self.error_rate:
            return self.policy.decide(observation)
        return Decision(self.random.choice(observation.mask.nonzero()[0].tolist()), Chooser.POLICY)


class SimulatedTeacher:
    """Answers at once whenever the student asks, until the budget is spent."""

    def __init__(
        self,
        policy: Policy,
        strategy: Strategy | None,
        budget: int,
    ) -> None:
        self.policy = policy
        self.strategy = strategy
        self.budget = budget
        self.turns = 0

    def __call__(self, pending: Pending) -> Advice | None:
        if not pending.reasons or self.turns >= self.budget:
            return None
        self.turns += 1
        action = self.policy.decide(pending.observation).action
        if self.strategy is Strategy.CA:
            return Advice(critique=action == pending.decision.action)
        return Advice(example=action)
