"""Typed conversations with the rule policy: each kind of turn gets a reply that fits it."""

import shutil

import pytest

from benchmarks.language import FIRST_SEED, pipeline_for, success_rate
from policy_core.acting.rules import RulePolicy
from policy_core.acts import Transcript
from policy_core.domain.folder import BUNDLED_DOMAIN


def last_reply(pipeline, script):
    belief = pipeline.opening
    for text in script.split(" | "):
        heard = pipeline.understand(belief, [Transcript(text)])
        outcome = pipeline.finish(pipeline.begin(belief, heard, RulePolicy(pipeline.actions)))
        belief = outcome.belief
    return outcome.text


ODILE = "tell me about Chez Odile"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("hello", "! What kind of food would you like?"),
        ("chinese", "14 restaurants serving Chinese food. Which part of town"),
        ("what kinds of food are there?", "What kind of food would you like? For example,"),
        ("thai or greek", "Would you prefer"),
        ("thay food", "a restaurant serving Thai food?"),
        ("swedish food", "restaurants serving Swedish food. Would"),
        ("swedish food | what's the phone number", "I haven't found one to tell you about yet"),
        ("not chinese | north | any", "in the north of town"),
        ("ethiopian | anything else?", "I have no other restaurants serving Ethiopian food, only"),
        (ODILE, "Chez Odile is a cheap restaurant serving French food in the north of town."),
        (f"{ODILE} | is it cheap?", "Yes, Chez Odile is cheap."),
        (f"{ODILE} | is it in the south?", "No, Chez Odile is in the north of town."),
        (f"{ODILE} | where is it", "The address of Chez Odile is 65 Beacon Road."),
        (f"{ODILE} | swedish food | and its postcode?", "The postcode of Chez Odile is WX2 2FQ."),
        (f"{ODILE} | phone | pardon?", "01632 960023"),
        (f"{ODILE} | thanks", "anything else"),
        (f"{ODILE} | thanks | no", "bye"),
        (f"{ODILE} | start again", "OK, let's start again. What kind of food"),
        ("sing me a song", "that. I can find restaurants by food, area or price range"),
        ("cheap klingon food", "I didn't understand all of that."),
    ],
)
def test_restaurants(restaurants, script, expected):
    assert expected in last_reply(restaurants, script)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("under £400", "with 1 bedroom and a weekly price of £390"),
        ("chateau bleu | how much is it", "£735"),
        ("chateau bleu | is it under 700?", "No, "),
        ("chateau bleu | does it have a hot tub?", "Yes, "),
        ("chateau bleu | are dogs allowed?", "Yes, Château Bleu is a cottage where dogs are"),
    ],
)
def test_cottages(cottages, script, expected):
    assert expected in last_reply(cottages, script)


def test_an_empty_cell_is_admitted(cottages):
    name = next(row["name"] for row in cottages.domain.rows if "phone" not in row)
    reply = last_reply(cottages, f"{name} | phone number please")
    assert reply == f"I'm sorry, I have no phone number listed for {name}."


def test_edits_to_the_folder_show_at_once(tmp_path):
    shutil.copytree(BUNDLED_DOMAIN, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "table.csv").open("a") as table:
        table.write("Red {Dust},martian,north,cheap,1 Crater Way,,\n")
    with (tmp_path / "domain.toml").open("a") as description:
        description.write('[search.food.synonyms]\nmartian = ["alien"]\n')
        description.write('[replies]\ngoodbye = ["Cheerio!"]\n')
    pipeline = pipeline_for(tmp_path)
    assert "Red {Dust}" in last_reply(pipeline, "some alien food please")
    assert last_reply(pipeline, "bye") == "Cheerio!"


@pytest.mark.parametrize("name", ["restaurants", "cottages"])
def test_simulated_users_succeed_in_words_that_were_not_fitted(request, name):
    seeds = range(FIRST_SEED, FIRST_SEED + 150)
    assert success_rate(request.getfixturevalue(name), seeds) >= 0.9
