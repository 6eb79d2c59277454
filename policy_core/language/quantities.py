"""Finds wishes about numbers: "under £800", "two bedrooms or more", "between 5 and 10 km"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from policy_core.domain.model import Domain
from policy_core.domain.numbers import CURRENCY_SIGNS, NUMBER, bounds, write_number
from policy_core.domain.slots import SlotKind
from policy_core.domain.text import singular, words

_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SPELT = {word: number for number, word in enumerate(_COUNTS.split())} | {"fifteen": 15}
SPELT |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
_SCALES = {"hundred": 100, "thousand": 1000, "k": 1000, "grand": 1000, "million": 10**6}
_SIGNS = frozenset(CURRENCY_SIGNS)
_MONEY = _SIGNS | {"pound", "quid", "dollar", "buck", "euro", "gbp", "usd", "eur"}
_UNITS = {"kg": "kilo kilogram", "km": "kilometre kilometer k", "m": "metre meter", "%": "percent"}
_UNITS |= {"min": "minute", "h": "hour hr", "gb": "gig gigabyte", "in": "inch"}
_UNITS |= {"hr": "hour", "yr": "year", "wk": "week", "mi": "mile"}
# What people count besides the table's own quantities. "For 2 weeks" is no price.
_COUNTED = "minute hour day night week weekend fortnight month year km mile kg inch"
_COUNTED += " people person adult child children kid guest"
_MEASURES = frozenset(_COUNTED.split())
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?")


def _by_phrase(relations: dict[str, str]) -> dict[tuple[str, ...], str]:
    return {tuple(p.split()): name for name, ps in relations.items() for p in ps.split(",")}


_BEFORE = _by_phrase({
    "under": "under,below,less than,fewer than,lower than,cheaper than,smaller than,lighter than,"
    "shorter than,before,earlier than,<",
    "over": "over,above,more than,greater than,higher than,bigger than,larger than,longer than,"
    "heavier than,after,later than,newer than,exceeding,>",
    "at most": "at most,up to,upto,no more than,not more than,max,maximum,maximum of,max of,within,"
    "at the most,limit is,limit of,<=",
    "at least": "at least,no less than,no fewer than,not less than,min,minimum,minimum of,from,"
    "since,upwards of,>=",
    "about": "about,around,roughly,approximately,approx,close to,near,circa",
    "exactly": "exactly,precisely",
})  # fmt: skip
_AFTER = _by_phrase({
    "at most": "or less,or fewer,or under,or below,or lower,or cheaper,and under,max,maximum,tops,"
    "at most,at the most,or earlier",
    "at least": "or more,or over,or above,or higher,or better,and up,and above,+,plus,minimum,"
    "at least,or later,or newer",
    "about": "ish,or so",
})  # fmt: skip
_PICKING = frozenset(["any", "either", "another", "that", "this", "which", "the"])
_SPENDING = frozenset(["budget", "spend", "afford", "pay", "limit"])
_OPPOSITE = {"under": "at least", "over": "at most", "at most": "over", "at least": "under"}


class Quantity(NamedTuple):
    start: int
    end: int
    slot: str
    value: str


class _Scale(NamedTuple):
    slot: str
    units: frozenset[str]
    names: frozenset[str]  # Words of its label and aliases.
    rates: frozenset[str]  # Those of them after "per".
    low: float
    high: float
    exact: bool  # It has few values, so a bare number means just that one.


def opposite(value: str) -> str | None:
    """The wish in "not over 800"."""
    relation, _, number = value.rpartition(" ")
    return f"{_OPPOSITE[relation]} {number}" if relation in _OPPOSITE else None


class Quantities:
    def __init__(self, domain: Domain) -> None:
        self.scales = []
        for slot in map(domain.slots.__getitem__, domain.asking_order):
            if slot.kind is SlotKind.NUMBER:
                units = {singular(word) for word in words(slot.unit.replace("{value}", " "))}
                units |= {word for unit in units for word in _UNITS.get(unit, "").split()}
                names = {singular(w) for p in (slot.label, *slot.aliases) for w in words(p)}
                names -= {"how", "of", "per", "the", "is", "it"}
                if units & _MONEY or (not units and {"price", "cost"} & names):
                    units |= _MONEY
                    names |= {"cheaper"}
                rates = frozenset(map(singular, words(slot.label.partition(" per ")[2])))
                exact = all(NUMBER.fullmatch(value) for value in slot.values)
                extent = domain.extent(slot.name)
                self.scales.append(
                    _Scale(slot.name, frozenset(units), frozenset(names), rates, *extent, exact)
                )
        self._units = frozenset().union(*(scale.units for scale in self.scales))
        self._nouns = self._units.union(*(scale.names for scale in self.scales))

    def at(self, parts: Sequence[str], place: int, asked: Sequence[str]) -> Quantity | None:
        """The wish around the number that begins at `place`, if there is one."""
        if any(_DOTTED_THOUSANDS.fullmatch(word) for word in parts[place : place + 5]):
            # "1.200" is a decimal only where the table has numbers of that size.
            wish = self._read(parts, place, asked)
            scale = next((s for s in self.scales if wish and s.slot == wish.slot), None)
            numbers = map(float, NUMBER.findall(wish.value if wish else ""))
            if scale and all(scale.low / 2 <= number <= scale.high * 2 for number in numbers):
                return wish
            parts = [w.replace(".", "") if _DOTTED_THOUSANDS.fullmatch(w) else w for w in parts]
        return self._read(parts, place, asked)

    def _read(self, parts: Sequence[str], place: int, asked: Sequence[str]) -> Quantity | None:
        first = _number(parts, place)
        if first is None:
            return None
        (number, end), upper = first, None
        start = place - (place > 0 and parts[place - 1] in _SIGNS)
        end += singular(_at(parts, end)) in self._units
        between = _at(parts, start - 1) == "between"
        joined = _at(parts, end) in ("to", "or") or (between and _at(parts, end) == "and")
        second = _number(parts, end + joined + (_at(parts, end + joined) in _SIGNS))
        if second and second[0] > number:
            upper, end = second
            end += singular(_at(parts, end)) in self._units
        relation, length = _phrase(_BEFORE, parts, start, -1)
        start -= length or between
        noun = singular(_at(parts, end)) in self._nouns
        for skip in range(1 + noun):
            after, length = _phrase(_AFTER, parts, end + skip, 1)
            if after and not relation:
                relation, end = after, end + skip + length
        bare = len(parts) <= 3 and bool(asked) and _at(parts, place - 1) not in _PICKING
        if parts[place] == "one" and not (noun or upper or bare or relation in _OPPOSITE):
            return None
        scale = self._scale(parts, start, end, number, asked, bool(relation or upper))
        if scale is None:
            return None
        if not relation and not scale.exact:
            relation = "at most" if _SPENDING.intersection(parts) else "about"
            relation = (
                "" if scale.low >= 1000 and scale.high <= 2200 and not scale.units else relation
            )
        value = f"{relation} {write_number(number)}".removeprefix("exactly").strip()
        value = f"{write_number(number)} to {write_number(upper)}" if upper else value
        return Quantity(start, end, scale.slot, value) if bounds(value) else None

    def _scale(
        self,
        parts: Sequence[str],
        start: int,
        end: int,
        number: float,
        asked: Sequence[str],
        ranged: bool,
    ) -> _Scale | None:
        inside = {singular(word) for word in parts[start:end]}
        leading = [singular(_at(parts, start - gap)) for gap in range(1, 6)]
        # In "2 bedrooms under 900", the bedrooms belong to the number before them.
        claimed = (
            p for p in range(5) if _number(parts, start - p - 2) and leading[p] in self._nouns
        )
        leading = leading[: next(claimed, 5)]
        following = singular(_at(parts, end))

        def aptness(scale: _Scale) -> float:
            foreign = following in scale.rates or (
                bool(scale.units) and following in _MEASURES - scale.names
            )
            if foreign and not inside & scale.units:
                return 0.0
            before = (word in scale.names for word in leading)
            plausible = scale.low / 2 <= number <= scale.high * 2
            return (
                6 * bool(inside & (scale.units | scale.names))
                + 5 * (following in scale.names)
                + max((4 - gap / 2 for gap, named in enumerate(before) if named), default=0)
                + 1.5 * (scale.slot in asked)
                + plausible * (1.0 if ranged or len(parts) < 3 else 0.5)
                - 3 * (not scale.low / 10 <= number <= scale.high * 10)
                + 0.4 * (scale.low <= number <= scale.high)
                - 6 * bool(inside & _MONEY and not scale.units & _MONEY)
            )

        best = max(self.scales, key=aptness)
        return best if aptness(best) >= 1 else None


def _at(parts: Sequence[str], place: int) -> str:
    return parts[place] if 0 <= place < len(parts) else ""


def _phrase(
    phrases: dict[tuple[str, ...], str], parts: Sequence[str], edge: int, way: int
) -> tuple[str, int]:
    """The longest of the phrases that runs from `edge` backwards (-1) or forwards (1)."""
    for length in (3, 2, 1):
        low, high = sorted((edge, edge + way * length))
        if low >= 0 and high <= len(parts) and (found := phrases.get(tuple(parts[low:high]))):
            return found, length
    return "", 0


def _number(parts: Sequence[str], place: int) -> tuple[float, int] | None:
    word, end = _at(parts, place), place + 1
    plain = re.sub(r",(?=\d{3}\b)", "", word).replace(",", ".")
    if NUMBER.fullmatch(plain):
        # Thousands set off by a space. "50 100" is left alone, as it was typed "50-100".
        if re.fullmatch(r"[1-9] \d{3}|[1-9]\d{1,2} 0\d\d", f"{word} {_at(parts, end)}"):
            plain, end = word + parts[end], end + 1
        number = float(plain)
    elif word in SPELT:
        number = SPELT[word]
        if number >= 20 and SPELT.get(_at(parts, end), 10) < 10:
            number, end = number + SPELT[parts[end]], end + 1
    elif word == "a" and _at(parts, end) in _SCALES:
        number = 1
    else:
        return None
    if _at(parts, end) in _SCALES:
        number, end = number * _SCALES[parts[end]], end + 1
        joined = _at(parts, end) == "and"
        rest = _number(parts, end + joined) if _at(parts, end + joined) in SPELT else None
        if rest and rest[0] < number / 2:
            number, end = number + rest[0], rest[1]
    return number, end
