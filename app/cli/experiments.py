"""Commands that run learning experiments in the simulator."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.output import JsonFlag, print_json, progress_bar, results
from policy_core.errors import InputError

if TYPE_CHECKING:
    from policy_core.experiments.batch import Job, Runner
    from policy_core.experiments.runs import Run

commands = typer.Typer()

MOST_DIALOGUES = 1_000_000
MOST_SEEDS = 1000
LAST_SEED = 2**32
MOST_WORKERS = 256

Seeds = Annotated[int, typer.Option(help="How many runs, each with its own seed.")]
FirstSeed = Annotated[int, typer.Option(help="Seeds 0 to 99 were used for tuning.")]
Workers = Annotated[int | None, typer.Option(help="Processes to use. By default, one a core.")]
ClusterAddress = Annotated[
    str | None,
    typer.Option(metavar="tcp://HOST:PORT", help="Run on this Dask scheduler's workers."),
]


class LearnerName(StrEnum):
    DQN = "dqn"
    GP = "gp"
    RULES = "rules"


class TrackerName(StrEnum):
    FOCUS = "focus"
    HIS = "his"


@commands.command()
def simulate(
    env: Annotated[str, typer.Option(help="paper, typed or shifted.")] = "paper",
    learner: Annotated[LearnerName, typer.Option(help="What holds the dialogues.")] = (
        LearnerName.DQN
    ),
    tracker: Annotated[TrackerName, typer.Option(help="The belief tracker.")] = TrackerName.FOCUS,
    scheme: Annotated[
        str, typer.Option(help="default, none, or one of the paper's, such as EAPC+SUT.")
    ] = "default",
    budget: Annotated[int, typer.Option(help="The most turns that the teacher teaches.")] = 1000,
    feedback_rate: Annotated[float, typer.Option(help="The share of users who rate.")] = 1.0,
    crowd_ratings: Annotated[
        bool, typer.Option(help="Users say yes to 94% of successes and 57% of failures.")
    ] = False,
    task_check: Annotated[
        bool, typer.Option(help="Check each rating against the user's set task.")
    ] = False,
    rule_teacher: Annotated[bool, typer.Option(help="The rule policy is the teacher.")] = False,
    teacher_errors: Annotated[
        float, typer.Option(help="The share of the teacher's answers that are random.")
    ] = 0.0,
    pretrain: Annotated[
        str | None, typer.Option(help="Pre-train in this environment first.")
    ] = None,
    dialogues: Annotated[int, typer.Option(help="Dialogues in each run.")] = 3000,
    seeds: Seeds = 1,
    first_seed: FirstSeed = 100,
    domain: Annotated[Path | None, typer.Option(help="A domain's folder.")] = None,
    workers: Workers = None,
    cluster: ClusterAddress = None,
    as_json: JsonFlag = False,
) -> None:
    """Learn from simulated users and a simulated teacher, and measure the risk and the time."""
    _check_range("--budget", budget, 0, 20 * MOST_DIALOGUES)
    _check_range("--feedback-rate", feedback_rate, 0, 1)
    _check_range("--teacher-errors", teacher_errors, 0, 1)
    _check_range("--dialogues", dialogues, 1, MOST_DIALOGUES)
    if pretrain is not None and learner is LearnerName.RULES:
        raise InputError("--pretrain needs a learner that learns, and the rule policy does not.")
    seed_range = _prepare(seeds, first_seed, workers)
    runner = workers if cluster is None else _cluster_at(cluster, workers)

    from dataclasses import replace

    from policy_core.domain.folder import BUNDLED_DOMAIN
    from policy_core.experiments.batch import Job
    from policy_core.experiments.metrics import risk_index
    from policy_core.experiments.runs import Setup, pipeline_for
    from policy_core.experiments.summary import Summary, figure
    from policy_core.learning.gp import GpRecipe
    from policy_core.simulation.environments import (
        CROWD_RATERS,
        RELIABLE_RATERS,
        environment_named,
    )
    from policy_core.teaching.schemes import scheme_named

    raters = CROWD_RATERS if crowd_ratings else RELIABLE_RATERS
    setup = Setup(
        scheme_named(scheme),
        budget,
        dialogues,
        environment_named(env),
        replace(raters, feedback_rate=feedback_rate),
        task_check=task_check,
        teacher="rules" if rule_teacher else None,
        teacher_error_rate=teacher_errors,
        pretrained_on=None if pretrain is None else environment_named(pretrain),
        learns=learner is not LearnerName.RULES,
        gp=GpRecipe() if learner is LearnerName.GP else None,
        tracker=tracker.value,
        domain=domain or BUNDLED_DOMAIN,
    )
    pipeline_for(setup.domain)  # A bad domain is refused here, before any worker starts.
    jobs = [Job(setup, seed) for seed in seed_range]
    done = _run_with_progress(jobs, runner)
    summary = Summary([done[job] for job in jobs])
    risk, time = risk_index(summary.outcomes), summary.fit.hitting_time()
    if as_json:
        runs = [
            {name: getattr(run, name) for name in ("seed", "outcomes", "tests", "teacher_turns")}
            for run in summary.runs
        ]
        print_json(
            {
                "environment": f"{setup.environment.name}-v{setup.environment.version}",
                "learner": learner.value,
                "tracker": tracker.value,
                "scheme": setup.scheme.name,
                "budget": budget,
                "runs": runs,
                "risk_index": risk,
                "risk_index_by_run": summary.risk_by_run,
                "hitting_time": time,
                "lasting_crossing": summary.crossing,
                "final_success": summary.final.value,
            }
        )
        return
    risks, finals = summary.risk_by_run, summary.test_rates[:, -1]
    fitted = "dialogues until the curve fitted to the tests reaches 0.70"
    if time is None:
        fitted = "unacceptably large time: the curve fitted to the tests levels off under 0.70"
    crossing = "none  (the last test is under 0.70)"
    if summary.crossing is not None:
        crossing = f"{summary.crossing:,}  (every test from this dialogue on reaches 0.70)"
    results.print(
        f"{seeds} x {dialogues:,} dialogues with simulated users on {setup.environment.name}\n"
        f"Risk Index        {risk:.1f}  (single runs: {min(risks):.1f} to {max(risks):.1f})\n"
        f"Hitting Time      {figure(time)}  ({fitted})\n"
        f"Lasting crossing  {crossing}\n"
        f"Final success     {finals.mean():.3f}  "
        f"(single runs: {finals.min():.3f} to {finals.max():.3f})\n"
        f"Taught turns      {summary.teacher_turns:,.0f}"
    )


@commands.command()
def reproduce(
    out: Annotated[Path, typer.Option(help="The folder for the report, its CSVs and its runs.")],
    seeds: Seeds = 8,
    first_seed: FirstSeed = 100,
    scale: Annotated[
        float, typer.Option(help="Shorten every run to this share of its length, for a trial.")
    ] = 1.0,
    workers: Workers = None,
    cluster: ClusterAddress = None,
    as_json: JsonFlag = False,
) -> None:
    """Repeat the experiments of Chang et al. 2017, and ours. Run it again to resume."""
    _check_range("--scale", scale, 0.001, 10)
    seed_range = _prepare(seeds, first_seed, workers)
    runner = workers if cluster is None else _cluster_at(cluster, workers)

    from policy_core.experiments.plan import Plan

    try:
        (out / "runs").mkdir(parents=True, exist_ok=True)
    except OSError as fault:
        raise InputError(f"Cannot write to {out}: {fault.strerror}.") from fault
    plan = Plan(seed_range, scale)
    done = _run_with_progress(plan.jobs(), runner, out / "runs")

    from policy_core.experiments.report.page import write_report

    with progress_bar() as bar:
        writing = bar.add_task("Report", total=1)
        report = write_report(plan, done, out)
        bar.advance(writing)
    if as_json:
        print_json({"report": str(report), "runs": len(done)})
    else:
        results.print(f"The report is at {report}")


def _check_range(option: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise InputError(f"{option} must be from {lowest:,} to {highest:,}, not {value}.")


def _prepare(seeds: int, first_seed: int, workers: int | None) -> range:
    _check_range("--seeds", seeds, 1, MOST_SEEDS)
    _check_range("--first-seed", first_seed, 0, LAST_SEED)
    if workers is not None:
        _check_range("--workers", workers, 1, MOST_WORKERS)
    # Read as NumPy loads. Threads only slow down matrices as small as ours.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return range(first_seed, first_seed + seeds)


def _cluster_at(address: str, workers: int | None) -> "Runner":
    if workers is not None:
        raise InputError("Give --workers or --cluster, not both. A cluster uses all its workers.")
    try:
        from policy_core.experiments.cluster import Cluster
    except ModuleNotFoundError as missing:
        raise InputError(
            f"--cluster needs {missing.name}. In Companion's folder: pip install '.[cluster]'"
        ) from None
    return Cluster(address)


def _run_with_progress(
    jobs: "list[Job]", workers: "int | Runner | None", folder: Path | None = None
) -> "dict[Job, Run]":
    from policy_core.experiments.batch import run_all

    with progress_bar() as bar:
        task = bar.add_task("Dialogues", total=sum(job.setup.dialogues for job in set(jobs)))
        try:
            return run_all(jobs, workers, folder, lambda count: bar.advance(task, count))
        except InputError:  # Leave only the line that says why.
            bar.live.transient = bar.disable = True
            bar.live.stop()
            raise
