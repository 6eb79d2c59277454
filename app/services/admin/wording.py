"""Carrying the wording of the domain in service over to an uploaded table of the same columns."""

import shutil
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from policy_core.domain.columns import slot_name
from policy_core.domain.folder import DOMAIN_FILE, TABLE_FILE
from policy_core.domain.model import listed
from policy_core.domain.tables import decode, read_bytes, read_table
from policy_core.domain.text import plural
from policy_core.errors import InputError
from policy_core.language.loading import PARSER_FILE

Description = dict[str, Any]


def kinds_to_keep(served: Path, fresh: Path) -> dict[str, str]:
    """The columns to read again as the served domain does. Refuses a table that lacks any."""
    old, new = _slots(_description(served)), _slots(_description(fresh))
    if missing := sorted(old.keys() - _columns(fresh)):
        raise InputError(f"this table has no column for {listed(missing)}")
    kinds = {name: entry.get("kind", "text") for name, entry in old.items()}
    guessed = {name: entry.get("kind", "text") for name, entry in new.items()}
    return {name: kind for name, kind in kinds.items() if guessed.get(name) != kind}


def carry_over(served: Path, fresh: Path, out: Path, choices: Mapping[str, str]) -> list[str]:
    """Write `out` as `served` with the rows of `fresh`, and return what a person should know.

    What the admin chose on uploading wins over what is carried over.
    """
    import tomlkit  # Seldom needed, so it stays out of a web process's memory.

    described, guessed = _description(served), _description(fresh)
    slots, guesses, notes = _slots(described), _slots(guessed), []
    added = _columns(fresh) - _columns(served)
    search = list((guessed if choices.get("search") else described)["search"])
    for name, guess in guesses.items():
        if name not in slots and (name in added or name in search):
            slots[name] = guess
            if name not in search:
                notes.append(f"Users can ask about the new column {name}, but not search by it.")
        unit = guess.get("unit", "").replace("{value}", "").strip()
        if name in slots and unit not in slots[name].get("unit", ""):
            slots[name]["unit"] = guess["unit"]
            notes.append(f"The column {name} now has the unit {unit}, as in this table.")
    ignored = {slot_name(column.strip()) for column in choices.get("ignore", "").split(",")}
    described["search"] = {name: slots[name] for name in search if name not in ignored}
    described["info"] = {name: slots[name] for name in slots if name not in {*search, *ignored}}
    if thing := choices.get("thing"):
        described |= {"thing": thing, "things": plural(thing)}
    if title := choices.get("title"):
        described["title"] = title
    out.mkdir()
    (out / DOMAIN_FILE).write_bytes(tomlkit.dumps(described).encode())
    shutil.copy(fresh / TABLE_FILE, out)
    if (served / PARSER_FILE).exists():
        shutil.copy(served / PARSER_FILE, out)
    return notes


def _description(folder: Path) -> Description:
    path = folder / DOMAIN_FILE
    return tomllib.loads(decode(path, read_bytes(path)))


def _slots(described: Description) -> dict[str, Description]:
    return {**described["search"], **described.get("info", {})}


def _columns(folder: Path) -> set[str]:
    headers = read_table(folder / TABLE_FILE).headers
    return {*headers, *map(slot_name, headers)}
