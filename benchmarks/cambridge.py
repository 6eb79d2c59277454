"""GP-SARSA and the HIS tracker beside the DQN and the focus tracker, with simulated users.

python benchmarks/cambridge.py risk | exploration | best | speed | tracker [DOMAIN]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import sys
from dataclasses import replace
from pathlib import Path
from time import process_time

import numpy as np

from policy_core.acting.posterior import Exploring
from policy_core.acting.rules import RulePolicy
from policy_core.domain.folder import BUNDLED_DOMAIN, load_domain
from policy_core.experiments.metrics import risk_index
from policy_core.experiments.runs import Setup, learner_for, run
from policy_core.learning.gp import GpRecipe
from policy_core.simulation.dialogue import trial
from policy_core.simulation.environments import PAPER
from policy_core.teaching.schemes import NO_TEACHING
from policy_core.tracking.trackers import TRACKERS
from policy_core.turn import Pipeline

SEEDS = range(100, 108)
UNTAUGHT = Setup(NO_TEACHING, budget=0, dialogues=1000, test_dialogues=0, final_dialogues=500)
WAYS = {
    "GP, sampling": replace(UNTAUGHT, gp=GpRecipe()),
    "GP, ε = 0.1": replace(UNTAUGHT, gp=GpRecipe(exploring=Exploring(epsilon=0.1))),
}


def spread(values, digits):
    """The mean, and its standard error."""
    error = np.std(values, ddof=1) / len(values) ** 0.5
    return f"{np.mean(values):.{digits}f} ± {error:.{digits}f}"


def compare(setups, seeds=SEEDS):
    print(f"{'':34}Risk Index  Mean by seed   While learning  Final success")
    for name, setup in setups.items():
        runs = [run(setup, seed) for seed in seeds]
        outcomes, finals = [r.outcomes for r in runs], [r.final for r in runs]
        risks = [risk_index(each) for each in outcomes]
        print(
            f"{name:34}{risk_index(outcomes):10.1f}  {spread(risks, 1):13}"
            f"  {spread(np.mean(outcomes, axis=1), 3):14}  {spread(finals, 3)}",
            flush=True,
        )


def risk():
    compare(WAYS | {"The paper's DQN": UNTAUGHT})


def exploration():
    """Eight seeds can't tell the two apart by risk, which all falls in the first dialogues."""
    short = {
        name: replace(setup, dialogues=400, final_dialogues=100) for name, setup in WAYS.items()
    }
    compare(short, range(100, 148))


def best():
    """The default scheme, as the service runs it, with 100 taught turns."""
    taught = Setup(budget=100, dialogues=1000, test_dialogues=0, final_dialogues=500)
    compare(
        {
            f"{learner}, {tracker}": replace(taught, gp=gp, tracker=tracker)
            for learner, gp in (("DQN", None), ("GP", GpRecipe()))
            for tracker in TRACKERS
        }
    )


def speed():
    """CPU time for holding a dialogue and learning from it, refits included."""
    setup = replace(UNTAUGHT, gp=GpRecipe(), dialogues=10_400, final_dialogues=1)
    for seed in SEEDS:
        times, learner = [process_time()], learner_for(setup, seed)
        run(setup, seed, learner, lambda times=times: times.append(process_time()))
        early, late = ((times[at + 400] - times[at - 400]) / 0.8 for at in (1000, 10_000))
        print(
            f"Seed {seed}: {setup.dialogues / (times[-1] - times[0]):.0f} dialogues a CPU-second;"
            f" {early:.2f} ms around dialogue 1,000 and {late:.2f} ms around 10,000"
            f" ({late / early:.2f} times); weights {len(learner.weights()) // 1024} KiB",
            flush=True,
        )


class Timed:
    def __init__(self, tracker):
        self.tracker, self.times = tracker, []

    def update(self, belief, hypotheses):
        started = process_time()
        after = self.tracker.update(belief, hypotheses)
        self.times.append(1000 * (process_time() - started))
        return after


def tracker(folder=BUNDLED_DOMAIN):
    domain = load_domain(Path(folder))
    for name, make in TRACKERS.items():
        pipeline = Pipeline(domain, tracker=(timed := Timed(make(domain))))
        for seed in SEEDS:
            trial(pipeline, PAPER, RulePolicy(pipeline.actions), 100, seed)
        mean, slow = np.mean(timed.times), np.percentile(timed.times, 99)
        print(f"{name}: {mean:.3f} ms a turn, {slow:.3f} at p99, over {len(timed.times):,} turns")


if __name__ == "__main__":
    {job.__name__: job for job in (risk, exploration, best, speed, tracker)}[sys.argv[1]](
        *sys.argv[2:]
    )
