from random import Random

import pytest

from policy_core.acting.weights import load_policy, starting_weights
from policy_core.acts import Act, Hypothesis
from policy_core.episode import Ending, Episode
from policy_core.experiments.gate import Gate, clearly_worse
from policy_core.experiments.pretraining import pretrain
from policy_core.learning.learner import create_learner
from policy_core.simulation.dialogue import converse
from policy_core.simulation.environments import TYPED
from policy_core.simulation.user import SimulatedUser
from policy_core.teaching.advice import Reason
from policy_core.teaching.schemes import DEFAULT
from policy_core.teaching.triggers import Triggers

CHINESE, NORTH = Act("inform", "food", "chinese"), Act("inform", "area", "north")
EVERYTHING = (CHINESE, Act("inform", "area", "centre"), Act("inform", "pricerange", "expensive"))
BYE, THANKS, NULL = Act("bye"), Act("thankyou"), Act("null")


def learner_from(pipeline, checkpoint=None):
    return create_learner(pipeline.feature_count, len(pipeline.actions), DEFAULT, 0, checkpoint)


@pytest.fixture(scope="module")
def course(pipeline):
    """The first weights and the last checkpoint of pre-training, with a restart on the way."""
    learner = learner_from(pipeline)
    first = next(pretrain(learner, pipeline, 0))
    assert first.publish
    weights, learner = learner.weights(), learner_from(pipeline, learner.checkpoint())
    rest = list(pretrain(learner, pipeline, 0))
    assert [progress.done for progress in rest] == list(range(2, first.total + 1))
    assert rest[-1].publish
    return weights, learner.checkpoint()


@pytest.fixture
def learner(pipeline, course):
    return learner_from(pipeline, course[1])


def talk(pipeline, learner, *turns, asker=None):
    policy, belief = load_policy(learner.weights(), pipeline.actions, Random(0)), pipeline.opening
    for acts in turns:
        pending = pipeline.begin(belief, [Hypothesis(acts, 1.0)], policy, asker)
        outcome = pipeline.finish(pending)
        belief = outcome.belief
    return pending, outcome


def test_it_matches_the_rules_at_once_and_ends_no_worse(pipeline, course, learner):
    gate, sizes = Gate(pipeline), (pipeline.feature_count, len(pipeline.actions))
    rules = gate.score(starting_weights(*sizes, DEFAULT, False, 0))
    assert not clearly_worse(gate.score(course[0]), rules)
    assert gate.score(learner.weights()).success > rules.success - 0.02
    assert list(pretrain(learner, pipeline, 0)) == []


@pytest.mark.parametrize(
    ("turns", "sensible"),
    [
        ([(Act("hello"),)], {"request"}),
        ([(NULL,)], {"repeat", "request"}),
        ([(BYE,)], {"bye"}),
        ([(CHINESE,), (BYE,)], {"bye"}),
        ([EVERYTHING, (THANKS, BYE)], {"bye"}),
        ([EVERYTHING, (THANKS,)], {"reqmore"}),
        ([EVERYTHING, (THANKS,), (Act("negate"),)], {"bye"}),
        ([EVERYTHING, (Act("request", "phone"),)], {"answer"}),
        ([EVERYTHING, (Act("confirm", "area", "north"),)], {"answer"}),
        ([EVERYTHING, (Act("reqalts"),)], {"alternative"}),
        ([EVERYTHING, (Act("repeat"),)], {"restate"}),
        ([EVERYTHING, (NORTH,)], {"offer", "alternative"}),
        ([EVERYTHING, (Act("restart"),)], {"request"}),
        ([EVERYTHING, (Act("deny", "food", "chinese"),)], {"offer", "alternative"}),
        ([(Act("inform", "name", "Peony Garden"), Act("request", "phone"))], {"offer"}),
    ],
)
def test_it_is_sensible_with_what_people_type(pipeline, learner, turns, sensible):
    _, outcome = talk(pipeline, learner, *turns)
    assert pipeline.actions[outcome.step.action].kind in sensible


def test_it_asks_a_teacher_now_and_then_and_when_misunderstandings_repeat(pipeline, learner):
    random, asked = Random(0), []
    triggers, policy = Triggers(DEFAULT, random), learner.policy(random)
    for _ in range(150):
        user = SimulatedUser(pipeline.domain, TYPED, random)
        converse(pipeline, user, policy, triggers, lambda turn: asked.append(bool(turn.reasons)))
    assert 0.03 < sum(asked) / len(asked) < 0.35
    pending, _ = talk(pipeline, learner, (CHINESE,), (NULL,), (NULL,), asker=triggers)
    assert Reason.LIKELY_TO_FAIL in pending.reasons


def test_one_example_overrides_a_habit_and_leaves_the_others(pipeline, learner):
    gate = Gate(pipeline)
    before = gate.score(learner.weights())
    step = talk(pipeline, learner, (CHINESE,))[1].step
    step.example = next(a for a in reversed(step.mask.nonzero()[0].tolist()) if a != step.action)
    learner.observe(Episode("taught", [step], Ending.USER_LEFT, rating=False))
    learner.learn(1)
    assert talk(pipeline, learner, (CHINESE,))[1].step.action == step.example
    assert not clearly_worse(gate.score(learner.weights()), before)
