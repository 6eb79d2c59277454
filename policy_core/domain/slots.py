"""A slot: one column of the table, with the words that people and the system use for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

YES, NO = "yes", "no"
LIST_SEPARATOR = ";"  # Between the values in one cell of a list slot.
BOTH = " + "  # Joins values of a list slot that a user wants together: "parking + wifi".


class SlotKind(StrEnum):
    TEXT = "text"
    LIST = "list"
    YESNO = "yesno"
    NUMBER = "number"


@dataclass(frozen=True)
class Slot:
    name: str
    label: str  # What people call it: "price range".
    values: tuple[str, ...] = ()  # What a user may search for, whether or not a row has it.
    aliases: tuple[str, ...] = ()  # Other words for the slot.
    synonyms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # By value.
    kind: SlotKind = SlotKind.TEXT
    unit: str = "{value}"  # How a number is shown: "£{value}".
    ask: str = ""  # "What kind of food would you like?"
    describe: str = ""  # Follows the noun, "serving {value} food", or is "{value} {thing}".
    describe_no: str = ""  # For a yes/no slot, whose `describe` is for yes.
    answer: str = ""  # "it serves {value} food"
    shown: Mapping[str, str] = field(default_factory=dict)  # Values that are said another way.


def cell_values(kind: SlotKind, cell: str) -> list[str]:
    if kind is not SlotKind.LIST:
        return [cell]
    return [value for part in cell.split(LIST_SEPARATOR) if (value := part.strip())]
