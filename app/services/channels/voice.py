"""Words for the ear: what a recogniser should listen for, and how a reply is read out."""

import re
from itertools import chain, islice, zip_longest

from policy_core.acts import NAME, Acts
from policy_core.domain.model import Domain
from policy_core.domain.slots import SlotKind

MOST_HINTS, LONGEST_HINT = 500, 100  # Twilio's limits.

_CODE_SLOT = re.compile(r"phone|mobile|fax|post.?code|postal|zip|^tel$", re.IGNORECASE)
# Wherever they turn up, as in a teacher's own words: a phone number, and a British postcode.
_CODE = r"(?:\+|\b0)\d(?:[ -]?\d){7,13}\b|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b"
_YES = re.compile(r"\W*(y|yes|yeah|yep|yup|sure|i did|1|one)\b", re.IGNORECASE)
_NO = re.compile(r"\W*(n|no|nope|nah|not really|i did ?n.?t|2|two)\b", re.IGNORECASE)
_PLEASANTRIES = re.compile(
    r"(\W|\b(no problem|no worries|thanks?|you|very|much|i|did|didn.?t|not|it|was|great|good"
    r"|sorry|really|at|all)\b)*",
    re.IGNORECASE,
)


def read_out(text: str, acts: Acts = ()) -> str:
    """The reply with phone numbers and postcodes spelt out, a pause after each group."""
    codes = [
        re.escape(v) for _, slot, v in acts if v and _CODE_SLOT.search(slot or "") and _digit(v)
    ]
    return re.sub("|".join([*(f"(?i:{code})" for code in codes), _CODE]), _spelt, text)


def _digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _spelt(code: re.Match[str]) -> str:
    groups = []
    for part in re.findall(r"\+|[^\W_]+", code[0].replace(".", "").upper()):
        size = len(part) if len(part) <= 5 else 4 if len(part) % 4 == 0 else 3
        groups += [" ".join(part[at : at + size]) for at in range(0, len(part), size)]
    return ", ".join(groups).replace("+,", "plus")


def hints(domain: Domain) -> list[str]:
    """The domain's words, the most useful first: values that find something, then the rest."""
    found, unfound = [], []
    for name in domain.asking_order:
        slot = domain.slots[name]
        if slot.kind in (SlotKind.TEXT, SlotKind.LIST):
            values = slot.values[:MOST_HINTS]
            found.append([domain.spoken(name, v) for v in values if domain.rows_with(name, v)])
            unfound += [domain.spoken(name, v) for v in values if not domain.rows_with(name, v)]
    labels = [domain.thing, *(slot.label for slot in domain.slots.values())]
    evenly = filter(None, chain.from_iterable(zip_longest(*found)))
    names = (domain.spoken(NAME, name) for name in islice(domain.names, MOST_HINTS))
    phrases = (" ".join(p.replace(",", " ").split()) for p in chain(labels, evenly, unfound, names))
    return [phrase for phrase in dict.fromkeys(phrases) if len(phrase) <= LONGEST_HINT][:MOST_HINTS]


def yes_or_no(text: str) -> bool | None:
    """The answer to "did you get what you wanted?", if these words are one and nothing more."""
    for pattern, answer in ((_NO, False), (_YES, True)):
        if (start := pattern.match(text)) and _PLEASANTRIES.fullmatch(text, start.end()):
            return answer
    return None
