"""Reads a PyDial or DSTC2 ontology: which slots to search by and ask about, and their values."""

from dataclasses import dataclass
from pathlib import Path

from policy_core.acts import NAME
from policy_core.domain.tables import decode, parse_json, read_bytes, tidy
from policy_core.errors import InputError


@dataclass(frozen=True)
class Ontology:
    path: Path
    thing: str | None
    search: dict[str, list[str]]  # In the order in which to ask.
    requestable: list[str]


def read_ontology(path: Path) -> Ontology:
    described = parse_json(path, decode(path, read_bytes(path)))
    if not isinstance(described, dict) or not isinstance(described.get("informable"), dict):
        raise InputError(f"{path}: an ontology needs 'informable', with the values of each slot")

    def strings(place: str, found: object) -> list[str]:
        if not isinstance(found, list) or not all(isinstance(entry, str) for entry in found):
            raise InputError(f"{path}, {place}: expected a list of strings")
        return list(filter(None, map(tidy, found)))

    informable = described["informable"]
    # PyDial lists a few slots as informable that its systems never search by.
    asked = strings("system_requestable", described.get("system_requestable", list(informable)))
    thing = described.get("type")
    return Ontology(
        path,
        tidy(thing) if isinstance(thing, str) else None,
        {s: strings(f"informable.{s}", informable.get(s, [])) for s in asked if s != NAME},
        strings("requestable", described.get("requestable", [])),
    )
