"""Trains the shipped teachers again: `python -m policy_core.experiments.teachers`."""

from policy_core.experiments.runs import Setup, learner_for, run
from policy_core.simulation.environments import SHIFTED
from policy_core.simulation.teacher import TEACHERS
from policy_core.teaching.schemes import NO_TEACHING

SETTLED = 8000  # Dialogues, after which neither learner improves.
SEED = 0
SCHOOLING = {
    "paper": Setup(NO_TEACHING, budget=0, dialogues=SETTLED, teacher="rules"),
    # The paper's DQN does poorly with these users, and a teacher should know them well.
    "shifted": Setup(environment=SHIFTED, budget=0, dialogues=SETTLED, teacher="rules"),
}

if __name__ == "__main__":
    for name, setup in SCHOOLING.items():
        learner = learner_for(setup, SEED)
        print(f"{name}: success {run(setup, SEED, learner).final:.3f}")
        (TEACHERS / f"{name}.safetensors").write_bytes(learner.weights())
