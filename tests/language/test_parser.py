"""What the general model makes of typed sentences, with no fitting for the domain."""

import re
import subprocess
import sys
from random import Random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from policy_core.acts import Act, Transcript
from policy_core.domain.folder import load_domain
from policy_core.domain.importer import import_table
from policy_core.language.loading import example_requests, load_parser, word_user_acts

WELCOME, OFFER = "welcomemsg", "offer(name=Chez Odile) inform(food=french)"


def acts(written):
    found = re.findall(r"([\w-]+)(?:\((\w+)(?:=([^)]+))?\))?", written)
    return tuple(Act(act, slot or None, value or None) for act, slot, value in found)


def best(parser, text, system=WELCOME):
    return set(parser.parse([Transcript(text)], acts(system))[0].acts)


RESTAURANTS = [
    (WELCOME, "chineese food plz", "inform(food=chinese)"),
    (WELCOME, "ITALAIN", "inform(food=italian)"),
    (WELCOME, "any steakhouses downtown?", "inform(food=steakhouse) inform(area=centre)"),
    (WELCOME, "sea food, reasonably priced", "inform(food=seafood) inform(pricerange=moderate)"),
    (
        WELCOME,
        "So my aunt is in town and she went on all week about Greek cooking, so that is the best"
        " bet I suppose, and somewhere in the east as she can't walk far",
        "inform(food=greek) inform(area=east)",
    ),
    (WELCOME, "Not Italian", "deny(food=italian)"),
    (WELCOME, "I can't stand sushi", "deny(food=japanese)"),
    (WELCOME, "thai but nothing too pricey", "inform(food=thai) deny(pricerange=expensive)"),
    (WELCOME, "Korean rather than Thai", "inform(food=korean) deny(food=thai)"),
    (WELCOME, "north, sorry, I mean south", "inform(area=south)"),
    ("expl-conf(food=thai)", "no, I said Turkish", "negate inform(food=turkish)"),
    ("expl-conf(food=thai)", "no turkish is what I said", "negate inform(food=turkish)"),
    ("expl-conf(food=thai)", "yep", "affirm"),
    ("request(area)", "I really don't mind", "inform(area=dontcare)"),
    ("request(area)", "the price doesn't matter", "inform(pricerange=dontcare)"),
    ("request(area)", "any, but cheap", "inform(area=dontcare) inform(pricerange=cheap)"),
    ("request(food)", "don't care, what's the phone?", "inform(food=dontcare) request(phone)"),
    ("request(area)", "west", "inform(area=west)"),
    (WELCOME, "polish food anywhere", "inform(food=polish) inform(area=dontcare)"),
    (OFFER, "adress, phone and post code", "request(address) request(phone) request(postcode)"),
    (OFFER, "where is it?", "request(address)"),
    (OFFER, "what kind of food do they do", "request(food)"),
    (OFFER, "anything else?", "reqalts"),
    (OFFER, "is it cheap?", "confirm(pricerange=cheap)"),
    (OFFER, "do they serve vegan food", "confirm(food=vegan)"),
    (OFFER, "is there a cheap one?", "inform(pricerange=cheap)"),
    (WELCOME, "phone for the millers rest", "inform(name=The Miller's Rest) request(phone)"),
    (WELCOME, "tell me about tapas almendra", "inform(name=Tapas Almendra)"),
    (OFFER, "let's start over", "restart"),
    (WELCOME, "good evening", "hello"),
    (OFFER, "thanks a lot, bye", "thankyou bye"),
    (OFFER, "what can I say?", "help"),
    (WELCOME, "who won the cup last year", "null"),
    (WELCOME, "that went better than the rest", "null"),
    (WELCOME, "cheap klingon food", "inform(pricerange=cheap) null"),
    (WELCOME, "", "null"),
]
COTTAGES = [
    (WELCOME, "under 800", "inform(weekly_price=under 800)"),
    (WELCOME, "no more than £1,000 a week", "inform(weekly_price=at most 1000)"),
    (WELCOME, "I don't want to pay over 650", "inform(weekly_price=at most 650)"),
    (WELCOME, "my budget is seven hundred", "inform(weekly_price=at most 700)"),
    (WELCOME, "between £500 and £700", "inform(weekly_price=500 to 700)"),
    (WELCOME, "three bedrooms or more", "inform(bedrooms=at least 3)"),
    (WELCOME, "2-3 bedrooms, <900", "inform(bedrooms=2 to 3) inform(weekly_price=under 900)"),
    ("request(bedrooms)", "two", "inform(bedrooms=2)"),
    ("request(bedrooms)", "any one will do", "inform(bedrooms=dontcare)"),
    (WELCOME, "ile verte", "inform(village=Île Verte)"),
    (WELCOME, "with wi-fi and a hot tub", "inform(features=hot tub + wifi)"),
    (WELCOME, "we are bringing our dog", "inform(dogs_allowed=yes)"),
    (WELCOME, "one with no pets", "inform(dogs_allowed=no)"),
    ("request(dogs_allowed)", "yes please", "inform(dogs_allowed=yes)"),
    ("request(dogs_allowed)", "no", "inform(dogs_allowed=no)"),
    ("request(dogs_allowed)", "either", "inform(dogs_allowed=dontcare)"),
    (OFFER, "does it allow dogs?", "confirm(dogs_allowed=yes)"),
    (OFFER, "how much is it?", "request(weekly_price)"),
    (OFFER, "what time can we check in", "request(check_in_time)"),
]


