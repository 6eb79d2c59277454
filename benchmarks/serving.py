"""What the benchmarks of the running service share."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from random import Random
from typing import Any

import psutil

from policy_core.acts import Act
from policy_core.domain.folder import load_domain
from policy_core.language.loading import word_user_acts
from tests.support.postgres import Postgres, running_postgres
from tests.support.service import Service


@contextmanager
def scratch_service(database_url: str | None = None, **settings: Any) -> Iterator[Service]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Service(folder, database_url, rate_limit=False, **settings)) as service,
    ):
        yield service


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return float(times.user + times.system)


def database_cpu_seconds(postgres: Postgres | None) -> float:
    """Of every PostgreSQL process, living or ended. SQLite's share is in its callers'."""
    if postgres is None:
        return 0.0
    total = sum(postgres.process.cpu_times()[:4])
    for child in postgres.process.children():
        with suppress(psutil.NoSuchProcess):
            total += cpu_seconds(child)
    return float(total)


def mebibytes(process: psutil.Process) -> float:
    return float(process.memory_info().rss / 2**20)


@contextmanager
def database(name: str) -> Iterator[tuple[Postgres | None, str | None]]:
    """The server and an address on it, or neither for "sqlite"."""
    if name == "sqlite":
        yield None, None
    else:
        with running_postgres(durable=True) as postgres:
            yield postgres, postgres.new_database()


def typed_sentences() -> tuple[list[str], str]:
    """Sentences that don't end a dialogue, and where they come from."""
    if corpora := os.environ.get("COMPANION_CORPORA"):
        dialogues = json.loads(Path(corpora, "woz/woz_validate_en.json").read_text())
        turns = [turn for dialogue in dialogues for turn in dialogue["dialogue"]]
        return [turn["transcript"] for turn in turns if turn["turn_label"]], "WOZ validation"
    domain, random = load_domain(), Random(0)
    wishes = [
        tuple(Act("inform", slot, row[slot]) for slot in random.sample(domain.search_slots, size))
        for row in domain.rows
        for size in (1, 2, 3)
    ]
    return [word_user_acts(domain, acts, random) for acts in wishes], "generated"
