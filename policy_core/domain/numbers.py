"""The values of a number slot. Each is a range, written as people say it: "under 800"."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

NUMBER = re.compile(r"-?\d{1,15}(?:\.\d{1,20})?")
CURRENCY_SIGNS = "$£€¥"
NEARBY = 0.15  # How far "about 800" reaches, either way.
MOST_EXACT_VALUES = 8

_RANGE = re.compile(
    rf"(?:(under|over|at most|at least|about) )?({NUMBER.pattern})"
    rf"|({NUMBER.pattern}) to ({NUMBER.pattern})"
)


def write_number(number: float) -> str:
    return f"{number:.6f}".rstrip("0").rstrip(".")


def bounds(value: str) -> tuple[float, float] | None:
    """The least and greatest numbers in a range, or None if the value is not a range."""
    found = _RANGE.fullmatch(value)
    if found is None:
        return None
    if found[3]:
        return float(found[3]), float(found[4])
    number = float(found[2])
    reach = abs(number) * NEARBY
    return {
        None: (number, number),
        "under": (-math.inf, math.nextafter(number, -math.inf)),
        "over": (math.nextafter(number, math.inf), math.inf),
        "at most": (-math.inf, number),
        "at least": (number, math.inf),
        "about": (number - reach, number + reach),
    }[found[1]]


def bands(numbers: Sequence[float]) -> tuple[str, ...]:
    """A few ranges that cover a column, to suggest to users. They may ask for any other."""
    distinct = sorted(set(numbers))
    if len(distinct) <= MOST_EXACT_VALUES:
        return tuple(write_number(number) for number in distinct)
    thirds = [distinct[len(distinct) * third // 3] for third in (1, 2)]
    # Round the cuts as far as leaves them apart and inside the column.
    for digits in (2, 3, 4, 15):
        cuts = [float(f"{cut:.{digits}g}") for cut in thirds]
        if all(a < b for a, b in pairwise([distinct[0], *cuts, distinct[-1]])):
            break
    low, high = map(write_number, cuts)
    return f"under {low}", f"{low} to {high}", f"over {high}"
