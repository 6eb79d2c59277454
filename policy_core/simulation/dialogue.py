"""Runs simulated users through the turn pipeline."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from policy_core.acting.policy import Policy
from policy_core.episode import SUCCESS_REWARD, TURN_REWARD, Ending, Step
from policy_core.simulation.environments import Environment
from policy_core.simulation.user import SimulatedUser
from policy_core.teaching.advice import Advice, Asker
from policy_core.turn import Pending, Pipeline

Adviser = Callable[[Pending], Advice | None]


class Dialogue(NamedTuple):
    steps: list[Step]
    ending: Ending
    success: bool

    @property
    def reward(self) -> float:
        return SUCCESS_REWARD * self.success + TURN_REWARD * len(self.steps)


def converse(
    pipeline: Pipeline,
    user: SimulatedUser,
    policy: Policy,
    asker: Asker | None = None,
    adviser: Adviser | None = None,
) -> Dialogue:
    """One whole dialogue. The adviser sees every turn, with the asker's reasons, if any."""
    belief, steps = pipeline.opening, []
    ending = None
    hypotheses = user.respond(belief.last_acts)
    while hypotheses is not None and ending is None:
        pending = pipeline.begin(belief, hypotheses, policy, asker)
        outcome = pipeline.finish(pending, adviser(pending) if adviser else None)
        belief, ending = outcome.belief, outcome.ending
        steps.append(outcome.step)
        hypotheses = user.respond(outcome.move.acts)
    return Dialogue(steps, ending or Ending.USER_LEFT, user.succeeded)


def trial(
    pipeline: Pipeline, environment: Environment, policy: Policy, dialogues: int, seed: int | str
) -> list[Dialogue]:
    """Dialogues with no teacher. For one seed, every policy meets users with the same goals."""
    return [
        converse(
            pipeline, SimulatedUser(pipeline.domain, environment, Random(f"{seed}/{n}")), policy
        )
        for n in range(dialogues)
    ]


def success_rate(dialogues: list[Dialogue]) -> float:
    return sum(dialogue.success for dialogue in dialogues) / len(dialogues)
