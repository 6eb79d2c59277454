"""One learning run in the simulator, through the same pipeline and learner as the service."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from random import Random
from time import process_time

from policy_core.acting.policy import Policy
from policy_core.acting.rules import RulePolicy
from policy_core.domain.folder import BUNDLED_DOMAIN, load_domain
from policy_core.episode import Episode
from policy_core.experiments.pretraining import pretrain
from policy_core.learning.gp import GpLearner, GpRecipe
from policy_core.learning.learner import Learner
from policy_core.learning.recipe import Recipe, recipe_for
from policy_core.simulation.dialogue import converse, success_rate, trial
from policy_core.simulation.environments import PAPER, RELIABLE_RATERS, Environment, Raters
from policy_core.simulation.teacher import Erring, SimulatedTeacher, teacher_for
from policy_core.simulation.user import SimulatedUser
from policy_core.teaching.schemes import DEFAULT, Scheme
from policy_core.teaching.triggers import Triggers
from policy_core.tracking.trackers import DEFAULT_TRACKER, tracker_named
from policy_core.turn import Pipeline

EARLY_TESTS = (0, 10, 20, 35, 50, 75, 100, 150, 200, 300, 400, 500, 650, 800)
TESTS_AFTER = 12  # Spread evenly over the rest of a long run.
# After the first dialogues, learn from a few at a time, as a busy worker does. It is quicker.
STEADY_FROM, STEADY_GROUP = 100, 5


@dataclass(frozen=True)
class Setup:
    """Everything about a run but its seed."""

    scheme: Scheme = DEFAULT
    budget: int = 1000
    dialogues: int = 3000
    environment: Environment = PAPER
    raters: Raters = RELIABLE_RATERS
    task_check: bool = False  # Each user has a set task, against which the rating is checked.
    teacher: str | None = None  # A shipped teacher's name. By default, the environment's.
    teacher_error_rate: float = 0.0
    pretrained_on: Environment | None = None
    learns: bool = True  # If not, the rule policy holds every dialogue.
    recipe: Recipe | None = None  # By default, the scheme's.
    test_dialogues: int = 100
    final_dialogues: int = 1000
    domain: Path = BUNDLED_DOMAIN
    gp: GpRecipe | None = None  # Learn by GP-SARSA instead of the DQN.
    tracker: str = DEFAULT_TRACKER

    def full_recipe(self) -> Recipe:
        # The service never reads silence as failure. The paper does, so its schemes do here.
        return self.recipe or replace(recipe_for(self.scheme), silence_fails=self.scheme.from_paper)

    def test_times(self) -> list[int]:
        """Dense at first, because the fitted curve misleads on a step that it cannot see."""
        gap = 250 * max(1, round(self.dialogues / TESTS_AFTER / 250))
        times = (*EARLY_TESTS, *range(1000, self.dialogues, gap))
        return [*(time for time in times if time < self.dialogues), self.dialogues]


@dataclass
class Run:
    seed: int
    outcomes: list[int] = field(default_factory=list)  # True success, dialogue by dialogue.
    taught: list[int] = field(default_factory=list)  # Taught turns, dialogue by dialogue.
    # Dialogues so far, and the success rate with no teacher and no exploration.
    tests: list[tuple[int, float]] = field(default_factory=list)
    cpu_seconds: float = 0.0

    @property
    def teacher_turns(self) -> int:
        return sum(self.taught)

    @property
    def final(self) -> float:
        return self.tests[-1][1]


@cache
def pipeline_for(folder: Path, tracker: str = DEFAULT_TRACKER) -> Pipeline:
    domain = load_domain(folder)
    return Pipeline(domain, tracker=tracker_named(tracker, domain))


def teacher_policy(setup: Setup, random: Random) -> Policy:
    policy = teacher_for(pipeline_for(setup.domain), setup.teacher or setup.environment.name)
    return Erring(policy, setup.teacher_error_rate, random)


def learner_for(setup: Setup, seed: int) -> Learner:
    pipeline = pipeline_for(setup.domain, setup.tracker)
    sizes = pipeline.feature_count, len(pipeline.actions)
    learner: Learner
    if setup.gp is not None:
        learner = GpLearner(*sizes, setup.gp, seed)
    else:
        from policy_core.learning.dqn import DqnLearner  # Only a process that learns loads torch.

        learner = DqnLearner(*sizes, setup.full_recipe(), seed)
    if setup.pretrained_on is not None:
        for _ in pretrain(learner, pipeline, seed, setup.pretrained_on):
            pass
    return learner


def run(
    setup: Setup,
    seed: int,
    learner: Learner | None = None,
    on_dialogue: Callable[[], None] = lambda: None,
) -> Run:
    """Holds the dialogues, learning as it goes. Pass a learner to keep what it has learned."""
    started, result = process_time(), Run(seed)
    pipeline, environment = pipeline_for(setup.domain, setup.tracker), setup.environment
    if learner is None and setup.learns:
        learner = learner_for(setup, seed)
    users, choices = Random(f"users/{seed}"), Random(f"choices/{seed}")
    triggers = Triggers(setup.scheme, choices)
    teacher = SimulatedTeacher(
        teacher_policy(setup, choices), setup.scheme.strategy, setup.budget if learner else 0
    )

    def policy(greedy: bool) -> Policy:
        return learner.policy(choices, greedy) if learner else RulePolicy(pipeline.actions)

    def test(time: int, size: int) -> None:
        held = trial(pipeline, environment, policy(greedy=True), size, f"test/{seed}/{time}")
        result.tests.append((time, success_rate(held)))

    test_times = set(setup.test_times()) if setup.test_dialogues else set()
    acting, unlearned = policy(greedy=False), 0
    for number in range(setup.dialogues):
        if number in test_times:
            test(number, setup.test_dialogues)
        user, before = SimulatedUser(pipeline.domain, environment, users), teacher.turns
        asker = triggers if before < teacher.budget else None
        steps, ending, success = converse(pipeline, user, acting, asker, teacher)
        if learner:
            check = success if setup.task_check else None
            rating = user.rating(setup.raters)
            learner.observe(Episode(str(number), steps, ending, rating, task_check=check))
            unlearned += 1
            if number < STEADY_FROM or (number + 1) % STEADY_GROUP == 0:
                learner.learn(unlearned)
                acting, unlearned = policy(greedy=False), 0
        result.outcomes.append(int(success))
        result.taught.append(teacher.turns - before)
        on_dialogue()
    test(setup.dialogues, setup.final_dialogues)
    result.cpu_seconds = process_time() - started
    return result
