from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policy_core.acting.rules import RulePolicy
from policy_core.acts import NAME, Act
from policy_core.episode import MAX_TURNS
from policy_core.simulation.agenda import AgendaUser
from policy_core.simulation.dialogue import converse, success_rate, trial
from policy_core.simulation.environments import (
    CROWD_RATERS,
    ENVIRONMENTS,
    PAPER,
    SHIFTED,
    Habits,
    Noise,
    Raters,
)
from policy_core.simulation.goals import Completion, Goal, TaskCheck, draw_goal
from policy_core.simulation.noise import ErrorModel
from policy_core.simulation.teacher import Erring, trained_teacher
from policy_core.simulation.user import SimulatedUser

seeds = st.integers(0, 10_000)
environments = st.sampled_from(list(ENVIRONMENTS.values()))
PLAIN = Habits(
    patience=(2, 2),
    volunteers=0,
    bundles=1,
    wants_alternative=0,
    checks_offer=0,
    trusts_offer=0,
    bare_no=0,
    denies=0,
    hangs_up=0,
)


def offer(row, *slots):
    return (Act("offer", NAME, row[NAME]), *(Act("inform", slot, row[slot]) for slot in slots))


@given(seed=seeds)
def test_a_goal_can_be_met_and_its_first_wish_cannot(pipeline, seed):
    domain = pipeline.domain
    goal = draw_goal(domain, Random(seed), hopeless=0.7, by_name=0.1)
    assert domain.matching(goal.constraints)
    assert goal.requests
    if goal.first_wish:
        assert not domain.matching(goal.constraints | dict([goal.first_wish]))


def test_success_needs_a_fitting_thing_and_the_right_values(pipeline):
    right = pipeline.domain.rows[0]
    wrong = next(row for row in pipeline.domain.rows if row["food"] != right["food"])
    check = TaskCheck(pipeline.domain, Goal({"food": right["food"]}, ("phone",)))
    check.hear(offer(wrong, "phone"))
    assert check.completion() is Completion.NONE
    check.hear(offer(right))
    assert check.completion() is Completion.PARTIAL
    check.hear((*offer(right), Act("inform", "phone", wrong["phone"])))
    assert check.completion() is Completion.PARTIAL
    check.hear(offer(right, "phone"))
    assert check.completion() is Completion.FULL


def test_a_user_corrects_changes_goal_asks_and_leaves(pipeline):
    row = pipeline.domain.rows[0]
    goal = Goal({"food": row["food"]}, ("phone", "address"), first_wish=("food", "welsh"))
    user = AgendaUser(pipeline.domain, goal, PLAIN, Random(0))
    welsh = Act("inform", "food", "welsh")
    assert user.respond((Act("welcomemsg"),)) == (welsh,)
    assert user.respond((Act("expl-conf", "food", "thai"),)) == (Act("negate"), welsh)
    assert user.respond((Act("request", "area"),))[0].value == "dontcare"
    assert Act("inform", "food", row["food"]) in user.respond((Act("canthelp", "food", "welsh"),))
    assert user.respond(offer(row, "food")) == (Act("request", "phone"), Act("request", "address"))
    assert user.respond(offer(row, "phone", "address"))[-1] == Act("bye")
    assert user.respond((Act("bye"),)) is None
    assert user.check.completion() is Completion.FULL


def test_a_user_loses_patience_with_repeats(pipeline):
    user = AgendaUser(pipeline.domain, Goal({"food": "thai"}, ("phone",)), PLAIN, Random(0))
    first = user.respond((Act("welcomemsg"),))
    assert [user.respond((Act("repeat"),)) for _ in range(2)] == [first, (Act("bye"),)]


@given(seed=seeds, environment=environments)
def test_any_policy_gets_valid_lists_and_an_ending(pipeline, seed, environment):
    random, heard = Random(seed), []
    policy = Erring(RulePolicy(pipeline.actions), 0.5, random)
    user = SimulatedUser(pipeline.domain, environment, random)
    held = converse(pipeline, user, policy, adviser=lambda turn: heard.append(turn.hypotheses))
    assert len(held.steps) <= MAX_TURNS
    for hypotheses in heard:
        scores = [score for _, score in hypotheses]
        assert scores[0] == max(scores)
        assert min(scores) >= 0
        assert sum(scores) <= 1 + 1e-9
    for step in held.steps:
        assert step.mask.any()
        assert 0 <= step.features.min() <= step.features.max() <= 1 + 1e-6


def test_without_noise_the_rules_satisfy_nearly_everyone(pipeline):
    clean = replace(PAPER, noise=Noise(clear=1.0, lowest_score=1.0, accuracy=1.0))
    assert success_rate(trial(pipeline, clean, RulePolicy(pipeline.actions), 300, 0)) > 0.95


def test_scores_are_informative_and_more_inflated_after_the_shift(pipeline):
    said = (Act("inform", "food", "thai"),)

    def tops(environment):
        errors = ErrorModel(pipeline.domain, environment.noise, Random(0))
        return [errors.hear(said)[0] for _ in range(3000)]

    def right_between(heard, low, high):
        chosen = [acts == said for acts, score in heard if low <= score <= high]
        return sum(chosen) / len(chosen)

    paper, shifted = tops(PAPER), tops(SHIFTED)
    assert right_between(paper, 0.4, 0.6) + 0.2 < right_between(paper, 0.8, 1.0) < 0.8
    assert right_between(shifted, 0.7, 0.85) < right_between(paper, 0.7, 0.85) - 0.1


def test_raters_are_as_silent_and_as_unreliable_as_asked(pipeline):
    user = SimulatedUser(pipeline.domain, PAPER, Random(0))
    assert not user.succeeded
    crowd = [user.rating(CROWD_RATERS) for _ in range(2000)]
    assert crowd.count(True) / 2000 == pytest.approx(0.57, abs=0.04)
    sparse = [user.rating(Raters(feedback_rate=0.3)) for _ in range(2000)]
    assert sparse.count(None) / 2000 == pytest.approx(0.7, abs=0.04)
    assert True not in sparse


def test_the_shipped_teachers_still_suit_their_environments(pipeline):
    """A change to the tracker, the features or the users that breaks the calibration shows here."""
    paper, shifted = (trained_teacher(pipeline.actions, name) for name in ("paper", "shifted"))
    assert 0.75 <= success_rate(trial(pipeline, PAPER, paper, 1500, 0)) <= 0.83
    native, foreign = (success_rate(trial(pipeline, SHIFTED, t, 700, 0)) for t in (shifted, paper))
    assert native - foreign >= 0.10
