import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policy_core.experiments.metrics import (
    LearningCurve,
    disruptiveness,
    fit_learning_curve,
    hitting_time,
    lasting_crossing,
    moving_success,
    persistence,
    risk_index,
)

TIMES = np.arange(0, 8001, 100)


def sampled(a, b, c):
    return np.column_stack((TIMES, LearningCurve(a, b, c).at(TIMES)))


@given(st.lists(st.booleans(), max_size=60), st.integers(1, 20))
def test_the_window_trails_and_expands_at_the_start(outcomes, window):
    expected = [np.mean(outcomes[max(0, n + 1 - window) : n + 1]) for n in range(len(outcomes))]
    assert moving_success(outcomes, window).tolist() == pytest.approx(expected)


def test_constant_failure_risks_the_threshold_on_every_dialogue():
    assert risk_index([0] * 1000) == pytest.approx(650)
    assert disruptiveness([0] * 1000) == pytest.approx(0.65)
    assert persistence([0] * 1000) == 1000


@pytest.mark.parametrize("outcomes", [[], [1] * 1000])
def test_no_failure_is_no_risk(outcomes):
    assert (risk_index(outcomes), disruptiveness(outcomes), persistence(outcomes)) == (0, 0, 0)


def test_a_step_risks_a_rectangle_and_a_triangle():
    # After the step the mean is k/250, which is under 0.65 for k up to 162.
    outcomes = [0] * 400 + [1] * 600
    assert risk_index(outcomes) == pytest.approx(0.65 * 400 + 0.65 * 162 - 162 * 163 / 2 / 250)
    assert persistence(outcomes) == 400 + 162


def test_the_risk_of_several_runs_is_that_of_their_mean_curve():
    assert risk_index([[0] * 100, [1] * 100]) == pytest.approx(0.15 * 100)


@pytest.mark.parametrize(("a", "b", "c"), [(0.78, 0.78, 2000), (0.9, 0.5, 300), (0.72, 0.6, 3500)])
def test_hitting_time_of_a_known_curve(a, b, c):
    assert fit_learning_curve(sampled(a, b, c)) == pytest.approx((a, b, c), rel=1e-3)
    expected = c * math.sqrt(math.log(b / (a - 0.7)))
    assert hitting_time(sampled(a, b, c)) == pytest.approx(expected, rel=1e-3)
    assert lasting_crossing(sampled(a, b, c)) == math.ceil(expected / 100) * 100


def test_hitting_time_sees_through_noise():
    tests = sampled(0.8, 0.8, 2000)
    tests[:, 1] += np.random.default_rng(0).normal(0, 0.02, len(tests))
    assert hitting_time(tests) == pytest.approx(2000 * math.sqrt(math.log(8)), rel=0.05)


def test_a_curve_that_settles_under_the_target_is_ult():
    assert hitting_time(sampled(0.69, 0.6, 500)) is None
    assert lasting_crossing(sampled(0.69, 0.6, 500)) is None


def test_a_curve_that_starts_above_the_target_hits_at_once():
    assert hitting_time(sampled(0.85, 0.1, 500)) == 0
    assert lasting_crossing(sampled(0.85, 0.1, 500)) == 0


def test_noise_on_a_flat_curve_is_not_read_as_a_collapse():
    assert hitting_time([(0, 0.89), (10, 0.88), (20, 0.86)]) == 0


def test_a_crossing_that_does_not_last_is_not_counted():
    assert lasting_crossing([(0, 0.1), (10, 0.8), (20, 0.6), (30, 0.7), (40, 0.9)]) == 30
