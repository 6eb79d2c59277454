from dataclasses import replace
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policy_core.acting.posterior import FIRST_GUESS, Exploring, Kernel
from policy_core.acting.weights import load_policy
from policy_core.domain.folder import BUNDLED_DOMAIN
from policy_core.episode import Chooser, Ending, Episode, Step
from policy_core.errors import InputError
from policy_core.experiments.pretraining import pretrain
from policy_core.experiments.runs import Setup, pipeline_for, run
from policy_core.learning.gp import GpLearner, GpRecipe
from policy_core.learning.learner import create_learner
from policy_core.simulation.dialogue import success_rate, trial
from policy_core.simulation.environments import TYPED
from policy_core.teaching.schemes import DEFAULT

PIPELINE = pipeline_for(BUNDLED_DOMAIN)
SIZES = PIPELINE.feature_count, len(PIPELINE.actions)
DENSE = GpRecipe(Kernel(0.7, 2.0, 0.5), return_noise=3.0, spare_centres=200, novelty=1e-9)
BOTH = np.ones(2, bool)


def small_episodes(seed, count):
    random = np.random.default_rng(seed)
    return [
        Episode(
            str(number),
            [
                Step(random.random(4, np.float32), BOTH, int(random.integers(2)), Chooser.POLICY)
                for _ in range(random.integers(1, 5))
            ],
            Ending.GOODBYE,
            rating=bool(random.integers(2)),
        )
        for number in range(count)
    ]


def taught(learner, episodes):
    for episode in episodes:
        learner.observe(episode)
        learner.learn(1)
    return learner


def q_values(learner, state):
    return learner.policy(Random(0)).posterior.at(state, [0, 1])


def dense_gp_sarsa(episodes, state, action):
    """Engel's equations as they stand: rewards are differences of Q, with correlated noise."""
    steps = [step for episode in episodes for step in episode.steps]
    points = [(step.features.astype(float), step.action) for step in steps]
    differences, rewards, at = np.eye(len(steps)), np.full(len(steps), -1.0), 0
    for episode in episodes:
        for turn in range(at, at + len(episode.steps) - 1):
            differences[turn, turn + 1] = -1.0
        at += len(episode.steps)
        rewards[at - 1] += 30.0 * episode.rating

    def kernel(one, other):
        (x, a), (y, b) = one, other
        return (a == b) * (0.7 * (x @ y + 1) + 2.0 * np.exp(-np.sum((x - y) ** 2) / 0.5))

    asked, guess = (state.astype(float), action), FIRST_GUESS.sum()
    gram = np.array([[kernel(one, other) for other in points] for one in points])
    across = differences @ [kernel(asked, point) for point in points]
    solved = np.linalg.solve(
        differences @ (gram + 3.0 * np.eye(len(steps))) @ differences.T, across
    )
    mean = guess + solved @ (rewards - guess * differences.sum(axis=1))
    return mean, kernel(asked, asked) - solved @ across


@pytest.mark.parametrize(("seed", "count"), [(0, 1), (1, 8), (2, 30)])
def test_the_posterior_is_that_of_a_dense_gp(seed, count):
    episodes = small_episodes(seed, count)
    learner = taught(GpLearner(4, 2, DENSE, 0), episodes)
    for state in np.random.default_rng(99).random((3, 4), np.float32):
        means, variances = q_values(learner, state)
        for action in (0, 1):
            expected = dense_gp_sarsa(episodes, state, action)
            assert (means[:, action].sum(), variances[action]) == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 1000), st.integers(0, 5))
def test_a_forgotten_or_replaced_episode_leaves_no_trace(seed, which):
    episodes, state = small_episodes(seed, 6), np.full(4, 0.5, np.float32)
    recipe, gone = replace(DENSE, spare_centres=30), episodes[which]
    learner = taught(GpLearner(4, 2, recipe, 0), episodes)
    changed = replace(episodes[which - 1], rating=not episodes[which - 1].rating)
    learner.forget(gone.id)
    taught(learner, [changed])
    kept = [changed if e.id == changed.id else e for e in episodes if e is not gone]
    fresh = taught(GpLearner(4, 2, recipe, 0), kept)
    assert q_values(learner, state)[0] == pytest.approx(q_values(fresh, state)[0], abs=1e-6)
    centres = learner.regression.dictionary.centres
    assert not any((centres == step.features).all(axis=1).any() for step in gone.steps)


