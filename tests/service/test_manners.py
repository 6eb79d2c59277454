from hypothesis import given
from hypothesis import strategies as st

from policy_core.acting.manners import WithManners
from policy_core.acting.policy import Decision
from policy_core.acts import Act, Hypothesis
from policy_core.domain.folder import load_domain
from policy_core.episode import Chooser, Ending
from policy_core.tracking.actions import Kind
from policy_core.turn import Pipeline

PIPELINE = Pipeline(load_domain())
THAI, GREEK = (Act("inform", "food", food) for food in ("thai", "greek"))


class Stubborn:
    def __init__(self, action):
        self.action = action

    def decide(self, observation):
        return Decision(self.action, Chooser.POLICY)


def turn(belief, action, *acts):
    policy = WithManners(Stubborn(action), PIPELINE.actions)
    return PIPELINE.finish(PIPELINE.begin(belief, [Hypothesis(acts, 0.97)], policy))


@given(st.integers(0, len(PIPELINE.actions) - 1), st.integers(0, len(PIPELINE.actions) - 1))
def test_a_clear_goodbye_ends_the_dialogue_whatever_was_learned(first, second):
    before = turn(PIPELINE.opening, first, THAI)
    assert before.step.action == first or PIPELINE.actions[first].kind is Kind.ANSWER
    assert turn(before.belief, second, Act("bye")).ending is Ending.GOODBYE


def test_a_question_is_never_answered_about_an_offer_that_no_longer_fits():
    offer, answer = (PIPELINE.actions.number(kind) for kind in (Kind.OFFER, Kind.ANSWER))
    belief = turn(PIPELINE.opening, offer, THAI).belief
    move = turn(belief, answer, GREEK, Act("request", "phone")).move
    row = PIPELINE.domain.rows[move.row]
    assert (row["food"], move.acts[-1]) == ("greek", Act("inform", "phone", row["phone"]))
