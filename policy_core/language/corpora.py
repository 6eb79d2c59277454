"""Reads labelled dialogues: a WOZ 2.0 file, or a DSTC2 folder or archive."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from policy_core.acts import DONTCARE, NAME, THIS, Act, Acts, Transcript
from policy_core.domain.archives import files_in_tar, is_tar
from policy_core.domain.model import Domain
from policy_core.domain.tables import decode, parse_json, read_bytes, too_deep
from policy_core.domain.text import spelling_key
from policy_core.errors import InputError
from policy_core.language.examples import Example
from policy_core.language.mentions import Context

DSTC2_FILES = ("log.json", "label.json")


class Dialogue(NamedTuple):
    id: str | int
    turns: list[Example]


def read_corpus(path: Path, domain: Domain) -> list[Dialogue]:
    """The dialogues, with slots and values put into the domain's names where it has them."""
    names = _Names(domain)
    dialogues = []
    place: object = path
    try:
        if path.is_dir() or is_tar(path):
            for call, files in sorted(read_dstc2_calls(path).items()):
                place = f"{path}, {call}"
                dialogues.append(_dstc2(names, *(json.loads(files[f]) for f in DSTC2_FILES)))
        else:
            for number, entry in enumerate(parse_json(path, decode(path, read_bytes(path))), 1):
                place = f"{path}, dialogue {number}"
                dialogues.append(_woz(names, entry))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error}") from error
    except RecursionError as error:
        raise too_deep(path) from error
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{place}: not in the layout of WOZ 2.0 or DSTC2: {fault}") from error
    if not any(dialogue.turns for dialogue in dialogues):
        raise InputError(f"{path}: there are no dialogues in it")
    labelled = {slot for d in dialogues for turn in d.turns for slot in turn.goal or ()}
    if not labelled & set(domain.search_slots):
        raise InputError(
            f"{path}: its slots ({', '.join(sorted(labelled))}) are not those of this domain"
        )
    return dialogues


class _Names:
    """A corpus says "price range" and "center" where a domain says `pricerange` and "centre"."""

    def __init__(self, domain: Domain) -> None:
        slots = domain.slots.values()
        self.slots = {spelling_key(slot.label): slot.name for slot in slots}
        self.slots |= {spelling_key(slot.name.replace("_", "")): slot.name for slot in slots}
        if "address" in self.slots:
            self.slots.setdefault("addr", self.slots["address"])
        self.values = {(s.name, spelling_key(v)): v for s in slots for v in s.values}
        self.values |= {(NAME, spelling_key(name)): name for name in domain.names}
        for slot in slots:
            if centre := self.values.get((slot.name, "centre")):
                self.values.setdefault((slot.name, "center"), centre)

    def slot(self, name: str) -> str:
        return self.slots.get(spelling_key(name), name)

    def pair(self, name: str, value: object) -> tuple[str, str]:
        slot, text = self.slot(name), str(value).strip()
        return slot, self.values.get((slot, spelling_key(text)), text)


def _woz(names: _Names, entry: dict[str, Any]) -> Dialogue:
    turns: list[Example] = []
    for turn in entry["dialogue"]:
        system_acts = tuple(
            Act("request", names.slot(act))
            if isinstance(act, str)
            else Act("expl-conf", *names.pair(*act))
            for act in turn["system_acts"]
        )
        acts = tuple(
            Act("request", names.slot(value))
            if slot == "request"
            else Act("inform", *names.pair(slot, value))
            for slot, value in turn["turn_label"]
        )
        informs = (state for state in turn["belief_state"] if state["act"] == "inform")
        goal = dict(names.pair(*pair) for state in informs for pair in state["slots"])
        system_acts = system_acts if turns else (Act("welcomemsg"),)
        said = (Transcript(turn["transcript"].strip()),)
        turns.append(Example(said, system_acts, acts, goal, _goal_so_far(turns), all_acts=False))
    number = entry["dialogue_idx"]
    return Dialogue(int(number) if number.isdigit() else number, turns)


def _goal_so_far(turns: list[Example]) -> Mapping[str, str]:
    return (turns[-1].goal or {}) if turns else {}


def read_dstc2_calls(path: Path) -> dict[str, dict[str, bytes]]:
    calls: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
    if path.is_dir():
        for name in DSTC2_FILES:
            for file in path.rglob(name):
                calls[str(file.parent.relative_to(path))][name] = read_bytes(file)
        return calls
    for inside, content in files_in_tar(path, DSTC2_FILES):
        calls[str(inside.parent)][inside.name] = content
    return calls


def _dstc2(names: _Names, log: dict[str, Any], label: dict[str, Any]) -> Dialogue:
    turns: list[Example] = []
    for logged, labelled in zip(log["turns"], label["turns"], strict=True):
        system_acts = tuple(_dstc2_acts(names, logged["output"]["dialog-acts"]))
        heard = logged["input"]["live"]["asr-hyps"] or [{"asr-hyp": "", "score": 0.0}]
        best = max(entry["score"] for entry in heard)
        odds = [math.exp(entry["score"] - best) for entry in heard]
        if not math.isfinite(sum(odds)):
            raise ValueError("a score is not a finite number")
        said = tuple(
            Transcript(entry["asr-hyp"].strip(), odd / sum(odds))
            for entry, odd in zip(heard, odds, strict=True)
        )
        acts = _bound(tuple(_dstc2_acts(names, labelled["semantics"]["json"])), system_acts)
        goal = dict(names.pair(*pair) for pair in labelled["goal-labels"].items())
        turns.append(Example(said, system_acts, acts, goal, _goal_so_far(turns)))
    return Dialogue(str(log["session-id"]), turns)


def _dstc2_acts(names: _Names, acts: list[dict[str, Any]]) -> Iterator[Act]:
    for act in acts:
        if not isinstance(act["act"], str):
            raise TypeError("an act's name is not text")
        if not act["slots"]:
            yield Act(act["act"])
        for slot, value in act["slots"]:
            if act["act"] == "request":
                yield Act("request", names.slot(value))
            else:
                yield Act(act["act"], *names.pair(slot, value))


def _bound(acts: Acts, system_acts: Acts) -> Acts:
    """With "I don't care" bound to the slot that was asked about, as the parser gives it."""
    asked = Context.of(system_acts).asked
    shrug = Act("inform", THIS, DONTCARE)
    return tuple(act._replace(slot=asked[-1]) if asked and act == shrug else act for act in acts)
