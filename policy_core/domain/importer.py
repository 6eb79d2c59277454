"""Turns a user's table into a domain folder, and says what it decided."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from policy_core.acts import NAME, THIS
from policy_core.domain.columns import (
    MISSING,
    Column,
    merge_spellings,
    read_column,
    settle_kind,
    slot_name,
)
from policy_core.domain.english import default_slot, header_words, known_column, known_thing
from policy_core.domain.folder import (
    DOMAIN_FILE,
    MOST_SEARCH_SLOTS,
    TABLE_FILE,
    search_values,
)
from policy_core.domain.model import Domain
from policy_core.domain.numbers import MOST_EXACT_VALUES
from policy_core.domain.ontology import Ontology, read_ontology
from policy_core.domain.saving import save_domain
from policy_core.domain.slots import Slot, SlotKind
from policy_core.domain.tables import Table, read_table, tidy
from policy_core.domain.text import plural, spelling_key
from policy_core.errors import InputError

MOST_GUESSED_SLOTS = 12
MOST_GUESSED_VALUES = 1000
SMALL_TABLE = 12

_DATE = re.compile(r"(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\b\d{4}\b")


@dataclass(frozen=True)
class Choices:
    """What a user may decide instead of the importer. Columns go by their headers."""

    name: str | None = None
    search: Sequence[str] = ()  # If any, exactly these, in the order in which to ask.
    info: Sequence[str] = ()
    ignore: Sequence[str] = ()
    kinds: Mapping[str, SlotKind] = field(default_factory=dict)
    thing: str | None = None
    title: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    replace: bool = False


@dataclass(frozen=True)
class Imported:
    domain: Domain
    name_column: str
    ignored: list[str]  # Headers of columns that stay in the table but are never spoken of.
    notes: list[str]  # Guesses and oddities that a person should look over.


def import_table(
    path: Path, out: Path, ontology_path: Path | None = None, choices: Choices | None = None
) -> Imported:
    """Write the domain folder `out`. On an InputError, nothing has been written."""
    choices = choices or Choices()
    if not choices.replace and any((out / name).exists() for name in (DOMAIN_FILE, TABLE_FILE)):
        raise InputError(f"{out} already holds a domain; pass --replace to write over it")
    if choices.decimal not in (None, ".", ","):
        raise InputError("--decimal takes . or ,")
    table = read_table(path, choices.sheet, choices.header_row)
    _drop_footer(table)
    ontology = read_ontology(ontology_path) if ontology_path else None
    columns = _columns(table)

    def named(headers: Sequence[str]) -> list[Column]:
        return [_find(columns, header, table.path) for header in headers]

    ignored, asked_about = named(choices.ignore), named(choices.info)
    naming = named([choices.name])[0] if choices.name else _name_column(columns, ignored, table)
    _keep_named_rows(table, columns, naming)
    kinds = {_find(columns, header, path).name: kind for header, kind in choices.kinds.items()}
    others = [c for c in columns if c is not naming and c not in ignored]
    listed_values = {slot_name(s): v for s, v in ontology.search.items()} if ontology else {}
    for column in others:
        # An ontology's values stay its own words, even "4 gb". Only "0" and "1" become yes and no.
        as_listed = SlotKind.TEXT if len(listed_values.get(column.name, ())) > 2 else None
        settle_kind(column, table, kinds.get(column.name, as_listed), choices.decimal)

    if choices.search:
        search = named(choices.search)
    elif ontology:
        search = [_find(columns, slot, ontology.path) for slot in ontology.search]
        search = _in_asking_order([c for c in search if c in others and c not in asked_about])
    else:
        search = _guess_search([c for c in others if c not in asked_about])
    _check_search(search, others, asked_about, table)
    info = [c for c in others if c not in search and (c in asked_about or _is_told(c, ontology))]

    unserved = {}
    for column in search:
        if column.kind in (SlotKind.TEXT, SlotKind.LIST):
            known = [v for v in listed_values.get(column.name, ()) if v.lower() not in MISSING]
            merge_spellings(column, known)
            served = {spelling_key(value) for value in column.counts()}
            unserved[column.name] = [v for v in known if spelling_key(v) not in served]
    _rename(columns, naming)
    thing = tidy(choices.thing or (ontology and ontology.thing) or "")
    thing = thing or _guess_thing(table, naming)
    domain = save_domain(
        out,
        tidy(choices.title or "") or plural(thing).capitalize(),
        thing,
        [_slot(c, search_values(c, unserved.get(c.name, ()), table.path)) for c in search],
        [_slot(c, ()) for c in info],
        unserved,
        [naming, *(column for column in columns if column is not naming)],
    )
    unused = [c.header for c in columns if c not in (naming, *search, *info)]
    return Imported(domain, naming.header, unused, table.notes)


def _drop_footer(table: Table) -> None:
    """A lone cell at the foot of a wide table is a source or a date, not a thing."""
    while len(table.headers) > 3 and len(table.rows) > 1 and sum(map(bool, table.rows[-1])) == 1:
        text, number = "".join(table.rows.pop()), table.numbers.pop()
        table.notes.append(f"Left out {text[:40]!r} in {table.counted_in} {number} as a footnote.")


def _columns(table: Table) -> list[Column]:
    columns: list[Column] = []
    for place, header in enumerate(table.headers):
        name = slot_name(header) or f"column_{place + 1}"
        if twin := next((column for column in columns if column.name == name), None):
            if spelling_key(twin.header) == spelling_key(header):
                raise InputError(f"{table.path}, header: two columns are called {header!r}")
            name = f"{name}_{place + 1}"
        columns.append(read_column(table, place, name))
    return columns


def _find(columns: list[Column], header: str, source: Path) -> Column:
    found = [c for c in columns if spelling_key(c.header) == spelling_key(header)]
    found += [c for c in columns if c.name == slot_name(header)]
    if not found:
        headers = ", ".join(column.header for column in columns)
        raise InputError(f"{source}: the table has no column {header!r}; it has {headers}")
    return found[0]


def _is_id(column: Column) -> bool:
    last = header_words(column.header)[-1:]
    return last in ([], ["id"], ["uuid"], ["index"], ["#"], ["key"]) or column.name == "no"


def _name_column(columns: list[Column], ignored: list[Column], table: Table) -> Column:
    """The likeliest column. It is refused if a wrong guess could cost rows."""

    def is_headed_so(column: Column) -> bool:
        parts = set(header_words(column.header))
        return bool({NAME, "title", "model"} & parts or known_thing(column.header))

    def blanks(column: Column) -> list[int]:
        place = columns.index(column)
        return [number for number, row in enumerate(table.rows) if not row[place]]

    def aptness(column: Column, filled_in: int = 0) -> float:
        parts, counts = header_words(column.header), column.counts()
        worded = sum(any(map(str.isalpha, v)) and len(v) < 80 for v in counts)
        return (
            (worded + filled_in) / len(column.cells)
            + 2.0 * (parts == [NAME])
            + 0.6 * is_headed_so(column)
            - 0.8 * (_is_id(column) or bool(known_column(column.name)))
            - 0.03 * columns.index(column)
        )

    candidates = [column for column in columns if column not in ignored and any(column.cells)]
    if len(candidates) < 2:
        raise InputError(f"{table.path}: a table needs a column of names and one to search by")
    best = max(candidates, key=aptness)
    # A column of names must not lose to another just because its cells are empty.
    rivals = [
        column
        for place, column in enumerate(columns[: columns.index(best)])
        if place == 0 or is_headed_so(column)
    ]
    rivals += [column for column in columns if column.name == NAME]
    rivals = [column for column in rivals if column not in ignored]
    best = max([best, *rivals], key=lambda column: aptness(column, len(blanks(column))))
    empty = blanks(best)
    if len(empty) == len(table.rows):
        raise InputError(
            f"{table.path}: the name column {best.header!r} is empty;"
            " fill it in, or choose another with --name"
        )
    if empty and (best.name != NAME or len(empty) > len(table.rows) / 2):
        raise InputError(
            f"{table.place(empty[0])}: {best.header!r} seems to hold the names, but is empty in"
            f" {len(empty)} of {len(table.rows)} rows; fill it in, or choose the column with"
            " --name, which leaves out rows with no name"
        )
    return best


def _keep_named_rows(table: Table, columns: list[Column], naming: Column) -> None:
    place = columns.index(naming)
    naming.cells = [row[place] for row in table.rows]  # A thing may well be called "Unknown".
    kept = [row for row, name in enumerate(naming.cells) if name]
    if not kept:
        raise InputError(f"{table.path}: the name column {naming.header!r} is empty")
    if lost := len(table.rows) - len(kept):
        first = f"{table.counted_in} {table.numbers[naming.cells.index('')]}"
        table.notes.append(f"Left out {lost} row(s) with no name, the first at {first}.")
        table.numbers = [table.numbers[row] for row in kept]
        for column in columns:
            column.cells = [column.cells[row] for row in kept]
    if repeats := len(kept) - len(set(naming.cells)):
        table.notes.append(f"{repeats} row(s) repeat an earlier name. Each stays a separate row.")


def _guess_search(columns: list[Column]) -> list[Column]:
    """If too many would do, those with the fewest values: people can name those."""
    found = sorted(
        filter(_is_searchable, columns),
        key=lambda column: (
            MOST_EXACT_VALUES if column.kind is SlotKind.NUMBER else len(column.counts())
        ),
    )[:MOST_GUESSED_SLOTS]
    return _in_asking_order([column for column in columns if column in found])


def _in_asking_order(columns: list[Column]) -> list[Column]:
    """Well-known categories make the best opening questions, and half-empty columns the worst."""
    kinds = [SlotKind.TEXT, SlotKind.NUMBER, SlotKind.LIST, SlotKind.YESNO]
    return sorted(
        columns,
        key=lambda column: (
            column.cells.count("") > len(column.cells) / 2,
            kinds.index(column.kind),
            not known_column(column.name).get("search"),
        ),
    )


def _is_searchable(column: Column) -> bool:
    counts, known = column.counts(), known_column(column.name).get("search")
    if not counts or _is_id(column) or (known is False and column.kind is not SlotKind.YESNO):
        return False
    if column.kind in (SlotKind.NUMBER, SlotKind.YESNO):
        return column.name not in ("lat", "lon", "lng", "latitude", "longitude")
    if {"time", "date"} & set(header_words(column.name)) or all(map(_DATE.search, counts)):
        return False
    distinct = len({spelling_key(value) for value in counts})
    short = sum(len(value.split()) <= 4 and len(value) <= 40 for value in counts)
    worded = sum(not value[0].isdigit() or any(map(str.isalpha, value)) for value in counts)
    if distinct > MOST_GUESSED_VALUES or short < 0.9 * len(counts) or worded < len(counts) / 2:
        return False
    share = 0.99 if len(column.cells) <= SMALL_TABLE else 0.6
    return bool(known) or 1 < distinct <= share * counts.total()


def _check_search(
    search: list[Column], others: list[Column], asked_about: list[Column], table: Table
) -> None:
    if not search:
        raise InputError(f"{table.path}: no column looks fit to search by; name one with --search")
    if len(search) > MOST_SEARCH_SLOTS:
        raise InputError(f"{table.path}: at most {MOST_SEARCH_SLOTS} columns can be searched")
    for column in search:
        if column not in others or column in asked_about or search.count(column) > 1:
            raise InputError(f"{table.path}: column {column.header!r} was given two roles")


def _is_told(column: Column, ontology: Ontology | None) -> bool:
    if ontology and ontology.requestable:
        return column.name in map(slot_name, ontology.requestable)
    return any(column.cells) and not _is_id(column)


def _rename(columns: list[Column], naming: Column) -> None:
    """Acts call the name column `name`, and keep `this` for the slot just asked about."""
    for column in columns:
        while column is not naming and (
            column.name in (NAME, THIS) or [c.name for c in columns].count(column.name) > 1
        ):
            column.name = f"other_{column.name}"
    naming.name = NAME


def _guess_thing(table: Table, naming: Column) -> str:
    for clue in (naming.header, table.name, table.path.stem):
        if thing := known_thing(clue):
            return thing
    table.notes.append('Each row is called an "option". Give a better word with --thing.')
    return "option"


def _slot(column: Column, values: Sequence[str]) -> Slot:
    return default_slot(column.name, column.kind, values, unit=column.unit)
