from random import Random

import numpy as np
import pytest

from policy_core.acting.policy import Decision
from policy_core.episode import Chooser
from policy_core.experiments.runs import Setup, run
from policy_core.teaching.advice import Reason
from policy_core.teaching.schemes import DEFAULT, NO_TEACHING, PAPER_SCHEMES, SCHEMES
from policy_core.teaching.triggers import Triggers


def decision(forecast=20.0, **rest):
    return Decision(0, Chooser.POLICY, np.zeros(1), np.array([forecast]), **rest)


def asks(name, decided, forecasts=()):
    return Triggers(SCHEMES[name], Random(0), forecasts).reasons(decided)


def test_importance_triggers_at_the_papers_thresholds():
    assert asks("EA+SIT", decision(importance=5.1)) and not asks("EA+SIT", decision(importance=5))
    assert asks("EA+SUT", decision(importance=9.9)) and not asks("EA+SUT", decision(importance=10))


def test_failure_is_foreseen_against_the_last_25_turns():
    recent = [1000.0] * 5 + [20.0] * 25
    assert asks("EA+FPT", decision(23.9), recent) == (Reason.LIKELY_TO_FAIL,)
    assert not asks("EA+FPT", decision(24.1), recent)
    assert asks("EA+SUT&FPT", decision(23.9, importance=9), recent)
    assert not asks("EA+SUT&FPT", decision(23.9, importance=11), recent)
    assert not asks("EA+SUT&FPT", decision(24.1, importance=9), recent)


def test_the_default_asks_when_unsure_or_failing_unless_taught_already():
    recent = [25.0] * 25
    assert not asks("default", decision(25, lead=4), recent)
    assert asks("default", decision(25, lead=0.5), recent) == (Reason.UNSURE,)
    assert asks("default", decision(10, lead=4), recent) == (Reason.LIKELY_TO_FAIL,)
    assert not asks("default", decision(10, lead=0.5, settled=True), recent)


@pytest.mark.parametrize("scheme", [DEFAULT, NO_TEACHING, *PAPER_SCHEMES], ids=lambda s: s.name)
def test_every_scheme_runs_within_its_budget(scheme):
    done = run(Setup(scheme, budget=12, dialogues=12, test_dialogues=0, final_dialogues=1), 0)
    if scheme is NO_TEACHING:
        assert done.teacher_turns == 0
    elif "SIT" in scheme.name:  # An untrained network finds no state important.
        assert done.teacher_turns <= 12
    else:
        assert done.teacher_turns == 12


def test_a_hundred_taught_turns_make_a_safe_policy():
    done = run(Setup(budget=100, dialogues=60, test_dialogues=0, final_dialogues=400), 0)
    assert done.final >= 0.7
