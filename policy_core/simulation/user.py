"""One simulated user, as the system meets them: through noise, and with a rating at the end."""

from random import Random

from policy_core.acts import Acts, Hypothesis
from policy_core.domain.model import Domain
from policy_core.simulation.agenda import AgendaUser
from policy_core.simulation.environments import RELIABLE_RATERS, Environment, Raters
from policy_core.simulation.goals import Completion, Goal, draw_goal
from policy_core.simulation.noise import ErrorModel


class SimulatedUser:
    """Holds one dialogue. It needs only the system's acts, so it can talk to a live service."""

    def __init__(
        self, domain: Domain, environment: Environment, random: Random, goal: Goal | None = None
    ) -> None:
        habits = environment.habits
        self.random = random
        self.goal = goal or draw_goal(domain, random, habits.hopeless_wish, habits.by_name)
        self.agenda = AgendaUser(domain, self.goal, habits, random)
        self.errors = ErrorModel(domain, environment.noise, random)

    def respond(self, system_acts: Acts) -> list[Hypothesis] | None:
        """The next turn as it is heard, or None if the user has gone.

        Pass every system turn, the welcome and the last one too.
        """
        acts = self.agenda.respond(system_acts)
        return None if acts is None else self.errors.hear(acts)

    @property
    def succeeded(self) -> bool:
        return self.agenda.check.completion() is Completion.FULL

    def rating(self, raters: Raters = RELIABLE_RATERS) -> bool | None:
        """The user's word on success, or None if they give none."""
        if self.random.random() >= raters.feedback_rate:
            return None
        yes = raters.yes_if_success if self.succeeded else raters.yes_if_failure
        return self.random.random() < yes
