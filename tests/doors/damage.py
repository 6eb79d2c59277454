"""Ways to make input that is nearly right. FUZZ=N in the environment tries N times as many."""

import os
from contextlib import suppress

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from policy_core.errors import InputError

EFFORT = int(os.environ.get("FUZZ", "1"))

AWKWARD = [
    *("", " ", "\0", "a\0b", "\ud800", "\x1b", "\x7f", "\x85", "\n", "\r", "\u2028", "\ufeff"),
    *("'", '"', "\\", "{", "{value}", "{0}", "%s", ";", " + ", "=1+1", "-", "..", "<b>", "İ", "😀"),
    *(
        "0",
        "-1",
        "-0",
        "1e400",
        "9E+99",
        "NaN",
        "inf",
        "²",
        "٣",
        "1.000",
        "1,5",
        "£",
        "£5",
        "9" * 40,
    ),
    *(
        str(2**31 - 1),
        str(2**31),
        str(2**63),
        "9999-12-31",
        "0001-01-01",
        "name",
        "this",
        "dontcare",
    ),
]
NUMBERS = [0, -1, 2**31 - 1, 2**31, 2**63, 10**400, 0.5, 1e308, float("inf"), float("nan")]

awkward_text = st.sampled_from(AWKWARD) | st.text(st.characters(), max_size=12)
any_json = st.recursive(
    st.none() | st.booleans() | st.sampled_from(NUMBERS) | st.integers(0, 30) | awkward_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_text, inner, max_size=3),
    max_leaves=4,
)


def tries(count):
    return settings(max_examples=count * EFFORT, suppress_health_check=list(HealthCheck))


def damaged(whole):
    """These bytes, cut short or with a few stretches written over, left out or put in."""
    return _damaged(lambda: bytearray(whole))  # Or hypothesis would print them all.


@st.composite
def _damaged(draw, copy):
    data = copy()
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        new = draw(st.binary(max_size=4) | awkward_text.map(as_bytes))
        data[at : at + draw(st.sampled_from([len(new), len(new), 0, 7, len(data)]))] = new
    return bytes(data)


@st.composite
def altered(draw, whole, values=any_json):
    """This JSON value, with one part of it replaced or left out."""
    if not (isinstance(whole, dict | list) and whole) or draw(st.integers(0, 9)) == 9:
        return draw(values)
    copy = whole.copy()
    key = draw(st.sampled_from(list(whole) if isinstance(whole, dict) else range(len(whole))))
    if draw(st.integers(0, 9)) == 9:
        del copy[key]
    else:
        copy[key] = draw(altered(whole[key], values))
    return copy


def as_bytes(text):
    return text.encode(errors="surrogatepass")


def or_refused(read, *arguments):
    """What was read, or None if it was refused in words. Any other exception fails the test."""
    with suppress(InputError):
        return read(*arguments)
    return None
