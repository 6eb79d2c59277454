"""Every experiment that `companion reproduce` runs."""

from dataclasses import replace
from typing import Any

from policy_core.experiments.batch import Job
from policy_core.experiments.runs import Setup
from policy_core.simulation.environments import CROWD_RATERS, PAPER, SHIFTED, TYPED, Raters
from policy_core.teaching.schemes import NO_TEACHING, PAPER_SCHEMES, SCHEMES, Strategy

SPARSE_RATERS = Raters(feedback_rate=0.3)
UNTAUGHT_SEEDS = 2.5  # Times the usual number: a rare collapse needs more runs to show.


def varied(setup: Setup, **changes: Any) -> Setup:
    """The same setup with some of its recipe changed."""
    return replace(setup, recipe=replace(setup.full_recipe(), **changes))


class Plan:
    def __init__(self, seeds: range, scale: float = 1.0) -> None:
        self.seeds = seeds
        self.scale = scale

        schemes = (NO_TEACHING, *PAPER_SCHEMES)
        self.schemes = {
            scheme.name: self._setup(4000, scheme=scheme, test_dialogues=60, final_dialogues=500)
            for scheme in schemes
        }
        self.sparse = {
            name: replace(setup, raters=SPARSE_RATERS)
            for name, setup in self.schemes.items()
            if setup.scheme.strategy in (None, Strategy.EAPC)
        }
        self.two_networks = varied(self.schemes["none"], shared_layer=False)
        self.small_budget = self._setup(3000, scheme=SCHEMES["EAPC+SUT"], budget=100)
        self.settled = self._setup(8000, scheme=NO_TEACHING, test_dialogues=0)

        self.default = self._setup(3000, budget=100, test_dialogues=200, final_dialogues=2000)
        taught = self._setup(3000, budget=300, test_dialogues=0)
        self.silent = replace(taught, raters=SPARSE_RATERS)
        self.crowd = replace(taught, raters=CROWD_RATERS)
        self.checked = replace(self.crowd, task_check=True)
        self.weak_teacher = replace(taught, teacher="rules", teacher_error_rate=0.02)
        self.erring_teacher = replace(taught, teacher_error_rate=0.3)
        self.untaught = replace(taught, budget=0)

        self.shifted = {
            home.name: self._setup(
                1000, budget=100, environment=SHIFTED, pretrained_on=home, test_dialogues=500
            )
            for home in (PAPER, TYPED)
        }
        self.ablations = self._ablations()

    def _ablations(self) -> list[tuple[str, str, Setup, Setup]]:
        """The case, the change, and the setups without and with that change."""
        short = self._setup(500, budget=100, test_dialogues=0)
        unmasked = replace(short.full_recipe().conduct, masked=False)
        few, none = "100 taught turns", "No teacher"
        cold = replace(short, budget=0)
        changes: list[tuple[str, str, Setup, dict[str, Any]]] = [
            (few, "No margin loss on examples", short, {"lesson_weight": 0.0}),
            (few, "No drilling of new lessons", short, {"drills": 0}),
            (
                few,
                "Asking again where examples give the answer",
                short,
                {"keeps_precedents": False},
            ),
            (few, "No shuffling of slots", short, {"shuffles_slots": False}),
            (few, "No averaging of weights", short, {"averaging": None}),
            (few, "No masks", short, {"conduct": unmasked}),
            (few, "Adding 3-step double targets", short, {"steps": 3, "double": True}),
            (none, "No masks", cold, {"conduct": unmasked}),
            (none, "No shuffling of slots", cold, {"shuffles_slots": False}),
            (none, "No averaging of weights", cold, {"averaging": None}),
            (none, "Adding 3-step double targets", cold, {"steps": 3, "double": True}),
            (
                "Weak teacher",
                "Never letting go of examples",
                self.weak_teacher,
                {"letting_go": 1e9},
            ),
            ("30% feedback", "Silence counted as failure", self.silent, {"silence_fails": True}),
        ]
        return [(case, name, base, varied(base, **change)) for case, name, base, change in changes]

    def seeds_for(self, setup: Setup) -> range:
        if setup != self.untaught:
            return self.seeds
        return range(self.seeds.start, self.seeds.start + round(len(self.seeds) * UNTAUGHT_SEEDS))

    def paper_setups(self) -> list[Setup]:
        others = (self.two_networks, self.small_budget)
        return [self.settled, *self.schemes.values(), *self.sparse.values(), *others]

    def our_setups(self) -> list[Setup]:
        return [
            *(self.default, self.silent, self.crowd, self.checked),
            *(self.weak_teacher, self.erring_teacher, self.untaught, *self.shifted.values()),
            *(setup for _, _, *pair in self.ablations for setup in pair),
        ]

    def jobs(self) -> list[Job]:
        setups = dict.fromkeys((*self.paper_setups(), *self.our_setups()))
        return [Job(setup, seed) for setup in setups for seed in self.seeds_for(setup)]

    def scaled(self, count: int) -> int:
        return count and max(2, round(count * self.scale))

    def _setup(self, dialogues: int, **settings: Any) -> Setup:
        setup = Setup(dialogues=self.scaled(dialogues), **settings)
        return replace(
            setup,
            test_dialogues=self.scaled(setup.test_dialogues),
            final_dialogues=self.scaled(setup.final_dialogues),
        )