def test_silence_is_not_failure():
    episodes = [replace(episode, rating=None) for episode in small_episodes(0, 10)]
    means, _ = q_values(taught(GpLearner(4, 2, DENSE, 0), episodes), np.ones(4, np.float32))
    assert means[1] == pytest.approx(FIRST_GUESS[1])
    assert (means[0] > FIRST_GUESS[0]).all()  # The turn costs were learned.


def test_memory_is_bounded():
    learner = GpLearner(4, 2, replace(DENSE, spare_centres=6, window=20), 0)
    early = len(taught(learner, small_episodes(0, 30)).weights())
    assert len(taught(learner, small_episodes(1, 300)).weights()) == early
    assert (learner.regression.dictionary.size, len(learner._window)) == (10, 20)


def test_actions_are_drawn_as_often_as_the_posterior_says_they_are_best():
    recipe = replace(DENSE, exploring=Exploring(spread=5.0))
    learner, state = taught(GpLearner(4, 2, recipe, 0), small_episodes(3, 5)), np.ones(4, "f4")
    means, variances = q_values(learner, state)
    draws = np.random.default_rng(0).normal(means.sum(0), 5.0 * variances**0.5, (50_000, 2))
    policy = learner.policy(Random(0))
    share = np.mean([policy.choose(state, BOTH).action for _ in range(2000)])
    assert 0.05 < share < 0.95
    assert share == pytest.approx(draws.argmax(axis=1).mean(), abs=0.04)


@pytest.fixture(scope="module")
def steps():
    learner = GpLearner(*SIZES, GpRecipe(), 0)
    result = run(Setup(budget=0, dialogues=300, test_dialogues=0, final_dialogues=200), 0, learner)
    held = trial(PIPELINE, TYPED, learner.policy(Random(0)), 10, 0)
    return learner, result, [step for dialogue in held for step in dialogue.steps]


def test_it_learns_untaught(steps):
    assert steps[1].final > 0.65


def test_stored_weights_act_the_same(steps):
    learner, _, met = steps
    own, loaded = (
        learner.policy(Random(0)),
        load_policy(learner.weights(), PIPELINE.actions, Random(0)),
    )
    for step in met:
        one, other = (p.posterior.at(step.features, [0, 4]) for p in (own, loaded))
        assert one[0] == pytest.approx(other[0], abs=1e-6)
        assert one[1] == pytest.approx(other[1], rel=0.02)
    with pytest.raises(InputError, match="other search slots"):
        load_policy(GpLearner(4, 2, DENSE, 0).weights(), PIPELINE.actions, Random(0))
    with pytest.raises(InputError, match="damaged"):
        load_policy(learner.weights()[:-9], PIPELINE.actions, Random(0))


def test_pretraining_survives_a_restart_and_gives_way_to_a_teacher(steps):
    first = create_learner(*SIZES, DEFAULT, 0, kind="gp")
    rounds = pretrain(first, PIPELINE, 0)
    for _ in range(3):
        next(rounds)
    learner = create_learner(*SIZES, DEFAULT, 0, first.checkpoint(), kind="gp")
    learner.learn(0)
    assert learner.practised == 3
    assert success_rate(trial(PIPELINE, TYPED, learner.policy(Random(0)), 100, 0)) > 0.85

    def choice(step):
        return learner.policy(Random(0), greedy=True).choose(step.features, step.mask).action

    for step in steps[2][:12]:
        usual = choice(step)
        other = next(int(action) for action in step.mask.nonzero()[0] if action != usual)
        shown = replace(step, action=usual, example=other)
        assert taught(learner, [Episode("e", [shown], Ending.ABANDONED)]) and choice(step) == other
        judged = replace(step, action=usual, critique=False)
        assert taught(learner, [Episode("e", [judged], Ending.ABANDONED)]) and choice(step) != usual
        learner.forget("e")
        learner.learn(0)
        assert choice(step) == usual
