"""A finished plan: the summary of each setup, and the fixed policies that it is judged against."""

from functools import cached_property
from random import Random

from policy_core.experiments.batch import Job
from policy_core.experiments.plan import Plan
from policy_core.experiments.runs import Run, Setup, pipeline_for, teacher_policy
from policy_core.experiments.summary import Summary
from policy_core.simulation.dialogue import success_rate, trial

TEACHER_DIALOGUES = 5000


class Results:
    def __init__(self, plan: Plan, runs: dict[Job, Run]) -> None:
        self.plan = plan
        self.runs = runs
        self._summaries: dict[Setup, Summary] = {}
        self._teachers: dict[Setup, float] = {}

    def of(self, setup: Setup) -> Summary:
        if setup not in self._summaries:
            runs = [self.runs[Job(setup, seed)] for seed in self.plan.seeds_for(setup)]
            self._summaries[setup] = Summary(runs)
        return self._summaries[setup]

    @cached_property
    def schemes(self) -> dict[str, Summary]:
        return {name: self.of(setup) for name, setup in self.plan.schemes.items()}

    @cached_property
    def taught_schemes(self) -> dict[str, Summary]:
        return {name: summary for name, summary in self.schemes.items() if name != "none"}

    @cached_property
    def sparse(self) -> dict[str, Summary]:
        return {name: self.of(setup) for name, setup in self.plan.sparse.items()}

    def teacher_success(self, setup: Setup) -> float:
        """How a setup's teacher does when it holds the dialogues itself."""
        if setup not in self._teachers:
            teacher, count = teacher_policy(setup, Random(0)), self.plan.scaled(TEACHER_DIALOGUES)
            held = trial(pipeline_for(setup.domain), setup.environment, teacher, count, "teacher")
            self._teachers[setup] = success_rate(held)
        return self._teachers[setup]
