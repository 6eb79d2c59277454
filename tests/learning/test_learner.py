from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch

from policy_core.acting.network import SUCCESS, TURN
from policy_core.acting.weights import load_policy
from policy_core.episode import Chooser, Ending, Episode, Step
from policy_core.errors import InputError
from policy_core.learning.dqn import DqnLearner
from policy_core.learning.learner import create_learner
from policy_core.learning.losses import MARGIN_SCALE, margin_slope, squared_error_slope
from policy_core.learning.recipe import DEFAULT_RECIPE, PAPER_RECIPE
from policy_core.learning.replay import Replay, trusted_outcome
from policy_core.learning.trainer import Trainer
from policy_core.teaching.schemes import DEFAULT, SCHEMES

QUICK = replace(PAPER_RECIPE, learning_rate=3e-3, target_period=10, replay_episodes=50)


@pytest.fixture
def sizes(pipeline):
    return pipeline.feature_count, len(pipeline.actions)


@pytest.fixture
def step(sizes):
    def make(state, action=0, allowed=(0, 1, 2), **teaching):
        features = (np.random.default_rng(state).random(sizes[0]) < 0.2).astype(np.float32)
        return Step(features, np.isin(range(sizes[1]), allowed), action, Chooser.POLICY, **teaching)

    return make


def choice(learner, pipeline, step):
    policy = load_policy(learner.weights(), pipeline.actions, Random(0), greedy=True)
    return policy.choose(step.features, step.mask)


def test_the_slopes_are_the_gradients_of_their_losses():
    random = np.random.default_rng(0)
    values = random.normal(size=(6, 2, 4)).astype(np.float32)
    targets, actions = random.normal(size=(6, 2)), random.integers(4, size=6)
    better = actions[:, None] == np.arange(4)
    q = torch.tensor(values, requires_grad=True)
    ((q[range(6), :, actions] - torch.tensor(targets)) ** 2 / 2).sum(1).mean().backward()
    assert squared_error_slope(values, actions, targets, 1.0) == pytest.approx(q.grad.numpy())
    q.grad = None
    totals = q[:, TURN] + q[:, SUCCESS].detach()
    rival = totals.masked_fill(torch.tensor(better), -np.inf).amax(1)
    (MARGIN_SCALE * (rival + 0.5 - totals[range(6), actions]).relu().mean()).backward()
    assert margin_slope(values, better, ~better, 0.5) == pytest.approx(q.grad.numpy())


def test_numpy_and_torch_give_the_same_values(sizes, step):
    trainer, states = Trainer(*sizes, 0), np.array([step(n).features for n in range(5)])
    assert trainer.values(states) == pytest.approx(trainer.network.values(states), abs=1e-4)


@pytest.mark.parametrize("shared", [True, False])
def test_only_a_shared_layer_lets_one_head_move_the_other(sizes, step, shared):
    trainer, states = Trainer(*sizes, 0, shared), step(0).features[None]
    before = trainer.values(states).copy()
    slope = np.zeros_like(before)
    slope[:, TURN] = 1
    trainer.descend(slope, 0.01)
    assert (trainer.values(states)[:, SUCCESS] != before[:, SUCCESS]).any() == shared


@pytest.mark.parametrize("steps", [1, 3])
def test_the_heads_learn_the_turns_left_and_the_success_reward(sizes, step, steps):
    learner = DqnLearner(*sizes, replace(QUICK, conduct=DEFAULT_RECIPE.conduct, steps=steps), 0)
    won, lost = ([step(n, allowed=[0]) for n in states] for states in ((0, 1, 2, 3), (4, 5)))
    learner.observe(Episode("won", won, Ending.GOODBYE, rating=True))
    learner.observe(Episode("lost", lost, Ending.USER_LEFT, rating=False))
    learner.learn(250)
    assert learner.acting.values(won[0].features)[:, 0] == pytest.approx([-4, 30], abs=0.5)
    assert learner.acting.values(lost[0].features)[:, 0] == pytest.approx([-2, 0], abs=0.5)


@pytest.mark.parametrize("ending", list(Ending))
def test_silence_is_not_failure_but_a_late_rating_replaces_it(sizes, step, ending):
    learner, steps = DqnLearner(*sizes, QUICK, 0), [step(0), step(1)]
    learner.observe(Episode("a", steps, ending))
    learner.learn(50)
    assert learner.acting.values(steps[1].features)[SUCCESS, 0] > 20
    learner.observe(Episode("a", steps, ending, rating=False))
    learner.learn(50)
    failed = learner.acting.values(steps[1].features)[SUCCESS, 0] < 5
    assert failed == (ending is not Ending.OUR_FAULT)
    assert len(learner.replay) == 1


def test_a_verdict_outranks_a_rating_and_a_task_check_can_void_it():
    rated = Episode("a", [], Ending.GOODBYE, rating=True)
    assert trusted_outcome(replace(rated, verdict=False)) is False
    assert trusted_outcome(replace(rated, task_check=False)) is None
    assert trusted_outcome(replace(rated, task_check=True)) is True


def test_unchecked_ratings_are_corrected_by_what_checked_ones_show(sizes, step):
    replay, random, turn = Replay(*sizes, 4000, 1), Random(0), [step(0)]

    def add(name, checked):
        for n in range(2000):
            success = n % 2 == 0
            rating = random.random() < (0.94 if success else 0.57)
            check = success if checked else None
            episode = Episode(f"{name}{n}", turn, Ending.GOODBYE, rating, task_check=check)
            replay.put(episode, np.float32([-1]), trusted_outcome(episode))

    add("unchecked", False)
    rows = replay.usable_rows()
    rewards, weights = replay.rewards_and_weights(rows)
    assert (rewards[:, SUCCESS].mean(), weights.min()) == pytest.approx((22.6, 1), abs=0.8)
    add("checked", True)
    rewards, weights = replay.rewards_and_weights(rows)
    assert rewards[:, SUCCESS].mean() == pytest.approx(15, abs=2)
    assert weights[:, SUCCESS].max() == pytest.approx(0.37**2, abs=0.04)


