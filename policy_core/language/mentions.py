"""A sentence with the domain's own words found in it and abstracted out."""

from dataclasses import dataclass
from typing import NamedTuple

from policy_core.acts import DONTCARE, Acts

# What stands in the sentence for each kind of mention, and for a word that was never seen.
VALUE, SLOT, NAMED, THING, ANY, UNKNOWN = "<v>", "<s>", "<n>", "<t>", "<any>", "<unk>"


class Meaning(NamedTuple):
    symbol: str
    slot: str
    value: str
    source: str  # One of SOURCES.


# How a phrase came to have its meaning, surest first.
SOURCES = ("taught", "exact", "synonym", "form", "part", "cue")


@dataclass(slots=True)
class Mention:
    at: int  # Its place among the sentence's symbols.
    phrase: str
    meanings: list[Meaning]  # Once settled, all are of one slot.
    doubt: int = 0  # 0 as spelt, 1 after a slip was mended, 2 if the mending is a guess.

    @property
    def slot(self) -> str:
        return self.meanings[0].slot


class Sentence(NamedTuple):
    symbols: list[str]
    mentions: list[Mention]


class Context(NamedTuple):
    """The system's last turn, as far as it bears on what the user means."""

    kind: str  # Its leading act.
    asked: tuple[str, ...]  # The slots that it asked about.
    said: dict[tuple[str, str], str]  # The act that spoke of each slot and value.

    @classmethod
    def of(cls, system_acts: Acts) -> "Context":
        names = [act.act for act in system_acts]
        leading = ("canthelp", "expl-conf", "select", "request", "offer")
        kind = next((name for name in leading if name in names), names[0] if names else "none")
        asking = ("request", "expl-conf", "select")
        asked = dict.fromkeys(slot for act, slot, _ in system_acts if slot and act in asking)
        said = {(slot, value): act for act, slot, value in system_acts if slot and value}
        return cls(kind, tuple(asked), said)

    def about(self, slot: str, value: str = DONTCARE) -> str:
        """What the system did with this value, or failing that with its slot."""
        if (slot, value) in self.said:
            return f"{self.said[slot, value]}-it"
        other = next((act for (spoken, _), act in self.said.items() if spoken == slot), None)
        return other or ("request" if slot in self.asked else f"no-{self.kind}")
