"""The domain in memory: slots, rows, and the index that finds rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from policy_core.acts import DONTCARE, NAME

Row = Mapping[str, str]  # Slot to value. An empty cell is left out.
RowSet = int  # Bit i stands for row i, so that a search is a few ANDs at any size of table.


@dataclass(frozen=True)
class Slot:
    name: str
    label: str  # What people call it: "price range".
    values: tuple[str, ...] = ()  # What a user may search for, whether or not a row has it.
    aliases: tuple[str, ...] = ()  # Other words for the slot.
    synonyms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # By value.


class Domain:
    def __init__(
        self,
        title: str,
        thing: str,
        things: str,
        search_slots: Sequence[Slot],
        info_slots: Sequence[Slot],
        rows: Sequence[Row],
    ) -> None:
        self.title = title
        self.thing = thing
        self.things = things
        self.search_slots = tuple(slot.name for slot in search_slots)
        self.info_slots = tuple(slot.name for slot in info_slots)
        self.slots = {slot.name: slot for slot in (*search_slots, *info_slots)}
        self.rows = rows
        self.all_rows: RowSet = (1 << len(rows)) - 1
        self.keys = list(_row_keys(rows))
        self._row_numbers = {key: number for number, key in enumerate(self.keys)}
        self._index: dict[tuple[str, str], RowSet] = {}
        for number, row in enumerate(rows):
            for slot in (NAME, *self.search_slots):
                if slot in row:
                    cell = (slot, row[slot])
                    self._index[cell] = self._index.get(cell, 0) | 1 << number

    @property
    def signature(self) -> str:
        """What a policy depends on. Domains with the same signature can share one."""
        return ",".join(self.search_slots)

    def knows(self, slot: str, value: str) -> bool:
        """Whether a user may search by this value, or ask for a thing of this name."""
        if slot == NAME:
            return (slot, value) in self._index
        return slot in self.search_slots and (value == DONTCARE or value in self.slots[slot].values)

    def rows_with(self, slot: str, value: str) -> RowSet:
        return self.all_rows if value == DONTCARE else self._index.get((slot, value), 0)

    def matching(self, constraints: Mapping[str, str]) -> RowSet:
        found = self.all_rows
        for slot, value in constraints.items():
            found &= self.rows_with(slot, value)
        return found

    def values_in(self, number: int, slot: str) -> tuple[str, ...]:
        """The values of a search slot that find this row."""
        value = self.rows[number].get(slot)
        return () if value is None else (value,)

    def row_number(self, key: str | None) -> int | None:
        """Where a row is now. Dialogues hold keys, which outlive edits to the table."""
        return None if key is None else self._row_numbers.get(key)

    def row_set(self, keys: Iterable[str]) -> RowSet:
        found = 0
        for key in keys:
            if key in self._row_numbers:
                found |= 1 << self._row_numbers[key]
        return found


def first_row(rows: RowSet) -> int:
    return (rows & -rows).bit_length() - 1


def each_row(rows: RowSet) -> Iterator[int]:
    while rows:
        yield first_row(rows)
        rows &= rows - 1


def _row_keys(rows: Sequence[Row]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for row in rows:
        seen[row[NAME]] += 1
        yield f"{row[NAME]}#{seen[row[NAME]]}"
