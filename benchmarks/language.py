"""Measures language and domains: `python -m benchmarks.language [DOMAIN_FOLDER ...]`.

Prints CPU times beside their floors, and how often the rule policy succeeds with simulated users
who type sentences that the parser was not fitted on.
"""

import csv
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random

from benchmarks.held_out_user import held_out_words
from policy_core.acting.rules import RulePolicy
from policy_core.acts import Acts, Hypothesis, Transcript
from policy_core.domain.folder import BUNDLED_DOMAIN, load_domain
from policy_core.domain.importer import import_table
from policy_core.domain.text import tokens
from policy_core.language.loading import load_parser, load_speaker
from policy_core.simulation.environments import TYPED
from policy_core.simulation.user import SimulatedUser
from policy_core.turn import Pipeline

FIRST_SEED = 1000  # Seeds below 100 are for tuning.
DIALOGUES = 1000
# Users who digress sometimes leave at random, which says nothing about understanding.
USERS = replace(TYPED, habits=replace(TYPED.habits, digresses=0.0))
SYLLABLES = ["ba", "den", "fi", "gor", "hal", "ke", "lu", "mon", "nor", "pe", "ras", "tu", "vin"]

Turn = tuple[str, Acts, str]  # What the user typed, what they meant, and the reply.


def pipeline_for(folder: Path) -> Pipeline:
    domain = load_domain(folder)
    return Pipeline(domain, load_parser(domain, folder), load_speaker(domain))


def converse(pipeline: Pipeline, seed: int, typed: bool = True) -> tuple[bool, list[Turn]]:
    """One simulated user's dialogue with the rule policy. Untyped, their acts arrive as meant."""
    user = SimulatedUser(pipeline.domain, USERS, Random(seed))
    policy, typing = RulePolicy(pipeline.actions), Random(f"words {seed}")
    belief, turns, ending = pipeline.opening, [], None
    acts = user.agenda.respond(belief.last_acts)
    while acts is not None and ending is None:
        text = held_out_words(pipeline.domain, acts, typing)
        heard = (
            pipeline.understand(belief, [Transcript(text)]) if typed else [Hypothesis(acts, 1.0)]
        )
        outcome = pipeline.finish(pipeline.begin(belief, heard, policy))
        turns.append((text, acts, outcome.text))
        belief, ending = outcome.belief, outcome.ending
        acts = user.agenda.respond(outcome.move.acts)
    return user.succeeded, turns


def success_rate(pipeline: Pipeline, seeds: range, typed: bool = True) -> float:
    return sum(converse(pipeline, seed, typed)[0] for seed in seeds) / len(seeds)


def cpu_seconds(work: Callable[[], object], runs: int = 1) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(runs))


def write_restaurants(path: Path, rows: int) -> None:
    """The bundled table, repeated under new names to any length."""
    random, bundled = Random(0), load_domain().rows
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(max(bundled, key=len)))
        writer.writeheader()
        for number in range(rows):
            name = " ".join("".join(random.choices(SYLLABLES, k=3)).title() for _ in range(2))
            writer.writerow({**bundled[number % len(bundled)], "name": name})


def turn_seconds(pipeline: Pipeline) -> float:
    """Understanding, tracking, deciding and wording, without the simulated user's own time."""
    scripts = [converse(pipeline, seed)[1] for seed in range(FIRST_SEED, FIRST_SEED + 300)]
    policy = RulePolicy(pipeline.actions)

    def replay() -> None:
        for script in scripts:
            belief = pipeline.opening
            for text, _, _ in script:
                heard = pipeline.understand(belief, [Transcript(text)])
                belief = pipeline.finish(pipeline.begin(belief, heard, policy)).belief

    return cpu_seconds(replay, 3) / sum(map(len, scripts))


def report_domain(folder: Path) -> None:
    pipeline, seeds = pipeline_for(folder), range(FIRST_SEED, FIRST_SEED + DIALOGUES)
    texts = [text for seed in seeds[:300] for text, _, _ in converse(pipeline, seed)[1]]
    fresh = pipeline_for(folder)  # With no spelling corrections cached.
    parse = cpu_seconds(lambda: [fresh.understand(fresh.opening, [Transcript(t)]) for t in texts])
    floor = cpu_seconds(lambda: [tokens(text) for text in texts])
    print(
        f"{folder.name}: success {success_rate(pipeline, seeds):.3f} typed,"
        f" {success_rate(pipeline, seeds, typed=False):.3f} with no parser in between;"
        f" parse {parse / len(texts) * 1000:.3f} ms, {parse / floor:.0f} times tokenising"
    )


def report_size(scratch: Path, rows: int) -> float:
    table, folder = scratch / f"restaurants-{rows}.csv", scratch / str(rows)
    write_restaurants(table, rows)
    importing = cpu_seconds(lambda: import_table(table, folder))
    floor = cpu_seconds(lambda: list(csv.reader(table.read_text("utf-8").splitlines())))
    loading = cpu_seconds(lambda: pipeline_for(folder))
    turn = turn_seconds(pipeline_for(folder))
    print(
        f"{rows:,} rows: import {importing:.2f} s ({importing / floor:.0f} times reading the CSV),"
        f" load {loading:.2f} s, turn {turn * 1000:.3f} ms"
    )
    return turn


def main() -> None:
    for folder in map(Path, sys.argv[1:] or [BUNDLED_DOMAIN]):
        report_domain(folder)
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (report_size(Path(scratch), rows) for rows in (110, 50_000))
    print(f"A turn on 50,000 rows costs {large / small:.2f} times a turn on 110")


if __name__ == "__main__":
    main()
