"""Reads a user's table from CSV, TSV, Excel, JSON or SQLite, as text cells under a header."""

import csv
import datetime
import io
import json
import os
import pickle
import re
import subprocess
import sys
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from policy_core.domain.numbers import write_number
from policy_core.errors import InputError

MOST_BYTES = 200_000_000
MOST_ROWS = 500_000
MOST_COLUMNS = 200
MOST_CELLS = 20_000_000
LONGEST_CELL = 10_000
LONGEST_HEADER = 1000
DEEPEST = 50  # Levels of JSON or TOML.
MOST_MEMORY = 2 * 2**30  # For reading a workbook or a database.
ROWS_SEARCHED_FOR_HEADER = 30

SQLITE_START, ZIP_START, XLS_START = b"SQLite format 3\0", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_STRAY_CELLS = "if the table is smaller than that, delete any stray cell far from it"
_NEXT_RECORD = r"[^\S\n]*+\n\s*+\{"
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
    if data.startswith((SQLITE_START, ZIP_START, XLS_START)):
        return _read_binary(path, sheet, header_row)
    text = decode(path, data)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r"\s*+\[?\s*\{", text):
        return _read_json(path, text, sheet)
    declared = re.match(r'"?sep=([^"\r\n])"?(?=[\r\n])', text)
    text = text[declared.end() :] if declared else text
    separator = declared[1] if declared else max(",;\t|", key=lambda s: _regularity(text, s))
    table = under_header(path, _csv_rows(path, text, separator), "line", header_row)
    table.separator = separator
    return table


def _read_binary(path: Path, sheet: str | None, header_row: int | None) -> Table:
    reader = subprocess.run(
        [sys.executable, "-P", "-m", "policy_core.domain.binary_tables"],
        input=pickle.dumps((path, sheet, header_row)),
        capture_output=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Each thread would count against its cap.
    )
    if re.search(b"MemoryError|memory allocation of|capacity overflow", reader.stderr):
        raise InputError(
            f"{path}: reading it takes over the limit of {MOST_MEMORY // 2**30} GiB of memory;"
            f" {_STRAY_CELLS}"
        )
    if reader.returncode:
        raise InputError(f"{path}: the file is damaged; save it again, or as CSV")
    result: Table | InputError = pickle.loads(reader.stdout)
    if isinstance(result, InputError):
        raise result
    return result


def too_many_cells(path: Path) -> InputError:
    return InputError(
        f"{path}: the table is over the limit of {MOST_CELLS:,} cells; {_STRAY_CELLS}"
    )


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe or a device tells no size.
            size = os.fstat(file.fileno()).st_size or MOST_BYTES
            data = file.read(size + 1) if size <= MOST_BYTES else None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if data is None or len(data) > MOST_BYTES:
        raise InputError(f"{path}: the file is over the limit of {MOST_BYTES // 10**6} MB")
    return data


def decode(path: Path, data: bytes) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    fault = "this is not text in UTF-8, UTF-16 or Windows-1252"
    if found is None:
        raise InputError(f"{path}: {fault}")
    text = str(found)
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise InputError(f"{path}: line {line} holds a NUL character, so {fault}")
    return text.removeprefix("\ufeff")


def parse_json(path: Path, text: str) -> Any:
    """Numbers stay as they were written."""
    try:
        parsed = json.loads(text, parse_int=str, parse_float=_Number, parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path}, {place}: broken JSON: {error.msg}") from error
    except RecursionError as error:
        raise too_deep(path) from error
    check_depth(path, parsed)
    return parsed


def check_depth(path: Path, parsed: object) -> None:
    level: list[Any] = [parsed] if type(parsed) in (dict, list) else []
    for _ in range(DEEPEST):
        parents = (p.values() if isinstance(p, dict) else p for p in level)
        level = [part for parent in parents for part in parent if type(part) in (dict, list)]
    if level:
        raise too_deep(path)


def too_deep(path: Path) -> InputError:
    return InputError(f"{path}: it is nested too deeply; the limit is {DEEPEST} levels")


