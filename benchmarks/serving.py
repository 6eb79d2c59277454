"""What the benchmarks of the running service share."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from typing import Any

import psutil

from policy_core.acts import Act
from policy_core.domain.folder import load_domain
from policy_core.language.loading import word_user_acts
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