@pytest.mark.parametrize(("system", "text", "meaning"), RESTAURANTS)
def test_restaurants(restaurants, system, text, meaning):
    assert best(restaurants.parser, text, system) == set(acts(meaning))


@pytest.mark.parametrize(("system", "text", "meaning"), COTTAGES)
def test_cottages(cottages, system, text, meaning):
    assert best(cottages.parser, text, system) == set(acts(meaning))


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    (folder / "cafes.csv").write_text(
        "name,food,area,rating\nAsk,north african,north,good\nNorth Star,african,south,good\n"
        "Thai Cafe,thai,south,poor\nChip Inn,african,north,poor\n"
    )
    return load_parser(import_table(folder / "cafes.csv", folder / "out").domain, folder)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("north african food", "inform(food=north african)"),
        ("african food in the north", "inform(food=african) inform(area=north)"),
        ("what about north star", "inform(name=North Star)"),
        ("a thai cafe", "inform(food=thai)"),
        ("tell me about ask", "inform(name=Ask)"),
        ("can I ask for thai food", "inform(food=thai)"),
        ("one with a good rating", "inform(rating=good)"),
        ("good bye", "bye"),
    ],
)
def test_values_inside_other_values_names_and_talk(awkward, text, meaning):
    assert best(awkward, text) == set(acts(meaning))


def test_a_guessed_spelling_is_doubted(restaurants):
    [top, *_] = restaurants.parser.parse([Transcript("thia or something")], ())
    [guess, *_] = restaurants.parser.parse(
        [Transcript("tahy food"), Transcript("thay food", 9)], ()
    )
    assert top.acts == guess.acts == acts("inform(food=thai)")
    assert guess.score < 0.7 < top.score


def test_a_list_shares_its_score_out_and_a_weak_one_stays_weak(restaurants):
    heard = [Transcript("danish food", 0.3), Transcript("spanish food", 0.6)]
    first, second, *_ = restaurants.parser.parse(heard, acts("request(food)"))
    assert (first.acts, second.acts) == (acts("inform(food=spanish)"), acts("inform(food=danish)"))
    assert (first.score, second.score) == pytest.approx((0.6, 0.3), abs=0.03)


PIECES = ["not", "under", "£", "1,5", "9" * 40, "one", "a", "hundred", "between", "and", "to", "k"]
PIECES += ["dogs", "wifi", "sauna", "bedrooms", "price", "any", ".", "\0", "Heron Hut", "²", "٣"]
texts = st.text(max_size=60) | st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join)


@given(st.lists(st.tuples(texts, st.floats(0, 1)), max_size=4))
@example([("wifi or not 2 dogs " * 53, 0.05)] * 20)
def test_any_text_gives_probabilities_over_things_the_domain_knows(cottages, heard):
    hypotheses = cottages.parser.parse([Transcript(*entry) for entry in heard], ())
    scores = [score for _, score in hypotheses]
    assert scores == sorted(scores, reverse=True) and scores[-1] >= 0 and sum(scores) <= 1 + 1e-9
    for found, _ in hypotheses:
        assert found
        assert all(cottages.domain.knows(s, v) for _, s, v in found if v and s != "this")


@pytest.mark.parametrize("name", ["restaurants", "cottages"])
def test_the_examples_on_the_chat_page_find_rows(request, name):
    pipeline = request.getfixturevalue(name)
    examples = example_requests(pipeline.domain)
    assert len(examples) == 3
    for text in examples:
        wishes = {slot: value for _, slot, value in best(pipeline.parser, text)}
        assert None not in wishes and pipeline.domain.matching(wishes)


@pytest.mark.parametrize(
    "meaning",
    [
        "negate inform(food=thai) inform(pricerange=moderate)",
        "inform(area=dontcare) request(phone) request(address)",
        "deny(food=greek)",
        "confirm(area=north)",
        "thankyou bye",
        "null",
    ],
)
def test_a_simulated_users_words_are_understood_as_meant(restaurants, meaning):
    text = word_user_acts(load_domain(), acts(meaning), Random(0))
    assert best(restaurants.parser, text, OFFER) == set(acts(meaning))


def test_serving_needs_no_library_for_fitting():
    script = (
        "import sys; from policy_core.domain.folder import *\n"
        "from policy_core.language.loading import load_parser\n"
        "load_parser(load_domain(), BUNDLED_DOMAIN).parse([], ())\n"
        "print({'scipy', 'sklearn', 'torch', 'openpyxl'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "set()\n"
