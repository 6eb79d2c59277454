"""The domain in memory: slots, rows, and the index that finds rows."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from policy_core.acts import DONTCARE, NAME
from policy_core.domain.english import capitalised
from policy_core.domain.numbers import CURRENCY_SIGNS, NUMBER, bounds
from policy_core.domain.slots import BOTH, Slot, SlotKind, cell_values

__all__ = ["Domain", "Row", "RowSet", "Slot", "each_row", "first_row", "listed"]

Row = Mapping[str, str]  # Slot to value. An empty cell is left out.
RowSet = int  # Bit i stands for row i, so that a search is a few ANDs at any size of table.

_LOW_ROWS = (1 << 240) - 1


class Domain:
    def __init__(
        self,
        title: str,
        thing: str,
        things: str,
        search_slots: Sequence[Slot],
        info_slots: Sequence[Slot],
        rows: Sequence[Row],
        *,
        thing_aliases: Sequence[str] = (),
        name_synonyms: Mapping[str, tuple[str, ...]] | None = None,
        replies: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.title = title
        self.thing = thing
        self.things = things
        self.thing_aliases = tuple(thing_aliases)
        self.name_synonyms = dict(name_synonyms or {})
        self.replies = dict(replies or {})  # The domain's own wording of stock sentences.
        # Most important first: the order in which the system asks and describes.
        self.asking_order = tuple(slot.name for slot in search_slots)
        # Sorted, because actions and features follow it and must survive a reordered file.
        self.search_slots = tuple(sorted(self.asking_order))
        self.info_slots = tuple(slot.name for slot in info_slots)
        self.slots = {slot.name: slot for slot in (*search_slots, *info_slots)}
        self.rows = rows
        self.all_rows: RowSet = (1 << len(rows)) - 1
        self.names: dict[str, list[int]] = {}  # The rows that bear each name.
        self.keys: list[str] = []
        for number, row in enumerate(rows):
            namesakes = self.names.setdefault(row[NAME], [])
            namesakes.append(number)
            self.keys.append(f"{row[NAME]}#{len(namesakes)}")
        self._row_numbers = {key: number for number, key in enumerate(self.keys)}
        self._index: dict[tuple[str, str], RowSet] = {}
        self._numbers: dict[str, NDArray[np.float64]] = {}
        self._filled: dict[str, RowSet] = {}
        for slot in search_slots:
            self._index_slot(slot)
        self._worked_out = lru_cache(maxsize=256)(self._work_out)

    def __getstate__(self) -> dict[str, object]:
        return {name: part for name, part in vars(self).items() if name != "_worked_out"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._worked_out = lru_cache(maxsize=256)(self._work_out)

    @property
    def signature(self) -> str:
        """What a policy depends on. Domains with the same signature can share one."""
        return ",".join(self.search_slots)

    def knows(self, slot: str, value: str) -> bool:
        """Whether a user may search by this value, or ask for a thing of this name."""
        if slot == NAME:
            return value in self.names
        if slot not in self.search_slots:
            return False
        if value == DONTCARE or (slot, value) in self._index:
            return True
        if slot in self._numbers:
            return bounds(value) is not None
        is_list = self.slots[slot].kind is SlotKind.LIST
        return is_list and all((slot, part) in self._index for part in value.split(BOTH))

    def label(self, slot: str) -> str:
        """What people call a slot, even one that the domain no longer has."""
        return self.slots[slot].label if slot in self.slots else slot.replace("_", " ")

    def spoken(self, slot: str, value: str) -> str:
        """A value as it is shown to people: "any", "Thai", "under £800", "parking and wifi"."""
        if value == DONTCARE:
            return "any"
        if slot == NAME:
            return capitalised(value, every_word=True)
        if slot not in self.slots:
            return value
        described = self.slots[slot]
        if value in described.shown:
            return described.shown[value]
        if described.kind is SlotKind.NUMBER:
            before, _, after = described.unit.partition("{value}")
            after = after.removesuffix("s") if value.split()[-1:] == ["1"] else after
            if any(sign in described.unit for sign in CURRENCY_SIGNS):
                value = re.sub(r"\.\d\b", r"\g<0>0", value)
            return NUMBER.sub(lambda number: before + number[0], value) + after
        if described.kind is SlotKind.LIST:
            parts = cell_values(described.kind, value.replace(BOTH, ";"))
            return listed([described.shown.get(part) or capitalised(part) for part in parts])
        return capitalised(value) if slot in self.search_slots else value

    def with_synonyms(self, entries: Iterable[tuple[str, str, str]]) -> Self:
        """A copy in which each (slot, value, phrase) is a synonym. Unknown values are skipped."""
        extended = copy.copy(self)
        extended.slots, extended.name_synonyms = dict(self.slots), dict(self.name_synonyms)
        for slot, value, phrase in entries:
            if not self.knows(slot, value):
                continue
            if slot == NAME:
                extended.name_synonyms[value] = (*extended.name_synonyms.get(value, ()), phrase)
            else:
                # The newest meaning of a phrase replaces any that it had in this slot.
                old = extended.slots[slot].synonyms
                new = {v: tuple(p for p in phrases if p != phrase) for v, phrases in old.items()}
                new[value] = (*new.get(value, ()), phrase)
                extended.slots[slot] = replace(extended.slots[slot], synonyms=new)
        return extended

    def rows_with(self, slot: str, value: str) -> RowSet:
        if value == DONTCARE:
            return self.all_rows
        found = self._index.get((slot, value))
        return self._worked_out(slot, value) if found is None else found

    def rows_filled(self, slot: str) -> RowSet:
        """The rows that have a value in this search slot."""
        return self._filled.get(slot, 0)

    def extent(self, slot: str) -> tuple[float, float]:
        """The least and greatest values of a number slot."""
        return float(np.nanmin(self._numbers[slot])), float(np.nanmax(self._numbers[slot]))

    def matching(self, constraints: Mapping[str, str]) -> RowSet:
        found = self.all_rows
        for slot, value in constraints.items():
            found &= self.rows_with(slot, value)
        return found

    def values_in(self, number: int, slot: str) -> tuple[str, ...]:
        """The values of a search slot that find this row."""
        cell = self.rows[number].get(slot)
        if cell is None:
            return ()
        if slot in self._numbers:
            return tuple(v for v in self.slots[slot].values if self.fits(number, slot, v))
        return (cell,) if slot == NAME else tuple(cell_values(self.slots[slot].kind, cell))

    def fits(self, number: int, slot: str, value: str) -> bool:
        return bool(self.rows_with(slot, value) >> number & 1)

    def row_number(self, key: str | None) -> int | None:
        """Where a row is now. Dialogues hold keys, which outlive edits to the table."""
        return None if key is None else self._row_numbers.get(key)

    def row_set(self, keys: Iterable[str]) -> RowSet:
        found = 0
        for key in keys:
            if key in self._row_numbers:
                found |= 1 << self._row_numbers[key]
        return found

    def _index_slot(self, slot: Slot) -> None:
        cells = [row.get(slot.name) for row in self.rows]
        self._filled[slot.name] = _packed(np.array([cell is not None for cell in cells], bool))
        if slot.kind is SlotKind.NUMBER:
            self._numbers[slot.name] = np.array([float(cell or "nan") for cell in cells])
            return
        by_cell: defaultdict[str, list[int]] = defaultdict(list)
        for number, cell in enumerate(cells):
            if cell is not None:
                by_cell[cell].append(number)
        by_value: dict[str, list[int]] = {value: [] for value in slot.values}
        for cell, numbers in by_cell.items():
            for value in cell_values(slot.kind, cell):
                by_value.setdefault(value, []).extend(numbers)
        for value, numbers in by_value.items():
            self._index[slot.name, value] = self._row_set_of(numbers)

    def _work_out(self, slot: str, value: str) -> RowSet:
        """The rows for a name, a range or several values: too many to index ahead."""
        if slot == NAME:
            return self._row_set_of(self.names.get(value, []))
        if slot in self._numbers and (limits := bounds(value)):
            column = self._numbers[slot]
            return _packed((column >= limits[0]) & (column <= limits[1]))
        found = self.all_rows
        for part in value.split(BOTH):
            found &= self._index.get((slot, part), 0)
        return found

    def _row_set_of(self, numbers: list[int]) -> RowSet:
        chosen = np.zeros(max(numbers, default=0) + 1, bool)
        chosen[numbers] = True
        return _packed(chosen)


def first_row(rows: RowSet) -> int:
    rows = rows & _LOW_ROWS or rows  # Spares a large table the two full-length sums below.
    return (rows ^ (rows - 1)).bit_length() - 1 if rows else -1


def each_row(rows: RowSet) -> Iterator[int]:
    while rows:
        yield first_row(rows)
        rows &= rows - 1


def listed(parts: Sequence[str], conjunction: str = "and") -> str:
    """The parts as an English list: "a, b and c"."""
    if len(parts) < 2:
        return "".join(parts)
    return f"{', '.join(parts[:-1])} {conjunction} {parts[-1]}"


def _packed(chosen: NDArray[np.bool_]) -> RowSet:
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")
