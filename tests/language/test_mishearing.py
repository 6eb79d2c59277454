import pytest

from policy_core.acts import Act, Transcript
from policy_core.domain.folder import load_domain
from policy_core.language.examples import Example
from policy_core.language.fitting import train
from policy_core.language.model import Model
from policy_core.language.parser import LinearParser

DOMAIN = load_domain()
ASK_AREA = (Act("request", "area"),)
WEST = Act("inform", "area", "west")


def heard(*texts):
    return tuple(Transcript(text, 1 / len(texts)) for text in texts)


def chance(parser, act, *said):
    return sum(score for acts, score in parser.parse(*said) if act in acts)


@pytest.fixture(scope="module")
def parser():
    """Its recogniser garbles "west", but in no training list is the word lost altogether."""
    corpus = [
        Example(heard("west side", "what side"), ASK_AREA, (WEST,)),
        Example(heard("north side", "or side"), ASK_AREA, (Act("inform", "area", "north"),)),
        Example(heard("um", "oh"), ASK_AREA, ()),
    ]
    return LinearParser(DOMAIN, Model.from_bytes(train(DOMAIN, corpus * 20).to_bytes(), "fitted"))


def test_a_value_is_guessed_from_the_way_it_is_usually_misheard(parser):
    assert chance(parser, WEST, heard("what side", "what side please"), ASK_AREA) > 0.5
    assert chance(parser, WEST, heard("or side", "or side please"), ASK_AREA) < 0.1
    assert chance(parser, WEST, heard("um", "oh"), ASK_AREA) < 0.1


def test_typed_words_are_not_taken_for_mishearings(parser):
    assert chance(parser, WEST, heard("what side"), ASK_AREA) == 0


def test_a_held_goal_resists_a_doubtful_rival_until_it_cannot_be_met(parser):
    said, north = heard("west side", "um"), {"area": {"north": 1.0}}
    failed = (Act("canthelp", "area", "north"),)
    assert chance(parser, WEST, said, (), north) < chance(parser, WEST, said, ()) - 0.05
    assert chance(parser, WEST, said, failed, north) == chance(parser, WEST, said, failed)


def test_a_clear_change_of_mind_gets_through(parser):
    said = heard("in the west", "in the west please")
    assert chance(parser, WEST, said, (), {"area": {"north": 1.0}}) > 0.8
