"""One web process with many open dialogues and steady typing, while the worker trains.

python -m benchmarks.capacity [DIALOGUES [TURNS_A_SECOND [SECONDS [DATABASE]]]]
"""

import sys

import numpy as np
import psutil
import uvloop

from benchmarks.serving import (
    cpu_seconds,
    database,
    database_cpu_seconds,
    mebibytes,
    scratch_service,
)
from benchmarks.traffic import SOURCE, traffic
from benchmarks.turns import measure_echo
from tests.support.postgres import Postgres
from tests.support.service import Service


async def measure(
    service: Service, postgres: Postgres | None, dialogues: int, rate: int, seconds: int
) -> None:
    web = psutil.Process(service.process.pid)
    (worker,) = web.children()

    def cpu() -> np.ndarray:
        return np.array([cpu_seconds(web), database_cpu_seconds(postgres), cpu_seconds(worker)])

    async with traffic([service.url], dialogues) as crowd:
        before, version = cpu(), service.status()["latest_version"]
        latencies = 1000 * np.array(await crowd.type_for(seconds, rate))
        spent, memory, still_open, status = (
            cpu() - before,
            mebibytes(web),
            crowd.open,
            service.status(),
        )
        p50, p99 = np.percentile(latencies, [50, 99])
        print(
            f"  {still_open:,} open in {memory:.0f} MiB; {len(latencies) / seconds:.0f} turns a "
            f"second, p50 {p50:.1f} ms, p99 {p99:.1f} ms, worst {latencies.max():.0f} ms; "
            f"{crowd.turned_away} new dialogues turned away\n"
            f"  The worker used {spent[2] / seconds:.0%} of a core, published "
            f"{status['latest_version'] - version} versions, and has "
            f"{status['awaiting_training']} dialogues waiting"
        )
        print_cost("with starts, sockets and ratings", spent, len(latencies))
        crowd.nobody_leaves, before = True, cpu()
        turns = len(await crowd.type_for(seconds / 3, rate))
        print_cost("alone", cpu() - before, turns)


def print_cost(what: str, spent: np.ndarray, turns: int) -> None:
    web, postgres, _ = 1000 * spent / turns
    print(f"  CPU a turn, {what}: {web + postgres:.2f} ms, of which PostgreSQL {postgres:.2f}")


def main(dialogues: str = "5000", rate: str = "500", seconds: str = "60", *names: str) -> None:
    print(f"{dialogues} dialogues, {rate} turns a second for {seconds} s; sentences: {SOURCE}")
    for name in names or ("sqlite", "postgresql"):
        print(f"{name}, on a machine where a bare echo now costs {measure_echo():.3f} ms")
        with database(name) as (postgres, url), scratch_service(url) as service:
            service.start(worker=True)
            uvloop.run(measure(service, postgres, int(dialogues), int(rate), int(seconds)))


if __name__ == "__main__":
    main(*sys.argv[1:])
