"""The command that tests a saved policy at a range of error rates."""

from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import Data, store_in
from app.cli.output import JsonFlag, print_json, progress_bar, results
from policy_core.errors import InputError

if TYPE_CHECKING:
    from policy_core.turn import Pipeline

commands = typer.Typer()

RATES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6)


@commands.command()
def sweep(
    data: Data = None,
    arm: Annotated[str | None, typer.Option(help="By default, the main arm.")] = None,
    version: Annotated[int | None, typer.Option(help="By default, the one in service.")] = None,
    policy: Annotated[Path | None, typer.Option(help="A policy's file, instead of an arm.")] = None,
    domain: Annotated[Path | None, typer.Option(help="The domain of that file.")] = None,
    tracker: Annotated[str | None, typer.Option(help="focus or his. By default, its own.")] = None,
    env: Annotated[str, typer.Option(help="Whose habits: paper, typed or shifted.")] = "paper",
    rate: Annotated[list[float] | None, typer.Option(help="From 0 to 0.7. Repeat it.")] = None,
    dialogues: Annotated[int, typer.Option(help="At each rate.")] = 1000,
    seed: int = 100,
    as_json: JsonFlag = False,
) -> None:
    """Test a saved policy on simulated users, at each of several semantic error rates."""
    from policy_core.acting.weights import load_policy
    from policy_core.domain.folder import BUNDLED_DOMAIN, load_domain
    from policy_core.domain.tables import read_bytes
    from policy_core.experiments.sweep import HIGHEST_RATE, measure
    from policy_core.simulation.environments import environment_named
    from policy_core.tracking.trackers import DEFAULT_TRACKER, tracker_named
    from policy_core.turn import Pipeline

    rates, environment = rate or RATES, environment_named(env)
    if not all(0 <= each <= HIGHEST_RATE for each in rates):
        raise InputError(f"--rate must be from 0 to {HIGHEST_RATE}.")
    if not 1 <= dialogues <= 100_000:
        raise InputError(f"--dialogues must be from 1 to 100,000, not {dialogues}.")
    if policy is None:
        if domain is not None:
            raise InputError("--domain goes with --policy. An arm has its own domain.")
        pipeline, weights = _stored(data, arm, version, tracker)
    elif arm is not None or version is not None:
        raise InputError("Give either --policy or --arm and --version, not both.")
    else:
        table, weights = load_domain(domain or BUNDLED_DOMAIN), read_bytes(policy)
        pipeline = Pipeline(table, tracker=tracker_named(tracker or DEFAULT_TRACKER, table))
    tested = load_policy(weights, pipeline.actions, Random(seed), greedy=True)
    with progress_bar() as bar:
        points = [
            measure(pipeline, environment, tested, each, dialogues, seed)
            for each in bar.track(rates, description="Error rates")
        ]
    if as_json:
        print_json({"dialogues": dialogues, "points": [point._asdict() for point in points]})
        return
    results.print(f"{dialogues:,} dialogues with simulated users at each rate")
    if tested.decide(pipeline.observe(pipeline.opening)).chooser == "rules":
        results.print("This version has not learned yet, so these are the rule policy's figures.")
    results.print("Error rate  Success  95% interval    Reward  Turns")
    for p in points:
        results.print(
            f"{p.error_rate:10.0%}  {p.success:7.3f}  {p.low:.3f} to {p.high:.3f}"
            f"  {p.reward:6.1f}  {p.turns:5.1f}"
        )


def _stored(
    data: Path | None, arm: str | None, version: int | None, tracker: str | None
) -> "tuple[Pipeline, bytes]":
    from sqlalchemy import select

    from app.db.tables import policy_versions
    from app.services.domains import load_stored_domain
    from app.services.lines import active_line, line_named
    from policy_core.tracking.trackers import tracker_named
    from policy_core.turn import Pipeline

    with store_in(data) as store, store.read() as connection:
        line = active_line(connection) if arm is None else line_named(connection, arm)
        if line is None:
            raise InputError("This store has no policy yet.")
        number = line.serving_version if version is None else version
        kept = select(policy_versions.c.weights).filter_by(policy_id=line.id, number=number)
        weights = connection.scalar(kept) if 0 <= number <= line.latest_version else None
        if weights is None:
            raise InputError(f"{line.name} has no version {number}.")
        domain = load_stored_domain(connection, line.domain_id)
    return Pipeline(domain, tracker=tracker_named(tracker or line.tracker, domain)), weights
