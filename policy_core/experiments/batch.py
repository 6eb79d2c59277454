"""Many runs at once, each kept on disk as it ends so that none is done twice."""

import json
import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from policy_core.experiments.runs import Run, Setup, pipeline_for, run
from policy_core.simulation.teacher import TEACHERS

FORMAT = 1
MOST_WORKERS = 8  # By default. Each holds its own torch.


class Job(NamedTuple):
    setup: Setup
    seed: int


Advance = Callable[[int], None]  # Is told how many more dialogues are done.
Finished = Generator[tuple[Job, Run], None, None]
Runner = Callable[[list[Job], Advance], Finished]


def run_all(
    jobs: Iterable[Job],
    workers: int | Runner | None = None,
    folder: Path | None = None,
    advance: Advance = lambda dialogues: None,
) -> dict[Job, Run]:
    """Each job's run, from `folder` if it is there. `workers` counts processes, or is a cluster."""
    done: dict[Job, Run] = {}
    waiting = []
    for job in (wanted := dict.fromkeys(jobs)):
        if folder is not None and (kept := _read(folder / _file_name(job))):
            done[job] = kept
            advance(job.setup.dialogues)
        else:
            waiting.append(job)
    if waiting:
        runs = workers(waiting, advance) if callable(workers) else _here(waiting, advance, workers)
        with closing(runs):
            for job, result in runs:
                done[job] = result
                if folder is not None:
                    (folder / _file_name(job)).write_text(json.dumps(asdict(result)), "utf-8")
    return {job: done[job] for job in wanted}


def _here(jobs: list[Job], advance: Advance, workers: int | None) -> Finished:
    workers = min(workers or min(os.cpu_count() or 1, MOST_WORKERS), len(jobs))
    if workers <= 1:
        for job in jobs:
            yield job, run(*job, on_dialogue=lambda: advance(1))
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The workers read it as they start.
    # Workers ignore Ctrl-C. This process takes it, and ends them as it leaves the pool.
    with multiprocessing.get_context("spawn").Pool(
        workers, signal.signal, (signal.SIGINT, signal.SIG_IGN)
    ) as pool:
        for job, result in pool.imap_unordered(_work, jobs):
            yield job, result
            advance(job.setup.dialogues)


def _work(job: Job) -> tuple[Job, Run]:
    return job, run(*job)


def _file_name(job: Job) -> str:
    """Named after all that a run is made from, so that one made otherwise is never reused."""
    setup, domain = job.setup, pipeline_for(job.setup.domain).domain
    table = (domain.rows, [(slot.name, slot.values) for slot in domain.slots.values()])
    settings = replace(setup, recipe=setup.full_recipe(), domain=Path())
    digest = sha256(ascii((FORMAT, settings, table)).encode())
    teacher = TEACHERS / f"{setup.teacher or setup.environment.name}.safetensors"
    digest.update(teacher.read_bytes() if teacher.exists() else b"")
    return f"{digest.hexdigest()[:20]}-{job.seed}.json"


def _read(path: Path) -> Run | None:
    try:
        kept = Run(**json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):  # Not begun, or cut off as it was written.
        return None
    return replace(kept, tests=[(time, rate) for time, rate in kept.tests])
