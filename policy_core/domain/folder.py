"""A domain on disk: `domain.toml` beside `table.csv`. People edit both, so all is checked."""

import logging
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from policy_core.acts import DONTCARE, NAME, THIS
from policy_core.domain.columns import Column, merge_spellings, read_column, settle_kind, slot_name
from policy_core.domain.english import default_slot
from policy_core.domain.model import Domain
from policy_core.domain.numbers import bands, bounds
from policy_core.domain.slots import NO, YES, Slot, SlotKind
from policy_core.domain.tables import (
    DEEPEST,
    Table,
    check_depth,
    decode,
    read_bytes,
    read_table,
    too_deep,
)
from policy_core.domain.text import plural, spelling_key
from policy_core.errors import InputError

BUNDLED_DOMAIN = Path(__file__).parent / "bundled" / "restaurants"
DOMAIN_FILE = "domain.toml"
TABLE_FILE = "table.csv"
FORMAT = 1
MOST_SEARCH_SLOTS = 24
MOST_VALUES = 5000
REPLIES = ("welcome", "help", "anything_else", "goodbye")
FORMULA_START = re.compile(r"'*[=+\-@]")

# tomllib's memory grows with the square of the parts in a dotted key.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^[ \t\[]*+|[{{,])(?:{_KEY_PART}\.){{{DEEPEST}}}", re.MULTILINE)

_TOP = {"format": int, "title": str, "thing": str, "things": str, "thing_aliases": list}
_TOP |= dict.fromkeys(["search", "info", "names", "replies"], dict)
_WORDING = ("ask", "describe", "describe_no", "answer", "unit")
_SLOT = dict.fromkeys(["kind", "label", *_WORDING], str)
_SLOT_KEYS = _SLOT | {"aliases": list, "other_values": list, "synonyms": dict, "shown": dict}
_EXPECTED = {int: "a whole number", str: "text in quotes", list: "a list of texts", dict: "a table"}


def load_domain(folder: Path = BUNDLED_DOMAIN) -> Domain:
    path = folder / DOMAIN_FILE
    described = _read_description(path)
    table = read_table(folder / TABLE_FILE)
    names_at = _place(table, NAME, path)
    naming = Column(NAME, NAME, [_as_typed(row[names_at]) for row in table.rows])
    if "" in naming.cells:
        raise InputError(f"{table.place(naming.cells.index(''))}: the row has no name")
    columns = [naming]
    slots: dict[str, list[Slot]] = {"search": [], "info": []}
    for role, found in slots.items():
        for name, entry in described.get(role, {}).items():
            place = f"{path}, [{role}.{name}]"
            if name == THIS or name in (column.name for column in columns):
                raise InputError(f"{place}: the name {name!r} is taken")
            _check(place, entry, _SLOT_KEYS)
            columns.append(_column(table, name, place))
            found.append(_slot(place, entry, columns[-1], table, role == "search"))
    names = [column.name for column in columns]
    rows = [
        {name: cell for name, cell in zip(names, cells, strict=True) if cell}
        for cells in zip(*(column.cells for column in columns), strict=True)
    ]
    thing = described.get("thing", "option")
    things = described.get("things", plural(thing))
    return Domain(
        described.get("title", things.capitalize()),
        thing,
        things,
        slots["search"],
        slots["info"],
        rows,
        thing_aliases=described.get("thing_aliases", ()),
        name_synonyms=_synonyms(f"{path}, [names]", described.get("names", {}), naming.cells),
        replies=described.get("replies", {}),
    )


def search_values(column: Column, others: Sequence[str], place: object) -> tuple[str, ...]:
    """What a user may search this column for."""
    if column.kind is SlotKind.YESNO:
        return NO, YES
    if column.kind is SlotKind.NUMBER:
        values = bands([float(cell) for cell in column.counts()])
    else:
        spellings = {spelling_key(value): value for value in (*others, *column.counts())}
        values = tuple(sorted(spellings.values()))
    if not 0 < len(values) <= MOST_VALUES:
        raise InputError(
            f"{place}: column {column.header!r} has {len(values):,} different values;"
            f" a search slot needs 1 to {MOST_VALUES:,}"
        )
    return values


def _read_description(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise InputError(f"{path}: no such file; `companion domain import` makes a domain folder")
    text = decode(path, read_bytes(path))
    if _DEEP_KEY.search(text):
        raise too_deep(path)
    try:
        described = tomllib.loads(text)
    except RecursionError as error:
        raise too_deep(path) from error
    except ValueError as error:
        raise InputError(f"{path}: {error}{_toml_hint(text, str(error))}") from error
    check_depth(path, described)
    version = described.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{path}: format {version} needs a later release of Companion")
    _check(str(path), described, _TOP)
    _check(f"{path}, [replies]", described.get("replies", {}), dict.fromkeys(REPLIES, list))
    if not 0 < len(described.get("search", ())) <= MOST_SEARCH_SLOTS:
        raise InputError(f"{path}: a domain needs 1 to {MOST_SEARCH_SLOTS} [search.*] sections")
    return described


def _toml_hint(text: str, error: str) -> str:
    """How to mend the slips that people make most, on the line that the error names."""
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1 if number else -1].strip()
    if re.search("[\u201c\u201d\u201e]|(^|[=\\[,])\\s*[\u2018\u2019]", line):
        return '; replace the curly quotes with straight ones (")'
    key = re.match(r"""([^"'=\[#]+?)\s*=""", line) or re.fullmatch(r'\[\w+\.([^".]+).*\]', line)
    if key and not re.fullmatch(r"[A-Za-z0-9_.-]+", key[1]):
        return f'; a key with spaces, accents or signs needs quotes: "{key[1]}"'
    if re.match(r"[^=]+=\s*\[?\s*[^\W\d]", line):
        return "; text needs quotes around it"
    return ""


