"""Every route and command on a store and on one ten times its size, and the ratio of their times.

python -m benchmarks.growth [sqlite|postgresql] [--turns N] [--only routes|commands]

`companion move` is a restore, and the commands left out use no store.
The two services take turns, so that whatever else the machine does falls on both.
"""

import argparse
import subprocess
from contextlib import ExitStack
from subprocess import DEVNULL, PIPE

from sqlalchemy import func, select

from app.db.tables import policies
from benchmarks.serving import database
from benchmarks.stores import STUDY, filled_service
from benchmarks.tour import SETTINGS, TABLE, Tour
from tests.support.service import COMPANION, eventually

ROUNDS = 7


def time_routes(tours):
    for _ in range(ROUNDS):
        for tour in tours:
            tour.go_round()
    for tour in tours:
        tour.go_once()
    assert not tours[0].missed(), f"The tour leaves out {sorted(tours[0].missed())}"


def run(tour, name, *more):
    command = [COMPANION, *name.split(), *more]
    with tour.timing(f"companion {name}"):
        done = subprocess.run(command, env=tour.service.environment, stdout=DEVNULL, stderr=PIPE)
    assert done.returncode == 0, done.stderr


def time_commands(tour):
    folder, person = tour.service.data, tour.values["participant_id"]
    for name, *more in (
        ["status"],
        ["migrate"],
        ["health", "--port", str(tour.service.port)],
        ["sweep --dialogues 1"],
        ["invite"],
        ["study create", "Another"],
        ["study report", STUDY],
        ["study retrain", STUDY, "--seeds", "1"],
        ["export --participant", person],
        ["export"],
        ["backup", folder / "backup.db"],
        ["restore", folder / "backup.db", "--replace"],
        ["forget", person, "--yes"],
    ):
        run(tour, name, *more)
    with tour.timing("companion worker, until it reports"):
        worker = tour.service.start_worker()
        eventually(lambda: tour.service.rows(select(func.max(policies.c.worker_seen_at)))[0][0])
    worker.kill()


def time_start_up(tour):
    """These use no store."""
    out = tour.service.data / "cottages"
    run(tour, "--help")
    run(tour, "domain import", TABLE, "--out", out)
    run(tour, "domain check", out)
    run(tour, "simulate --learner rules --dialogues 1 --seeds 1")


def report(small, large):
    print(f"{'small':>9}{'tenfold':>9}{'ratio':>7}  (ms, the least of each call's times)")
    rows = [
        (min(large.seconds[name]) / min(times), min(times), min(large.seconds[name]), name)
        for name, times in small.seconds.items()
        if name in large.seconds
    ]
    for ratio, before, after, name in sorted(rows, reverse=True):
        print(f"{1000 * before:9.1f}{1000 * after:9.1f}{ratio:7.1f}  {name}")
    for name in sorted(small.seconds.keys() - large.seconds.keys()):
        print(f"{1000 * min(small.seconds[name]):9.1f}{'':16}  {name}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("database", nargs="?", choices=("sqlite", "postgresql"), default="sqlite")
    parser.add_argument("--turns", type=int, default=20_000, help="in the small store")
    parser.add_argument("--only", choices=("routes", "commands"))
    options = parser.parse_args()
    with database(options.database) as (postgres, _), ExitStack() as stack:
        tours = []
        for turns in (options.turns, 10 * options.turns):
            tour = Tour(stack.enter_context(filled_service(postgres, turns, **SETTINGS)))
            with tour.timing("companion serve, until it answers"):
                counts = tour.service.start().status()
            print(
                f"{options.database}: {counts['turns']:,} turns, {counts['dialogues']:,} dialogues"
            )
            tours.append(tour)
        if options.only != "commands":
            time_routes(tours)
        if options.only != "routes":
            time_start_up(tours[0])
            for tour in tours:
                time_commands(tour)
        report(*tours)


if __name__ == "__main__":
    main()
