import json
import subprocess
import sys
from pathlib import Path

import pytest
from openpyxl import Workbook

from policy_core.domain.folder import load_domain
from policy_core.domain.importer import import_table
from policy_core.domain.slots import SlotKind
from policy_core.errors import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
BIKES = """\
ID,Colour,Model,Weight (kg),Price,Extras,Folding,Notes
1,Red,Swift,9.5,£450,"bell, rack",Y,Light and quick on any hill in the county
2,red ,Swift,11,"£1,200",rack,N,
3,Sky Blue,Heron,12.25,£800,"Bell, lights",n,An upright ride for long days out of town
4,sky  blue,Wren,,£300,lights,,
"""


def companion(*arguments):
    command = [sys.executable, "-m", "app", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_it_works_out_each_column(imported):
    result = imported(BIKES + "5,Red,,8,£99,,Y,\n", name="Model")
    domain = result.domain
    assert (result.name_column, result.ignored, domain.info_slots) == ("Model", ["ID"], ("notes",))
    assert {slot: domain.slots[slot].kind for slot in domain.search_slots} == {
        "colour": "text",
        "weight": "number",
        "price": "number",
        "extras": "list",
        "folding": "yesno",
    }
    assert domain.slots["colour"].values == ("Red", "Sky Blue")
    assert domain.slots["extras"].values == ("bell", "lights", "rack")
    assert domain.keys == ["Swift#1", "Swift#2", "Heron#1", "Wren#1"]
    assert any("no name, the first at line 6" in note for note in result.notes)


@pytest.mark.parametrize(
    ("slot", "value", "rows", "spoken"),
    [
        ("price", "under 800", 0b1001, "under £800"),
        ("price", "at most 800", 0b1101, "at most £800"),
        ("price", "400 to 900", 0b0101, "£400 to £900"),
        ("weight", "over 10", 0b0110, "over 10 kg"),
        ("weight", "about 10", 0b0011, "about 10 kg"),
        ("extras", "bell", 0b0101, "bell"),
        ("extras", "bell + rack", 0b0001, "bell and rack"),
        ("folding", "no", 0b0110, "no"),
        ("folding", "dontcare", 0b1111, "any"),
        ("name", "Swift", 0b0011, "Swift"),
    ],
)
def test_each_kind_of_value_finds_its_rows(imported, slot, value, rows, spoken):
    domain = imported(BIKES).domain
    assert domain.knows(slot, value)
    assert (domain.rows_with(slot, value), domain.spoken(slot, value)) == (rows, spoken)


def test_it_does_not_know_other_values(imported):
    domain = imported(BIKES).domain
    unknown = [("price", "under nan"), ("extras", "bell + horn"), ("notes", "x"), ("x", "Red")]
    assert not any(domain.knows(*pair) for pair in unknown)


def test_options_overrule_it(imported):
    domain = imported(
        BIKES,
        name="id",
        search=["price", "Model"],
        ignore=["Notes"],
        kinds={"Extras": SlotKind.TEXT},
        thing="bike",
    ).domain
    assert (domain.rows[0]["name"], domain.things) == ("1", "bikes")
    assert domain.asking_order == ("price", "model")
    assert domain.info_slots == ("colour", "weight", "extras", "folding")
    assert domain.rows[0]["extras"] == "bell, rack"


@pytest.mark.parametrize(("decimal", "price"), [(",", "1200"), (".", "1.2")])
def test_an_option_settles_an_ambiguous_number(imported, decimal, price):
    domain = imported("name,price\na,950\nb,1.200\n", decimal=decimal).domain
    assert domain.rows[1]["price"] == price


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"search": ["size"]}, "no column 'size'; it has ID, Colour"),
        ({"search": ["Price"], "ignore": ["Price"]}, "'Price' was given two roles"),
        ({"kinds": {"Colour": SlotKind.NUMBER}}, "line 2, column 'Colour': 'Red' is not a number"),
    ],
)
def test_a_wrong_option_is_explained(imported, choices, message):
    with pytest.raises(InputError, match=message):
        imported(BIKES, **choices)


def test_a_formula_stays_text_in_the_written_table(imported, tmp_path):
    domain = imported("name,town,phone\n=1+1,x,+44 1632\n@b,x,-\nc,y,\n").domain
    assert domain.rows[0] == {"name": "=1+1", "town": "x", "phone": "+44 1632"}
    assert "\n'=1+1,x,'+44 1632\n'@b" in (tmp_path / "domain0/table.csv").read_text("utf-8")


