"""Draws wording from the grammar in `grammar.toml`."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from random import Random
from string import ascii_lowercase

from policy_core.domain.text import words

_INNERMOST = re.compile(r"\(([^()\[\]]*)\)|\[([^()\[\]]*)\]")
_BLANK = re.compile(r"\{(\w+)\}")


@cache
def _rules() -> dict[str, list[str]]:
    rules = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: [c.strip() for c in choices.split("|")] for name, choices in rules.items()}


def grammar_words() -> frozenset[str]:
    choices = (choice for choices in _rules().values() for choice in choices)
    return frozenset(word for choice in choices for word in words(_BLANK.sub(" ", choice)))


def expand(rule: str, blanks: Mapping[str, str], random: Random) -> str:
    """One wording of a rule. What `blanks` holds is put in as it is."""
    if rule == "noise":
        return "".join(random.choices(ascii_lowercase, k=7))

    def choose(group: re.Match[str]) -> str:
        left_out = group[2] is not None and random.random() < 0.5
        return "" if left_out else random.choice((group[1] or group[2]).split("/"))

    text = random.choice(_rules()[rule])
    while _INNERMOST.search(text):
        text = _INNERMOST.sub(choose, text)
    return _BLANK.sub(
        lambda b: blanks[b[1]] if b[1] in blanks else expand(b[1], blanks, random), text
    )


def roughen(text: str, random: Random) -> str:
    """Add slips, and words that the grammar lacks, as real sentences will have."""
    parts = text.split()
    for _ in range(len(parts) // 3):
        if random.random() < 0.2:
            extra = expand(random.choice(["noise", "filler"]), {}, random)
            parts.insert(random.randrange(len(parts) + 1), extra)
    place = random.randrange(len(parts))
    if len(word := parts[place]) > 5 and word.isalpha() and random.random() < 0.15:
        cut = random.randrange(2, len(word))
        parts[place] = word[:cut] + word[cut + 1 :]
    return " ".join(parts)
