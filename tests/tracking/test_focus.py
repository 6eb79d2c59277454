import pytest

from policy_core.acts import Act, Hypothesis
from policy_core.domain.folder import load_domain
from policy_core.tracking.belief import Belief
from policy_core.tracking.focus import FocusTracker

THAI, GREEK = Act("inform", "food", "thai"), Act("inform", "food", "greek")
update = FocusTracker(load_domain()).update


def sure(belief, *acts):
    return update(belief, [Hypothesis(acts, 1.0)])


def test_new_evidence_displaces_old_in_proportion():
    belief = update(Belief(), [Hypothesis((THAI,), 0.8)])
    belief = update(belief, [Hypothesis((GREEK,), 0.25), Hypothesis((THAI,), 0.25)])
    assert belief.goals["food"] == pytest.approx({"thai": 0.65, "greek": 0.25})


def test_yes_and_no_apply_to_the_value_that_was_checked():
    belief = Belief(goals={"food": {"thai": 0.4}}, last_acts=(Act("expl-conf", "food", "thai"),))
    assert sure(belief, Act("affirm")).understood() == {"food": "thai"}
    assert sure(belief, Act("negate")).goals == {"food": {}}


def test_indifference_binds_to_the_slot_asked():
    belief = Belief(last_acts=(Act("request", "area"),))
    assert sure(belief, Act("inform", "this", "dontcare")).understood() == {"area": "dontcare"}


def test_asking_for_another_with_the_same_wish_refuses_the_offer():
    belief = Belief(goals={"food": {"thai": 1.0}}, offered="Sabai Sabai#1")
    assert sure(belief, Act("reqalts"), THAI).wants_other == 1
    assert sure(belief, Act("reqalts"), GREEK).wants_other == 0


def test_a_check_is_a_question_and_no_wish():
    belief = sure(sure(Belief(), THAI), Act("confirm", "food", "greek"))
    assert (belief.understood(), belief.requested) == ({"food": "thai"}, {"food": 1.0})


def test_starting_over_keeps_only_what_comes_with_it():
    belief = sure(Belief(), THAI, Act("deny", "area", "north"))
    belief = sure(belief, Act("restart"), Act("inform", "pricerange", "cheap"))
    assert (belief.understood(), belief.excluded) == ({"pricerange": "cheap"}, {})
