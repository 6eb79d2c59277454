"""Works out what a column holds, and writes its cells in the one form that a domain keeps."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from policy_core.domain.english import header_words, known_column
from policy_core.domain.numbers import CURRENCY_SIGNS, NUMBER, write_number
from policy_core.domain.slots import LIST_SEPARATOR, NO, YES, SlotKind, cell_values
from policy_core.domain.tables import Table
from policy_core.domain.text import spelling_key
from policy_core.errors import InputError

MISSING = frozenset(
    {"", "-", "--", "\u2013", "\u2014", "?", "n/a", "#n/a", "nan", "null", "not available"}
    | {"unknown", "tbc", "tbd", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}
)
YES_NO = dict.fromkeys(["yes", "y", "true", "t", "1", "x", "✓", "✔"], YES)
YES_NO |= dict.fromkeys(["no", "n", "false", "f", "0", "✗"], NO)

_CODE_WORDS = frozenset(["id", "phone", "telephone", "tel", "zip", "code", "isbn", "fax"])
_QUANTITY = re.compile(
    r"([-\u2212]?)([$£€¥]?) ?(-?\d(?:[\d.,]|[ '\u2019](?=\d{3}\b))*|\.\d+)"
    r" ?([$£€¥%]|[^\W\d_]{1,8})?"
)
_EXPONENT = re.compile(r"-?\d(\.\d+)?[Ee][+-]\d\d?")
_GROUPED = {
    ".": re.compile(r"-?(\d*|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d+)?"),
    ",": re.compile(r"-?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?"),
}
_UNIT_IN_HEADER = re.compile(r"\s*[(\[]\s*([^()\[\]]{1,12}?)\s*[)\]]$")
_CURRENCIES = {"gbp": "£", "usd": "$", "eur": "€"} | {sign: sign for sign in CURRENCY_SIGNS}


@dataclass(eq=False)
class Column:
    header: str
    name: str  # The slot's.
    cells: list[str]  # Empty where missing.
    kind: SlotKind = SlotKind.TEXT
    unit: str = ""

    def counts(self) -> Counter[str]:
        found: Counter[str] = Counter()
        for cell, count in Counter(filter(None, self.cells)).items():
            for value in cell_values(self.kind, cell):
                found[value] += count
        return found

    def rewrite(self, new: Mapping[str, str]) -> None:
        self.cells = [new.get(cell, cell) for cell in self.cells]


def slot_name(header: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", _UNIT_IN_HEADER.sub("", header).lower()))


def read_column(table: Table, place: int, name: str) -> Column:
    cells = [row[place] for row in table.rows]
    column = Column(table.headers[place], name, cells)
    column.rewrite({cell: "" for cell in set(cells) if cell.lower() in MISSING})
    return column


def settle_kind(column: Column, table: Table, kind: SlotKind | None, decimal: str | None) -> None:
    """Give the column the kind that was asked for, or the one that its cells show."""
    if kind is SlotKind.NUMBER or (kind is None and not _is_code(column)):
        column.rewrite(
            {c: write_number(float(c)) for c in set(column.cells) if _EXPONENT.fullmatch(c)}
        )
    distinct = dict.fromkeys(filter(None, column.cells))
    if kind is SlotKind.YESNO or (kind is None and _is_yes_no(distinct)):
        make_yes_no(column, table)
    elif kind is SlotKind.NUMBER or (kind is None and _is_quantity(column, table, distinct)):
        make_numbers(column, table, decimal)
    elif kind in (None, SlotKind.LIST) and (separator := _separator(column, distinct, bool(kind))):
        column.kind = SlotKind.LIST
        column.rewrite({cell: cell.replace(separator, LIST_SEPARATOR) for cell in distinct})


def merge_spellings(column: Column, preferred: Iterable[str] = ()) -> None:
    """Write values that differ only in case, accents or spacing in their commonest way."""
    counts = column.counts()
    ranked = [*preferred, *sorted(counts, key=lambda value: -counts[value])]
    best = {spelling_key(value): value for value in reversed(ranked)}
    spelled = {value: best[spelling_key(value)] for value in counts}

    def merged(cell: str) -> str:
        values = dict.fromkeys(spelled[value] for value in cell_values(column.kind, cell))
        return f"{LIST_SEPARATOR} ".join(values)

    column.rewrite({cell: merged(cell) for cell in set(column.cells) if cell})


def make_yes_no(column: Column, table: Table) -> None:
    distinct = dict.fromkeys(filter(None, column.cells))
    for cell in distinct:
        if cell.lower() not in YES_NO:
            raise _bad_cell(column, table, cell, "is neither yes nor no")
    column.kind = SlotKind.YESNO
    column.rewrite({cell: YES_NO[cell.lower()] for cell in distinct})


def make_numbers(column: Column, table: Table, decimal: str | None) -> None:
    digits, units = {}, dict[str, str]()
    for cell in dict.fromkeys(filter(None, column.cells)):
        found = _QUANTITY.fullmatch(cell)
        if found is None:
            raise _bad_cell(column, table, cell, "is not a number")
        digits[cell] = "-" * bool(found[1]) + _digits(found)
        if unit := found[2] or found[4]:
            units.setdefault(unit.lower().removesuffix("s"), unit)
            if len(units) > 1:
                raise _bad_cell(column, table, cell, "is in another unit than the cells above")
    mark = decimal or _decimal_mark(column, table, digits)
    plain = {}
    for cell, number in digits.items():
        written = number.replace("," if mark == "." else ".", "").replace(",", ".")
        written = written.rstrip("0").rstrip(".") if "." in written else written
        plain[cell] = f"0{written}" if written[:1] in (".", "") else written
        if not (_GROUPED[mark].fullmatch(number) and NUMBER.fullmatch(plain[cell])):
            raise _bad_cell(column, table, cell, f"is not a number with {mark!r} before decimals")
    in_header = _UNIT_IN_HEADER.search(column.header)
    if unit := next(iter(units.values()), in_header[1] if in_header else ""):
        sign = _CURRENCIES.get(unit.lower())
        column.unit = f"{sign}{{value}}" if sign else f"{{value}} {unit}".replace(" %", "%")
    column.kind = SlotKind.NUMBER
    column.rewrite(plain)


def _digits(quantity: re.Match[str]) -> str:
    return re.sub("[ '\u2019]", "", unicodedata.normalize("NFKC", quantity[3]))


def _bad_cell(column: Column, table: Table, cell: str, fault: str) -> InputError:
    place = table.place(column.cells.index(cell))
    return InputError(f"{place}, column {column.header!r}: {cell[:40]!r} {fault}")


def _decimal_mark(column: Column, table: Table, digits: dict[str, str]) -> str:
    fits = {mark: all(map(form.fullmatch, digits.values())) for mark, form in _GROUPED.items()}
    dotted = next((cell for cell, number in digits.items() if "." in number), None)
    if all(fits.values()) and dotted and dotted not in table.stored_numbers:
        fault = "could be thousands or a decimal; write it another way, or import with --decimal"
        raise _bad_cell(column, table, dotted, fault)
    if all(fits.values()) and (comma := next((c for c in digits if "," in c), None)):
        table.notes.append(f"Read {comma!r} in {column.header!r} as thousands (see --decimal).")
    return "," if fits[","] and not fits["."] else "."


def _is_yes_no(distinct: Iterable[str]) -> bool:
    seen = {cell.lower() for cell in distinct}
    # A column of nothing but 1, or F, is more likely a count or a letter.
    lone = len(seen) == 1 and seen <= {"1", "0", "f", "t", "n"}
    letters = "x" in seen and bool(seen & {"y", "t", "f"})
    return bool(seen) and seen <= YES_NO.keys() and not (lone or letters)


def _is_code(column: Column) -> bool:
    """Whether its digits are a label, such as a phone number, and no quantity."""
    return bool(
        known_column(column.name).get("code") or _CODE_WORDS & set(header_words(column.name))
    )


def _is_quantity(column: Column, table: Table, distinct: Mapping[str, None]) -> bool:
    if _is_code(column):
        if rounded := next(filter(_EXPONENT.fullmatch, distinct), None):
            fault = "has lost its digits in a spreadsheet; format that column as text"
            table.notes.append(f"{_bad_cell(column, table, rounded, fault)}.")
        return False
    found = {cell: _QUANTITY.fullmatch(cell) for cell in distinct}
    numbers = [match for match in found.values() if match]
    written = [_digits(match) for match in numbers]
    if not numbers or any(re.match(r"0\d|\d{10}", digits) for digits in written):
        return False
    if not any(all(map(form.fullmatch, written)) for form in _GROUPED.values()):
        return False
    units = {(m[2] or m[4]).lower().removesuffix("s") for m in numbers if m[2] or m[4]}
    if len(units) > 1 or units & {"am", "pm"}:
        return False
    if 0.7 * len(found) <= len(numbers) < len(found):
        stray = next(cell for cell, match in found.items() if not match)
        fault = "is not a number, so the column is read as text"
        table.notes.append(f"{_bad_cell(column, table, stray, fault)}.")
    return len(numbers) == len(found)


def _separator(column: Column, distinct: Mapping[str, None], asked_for: bool) -> str | None:
    """What parts several values in a cell: a sign that leaves few short values, often shared."""
    if not asked_for and known_column(column.name).get("search") is False:
        return None
    for separator in (LIST_SEPARATOR, "|", ",", "/"):
        joined = [cell for cell in distinct if separator in cell]
        if joined and asked_for:
            return separator
        if joined:
            cells = (cell.lower().split(separator) for cell in distinct)
            parts = Counter(part.strip() for cell in cells for part in cell)
            pieces = {part.strip() for cell in joined for part in cell.lower().split(separator)}
            shared = sum(parts[piece] > 1 for piece in pieces) / len(pieces)
            short = all(len(piece.split()) <= 4 and not piece.isdigit() for piece in pieces)
            if short and shared >= (0.5 if separator in ",/" else 0.0):
                return separator
    return LIST_SEPARATOR if asked_for else None
