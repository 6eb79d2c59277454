"""Reads a user's table from CSV, TSV, Excel, JSON or SQLite, as text cells under a header."""

import csv
import datetime
import io
import json
import re
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from policy_core.domain.numbers import CURRENCY_SIGNS, NUMBER, write_number
from policy_core.errors import InputError

MOST_BYTES = 200_000_000
MOST_ROWS = 500_000
MOST_COLUMNS = 200
LONGEST_CELL = 10_000
ROWS_SEARCHED_FOR_HEADER = 30

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_INVISIBLE = re.compile(
    "\x1b\\[[\\d;]*m|[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\u200e\u200f\u2060\ufeff]"
)

Numbered = Iterable[tuple[int, Sequence[str]]]


class _Number(str):
    """The text of a cell that the file holds as a number."""


@dataclass
class Table:
    path: Path
    headers: list[str]
    rows: list[list[str]]  # Each as long as `headers`.
    numbers: list[int]  # Where each row is in the file.
    counted_in: str = "line"
    name: str = ""  # Of the sheet or database table.
    separator: str = ""
    stored_numbers: Container[str] = ()  # Cells that were not text, so "1.125" is no thousand.
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        return f"{self.path}, {self.counted_in} {self.numbers[row]}"


def read_table(path: Path, sheet: str | None = None, header_row: int | None = None) -> Table:
    data = read_bytes(path)
    if data.startswith(b"SQLite format 3\0"):
        return _read_sqlite(path, sheet)
    if data.startswith(_WORKBOOK_STARTS):
        return _read_workbook(path, data, sheet, header_row)
    text = decode(path, data)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r"\s*\[?\s*\{", text):
        return _read_json(path, text, sheet)
    declared = re.match(r'"?sep=(.)"?(?=[\r\n])', text)
    text = text[declared.end() :] if declared else text
    separator = declared[1] if declared else max(",;\t|", key=lambda s: _regularity(text, s))
    table = _under_header(path, _csv_rows(path, text, separator), "line", header_row)
    table.separator = separator
    return table


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path}: the file is over the limit of {MOST_BYTES // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def decode(path: Path, data: bytes) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if found is None or "\0" in (text := str(found)):
        raise InputError(f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252")
    return text.removeprefix("\ufeff")


def parse_json(path: Path, text: str) -> Any:
    """Numbers stay as they were written."""
    try:
        return json.loads(text, parse_int=str, parse_float=_Number, parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path}, {place}: broken JSON: {error.msg}") from error
    except RecursionError as error:
        raise InputError(f"{path}: the JSON is nested too deeply") from error


def _tidy(cell: str) -> str:
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", _INVISIBLE.sub("", cell))
        cell = cell.encode(errors="replace").decode()  # JSON can hold a lone surrogate.
    cell = " ".join(cell.split())
    # ="0123" is how a CSV file keeps a spreadsheet from dropping the zero.
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _under_header(path: Path, numbered: Numbered, counted_in: str, header_row: int | None) -> Table:
    tidied = ((number, [_tidy(cell) for cell in cells]) for number, cells in numbered)
    filled = list(islice(((n, cells) for n, cells in tidied if any(cells)), MOST_ROWS + 2))
    if len(filled) > MOST_ROWS + 1:
        raise InputError(f"{path}: the table is over the limit of {MOST_ROWS:,} rows")
    if header_row is not None:
        filled = [(number, cells) for number, cells in filled if number >= header_row]
    if not filled:
        raise InputError(f"{path}: there is no table in the file")
    start = 0 if header_row is not None else _find_header([cells for _, cells in filled])
    (header_number, headers), body = filled[start], filled[start + 1 :]
    body = [(number, cells) for number, cells in body if cells != headers]
    total = body.pop()[0] if body and _TOTAL.fullmatch(next(filter(None, body[-1][1]))) else None
    if not body:
        raise InputError(
            f"{path}, {counted_in} {header_number}: there are no rows under the header"
        )
    width = len(headers)
    for number, cells in body:
        if any(cells[width:]):
            raise InputError(
                f"{path}, {counted_in} {number}: {len(cells)} cells under {width} headers;"
                " put quotes around a cell that holds the separator"
            )
        if max(map(len, cells)) > LONGEST_CELL:
            raise InputError(
                f"{path}, {counted_in} {number}: a cell is over {LONGEST_CELL:,} characters"
            )
        cells += [""] * (width - len(cells))
    kept = [c for c in range(width) if headers[c] or any(cells[c] for _, cells in body)]
    if len(kept) > MOST_COLUMNS:
        raise InputError(f"{path}: the table is over the limit of {MOST_COLUMNS} columns")
    rows = [[cells[column] for column in kept] for _, cells in body]
    table = Table(path, [headers[c] for c in kept], rows, [n for n, _ in body], counted_in)
    if total:
        table.notes.append(f"Left out the totals in {counted_in} {total}.")
    if start:
        table.notes.append(f"Took {counted_in} {header_number} as the header.")
    return table


def _find_header(rows: list[list[str]]) -> int:
    """The first row that is about as full as a usual row. Titles above it are shorter."""
    counts = [sum(map(bool, cells)) for cells in rows[:ROWS_SEARCHED_FOR_HEADER]]
    usual = sorted(counts)[len(counts) * 2 // 3]
    return next(place for place, count in enumerate(counts) if count > 0.7 * usual)


def _csv_rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # The strict reader refuses padding after a closing quote, which people do type.
    gap = re.escape(separator)
    text = re.sub(rf'(?<=[^"{gap}]") +(?={gap}|\r|\n|$)', "", text) if '" ' in text else text
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: a quoted cell is not closed properly ({error})"
        ) from error


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many of the first lines this separator cuts into the same number of cells."""
    sample = io.StringIO(text[:50_000], newline="")
    rows = islice(csv.reader(sample, delimiter=separator, skipinitialspace=True), 200)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _cell_text(cell: object) -> str:
    match cell:
        case None | bytes():
            return ""
        case bool():
            return "yes" if cell else "no"
        case float():
            return _Number(write_number(cell))
        case datetime.datetime():
            return cell.isoformat(" ", "minutes").removesuffix(" 00:00")
        case datetime.time():
            return cell.isoformat("minutes")
        case list():
            return "; ".join(map(_cell_text, cell))
        case dict():
            return ", ".join(f"{key} {_cell_text(part)}" for key, part in cell.items())
    return cell if isinstance(cell, str) else str(cell)


def _choose(path: Path, sizes: dict[str, int], wanted: str | None) -> tuple[str, list[str]]:
    """The table that was asked for, or the largest, with a note if there was a choice."""
    if not sizes:
        raise InputError(f"{path}: there is no table in the file")
    if wanted is not None and wanted not in sizes:
        raise InputError(f"{path}: no sheet or table is called {wanted!r}; try {', '.join(sizes)}")
    name = wanted or max(sizes, key=sizes.__getitem__)
    chosen = wanted is None and sum(map(bool, sizes.values())) > 1
    return name, [f"Read {name!r}, the largest of: {', '.join(sizes)}."] * chosen


def _typed(table: Table, rows: list[list[str]], name: str, notes: list[str]) -> Table:
    table.stored_numbers = {cell for row in rows for cell in row if isinstance(cell, _Number)}
    table.name, table.notes = name, notes + table.notes
    return table


def _read_sqlite(path: Path, wanted: str | None) -> Table:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            listing = (
                "SELECT name FROM sqlite_master WHERE type='table' AND name NOT GLOB 'sqlite_*'"
            )
            quoted = {n: '"' + n.replace('"', '""') + '"' for (n,) in database.execute(listing)}
            sizes = {
                name: database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
                for name, table in quoted.items()
            }
            name, notes = _choose(path, sizes, wanted)
            cursor = database.execute(f"SELECT * FROM {quoted[name]} LIMIT {MOST_ROWS + 1}")
            rows = [[column[0] for column in cursor.description]]
            rows += ([_cell_text(cell) for cell in row] for row in cursor)
    except sqlite3.Error as error:
        raise InputError(f"{path}: the database cannot be read: {error}") from error
    return _typed(_under_header(path, enumerate(rows), "row", 0), rows, name, notes)


def _read_workbook(path: Path, data: bytes, wanted: str | None, header_row: int | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    merges = b"opendocument" not in data[:200]
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=merges)
                for name in book.sheet_names
            }
            sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items()}
            name, notes = _choose(path, sizes, wanted)
            cells = sheets[name].to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{path}: the workbook cannot be read: {error}") from error
    rows = [[_cell_text(cell) for cell in row] for row in cells]
    for (top, column), (bottom, _) in sheets[name].merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:  # A cell merged downwards holds for each row.
            row[column : column + 1] = rows[top][column : column + 1]
    _show_formats(rows, _number_formats(data, name))
    return _typed(_under_header(path, enumerate(rows, 1), "row", header_row), rows, name, notes)


def _show_formats(rows: list[list[str]], formats: dict[int, dict[str, int]]) -> None:
    """Put into the cells what only their format holds: leading zeros, or a currency."""
    for column, first_rows in formats.items():
        zeros = [form.count("0") for form in first_rows if re.fullmatch(r'00[0 \\"-]*', form)]
        # In "[$€-407]" and "[$-409]", the dollar is only syntax.
        signs = {s: f for f in first_rows for s in CURRENCY_SIGNS if s in f.replace("[$", "")}
        for place, row in enumerate(rows):
            cell = row[column] if column < len(row) else ""
            if zeros and cell.isdigit():
                row[column] = cell.zfill(zeros[-1])
            elif len(signs) == 1 and NUMBER.fullmatch(cell):
                [(sign, form)] = signs.items()
                if place >= first_rows[form]:
                    row[column] = type(cell)(sign + cell)


def _number_formats(data: bytes, sheet: str) -> dict[int, dict[str, int]]:
    """For each column, the formats near its top, with the first row that has each."""
    if b"xl/workbook.xml" not in data:
        return {}
    from openpyxl import load_workbook

    with closing(load_workbook(io.BytesIO(data), read_only=True)) as book:
        formats: dict[int, dict[str, int]] = {}
        for place, row in enumerate(book[sheet].iter_rows(max_row=ROWS_SEARCHED_FOR_HEADER * 2)):
            for column, cell in enumerate(row):
                formats.setdefault(column, {}).setdefault(cell.number_format or "", place)
        return formats


def _read_json(path: Path, text: str, wanted: str | None) -> Table:
    one_per_line = re.match(r"\s*\{.*\}\s*\n\s*\{", text)
    if one_per_line:
        text = "[" + re.sub(r"\}(?=\s*\n\s*\{)", "},", text) + "]"
    records, name, notes = parse_json(path, text), "", list[str]()
    if isinstance(records, dict):
        lists = {key: len(part) for key, part in records.items() if isinstance(part, list)}
        if records and all(isinstance(part, dict) for part in records.values()):
            records = [{"name": key} | part for key, part in records.items()]
        else:
            name, notes = _choose(path, lists, wanted)
            records = records[name]
    if not isinstance(records, list):
        raise InputError(f"{path}: expected a list of objects, one for each row")
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}, record {number}: expected an object")
    headers = list(dict.fromkeys(key for record in records for key in record))
    if len(headers) > MOST_COLUMNS:
        raise InputError(f"{path}: the table is over the limit of {MOST_COLUMNS} columns")
    try:
        rows = [headers, *([_cell_text(record.get(key)) for key in headers] for record in records)]
    except RecursionError as error:
        raise InputError(f"{path}: the JSON is nested too deeply") from error
    return _typed(_under_header(path, enumerate(rows), "record", 0), rows, name, notes)
