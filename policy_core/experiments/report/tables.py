"""The report's tables, as plain rows that go into both the page and a CSV file."""

import csv
import io
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from policy_core.acts import Acts
from policy_core.experiments import published
from policy_core.experiments.metrics import moving_success
from policy_core.experiments.plan import Plan
from policy_core.experiments.report.results import Results
from policy_core.experiments.runs import Setup, learner_for, pipeline_for, run
from policy_core.experiments.summary import Summary, figure
from policy_core.simulation.dialogue import converse
from policy_core.simulation.user import SimulatedUser
from policy_core.teaching.schemes import NO_TEACHING, SCHEMES
from policy_core.teaching.triggers import Triggers
from policy_core.turn import Pending

TRACE_AFTER = 300  # Dialogues of training: the paper's trace is of a half-trained policy too.
TRACE_TRIES = 200
CURVE_STEP = 10


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows((self.columns, *self.rows))
        return text.getvalue()


def risk_table(summaries: dict[str, Summary], papers: dict[str, float]) -> Table:
    rows = [
        (
            name,
            summary.risk.text(1),
            summary.risk.interval_text(1),
            f"{min(summary.risk_by_run):.1f} to {max(summary.risk_by_run):.1f}",
            figure(papers[name], 1),
        )
        for name, summary in summaries.items()
    ]
    return Table(("Scheme", "Risk Index", "95% interval", "Single runs", "Paper"), rows)


def time_table(summaries: dict[str, Summary], papers: dict[str, float]) -> Table:
    columns = ("Scheme", "Hitting Time", "95% interval", "Paper")
    rows = [
        (
            name,
            summary.hitting_time.text(),
            summary.hitting_time.interval_text(),
            figure(papers[name]),
            "never" if summary.crossing is None else figure(summary.crossing),
            summary.final.text(3),
        )
        for name, summary in summaries.items()
    ]
    return Table((*columns, "Lasting crossing", "Final success"), rows)


def paper_tables(results: Results) -> dict[str, Table]:
    return {
        "table-2-risk": risk_table(results.schemes, published.RISK),
        "table-3-hitting-time": time_table(results.schemes, published.HITTING_TIME),
        "table-4-sparse-risk": risk_table(results.sparse, published.SPARSE_RISK),
        "table-4-sparse-hitting-time": time_table(results.sparse, published.SPARSE_HITTING_TIME),
    }


def ablation_table(results: Results) -> Table:
    """Each change beside `default` in the same case, with the seeds paired."""
    rows = []
    cases = set()
    for case, change, without, changed in results.plan.ablations:
        base, summary = results.of(without), results.of(changed)
        label = f"{case}, {without.dialogues:,} dialogues"
        if case not in cases:
            cases.add(case)
            rows.append((label, "default", *_ablation_figures(base), ""))
        gain = summary.mean_of(summary.outcomes.mean(axis=1) - base.outcomes.mean(axis=1))
        difference = f"{gain.text(3)} ({gain.interval_text(3)})"
        rows.append((label, change, *_ablation_figures(summary), difference))
    columns = ("Case", "Change", "Risk Index", "Final success", "Success while learning")
    return Table((*columns, "Against default"), rows)


def _ablation_figures(summary: Summary) -> tuple[str, str, str]:
    return summary.risk.text(1), summary.final.text(3), f"{summary.outcomes.mean():.3f}"


def curves_table(summaries: dict[str, Summary]) -> Table:
    rows: list[Sequence[object]] = []
    for name, summary in summaries.items():
        success, used = moving_success(summary.outcomes), summary.budget_used
        places = range(CURVE_STEP - 1, len(success), CURVE_STEP)
        rows += [(name, n + 1, round(success[n], 4), round(used[n], 1)) for n in places]
    return Table(("scheme", "dialogues", "moving_success", "taught_turns"), rows)


def tests_table(summaries: dict[str, Summary]) -> Table:
    rows = [
        (name, result.seed, time, rate)
        for name, summary in summaries.items()
        for result in summary.runs
        for time, rate in result.tests
    ]
    return Table(("scheme", "seed", "dialogues", "test_success"), rows)


def trace(plan: Plan) -> tuple[str, Table]:
    """The task and the turns of a dialogue that a half-trained, untaught policy fails."""
    setup = Setup(NO_TEACHING, 0, plan.scaled(TRACE_AFTER), test_dialogues=0, final_dialogues=1)
    seed, pipeline = plan.seeds[0], pipeline_for(setup.domain)
    learner, random = learner_for(setup, seed), Random(seed)
    run(setup, seed, learner)
    policy, prognosis = learner.policy(random, greedy=True), Triggers(SCHEMES["EA+FPT"], random)
    rows: list[Sequence[object]] = []

    def note(pending: Pending) -> None:
        decision, situation = pending.decision, pending.observation.situation
        assert decision.q_turn is not None
        heard, score = pending.hypotheses[0]
        move, _ = pipeline.preview(situation, decision.action)
        values = f"{decision.q_turn[decision.action]:.2f}", f"{decision.forecast:.2f}"
        said = _written(user.agenda.said), _written(heard), f"{score:.2f}", _written(move.acts)
        rows.append((len(rows) + 1, *said, *values, "yes" if pending.reasons else "no"))

    for attempt in range(TRACE_TRIES):
        rows.clear()
        user = SimulatedUser(pipeline.domain, setup.environment, random)
        held = converse(pipeline, user, policy, prognosis, note)
        if attempt >= 5 and not held.success and 4 <= len(rows) <= 7:  # FPT's window is full.
            break
    goal = user.goal
    task = f"find {_pairs(goal.constraints.items())}, and ask for {', '.join(goal.requests)}"
    if goal.first_wish:
        task += f", after first trying {_pairs([goal.first_wish])}"
    columns = ("Turn", "User says", "Top hypothesis", "Score", "System", "Q turn", "Q success")
    return task, Table((*columns, "Failure prognosis"), rows)


def _written(acts: Acts) -> str:
    return " ".join(f"{act}({'='.join(filter(None, (slot, value)))})" for act, slot, value in acts)


def _pairs(pairs: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{slot}={value}" for slot, value in pairs)
