"""Reads workbooks and SQLite files, in a process of its own whose memory is capped.

A few kilobytes of either can stand for gigabytes, and the libraries that read them allocate
before we can count: one far-away cell in a sheet has calamine lay out every cell up to it.
"""

import io
import pickle
import re
import resource
import sqlite3
import sys
import zipfile
from contextlib import closing, suppress
from pathlib import Path

from policy_core.domain.numbers import CURRENCY_SIGNS, NUMBER
from policy_core.domain.tables import (
    MOST_CELLS,
    MOST_MEMORY,
    MOST_ROWS,
    ROWS_SEARCHED_FOR_HEADER,
    SQLITE_START,
    ZIP_START,
    Table,
    cell_text,
    choose_sheet,
    read_bytes,
    too_many_cells,
    typed,
    under_header,
)
from policy_core.errors import InputError

MOST_UNPACKED = 500_000_000
MOST_CPU_SECONDS = 600


def main() -> None:
    """Takes the arguments of `read_table`, and gives back a table or an InputError."""
    caps = {resource.RLIMIT_DATA: MOST_MEMORY, resource.RLIMIT_CPU: MOST_CPU_SECONDS}
    for kind, most in (caps | {resource.RLIMIT_CORE: 0}).items():
        with suppress(ValueError):  # It is capped lower already.
            resource.setrlimit(kind, (most, most))
    path, sheet, header_row = pickle.load(sys.stdin.buffer)
    result: Table | InputError
    try:
        data = read_bytes(path)
        if data.startswith(SQLITE_START):
            result = _read_sqlite(path, sheet)
        else:
            result = _read_workbook(path, data, sheet, header_row)
    except InputError as mistake:
        result = mistake
    pickle.dump(result, sys.stdout.buffer)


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
            name, notes = choose_sheet(path, sizes, wanted)
            cursor = database.execute(f"SELECT * FROM {quoted[name]} LIMIT {MOST_ROWS + 1}")
            rows = [[column[0] for column in cursor.description]]
            rows += ([cell_text(cell) for cell in row] for row in cursor)
    except (sqlite3.Error, UnicodeError) as error:
        raise InputError(f"{path}: the database cannot be read: {error}") from error
    return typed(under_header(path, enumerate(rows), "row", 0), rows, name, notes)


def _read_workbook(path: Path, data: bytes, wanted: str | None, header_row: int | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    if data.startswith(ZIP_START):
        _check_unpacked_size(path, data)
    merges = b"opendocument" not in data[:200]
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=merges)
                for name in book.sheet_names
            }
            sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items()}
            name, notes = choose_sheet(path, sizes, wanted)
            bottom, right = sheets[name].end or (0, 0)
            if (bottom + 1) * (right + 1) > MOST_CELLS:
                raise too_many_cells(path)
            cells = sheets[name].to_python(skip_empty_area=False)
    except CalamineError as error:
        if "Cell limit exceeded" in str(error):  # Its own limit, which is higher than ours.
            raise too_many_cells(path) from error
        raise InputError(f"{path}: the workbook cannot be read: {error}") from error
    rows = [[cell_text(cell) for cell in row] for row in cells]
    for (top, column), (bottom, _) in sheets[name].merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:  # A cell merged downwards holds for each row.
            row[column : column + 1] = rows[top][column : column + 1]
    try:
        _show_formats(rows, _number_formats(data, name))
    except Exception:  # Of any kind, from styles that openpyxl doesn't expect.
        notes.append("The cells' formats can't be read, so check leading zeros and currencies.")
    return typed(under_header(path, enumerate(rows, 1), "row", header_row), rows, name, notes)


def _check_unpacked_size(path: Path, data: bytes) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(part.file_size for part in archive.infolist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise InputError(f"{path}: the workbook cannot be read: {error}") from error
    if size > MOST_UNPACKED:
        raise InputError(f"{path}: unpacked, it is over the limit of {MOST_UNPACKED // 10**6} MB")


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


if __name__ == "__main__":
    main()
