"""Commands for crowd studies."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.options import Data, Port, settings_for, store_in
from app.cli.output import JsonFlag, notices, print_json, progress_bar, results
from policy_core.errors import InputError

if TYPE_CHECKING:
    from app.db.store import Store
    from app.services.studies.plans import Study

commands = typer.Typer(help="Run a crowd study from one link.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The study's name.")]
FEWEST_TO_RETRAIN = 20


@commands.command()
def create(
    name: Name,
    data: Data = None,
    port: Port = None,
    tasks: Annotated[int | None, typer.Option(help="For each worker. By default, 5.")] = None,
    quota: Annotated[int | None, typer.Option(help="Places. By default, 300.")] = None,
    code: Annotated[str | None, typer.Option(help="The completion code.")] = None,
    prolific: Annotated[bool, typer.Option("--prolific", help="Prolific's parameters.")] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Add a random and a simulator-trained arm.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Create a study and print its link. The admin pages have the rest of its settings."""
    from app.db.store import open_store
    from app.services.address import served_address
    from app.services.changes import COMMAND_LINE
    from app.services.studies import plans

    given = {"name": name, "tasks": tasks, "quota": quota, "completion_code": code}
    preset = plans.PROLIFIC if prolific else {}
    plan = plans.checked_plan(preset | {k: v for k, v in given.items() if v is not None})
    settings = settings_for(data, port=port)
    with closing(open_store(settings)) as store, store.write() as connection:
        study = plans.create_study(connection, plan, COMMAND_LINE, compare)
        address = served_address(connection, settings)
    link, page = study.platform_link(address), f"{address}/admin/studies/{study.key}"
    if as_json:
        print_json({"link": link, "page": page, "completion_code": plan.completion_code})
        return
    results.print(link)
    if not prolific:
        notices.print("Add ?worker=ID to it for each worker.")
    notices.print(f"Completion code: {plan.completion_code}\nSettings, report and pay: {page}")


@contextmanager
def _study_named(name: str, data: Path | None) -> Iterator[tuple["Store", "Study"]]:
    from app.services.studies.checks import check_study
    from app.services.studies.plans import find_studies

    with store_in(data) as store:
        with store.read() as connection:
            studies = {study.plan.name: study for study in find_studies(connection)}
        if name not in studies:
            known = ", ".join(map(repr, studies)) or "none"
            raise InputError(f"There is no study named {name!r}. The store has: {known}.")
        check_study(store, studies[name].id)
        yield store, studies[name]


@commands.command("report")
def print_report(name: Name, data: Data = None, as_json: JsonFlag = False) -> None:
    """How workers' ratings compare with the task check, for each arm."""
    from app.services.studies.report import ROW_LABELS, in_words, study_report

    with _study_named(name, data) as (store, study), store.read() as connection:
        report = study_report(connection, study)
    if as_json:
        print_json(report)
        return
    if not report["arms"]:
        results.print("No dialogues have finished yet.")
    for arm in report["arms"]:
        who = "simulated workers" if arm["simulated"] else "workers"
        results.print(f"{arm['arm']}: {arm['rated']:,} rated by {who}, {arm['unrated']:,} unrated")
        for row, label in ROW_LABELS.items():
            results.print(f"  {label:<30}{in_words(arm['table'][row])}")


@commands.command()
def retrain(
    name: Name,
    data: Data = None,
    env: Annotated[str, typer.Option(help="The simulated users that judge the result.")] = "paper",
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Runs to average.")] = 5,
    as_json: JsonFlag = False,
) -> None:
    """Retrain off-line on the dialogues where rating and check agree, and on all of them."""
    from app.services.studies.report import rated_episodes
    from policy_core.experiments.offline import agreeing, retrained_success
    from policy_core.simulation.environments import environment_named

    environment = environment_named(env)
    with _study_named(name, data) as (store, study), store.read() as connection:
        pipeline, episodes = rated_episodes(connection, study)
    sets = {"filtered": agreeing(episodes), "unfiltered": episodes}
    if len(sets["filtered"]) < FEWEST_TO_RETRAIN:
        raise InputError(
            f"Rating and check agree in {len(sets['filtered'])} dialogues, "
            f"and retraining needs {FEWEST_TO_RETRAIN}."
        )
    found: dict[str, Any] = {}
    with progress_bar() as progress:
        for label, chosen in sets.items():
            runs = [
                retrained_success(pipeline, chosen, environment, seed)
                for seed in progress.track(range(100, 100 + seeds), description=label.capitalize())
            ]
            found[label] = {"dialogues": len(chosen), "success": fmean(runs), "runs": runs}
    if as_json:
        print_json(found | {"environment": env})
        return
    for label, result in found.items():
        runs_text = ", ".join(f"{run:.3f}" for run in result["runs"])
        results.print(
            f"{label.capitalize():<11}{result['dialogues']:>6,} dialogues: "
            f"{result['success']:.3f} success with simulated users ({runs_text})"
        )
