"""However a table was saved, it gives the same domain, or a message that says why not."""

import csv
import io
import json
import sqlite3
from contextlib import closing

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policy_core.domain.tables import read_table
from policy_core.errors import InputError

ROWS = [
    ["Name", "Town", "Price", "Parking", "Phone", "Zip"],
    ["Café Noël", "Orléans", "1250.5", "yes", "01632 960001", "02134"],
    ["Mill, The", "Orléans", "80", "no", "01632 960002", "02135"],
    ["O\u2019Hare House", "Åre", "95", "no", "", "00501"],
    ["Quay Inn", "Åre", "120", "yes", "01632 960004", "10001"],
]


def written(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def essence(domain):
    return domain.rows, domain.slots, domain.asking_order


SAVED = {
    "semicolons": written(delimiter=";"),
    "decimal commas": written(delimiter=";").replace("1250.5", "1.250,50"),
    "thousands": written().replace("1250.5", '"1,250.50"'),
    "exponent": written().replace("1250.5", "1.2505E+03"),
    "tabs": written(delimiter="\t"),
    "declared separator": "sep=;\r\n" + written(delimiter=";"),
    "mark": written().encode("utf-8-sig"),
    "utf-16": written(delimiter="\t").encode("utf-16"),
    "windows-1252": written(lineterminator="\r\n").encode("cp1252"),
    "old mac lines": written(lineterminator="\r"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "title": "Places to stay, spring\n\n" + written(),
    "padded title": written([["Places", "", "", "", "", ""], *ROWS], delimiter=";"),
    "empty rows": written([[], ROWS[0], [""] * 6, *ROWS[1:3], [], *ROWS[3:], [""] * 6]),
    "empty columns": written([["", *row, ""] for row in ROWS]),
    "padded cells": written([[f" {cell}\u00a0" for cell in row] for row in ROWS]),
    "repeated header": written([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "totals": written([*ROWS, ["Total", "", "1545.5", "", "", ""]]),
    "footnote": written([*ROWS, ["Source: our own survey"]]),
    "zeros kept by formula": written().replace("02134", '"=""02134"""'),
    "marked as missing": written().replace("no,,", "no,N/A,"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_gives_the_clean_domain(imported, form):
    assert essence(imported(SAVED[form]).domain) == essence(imported(written()).domain)


def test_codes_keep_their_zeros_and_text_its_accents(imported):
    assert imported(written()).domain.rows[0] == {
        "name": "Café Noël",
        "town": "Orléans",
        "price": "1250.5",
        "parking": "yes",
        "phone": "01632 960001",
        "zip": "02134",
    }


def test_a_workbook_keeps_zeros_that_are_only_in_the_format(imported, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Hotels")
    sheet.append(["Places to stay"])
    sheet.append(ROWS[0])
    for name, town, price, parking, phone, code in ROWS[1:]:
        sheet.append([name, town, float(price), parking == "yes", phone, int(code)])
        sheet.cell(sheet.max_row, 6).number_format = "00000"
    sheet.merge_cells("B3:B4")
    book.save(tmp_path / "book.xlsx")
    result = imported(tmp_path / "book.xlsx")
    assert essence(result.domain) == essence(imported(written()).domain)
    assert result.domain.thing == "hotel"
    assert any("'Hotels'" in note for note in result.notes)


RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
TYPED = [r | {"Price": float(r["Price"]), "Parking": r["Parking"] == "yes"} for r in RECORDS]


@pytest.mark.parametrize(
    "text",
    [json.dumps(TYPED), json.dumps({"v": 1, "rows": TYPED}), "\n".join(map(json.dumps, TYPED))],
)
def test_json_gives_the_clean_domain(imported, text):
    assert essence(imported(text, ".json").domain) == essence(imported(written()).domain)


def test_sqlite_gives_the_clean_domain(imported, tmp_path):
    path = tmp_path / "odd name?.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute('CREATE TABLE "a""b" (Name, Town, Price REAL, Parking, Phone, Zip)')
        database.executemany('INSERT INTO "a""b" VALUES (?, ?, ?, ?, ?, ?)', ROWS[1:])
    assert essence(imported(path).domain) == essence(imported(written()).domain)


@pytest.mark.parametrize(
    ("data", "suffix", "message"),
    [
        ("", ".csv", "there is no table"),
        ("name,town\n", ".csv", "line 1: there are no rows"),
        ("name,town\na,x\nb,x\nc,y\nMill, The,y\n", ".csv", "line 5: 3 cells under 2 headers"),
        ('name,town\na,x\n"b,y\nc,z\n', ".csv", "line 3: a quoted cell is not closed"),
        ("name,town,Town\na,x,y\n", ".csv", "two columns are called 'Town'"),
        ("name,price\na,950\nb,1.200\n", ".csv", "line 3, column 'price': '1.200' could be"),
        (f"name,town\na,{'x' * 10_001}\n", ".csv", "line 2: a cell is over"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", ".csv", "not text"),
        ('[{"name": "a"},\n {"name" "b"}]', ".json", "line 2, column 10: broken JSON"),
        ('[{"name": "a"}, 3]', ".json", "record 2: expected an object"),
        ("[" * 100_000, ".json", "nested too deeply"),
        (b"PK\x03\x04 and no more", ".xlsx", "workbook cannot be read"),
        (b"SQLite format 3\0 and no more", ".db", "database cannot be read"),
    ],
    ids=lambda part: str(part)[:30],
)
def test_a_broken_table_is_named_and_nothing_is_written(imported, tmp_path, data, suffix, message):
    with pytest.raises(InputError, match=f"table0{suffix}.*{message}"):
        imported(data, suffix)
    assert not (tmp_path / "domain0").exists()


cells = st.text("abc é£ñ,;\"'", min_size=1, max_size=8).map(lambda text: f"x{text}x")


@given(
    st.lists(st.lists(cells, min_size=3, max_size=3), min_size=3, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_quoted_cells_come_back(tmp_path_factory, rows, separator, encoding):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    text = written([["one", "two", "three"], *rows], delimiter=separator, quoting=csv.QUOTE_ALL)
    path.write_bytes(text.encode(encoding))
    assert read_table(path).rows == [[" ".join(cell.split()) for cell in row] for row in rows]