def test_it_does_not_write_over_a_domain(imported, tmp_path):
    imported(BIKES)
    with pytest.raises(InputError, match="already holds a domain"):
        import_table(EXAMPLES / "cottages.csv", tmp_path / "domain0")
    assert len(load_domain(tmp_path / "domain0").rows) == 4


def test_an_ontology_gives_slots_and_values_that_no_row_has(imported, tmp_path):
    ontology = tmp_path / "ontology.json"
    informable = {"colour": ["red", "green", "sky blue"], "name": ["Swift"]}
    ontology.write_text(json.dumps({"informable": informable, "requestable": ["price"]}))
    domain = imported(BIKES, ontology=ontology).domain
    assert (domain.search_slots, domain.info_slots) == (("colour",), ("price",))
    assert domain.slots["colour"].values == ("green", "red", "sky blue")


@pytest.mark.parametrize(
    ("name", "rows", "slots"),
    [("CamRestaurants", 110, 3), ("SFRestaurants", 271, 6), ("Laptops11", 123, 11)],
)
def test_the_pydial_domains(imported, corpora, name, rows, slots):
    source = corpora / "domains"
    domain = imported(source / f"{name}-dbase.db", ontology=source / f"{name}-rules.json").domain
    assert (len(domain.rows), len(domain.search_slots)) == (rows, slots)
    assert not any("not available" in row.values() for row in domain.rows)


def test_the_command_makes_the_example(tmp_path):
    done = companion("domain", "import", EXAMPLES / "cottages.csv", "--out", tmp_path, "--json")
    printed, example = json.loads(done.stdout), load_domain(EXAMPLES / "cottages")
    assert printed["rows"] == len(example.rows) == 46
    assert printed["search_slots"]["dogs_allowed"] == ["no", "yes"]
    assert printed["info_slots"] == ["phone", "check_in_time"]
    assert load_domain(tmp_path).rows == example.rows


def test_the_command_reports_a_mistake_in_one_line(tmp_path):
    done = companion("domain", "import", tmp_path / "absent.csv", "--out", tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"companion: {tmp_path}/absent.csv: No such file or directory\n"


@pytest.mark.parametrize(
    ("header", "names", "fault"),
    [
        ("Course", ["", "", "", ""], "the name column 'Course' is empty; fill it in"),
        ("Wer", ["", "", "", ""], "'Room' seems to hold the names, but is empty in 1 of 4"),
        ("Course", ["Uno", "", "", ""], "line 3: 'Course' seems to hold the names, but is empty"),
        ("Course", ["Uno", "Dos", "", "Tres"], "line 4: .* empty in 1 of 4 rows"),
        ("Name", ["Uno", "", "", ""], "empty in 3 of 4 rows"),
    ],
)
def test_no_row_is_lost_to_a_guess_at_the_names(imported, header, names, fault):
    rest = ["French,Monday,B12", "French,Friday,", "Spanish,Monday,A3", "German,Friday,A1"]
    rows = [f"{name},{cells}" for name, cells in zip(names, rest, strict=True)]
    with pytest.raises(InputError, match=fault):
        imported("\n".join([f"{header},Language,Day,Room", *rows]))


@pytest.mark.parametrize(
    ("form", "shown"),
    [('"£"#,##0.00', "£1.125"), ("#,##0.00\\ [$€-407]", "€1.125"), ("[$-409]0.00", "1.125")],
)
def test_a_currency_in_a_cell_format_is_the_unit(imported, tmp_path, form, shown):
    book = Workbook()
    for row in [("Name", "Price"), ("Swift", 1.125), ("Wren", 450)]:
        book.active.append(row)
    for cell in book.active["B"][1:]:
        cell.number_format = form
    book.save(tmp_path / "bikes.xlsx")
    domain = imported(tmp_path / "bikes.xlsx").domain
    assert domain.spoken("price", domain.rows[0]["price"]) == shown


def test_check_notes_synonyms_of_no_value(imported, tmp_path):
    imported(BIKES)
    description = tmp_path / "domain0" / "domain.toml"
    heading = "[search.colour.synonyms]\n"
    edited = description.read_text("utf-8").replace(heading, f'{heading}Redd = ["ruby"]\n')
    description.write_text(edited, "utf-8")
    done = companion("domain", "check", description.parent)
    assert done.returncode == 0
    assert "no row has 'Redd', so its synonyms are not used; did you mean 'Red'?" in done.stderr
