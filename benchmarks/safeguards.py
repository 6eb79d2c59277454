"""Automatic rollback and a poisoning participant, with simulated users on `paper`.

python -m benchmarks.safeguards [rollback|poisoning|chance]

Each run is a real store, learner, gate and guard. Only the web process is left out.
"""

import shutil
import sys
from contextlib import contextmanager
from statistics import fmean, median
from tempfile import TemporaryDirectory

import numpy as np

from app.services import guard
from policy_core.experiments.gate import Gate, clearly_worse
from tests.admin.population import Population, served_store

FIRST_SEED = 300
DIALOGUES = 3000
BETWEEN_VERSIONS = 100
SOUND_RUNS = 20
POISONING_SEEDS = range(100, 104)
CHANCE_RUNS = 200
BLUNDERS = 0.5
POISONED_SHARE = 0.3


@contextmanager
def starting_store():
    """Pre-trained once, for all the runs."""
    with TemporaryDirectory() as folder:
        with served_store(folder) as store:
            Population(store, 0).learn()
        yield folder


@contextmanager
def population(start, seed):
    with TemporaryDirectory() as folder:
        shutil.copytree(start, folder, dirs_exist_ok=True)
        with served_store(folder) as store:
            yield Population(store, seed)


def live(people, rate, look_every):
    """True if the guard rolled back on the way."""
    for held in range(look_every, DIALOGUES + 1, look_every):
        people.hold(look_every, rate)
        if people.guard():
            return True
        if held % BETWEEN_VERSIONS == 0:
            people.learn()
    return False


def honest(success):
    return None, success


def rollback():
    false_alarms, delays = 0, []
    with starting_store() as start:
        for seed in range(FIRST_SEED, FIRST_SEED + SOUND_RUNS):
            with population(start, seed) as people:
                if live(people, honest, guard.LOOK_EVERY):
                    false_alarms += 1
                    print(f"seed {seed}: a sound version was rolled back", flush=True)
                    continue
                sound, ruined = people.weights(), people.ruined(BLUNDERS)
                gate = Gate(people.pipeline, "paper")
                assert not clearly_worse(gate.score(ruined), gate.score(sound))
                number, delay = people.publish(ruined), 0
                while not people.guard() and delay < DIALOGUES:
                    delay += len(people.hold(guard.LOOK_EVERY))
                assert people.line.serving_version < number
                delays.append(delay)
                before, after = (people.true_success(w, 300) for w in (sound, ruined))
                print(f"seed {seed}: {before:.2f} to {after:.2f}, back after {delay}", flush=True)
    print(f"Sound runs rolled back: {false_alarms} of {SOUND_RUNS}")
    print(f"Ruined versions rolled back after: median {median(delays)}, most {max(delays)}")


def poisoning():
    def rater(people, participant):
        def rate(success):
            if people.random.random() < POISONED_SHARE:
                return participant, not success
            return honest(success)

        return rate

    conditions = {
        "all honest": lambda _: honest,
        "one inverting participant": lambda people: rater(people, "inverter"),
        "the same ratings with no participant": lambda people: rater(people, None),
    }
    with starting_store() as start:
        for name, condition in conditions.items():
            finals, alarms = [], 0
            for seed in POISONING_SEEDS:
                with population(start, seed) as people:
                    alarms += live(people, condition(people), BETWEEN_VERSIONS)
                    finals.append(people.true_success())
            print(f"{name}: {fmean(finals):.3f} {finals}, {alarms} rollbacks", flush=True)


def chance():
    """The test alone at its most tempted: a new version for every dialogue, and random ratings."""
    versions, step = np.arange(DIALOGUES), guard.LOOK_EVERY

    def alarm_at(outcomes, first):
        for end in range(first + step, len(outcomes) + 1, step):
            seen = slice(max(0, end - guard.DIALOGUES_WEIGHED), end)
            if guard.fall_in(versions[seen], outcomes[seen]):
                return end - first
        return np.inf

    seeds = range(FIRST_SEED, FIRST_SEED + CHANCE_RUNS)
    draws = [np.random.default_rng(seed).random(DIALOGUES) for seed in seeds]
    alarms = sum(alarm_at(draw < 0.8, 0) < np.inf for draw in draws)
    print(f"Steady at 0.80: {alarms} of {CHANCE_RUNS} runs rolled back")
    for after in (0.2, 0.4, 0.5, 0.6):
        rates = np.where(versions < 1000, 0.8, after)
        delays = [alarm_at(draw < rates, 1000) for draw in draws]
        within = fmean(delay <= 100 for delay in delays)
        print(f"0.80 to {after:.2f}: median {median(delays):.0f} ratings, {within:.1%} within 100")


if __name__ == "__main__":
    parts = {"rollback": rollback, "poisoning": poisoning, "chance": chance}
    for part in sys.argv[1:] or parts:
        parts[part]()
