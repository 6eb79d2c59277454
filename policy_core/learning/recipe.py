"""Every hyperparameter of the MTL-DQN, and the two settings of them that we ship."""

from dataclasses import dataclass, replace

from policy_core.acting.network import DEFAULT_CONDUCT, PAPER_CONDUCT, Conduct
from policy_core.teaching.schemes import Scheme, Strategy


@dataclass(frozen=True)
class Recipe:
    conduct: Conduct
    shared_layer: bool = True  # Without it the two heads are two networks.
    learning_rate: float = 1e-3
    batch_size: int = 64
    updates_per_episode: int = 2
    replay_episodes: int = 2000
    target_period: int = 50  # Updates between copies to the target network.
    # Exploration falls in a line from the conduct's to nothing, over this many episodes.
    exploring_episodes: int = 2000
    # The same, for a learner with no lessons and no pre-training. Without it, an action that
    # looked bad in the first few dialogues may never be tried again.
    unguided_exploration: float = 0.0
    steps: int = 1  # Turns of real reward in a target, before it leans on the network.
    double: bool = False  # The online network picks the next action; the target values it.
    # Act on a running average of the network, which each update moves by this share.
    averaging: float | None = None
    shuffles_slots: bool = False  # Train on each state with its slots in any order.
    enough_turns: int = 1  # With fewer in the replay, reward counts for less beside teaching.
    silence_fails: bool = False  # The paper pays the success reward only on a good rating.

    # The paper's teaching: extra reward on the turn head.
    advice_reward: float = 0.0  # Delta.
    predicts_critique: bool = False  # EAPC.

    # Our teaching: a taught action must lead the others by a margin.
    margin: float = 4.0
    lesson_weight: float = 0.0
    drills: int = 0  # The most rounds of extra updates spent on getting new lessons followed.
    # A lesson counts half once this many trusted outcomes have come in after it.
    letting_go: float = 150.0
    keeps_precedents: bool = False  # Don't ask again where a teacher has answered.

    # Holding on to what pre-training taught, in states that live users have not shown yet.
    habit_weight: float = 0.1


PAPER_RECIPE = Recipe(PAPER_CONDUCT, learning_rate=3e-4, replay_episodes=4000, advice_reward=3.0)
DEFAULT_RECIPE = Recipe(
    DEFAULT_CONDUCT,
    unguided_exploration=0.1,
    shuffles_slots=True,
    averaging=0.01,
    replay_episodes=4000,
    learning_rate=6e-4,
    lesson_weight=1.0,
    drills=5,
    enough_turns=500,
    keeps_precedents=True,
)


def recipe_for(scheme: Scheme) -> Recipe:
    if not scheme.from_paper:
        return DEFAULT_RECIPE
    return replace(PAPER_RECIPE, predicts_critique=scheme.strategy is Strategy.EAPC)
