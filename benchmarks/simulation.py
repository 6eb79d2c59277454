"""Simulated dialogues per CPU-second, beside the simulated users alone as a floor.

python -m benchmarks.simulation [DOMAIN_FOLDER]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import resource
import sys
import time
from dataclasses import replace
from pathlib import Path
from random import Random

from policy_core.acting.rules import RulePolicy
from policy_core.domain.folder import BUNDLED_DOMAIN
from policy_core.experiments.gate import Gate
from policy_core.experiments.pretraining import pretrain
from policy_core.experiments.runs import Setup, learner_for, pipeline_for, run
from policy_core.simulation.dialogue import converse
from policy_core.simulation.environments import PAPER
from policy_core.simulation.user import SimulatedUser
from policy_core.teaching.schemes import NO_TEACHING, SCHEMES

DIALOGUES = 2000


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def users_alone(pipeline):
    """The users and the error model, hearing recorded system turns: no tracker and no policy."""
    rules, scripts = RulePolicy(pipeline.actions), []
    for number in range(DIALOGUES):
        scripts.append([])
        converse(
            pipeline,
            SimulatedUser(pipeline.domain, PAPER, Random(number)),
            rules,
            adviser=lambda turn: scripts[-1].append(turn.observation.situation.belief.last_acts),
        )

    def replay():
        for number, script in enumerate(scripts):
            user = SimulatedUser(pipeline.domain, PAPER, Random(number))
            for system_acts in script:
                user.respond(system_acts)

    return cpu_seconds(replay)


def main():
    domain = Path(sys.argv[1]) if len(sys.argv) > 1 else BUNDLED_DOMAIN
    pipeline = pipeline_for(domain)
    base = Setup(dialogues=DIALOGUES, test_dialogues=0, final_dialogues=1, domain=domain)
    run(replace(base, dialogues=5), 0)  # Loads torch.
    floor = users_alone(pipeline)
    costs = {"simulated users alone": floor}
    for name, setup in {
        "rule policy": replace(base, learns=False),
        "paper's DQN learning, untaught": replace(base, scheme=NO_TEACHING),
        "paper's DQN learning, EAPC+SUT": replace(base, scheme=SCHEMES["EAPC+SUT"]),
        "default learning, 100 turns": replace(base, budget=100),
    }.items():
        costs[name] = run(setup, 0).cpu_seconds
    for name, seconds in costs.items():
        print(f"{name:32} {DIALOGUES / seconds:7,.0f} a CPU-second {seconds / floor:5.1f} x floor")

    learner, gate = learner_for(base, 0), Gate(pipeline)
    rounds = pretrain(learner, pipeline, 0)
    first, rest = cpu_seconds(lambda: next(rounds)), cpu_seconds(lambda: list(rounds))
    print(f"pre-training: first round {first:.2f} s, all {first + rest:.1f} s")
    print(f"gate: {cpu_seconds(lambda: gate.score(learner.weights())):.2f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
