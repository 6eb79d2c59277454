"""Finding words in stored text whatever their case and accents, with no extra column."""

import re
import unicodedata
from collections import defaultdict
from functools import cache

from sqlalchemy import Column, ColumnElement, LargeBinary, cast, func

from policy_core.domain.text import fold

ALPHABETS_END = 0x2000  # Latin, Greek, Cyrillic and the other scripts that have case or accents.
APOSTROPHES = "'\u2018\u2019"


def contains(column: Column[str], words: str, dialect: str) -> ColumnElement[bool]:
    letters = unicodedata.normalize("NFC", words)
    if dialect == "postgresql":
        return column.regexp_match("".join(_any_of(c) or re.escape(c) for c in letters))
    pattern = "".join(_any_of(c) or (f"[{c}]" if c in "*?[" else c) for c in letters)
    # GLOB is many times slower than LIKE, which is enough for ASCII.
    beyond_ascii = func.length(cast(column, LargeBinary)) > func.length(column)
    plain = "".join(_spellings(c)[0] for c in letters)
    return column.contains(plain, autoescape=True) | (
        beyond_ascii & column.bool_op("GLOB")(f"*{pattern}*")
    )


def _any_of(letter: str) -> str | None:
    spellings = _spellings(letter)
    return f"[{spellings}]" if len(spellings) > 1 else None


def _spellings(letter: str) -> str:
    """The plainest first."""
    if letter in APOSTROPHES:
        return APOSTROPHES
    alike = _alphabet().get(fold(letter), "")
    return alike if letter in alike else letter


@cache
def _alphabet() -> dict[str, str]:
    alike: defaultdict[str, str] = defaultdict(str)
    for letter in filter(str.isalpha, map(chr, range(ALPHABETS_END))):
        alike[fold(letter)] += letter
    return dict(alike)
