"""What we ask of the `default` scheme, and whether the runs show it."""

from collections.abc import Iterator
from typing import NamedTuple

from policy_core.experiments.metrics import WINDOW, moving_success
from policy_core.experiments.report.results import Results
from policy_core.experiments.summary import Estimate


class Target(NamedTuple):
    case: str
    wanted: str
    measured: str
    met: bool | None  # None where there is nothing to compare.

    @property
    def result(self) -> str:
        return "Both zero" if self.met is None else "Met" if self.met else "Missed"


def targets(results: Results) -> list[Target]:
    return [*_with_little_teaching(results), *_in_hard_cases(results), *_after_a_shift(results)]


def _with_little_teaching(results: Results) -> Iterator[Target]:
    plan = results.plan
    settled = results.of(plan.settled).final
    case = f"The paper's DQN, untaught, after {plan.settled.dialogues:,} dialogues"
    yield Target(case, "Success 0.78 ± 0.03", _shown(settled, 3), abs(settled.value - 0.78) <= 0.03)

    case, ours = "100 taught turns", results.of(plan.default)
    risk, time, teacher = ours.risk, ours.hitting_time, results.teacher_success(plan.default)
    yield Target(case, "Risk Index ≤ 4", _shown(risk, 2), risk.value <= 4)
    yield Target(case, "Hitting Time ≤ 100", _shown(time, 0), time.value <= 100)
    wanted = f"Final success at most 0.01 below the teacher's {teacher:.3f}"
    yield Target(case, wanted, _shown(ours.final, 3), ours.final.value >= teacher - 0.01)
    name, best = min(results.taught_schemes.items(), key=lambda entry: entry[1].risk.value)
    wanted = f"A tenth of the least risk at 1,000 turns ({name}, {best.risk.text(2)})"
    met = risk.value <= best.risk.value / 10 if risk.value or best.risk.value else None
    yield Target(case, wanted, risk.text(2), met)
    name, best = min(results.taught_schemes.items(), key=lambda entry: entry[1].hitting_time.value)
    wanted = f"A third of the least time at 1,000 turns ({name}, {best.hitting_time.text()})"
    yield Target(case, wanted, time.text(), 3 * time.value < best.hitting_time.value)


def _in_hard_cases(results: Results) -> Iterator[Target]:
    plan = results.plan
    risk = results.of(plan.silent).risk
    yield Target("300 turns, 30% feedback", "Risk Index ≤ 4", _shown(risk, 2), risk.value <= 4)
    weak, erring = map(results.teacher_success, (plan.weak_teacher, plan.erring_teacher))
    for case, setup, least in (
        ("300 turns, 30% feedback", plan.silent, 0.76),
        ("300 turns, ratings 0.94 / 0.57", plan.crowd, 0.75),
        ("The same, with a task check", plan.checked, 0.77),
        (f"300 turns, the rules as teacher (success {weak:.3f})", plan.weak_teacher, 0.77),
        (f"300 turns, a teacher who often errs (success {erring:.3f})", plan.erring_teacher, 0.77),
    ):
        final = results.of(setup).final
        yield Target(case, f"Final success ≥ {least}", _shown(final, 3), final.value >= least)
    untaught = results.of(plan.untaught)
    worst = min(run.final for run in untaught.runs)
    measured = f"lowest {worst:.3f}, mean {untaught.final.text(3)}"
    case = f"No teacher, {len(untaught.runs)} seeds"
    yield Target(case, "No seed ends below 0.70", measured, worst >= 0.70)


def _after_a_shift(results: Results) -> Iterator[Target]:
    for home, setup in results.plan.shifted.items():
        case, live = f"Pre-trained on {home}, live on shifted, 100 turns", results.of(setup)
        frozen, native = live.tests[0, 1], results.teacher_success(setup)
        halfway = (frozen + native) / 2
        wanted = f"Halfway from frozen ({frozen:.3f}) to a policy trained there ({native:.3f})"
        yield Target(case, wanted, _shown(live.final, 3), live.final.value >= halfway)
        curve = moving_success(live.outcomes)
        tested, served = live.tests[1:, 1].min(), curve[min(WINDOW, len(curve)) - 1 :].min()
        measured = f"lowest test {tested:.3f}, lowest {WINDOW} dialogues {served:.3f}"
        met = min(tested, served) >= frozen - 0.03
        yield Target(case, "Never more than 0.03 below frozen", measured, met)


def _shown(estimate: Estimate, decimals: int) -> str:
    return f"{estimate.text(decimals)} ({estimate.interval_text(decimals)})"
