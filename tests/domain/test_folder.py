"""A domain folder as people edit it."""

import pickle

import pytest

from policy_core.domain.folder import load_domain
from policy_core.errors import InputError

TABLE = "name,town,size,phone\nMill,Ayr,3,01632 960001\nQuay,Wick,5,\n"
DESCRIPTION = """\
thing = "inn"
[search.town]
[search.size]
kind = "number"
[info.phone]
"""


@pytest.fixture
def load(tmp_path):
    def run(description=DESCRIPTION, table=TABLE):
        (tmp_path / "domain.toml").write_text(description, encoding="utf-8")
        (tmp_path / "table.csv").write_text(table, encoding="utf-8")
        return load_domain(tmp_path)

    return run


def test_edits_that_a_policy_survives_keep_the_signature(load):
    before = load()
    reordered = '[search.size]\nlabel = "rooms"\n[search.town]\nother_values = ["Oban"]\n'
    after = load(reordered, TABLE + "Ship,Perth,9,\n")
    assert (after.signature, after.search_slots) == (before.signature, before.search_slots)
    assert after.asking_order == ("size", "town")


def test_other_search_slots_change_the_signature(load):
    edits = [DESCRIPTION, "[search.town]", DESCRIPTION.replace("info.", "search.")]
    assert len({load(description).signature for description in edits}) == 3


def test_a_row_typed_in_another_case_joins_its_value(load):
    domain = load(table=TABLE + "Ship, AYR ,4,\n")
    assert domain.rows_with("town", "Ayr") == 0b101


def test_a_row_with_synonyms_can_be_deleted(load):
    domain = load(DESCRIPTION + '[search.town.synonyms]\nOban = ["the bay"]\nayr = ["the coast"]')
    assert domain.slots["town"].synonyms["Ayr"] == ("the coast",)
    assert "Oban" not in domain.slots["town"].synonyms


def test_added_synonyms_leave_the_first_domain_alone(load):
    domain = load()
    extended = domain.with_synonyms([("town", "Ayr", "the coast"), ("town", "Oban", "the bay")])
    assert extended.slots["town"].synonyms.keys() - domain.slots["town"].synonyms.keys() == {"Ayr"}


def test_a_domain_can_be_sent_to_another_process(load):
    assert pickle.loads(pickle.dumps(load())).rows_with("size", "over 4") == 0b10


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"inn"', '"inn', r"domain.toml: .*line 1"),
        ("kind =", "knd =", r"\[search.size\]: unknown key 'knd'; did you mean 'kind'"),
        ('"number"', '"money"', r"\[search.size\]: kind must be one of"),
        ("[search.town]", "[search.twon]", r"\[search.twon\].*no column.*did you mean 'town'"),
        ("[info.phone]", '[info.phone]\naliases = "tel"', "aliases must be a list"),
        ("[info.phone]", '[info.phone]\nanswer = "ring it"', r"answer must contain \{value\}"),
        ("[info.phone]", '[info.phone]\nanswer = "{value.x}"', r"answer cannot use \{value.x\}"),
        ("[info.phone]", "[info.town]", "the name 'town' is taken"),
        ("thing =", "format = 2\nthing =", "format 2 needs a later release"),
        ("Wick,5", "Wick,5O 0", r"table.csv, line 3, column 'size': '5O 0' is not a number"),
        ("Quay,", ",", r"table.csv, line 3: the row has no name"),
    ],
)
def test_a_broken_folder_gets_the_file_the_place_and_the_cause(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(DESCRIPTION.replace(old, new), TABLE.replace(old, new))


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("Ayr = [\u201cthe coast\u201d]", "replace the curly quotes"),
        ("Ayr = [\u2018the coast\u2019]", "replace the curly quotes"),
        ('Old Town = ["centre"]', 'needs quotes: "Old Town"'),
        ('Île = ["island"]', 'needs quotes: "Île"'),
        ("[info.start date]", 'needs quotes: "start date"'),
        ("Ayr = [coast]", "text needs quotes"),
    ],
)
def test_a_slip_in_the_toml_says_how_to_mend_it(load, line, advice):
    with pytest.raises(InputError, match=f"line 7.*{advice}"):
        load(f"{DESCRIPTION}[search.town.synonyms]\n{line}\n")