def tidy(cell: str) -> str:
    if not (cell.isascii() and cell.isprintable()):
        cell = unicodedata.normalize("NFC", _INVISIBLE.sub("", cell))
        cell = cell.encode(errors="replace").decode()  # JSON can hold a lone surrogate.
    cell = " ".join(cell.split())
    # ="0123" is how a CSV file keeps a spreadsheet from dropping the zero.
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def under_header(path: Path, numbered: Numbered, counted_in: str, header_row: int | None) -> Table:
    filled = _filled_rows(path, numbered)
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
    if width * len(body) > MOST_CELLS:  # Short rows are about to be filled out.
        raise too_many_cells(path)
    if max(map(len, headers)) > LONGEST_HEADER:
        place = f"{path}, {counted_in} {header_number}"
        raise InputError(f"{place}: a header is over {LONGEST_HEADER:,} characters")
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


def _filled_rows(path: Path, numbered: Numbered) -> list[tuple[int, list[str]]]:
    filled, cell_count, characters = list[tuple[int, list[str]]](), 0, 0
    for number, cells in numbered:
        cell_count += len(cells)
        characters += sum(map(len, cells))  # A workbook holds a repeated text only once.
        if cell_count > MOST_CELLS:
            raise too_many_cells(path)
        if characters > MOST_BYTES:
            raise InputError(f"{path}: its text is over the limit of {MOST_BYTES // 10**6} MB")
        if any(cells) and any(tidied := [tidy(cell) for cell in cells]):
            filled.append((number, tidied))
        if len(filled) > MOST_ROWS + 1:
            raise InputError(f"{path}: the table is over the limit of {MOST_ROWS:,} rows")
    return filled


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
        fault = f"a quoted cell is not closed properly ({error})"
        if "field limit" in str(error):
            fault = f"a cell is over {LONGEST_CELL:,} characters, or its quotes are not closed"
        raise InputError(f"{path}, line {start}: {fault}") from error


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many of the first lines this separator cuts into the same number of cells."""
    sample = io.StringIO(text[:50_000], newline="")
    rows = islice(csv.reader(sample, delimiter=separator, skipinitialspace=True), 200)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def cell_text(cell: object) -> str:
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
            return "; ".join(map(cell_text, cell))
        case dict():
            return ", ".join(f"{key} {cell_text(part)}" for key, part in cell.items())
    return cell if isinstance(cell, str) else str(cell)


def choose_sheet(path: Path, sizes: dict[str, int], wanted: str | None) -> tuple[str, list[str]]:
    """The table that was asked for, or the largest, with a note if there was a choice."""
    if not sizes:
        raise InputError(f"{path}: there is no table in the file")
    if wanted is not None and wanted not in sizes:
        raise InputError(f"{path}: no sheet or table is called {wanted!r}; try {', '.join(sizes)}")
    name = wanted or max(sizes, key=sizes.__getitem__)
    chosen = wanted is None and sum(map(bool, sizes.values())) > 1
    return name, [f"Read {name!r}, the largest of: {', '.join(sizes)}."] * chosen


def typed(table: Table, rows: list[list[str]], name: str, notes: list[str]) -> Table:
    table.stored_numbers = {cell for row in rows for cell in row if isinstance(cell, _Number)}
    table.name, table.notes = name, notes + table.notes
    return table


def _read_json(path: Path, text: str, wanted: str | None) -> Table:
    one_per_line = re.match(rf"\s*+\{{.*\}}{_NEXT_RECORD}", text)
    if one_per_line:
        text = "[" + re.sub(rf"\}}(?={_NEXT_RECORD})", "},", text) + "]"
    records, name, notes = parse_json(path, text), "", list[str]()
    if isinstance(records, dict):
        lists = {key: len(part) for key, part in records.items() if isinstance(part, list)}
        if records and all(isinstance(part, dict) for part in records.values()):
            records = [{"name": key} | part for key, part in records.items()]
        else:
            name, notes = choose_sheet(path, lists, wanted)
            records = records[name]
    if not isinstance(records, list):
        raise InputError(f"{path}: expected a list of objects, one for each row")
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}, record {number}: expected an object")
    headers = list(dict.fromkeys(key for record in records for key in record))
    if len(headers) > MOST_COLUMNS:
        raise InputError(f"{path}: the table is over the limit of {MOST_COLUMNS} columns")
    if len(headers) * len(records) > MOST_CELLS:
        raise too_many_cells(path)
    rows = [headers, *([cell_text(record.get(key)) for key in headers] for record in records)]
    return typed(under_header(path, enumerate(rows), "record", 0), rows, name, notes)
