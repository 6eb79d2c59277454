"""Runs on a Dask cluster. Its workers need this same Companion, and none of our files."""

import logging
import pickle
import platform
import re
import secrets
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Any

from distributed import Client, KilledWorker, get_worker
from threadpoolctl import threadpool_limits

from policy_core.domain.folder import DOMAIN_FILE, TABLE_FILE
from policy_core.errors import InputError
from policy_core.experiments.batch import Advance, Finished, Job
from policy_core.experiments.runs import pipeline_for, run

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 10
LOST_WORKERS_SECONDS = 300  # A batch queue may take that long to replace them.
REPORT_SECONDS = 0.5
LOOK_SECONDS = 0.25


def _describe_release() -> str:
    """All that a run's numbers depend on. A version number alone would miss an edited checkout."""
    digest, core = sha256(), Path(__file__).parents[1]
    for file in sorted(core.rglob("*")):
        if file.suffix in (".py", ".safetensors"):
            digest.update(file.read_bytes())
    python = ".".join(platform.python_version_tuple()[:2])
    numpy, torch = (version(name).partition("+")[0] for name in ("numpy", "torch"))
    ours = f"{version('companion-teaching')} ({digest.hexdigest()[:8]})"
    return f"Companion {ours} with Python {python}, NumPy {numpy} and torch {torch}"


# Taken on loading, so that a worker that was upgraded but not restarted is still the old one.
RELEASE = _describe_release()
_one_at_a_time = Lock()  # Threads would gain nothing, and be charged each other's CPU time.


@dataclass(frozen=True)
class Cluster:
    """Give one to `run_all` as its workers."""

    address: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"((tcp|tls)://)?[^/\s]+:\d{1,5}", self.address):
            raise InputError(f"{self.address!r} is no scheduler's address, as tcp://host:8786 is.")

    def __call__(self, jobs: list[Job], advance: Advance) -> Finished:
        with self._connected() as client:
            with suppress(TimeoutError):
                client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
            if not client.nthreads():
                raise InputError(
                    f"The cluster has no workers. Start one: dask worker {self.address}"
                )
            for refusal in filter(None, client.run(_task(), on_error="ignore").values()):
                raise InputError(refusal)
            yield from self._share_out(client, jobs, advance)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        # Dask reports at length what we say in a line.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="distributed")
            try:
                client = Client(self.address, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, RuntimeError) as error:
                cause = str(error).partition("\n")[0].rstrip(".")
                raise InputError(f"Cannot reach a scheduler at {self.address}: {cause}.") from None
            try:
                yield client
            except KilledWorker:
                raise InputError(
                    "Each worker that took one run died. Give them more memory."
                ) from None
            except (OSError, CancelledError):
                raise InputError(f"Lost the scheduler at {self.address}.") from None
            finally:
                client.close()  # The scheduler then cancels what is left.

    def _share_out(self, client: Any, jobs: list[Job], advance: Advance) -> Finished:
        topic, task = f"companion-{secrets.token_hex(8)}", _task()
        counts = [0] * len(jobs)  # Of dialogues done.

        def note(event: tuple[float, tuple[int, int]]) -> None:
            _, (number, count) = event
            counts[number] = max(counts[number], count)

        client.subscribe_topic(topic, note)
        folders = {job.setup.domain for job in jobs}
        domains = {folder: client.submit(bytes, _packed(folder)) for folder in folders}
        running = {}
        for number, job in enumerate(jobs):
            order = pickle.dumps((job, topic, number))
            future = client.submit(task, order, domains[job.setup.domain], key=f"{topic}-{number}")
            running[future] = number
        told, staffed_at = 0, time.monotonic()
        while running:
            time.sleep(LOOK_SECONDS)
            for future in [future for future in running if future.done()]:
                number, answer = running.pop(future), future.result()
                if isinstance(answer, str):
                    raise InputError(answer)
                counts[number] = jobs[number].setup.dialogues
                yield jobs[number], pickle.loads(answer)
            advance((total := sum(counts)) - told)
            told = total
            if client.nthreads():
                staffed_at = time.monotonic()
            elif time.monotonic() - staffed_at > LOST_WORKERS_SECONDS:
                raise InputError(f"{self.address} has lost all of its workers.")


def _packed(folder: Path) -> bytes:
    return pickle.dumps({name: (folder / name).read_bytes() for name in (DOMAIN_FILE, TABLE_FILE)})


def _task() -> Callable[..., bytes | str | None]:
    """What a worker calls. It answers with a refusal in words, or else carries out any order.

    A nested function travels as code, and the rest as bytes. So the scheduler needs no Companion,
    and a worker with the wrong one can say so, even if it joins late.
    """
    wanted = RELEASE

    def task(*order: bytes) -> bytes | str | None:
        try:
            from policy_core.experiments import cluster
        except ImportError:
            found = "no Companion that can serve a cluster"
        else:
            if (found := cluster.RELEASE) == wanted:
                return cluster.carry_out(*order) if order else None
        return f"A worker on {platform.node()} has {found}, and this is {wanted}. They must match."

    return task


def carry_out(order: bytes, domain: bytes) -> bytes:
    job, topic, number = pickle.loads(order)
    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    count, reported_at = 0, time.monotonic()

    def on_dialogue() -> None:
        nonlocal count, reported_at
        if state.state == "cancelled":  # Dask can't stop a task that has begun.
            raise CancelledError
        count += 1
        if time.monotonic() - reported_at > REPORT_SECONDS:
            reported_at = time.monotonic()
            worker.log_event(topic, (number, count))

    with _one_at_a_time, threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        for name, content in pickle.loads(domain).items():
            Path(folder, name).write_bytes(content)
        try:
            setup = replace(job.setup, domain=Path(folder))
            return pickle.dumps(run(setup, job.seed, on_dialogue=on_dialogue))
        finally:
            pipeline_for.cache_clear()  # A worker outlives many commands.
