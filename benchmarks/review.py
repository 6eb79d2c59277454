"""What 100 examples teach a from-scratch policy when they come only through the review queue.

Nobody is on duty. After every 10 simulated dialogues on `paper`, the simulated teacher answers the
top 10 of the queue. No user rates, so the examples are all that there is to learn success from.
The version in service at the end is scored on 2,000 other simulated users.

python -m benchmarks.review [FIRST_SEED [SEEDS]]
"""

import asyncio
import sys

from app.demo.actors import example_for
from app.demo.show import Show
from app.services.lines import active_line, load_version
from benchmarks.serving import scratch_service
from policy_core.domain.folder import load_domain
from policy_core.simulation.dialogue import success_rate, trial
from policy_core.simulation.environments import PAPER, Raters
from policy_core.simulation.teacher import trained_teacher
from policy_core.turn import Pipeline

EXAMPLES = 100
BATCH = 10
MOST_DIALOGUES = 1000
PIPELINE = Pipeline(load_domain())


def one_run(seed: int) -> tuple[float, int]:
    teacher = trained_teacher(PIPELINE.actions)
    with scratch_service(from_scratch=True, budget=EXAMPLES) as service, service.store() as store:
        member = service.start(worker=True).member("Simulated teacher")
        show = Show(service.url, store, seed, with_teacher=False, raters=Raters(feedback_rate=0.0))
        given = held = 0
        while given < EXAMPLES and held < MOST_DIALOGUES:
            asyncio.run(show.run(range(held, held + BATCH), lambda _: None))
            held += BATCH
            for _ in range(min(BATCH, EXAMPLES - given)):
                if request := member.ok("GET", "/api/teach/review")["request"]:
                    turn = {"dialogue": request["dialogue"], "turn": request["turn"]}
                    lesson = turn | {"action": example_for(teacher, request)}
                    member.ok("POST", "/api/teach/lessons", lesson)
                    given += 1
        asyncio.run(show.let_worker_catch_up(0))
        with store.read() as connection:
            line = active_line(connection)
            assert line is not None
            _, policy = load_version(connection, line.id, line.serving_version, PIPELINE)
    return success_rate(trial(PIPELINE, PAPER, policy, 2000, f"review {seed}")), held


if __name__ == "__main__":
    first, seeds = (*map(int, sys.argv[1:]), *(100, 5)[len(sys.argv) - 1 :])
    for seed in range(first, first + seeds):
        success, held = one_run(seed)
        print(f"seed {seed}: success {success:.3f} after {held} unrated dialogues", flush=True)
