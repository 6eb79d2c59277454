"""The parser's knowledge of English words, apart from any domain."""

import re
import tomllib
from pathlib import Path

_HERE = Path(__file__).parent
_LISTS = tomllib.loads((_HERE / "words.toml").read_text(encoding="utf-8"))

CHATTER = frozenset(_LISTS["chatter"].split())
PRAISE = frozenset(_LISTS["praise"].split())
CLASSES: dict[str, str] = {
    word: name for name, members in _LISTS["classes"].items() for word in members.split()
}
# How an alias begins if it is a question in itself.
QUESTIONS = ("how ", "where", "what", "when ", "who ", "tell ", "describe")

_COMMON = CHATTER | CLASSES.keys() | frozenset(_LISTS["common"].split())
_ENDING = re.compile(r"(s|es|ed|d|ing|ly|er|r|est|st|ll|ve|re|nt)$")


def is_common(word: str) -> bool:
    if word in _COMMON:
        return True
    ending = _ENDING.search(word)
    if ending is None or ending.start() < 3:
        return False
    stem = word[: ending.start()]
    return stem in _COMMON or f"{stem}e" in _COMMON