def _check(place: str, entry: object, types: Mapping[str, type]) -> None:
    if not isinstance(entry, dict):
        raise InputError(f"{place}: expected a table")
    for key, found in entry.items():
        if key not in types:
            raise InputError(f"{place}: unknown key {key!r}{_hint(key, list(types))}")
        texts = found if isinstance(found, list) else [found] * isinstance(found, str)
        if not isinstance(found, types[key]) or not all(isinstance(text, str) for text in texts):
            raise InputError(f"{place}: {key} must be {_EXPECTED[types[key]]}")
        if not all(text.strip() for text in texts):
            raise InputError(f"{place}: {key} has an empty text")


def _hint(wrong: str, right: Sequence[str]) -> str:
    return "".join(f"; did you mean {near!r}?" for near in get_close_matches(wrong, right, 1))


def _place(table: Table, name: str, wanted_by: object) -> int:
    places = [p for p, header in enumerate(table.headers) if name in (header, slot_name(header))]
    if len(places) != 1:
        fault = "two columns" if places else "no column"
        hint = "" if places else _hint(name, table.headers)
        raise InputError(f"{wanted_by}: {table.path} has {fault} called {name!r}{hint}")
    return places[0]


def _column(table: Table, name: str, wanted_by: object) -> Column:
    column = read_column(table, _place(table, name, wanted_by), name)
    column.rewrite({cell: _as_typed(cell) for cell in set(column.cells) if cell[:1] == "'"})
    return column


def _as_typed(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running the cell."""
    return cell[1:] if cell[:1] == "'" and FORMULA_START.match(cell) else cell


def _slot(place: str, entry: dict[str, Any], column: Column, table: Table, searched: bool) -> Slot:
    if entry.get("kind", "text") not in list(SlotKind):
        raise InputError(f"{place}: kind must be one of {', '.join(SlotKind)}")
    # A spreadsheet that saves with semicolons may also write a thousand as "1.000".
    decimal = "." if table.separator == "," and not any("," in c for c in column.cells) else None
    settle_kind(column, table, SlotKind(entry.get("kind", "text")), decimal)
    if searched and column.kind in (SlotKind.TEXT, SlotKind.LIST):
        merge_spellings(column)
    values = search_values(column, entry.get("other_values", ()), place) if searched else ()
    unit = entry.get("unit", column.unit)
    slot = default_slot(column.name, column.kind, values, entry.get("label"), unit)
    wording: dict[str, Any] = {
        key: " ".join(entry[key].split()) for key in _WORDING if key in entry
    }
    for key, text in wording.items():
        needed = {"{value}"} if key != "ask" and column.kind is not SlotKind.YESNO else set()
        blanks = set(re.findall(r"\{[^{}]*\}", text))
        if stray := blanks - needed - ({"{thing}"} if key.startswith("describe") else set()):
            raise InputError(f"{place}: {key} cannot use {min(stray)}")
        if needed - blanks:
            raise InputError(f"{place}: {key} must contain {{value}}")
    ranges = [value for value in entry.get("synonyms", ()) if bounds(value)]
    known = [DONTCARE, *values, *(ranges if column.kind is SlotKind.NUMBER else ())]
    synonyms = _synonyms(f"{place} synonyms", entry.get("synonyms", {}), known)
    # A phrase that the file gives a meaning loses its default one.
    taken = {phrase for phrases in synonyms.values() for phrase in phrases}
    defaults = {v: tuple(p for p in ps if p not in taken) for v, ps in slot.synonyms.items()}
    aliases = tuple(entry.get("aliases", slot.aliases))
    # Default forms are made to fit the default wording.
    shown = entry.get("shown", {} if wording.keys() & {"describe", "answer"} else slot.shown)
    _check(f"{place} shown", shown, dict.fromkeys(shown, str))
    return replace(slot, aliases=aliases, shown=shown, synonyms=defaults | synonyms, **wording)


def _synonyms(
    place: str, entry: dict[str, Any], values: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """Synonyms of a value that no row has any more are left out, so rows can be deleted freely.

    It may as well be a slip, so it is noted.
    """
    _check(place, entry, dict.fromkeys(entry, list))
    spelled = {spelling_key(value): value for value in values} if entry else {}
    keys = {value: spelling_key(value) for value in entry}
    for value in (value for value, key in keys.items() if key not in spelled):
        fault = f"no row has {value!r}, so its synonyms are not used{_hint(value, values)}"
        logging.getLogger(__name__).warning("%s: %s", place, fault)
    return {spelled[key]: tuple(entry[value]) for value, key in keys.items() if key in spelled}