def test_the_replay_keeps_only_the_newest_episodes(sizes, step):
    learner = DqnLearner(*sizes, QUICK, 0)
    for n in range(80):
        learner.observe(Episode(str(n), [step(n, action=n >= 30)], Ending.GOODBYE))
    assert learner.replay.actions[learner.replay.usable_rows()].tolist() == [1] * 50


def test_the_papers_extra_reward_goes_to_the_turn_head(sizes, step):
    learner = DqnLearner(*sizes, replace(QUICK, predicts_critique=True, advice_reward=2), 0)
    taught = replace(step(0, action=1, example=1), chooser=Chooser.TEACHER)
    learner.observe(Episode("taught", [taught] * 20, Ending.GOODBYE, rating=False))
    learner.learn(1)
    learner.forget("taught")
    judged = [taught, step(1, critique=True), step(1, critique=False), step(0, 1), step(0, 2)]
    learner.observe(Episode("judged", judged, Ending.GOODBYE, rating=False))
    rewards = learner.replay.rewards[learner.replay.usable_rows()]
    assert rewards[:3, TURN].tolist() == [1, 1, -3]
    assert -3 <= rewards[4, TURN] < -2 < 0 < rewards[3, TURN] <= 1
    assert not rewards[:, SUCCESS].any()


@pytest.mark.parametrize("example", [1, 2, 9])  # The last lies outside the mask.
def test_a_late_example_is_followed_and_settles_the_case_until_undone(
    pipeline, sizes, step, example
):
    learner = create_learner(*sizes, DEFAULT, 0)
    learner.observe(Episode("a", [step(0, example=example)], Ending.ABANDONED))
    learner.learn(0)
    decision = choice(learner, pipeline, step(0))
    assert (decision.action, decision.settled) == (example, True)
    assert not choice(learner, pipeline, step(1)).settled
    learner.observe(Episode("a", [step(0)], Ending.ABANDONED))
    learner.learn(0)
    assert not choice(learner, pipeline, step(0)).settled
    assert len(learner.lessons) == 0


def test_the_default_explores_only_until_someone_teaches_it(sizes, step):
    learner = create_learner(*sizes, DEFAULT, 0)
    learner.observe(Episode("a", [step(0)], Ending.GOODBYE, rating=False))
    learner.learn(1)
    assert learner.policy(Random(0)).conduct.exploration > 0
    learner.observe(Episode("a", [step(0, example=1)], Ending.GOODBYE, rating=False))
    learner.learn(0)
    assert learner.policy(Random(0)).conduct.exploration == 0


def test_a_bad_critique_turns_the_default_away_from_an_action(pipeline, sizes, step):
    learner = create_learner(*sizes, DEFAULT, 0)
    liked = choice(learner, pipeline, step(0)).action
    learner.observe(Episode("a", [step(0, liked, critique=False)], Ending.ABANDONED))
    learner.learn(0)
    assert choice(learner, pipeline, step(0)).action != liked


@pytest.mark.parametrize(("rating", "fades"), [(True, True), (None, False)])
def test_lessons_fade_only_as_outcomes_arrive(sizes, step, rating, fades):
    learner = DqnLearner(*sizes, replace(DEFAULT_RECIPE, updates_per_episode=0), 0)
    learner.observe(Episode("a", [step(0, example=1)], Ending.GOODBYE, rating))
    learner.learn(1)
    learner.learn(2000)
    _, force = learner.lessons.emphasis(learner.counters.trusted, DEFAULT_RECIPE.letting_go, None)
    assert force < 0.01 if fades else force == 1


@pytest.mark.parametrize("scheme", ["default", "EA+SUT"])
def test_a_restored_learner_goes_on_exactly_as_the_first(sizes, step, scheme):
    episodes = [
        Episode(str(n), [step(n), step(n + 1, example=n % 3)], Ending.GOODBYE, n % 2 == 0)
        for n in range(6)
    ]
    first = create_learner(*sizes, SCHEMES[scheme], 0)
    for episode in episodes[:5]:
        first.observe(episode)
        first.learn(1)
    second = create_learner(*sizes, SCHEMES[scheme], 1, first.checkpoint())
    for episode in episodes[:5]:
        second.observe(episode)
    assert second.weights() == first.weights()
    for learner in (first, second):
        learner.observe(episodes[5])
        learner.learn(1)
    assert second.checkpoint() == first.checkpoint()


def test_empty_episodes_and_unknown_ids_change_nothing(sizes):
    learner = create_learner(*sizes, DEFAULT, 0)
    before = learner.acting.arrays[0].copy()
    learner.observe(Episode("empty", [], Ending.USER_LEFT, rating=False))
    learner.forget("never seen")
    learner.learn(1)
    assert (learner.acting.arrays[0] == before).all()


def test_a_damaged_checkpoint_is_refused(sizes):
    checkpoint = create_learner(*sizes, DEFAULT, 0).checkpoint()
    with pytest.raises(InputError, match="damaged"):
        create_learner(*sizes, DEFAULT, 0, checkpoint[:-10])
    with pytest.raises(InputError, match="damaged"):
        create_learner(sizes[0] + 10, sizes[1] + 3, DEFAULT, 0, checkpoint)
