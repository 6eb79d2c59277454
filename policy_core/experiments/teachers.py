"""Trains the shipped teachers again: `python -m policy_core.experiments.teachers`."""

from dataclasses import replace

from policy_core.acting.network import Conduct
from policy_core.experiments.plan import varied
from policy_core.experiments.runs import Setup, learner_for, run
from policy_core.simulation.environments import SHIFTED
from policy_core.simulation.teacher import TEACHERS
from policy_core.teaching.schemes import NO_TEACHING

SETTLED = 8000  # Dialogues, after which neither learner improves.
SEED = 0
UNTAUGHT = Setup(budget=0, dialogues=SETTLED, teacher="rules", test_dialogues=0)
SCHOOLING = {
    "paper": replace(UNTAUGHT, scheme=NO_TEACHING),
    # The paper's DQN does poorly with these users, and a teacher should know them well. With no
    # real user to disappoint, ours can afford to explore and to learn slowly.
    "shifted": varied(
        replace(UNTAUGHT, environment=SHIFTED),
        conduct=Conduct(exploration=0.15),
        exploring_episodes=SETTLED,
        learning_rate=3e-4,
        averaging=0.003,
    ),
}

if __name__ == "__main__":
    for name, setup in SCHOOLING.items():
        learner = learner_for(setup, SEED)
        print(f"{name}: success {run(setup, SEED, learner).final:.3f}")
        (TEACHERS / f"{name}.safetensors").write_bytes(learner.weights())
