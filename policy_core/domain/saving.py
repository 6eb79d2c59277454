"""Writes a domain folder for a person to read and edit."""

import csv
import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from tomlkit import key, string

from policy_core.domain.columns import Column
from policy_core.domain.folder import DOMAIN_FILE, FORMAT, FORMULA_START, TABLE_FILE, load_domain
from policy_core.domain.model import Domain
from policy_core.domain.slots import Slot, SlotKind
from policy_core.domain.text import plural
from policy_core.errors import InputError

_PREAMBLE = """\
# This file says how to talk about the rows of table.csv. Edit either, then restart the service.
# Each [search.*] is a column to search by, in the order of asking; each [info.*] is one to ask
# about. Adding, removing or renaming a search slot starts a new policy. Other edits keep it.
"""


def save_domain(
    folder: Path,
    title: str,
    thing: str,
    search: Sequence[Slot],
    info: Sequence[Slot],
    other_values: Mapping[str, Sequence[str]],
    columns: Sequence[Column],
) -> Domain:
    """Writes nothing unless it can be read back, and returns what was read."""
    lines = [_PREAMBLE, f"format = {FORMAT}"]
    lines += map(_entry, ("title", "thing", "things"), (title, thing, plural(thing)))
    for slot in search:
        lines += _section("search", slot, other_values.get(slot.name, ()))
    for slot in info:
        lines += _section("info", slot, ())
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(column.name for column in columns)
    writer.writerows(zip(*(map(_as_text, column.cells) for column in columns), strict=True))
    # The mark at the start tells spreadsheets that the table is UTF-8.
    files = {
        TABLE_FILE: table.getvalue().encode("utf-8-sig"),
        DOMAIN_FILE: "\n".join([*lines, ""]).encode(),
    }
    with TemporaryDirectory(prefix="companion-") as trial:
        for name, data in files.items():
            write_file(Path(trial, name), data)
        try:
            domain = load_domain(Path(trial))
        except InputError as fault:
            cause = str(fault).replace(f"{trial}/", "")
            raise InputError(f"the table does not make a sound domain: {cause}") from fault
    for name, data in files.items():
        write_file(folder / name, data)
    return domain


def write_file(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    unfinished = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_bytes(data)
        unfinished.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if FORMULA_START.match(cell) and not re.fullmatch(r"-[\d.]+", cell) else cell


def _section(role: str, slot: Slot, other_values: Sequence[str]) -> list[str]:
    heading = f"{role}.{key(slot.name).as_string()}"
    searched, yes_no = role == "search", slot.kind is SlotKind.YESNO
    entries: dict[str, str | Sequence[str]] = {
        "kind": "" if slot.kind is SlotKind.TEXT else slot.kind.value,
        "label": slot.label,
        "aliases": slot.aliases,
        "unit": "" if slot.unit == "{value}" else slot.unit,
        "ask": slot.ask if searched else "",
        "describe": slot.describe if searched or yes_no else "",
        "describe_no": slot.describe_no,
        "answer": slot.answer,
        "other_values": other_values,
    }
    lines = ["", f"[{heading}]"]
    lines += [_entry(name, entry) for name, entry in entries.items() if entry or name == "aliases"]
    if searched:
        lines += ["", f"[{heading}.synonyms]", *map(_entry, slot.synonyms, slot.synonyms.values())]
    if slot.shown:
        lines += ["", f"[{heading}.shown]", *map(_entry, slot.shown, slot.shown.values())]
    return lines


def _entry(name: str, entry: str | Sequence[str]) -> str:
    start = f"{key(name).as_string()} = "
    if isinstance(entry, str):
        return start + string(entry).as_string()
    # NUL stands for a space inside a phrase, so that lines break only between phrases.
    items = ", ".join(string(phrase).as_string().replace(" ", "\0") for phrase in entry)
    if len(start + items) > 96:
        rows = textwrap.wrap(items + ",", 96, break_long_words=False, break_on_hyphens=False)
        items = "".join(f"\n    {row}" for row in rows) + "\n"
    return f"{start}[{items}]".replace("\0", " ")
