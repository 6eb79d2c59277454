"""Tables as small as people first try, imported with no edits."""

import pytest

from benchmarks.language import pipeline_for
from policy_core.acting.rules import RulePolicy
from policy_core.domain.importer import import_table
from policy_core.language.speaker import TemplateSpeaker
from policy_core.tracking.moves import Move
from tests.language.test_conversations import last_reply
from tests.language.test_parser import WELCOME, acts, best

BIKES = """\
Bike,Type,Price per week,Deposit (£),Electric,Child seat,Extras
Trek Marlin 5,Mountain,450,100,no,no,helmet; lock
Trek Marlin 7,Mountain,620,150,no,no,helmet; lock
Giant Escape,Hybrid,300,100,no,yes,lock; basket
Gazelle Ultimate,City,950,250,yes,yes,basket; lock
Pashley Princess,City,380,80,no,no,basket
"""
COURSES = """\
Course,Language,Fee (€),Weight (kg),Online,Teacher,Start date
Premiers pas,French,240,1.1,no,Dupré,11/01/2027
Grand oral,French,820.5,1.5,yes,Dupré,14/01/2027
Primeros pasos,Spanish,199.9,2,yes,Muñoz,12/01/2027
Tertulia,Spanish,1150,1.2,no,Muñoz,16/01/2027
"""


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("small"), {}
    for name, text in {"bikes": BIKES, "courses": COURSES}.items():
        (folder / f"{name}.csv").write_text(text, encoding="utf-8")
        import_table(folder / f"{name}.csv", folder / name)
        made[name] = pipeline_for(folder / name)
    return made


ELECTRIC, OFFER = "request(electric)", "offer(name=Tertulia)"


@pytest.mark.parametrize(
    ("table", "system", "text", "meaning"),
    [
        ("courses", WELCOME, "a cheap one", "inform(fee=at most 240)"),
        ("courses", WELCOME, "an expensive course", "inform(fee=at least 820.5)"),
        ("courses", WELCOME, "under 1.000 €", "inform(fee=under 1000)"),
        ("courses", WELCOME, "under 1 000 €", "inform(fee=under 1000)"),
        ("courses", WELCOME, "under 1.000,50 €", "inform(fee=under 1000.5)"),
        ("courses", WELCOME, "between 500 and 1.200 euros", "inform(fee=500 to 1200)"),
        ("courses", WELCOME, "under 1.250 kg", "inform(weight=under 1.25)"),
        ("courses", WELCOME, "tapas", "null"),
        ("courses", OFFER, "when does it start?", "request(start_date)"),
        ("courses", OFFER, "who teaches it?", "request(teacher)"),
        ("bikes", WELCOME, "a non-electric city bike", "inform(electric=no) inform(type=City)"),
        ("bikes", ELECTRIC, "nonelectric", "inform(electric=no)"),
        ("bikes", ELECTRIC, "no basket", "deny(extras=basket)"),
        ("bikes", ELECTRIC, "no child seat", "inform(child_seat=no)"),
        ("bikes", ELECTRIC, "no, and no basket", "inform(electric=no) deny(extras=basket)"),
        ("bikes", ELECTRIC, "no", "inform(electric=no)"),
        ("bikes", "request(type)", "anything but mountain", "deny(type=Mountain)"),
        ("bikes", "request(type)", "anything but a hybrid", "deny(type=Hybrid)"),
        ("bikes", "request(type)", "Oh, never mind.", "null"),
        ("bikes", WELCOME, "under 500 a week", "inform(price_per_week=under 500)"),
        ("bikes", WELCOME, "tell me about the Marlin 7", "inform(name=Trek Marlin 7)"),
    ],
)
def test_what_is_understood(tables, table, system, text, meaning):
    assert best(tables[table].parser, text, system) == set(acts(meaning))


@pytest.mark.parametrize("text", ["a bike for 2 weeks", "up to 90 days", "for at least 100 km"])
@pytest.mark.parametrize("system", [WELCOME, "request(deposit)"])
def test_a_count_of_something_else_is_no_price(tables, text, system):
    assert not [act for act in best(tables["bikes"].parser, text, system) if act.value]


@pytest.mark.parametrize(
    ("table", "script", "expected"),
    [
        ("courses", "a cheap french course", "Premiers pas"),
        ("courses", "how much is Primeros pasos?", "€199.90"),
        ("courses", "an online french course", "that is online"),
        ("bikes", "a hybrid with a child seat", "a child seat"),
    ],
)
def test_replies(tables, table, script, expected):
    assert expected in last_reply(tables[table], script)


@pytest.mark.parametrize(
    ("move", "expected"),
    [
        (
            "canthelp(deposit=under 50) select(deposit=100) select(deposit=150)",
            "Would one with a deposit of £100 or £150 do instead?",
        ),
        (
            "canthelp(type=Hybrid) select(type=City) select(type=Mountain)",
            "Would a City or Mountain one do instead?",
        ),
        (
            "select(type=City) select(type=dontcare)",
            "Would you prefer a City one, or don't you mind?",
        ),
    ],
)
def test_a_choice_says_what_it_is_of(tables, move, expected):
    pipeline = tables["bikes"]
    turn = pipeline.begin(pipeline.opening, [], RulePolicy(pipeline.actions))
    said = TemplateSpeaker(pipeline.domain).say(Move(acts(move)), turn.observation.situation)
    assert said.endswith(expected)
