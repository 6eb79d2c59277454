"""Words as they are compared: without case, accents or apostrophes."""

import re
import unicodedata

PUNCTUATION = frozenset(",.?!;")

_DROPPED = re.compile("[\u0300-\u036f'`\u2018\u2019\u02bc]")
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_DASH = re.compile(r"(?<!\d) [-\u2013]+(?= )|\u2014|\n")
_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|[$£€¥]+|[+#★]+|[<>]=?|[,.?!;%]")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower().replace("'", "").replace("`", "")
    decomposed = unicodedata.normalize("NFKD", text.replace("\u00b4", "").casefold())
    return _DROPPED.sub("", decomposed).translate(_LETTERS)


def tokens(text: str) -> list[str]:
    """Words, numbers, signs and punctuation. "8GB" and "8 gb" give the same two tokens."""
    return _TOKEN.findall(_DASH.sub(",", fold(text).replace("&", " and ")))


def words(text: str) -> list[str]:
    return [token for token in tokens(text) if token not in PUNCTUATION]


def spelling_key(value: str) -> str:
    """Equal for values that differ only in case, accents, spacing or a full stop."""
    return "".join(fold(value).split()).removesuffix(".")


def plural(noun: str) -> str:
    if noun.endswith(("s", "x", "ch", "sh")):
        return f"{noun}es"
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    return f"{noun}s"


def singular(noun: str) -> str:
    if noun.endswith("ies") and len(noun) > 4:
        return f"{noun[:-3]}y"
    if noun.endswith(("sses", "xes", "ches", "shes")):
        return noun[:-2]
    return noun[:-1] if noun.endswith("s") and not noun.endswith(("ss", "us")) else noun
