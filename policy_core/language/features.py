"""What the classifiers see: n-grams with the values abstracted out, and the system's last act.

As in Henderson et al. 2012, the features of an n-best list are those of its entries, weighted.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from policy_core.acts import NAME
from policy_core.domain.model import Domain
from policy_core.domain.slots import SlotKind
from policy_core.domain.text import PUNCTUATION
from policy_core.language.mentions import (
    ANY,
    NAMED,
    SLOT,
    THING,
    UNKNOWN,
    VALUE,
    Context,
    Mention,
    Sentence,
)
from policy_core.language.words import CLASSES, QUESTIONS

REACH = 7  # Words either side of a mention.

_BREAKS = PUNCTUATION | {"but", "though", "although", "because"}
_SKELETON = CLASSES | {s: s for s in (VALUE, SLOT, NAMED, THING, ANY, "<V>", "<S>", "and", "but")}
_SHRUGS = frozenset(["NOT", "SHUN", "CARE", "ANY"])


@dataclass(slots=True)
class Evidence:
    """The features of one decision, from each entry of the list that bears on it."""

    parts: list[tuple[float, list[str]]] = field(default_factory=list)
    mass: float = 0.0  # The share of the list that those entries make up.
    trust: float = 0.0  # The same, less what a guessed spelling or a shared phrase takes off.
    overall: list[str] = field(default_factory=list)  # Features of the list as a whole.
    first: int = 0  # The rank of the first such entry.

    def add(self, rank: int, weight: float, features: list[str], trust: float = 1.0) -> None:
        self.first = self.first if self.parts else rank
        self.parts.append((weight, features))
        self.mass += weight
        self.trust += weight * trust

    def features(self) -> dict[str, float] | list[str]:
        """The same as `weighted`, but quicker for typed text, where every weight is 1."""
        return self.parts[0][1] + self.overall if len(self.parts) == 1 else self.weighted()

    def weighted(self) -> dict[str, float]:
        summed = dict.fromkeys(self.overall, 1.0)
        for weight, features in self.parts:
            share = weight / self.mass
            for feature in dict.fromkeys(features):
                summed[feature] = summed.get(feature, 0.0) + share
        return summed


@dataclass(slots=True)
class Decisions:
    """Everything that has to be decided about one user turn."""

    turn: Evidence = field(default_factory=Evidence)
    values: dict[tuple[str, str], Evidence] = field(default_factory=dict)
    slots: dict[str, Evidence] = field(default_factory=dict)


def gather(
    domain: Domain,
    sentences: Sequence[tuple[float, Sentence]],
    context: Context,
    own_slots: Collection[str],
) -> Decisions:
    """`own_slots` have features of their own, besides those that every slot shares."""
    found = Decisions()
    for rank, (weight, sentence) in enumerate(sentences):
        grams = _grams(sentence.symbols)
        found.turn.add(rank, weight, _turn_features(sentence.symbols, grams, context))
        mood = "plain" if _SHRUGS.isdisjoint(_skeleton(sentence.symbols)) else "shrugging"
        values: dict[tuple[str, str], tuple[list[str], float]] = {}
        slots: dict[str, list[str]] = {}
        for mention in sentence.mentions:
            slot, symbol = mention.slot, mention.meanings[0].symbol
            around = _around(mention, sentence)
            is_flag = slot != NAME and domain.slots[slot].kind is SlotKind.YESNO
            if symbol in (SLOT, ANY) or is_flag:
                role = "flag" if is_flag and symbol == VALUE else symbol
                features = _slot_features(domain, mention, role, around, context)
                slots.setdefault(slot, []).extend([*features, f"{role} {mood}"])
            if symbol in (VALUE, NAMED):
                trust = (0.65 if mention.doubt == 2 else 1.0) / len(mention.meanings)
                for meaning in mention.meanings:
                    features = around + _value_features(
                        mention, meaning.value, is_flag, around, context
                    )
                    if slot in own_slots:
                        features += _own_value_features(mention, meaning.value, around)
                    # Of two mentions of one value, the later is the user's last word on it.
                    values[slot, meaning.value] = features, trust
        for slot in slots.keys() & context.asked:
            slots[slot] += _opening_features("asked", sentence)
        for slot in (*context.asked, *own_slots):
            if slot not in slots and slot in domain.slots:
                slots[slot] = _unnamed_slot_features(domain, slot, sentence, grams, context)
        for key, (features, trust) in values.items():
            found.values.setdefault(key, Evidence()).add(rank, weight, features, trust)
        for slot, features in slots.items():
            if slot in own_slots:
                features = [*features, slot, *(f"{slot}|{gram}" for gram in grams)]
            found.slots.setdefault(slot, Evidence()).add(rank, weight, features)
    if len(sentences) > 1:
        _weigh_list(found, context, *sentences[0], own_slots)
    return found


def _weigh_list(
    found: Decisions, context: Context, top: float, best: Sentence, own: Collection[str]
) -> None:
    """How much of the list agrees on each value, and how much holds a rival."""
    shares = [evidence.mass for evidence in found.values.values()]
    most = _level(max(shares, default=0.0)) // 2
    found.turn.overall = ["list", f"top {_level(top)}", f"most {most} after {context.kind}"]
    length, bones = min(len(best.symbols), 5), _skeleton(best.symbols)
    for slot, evidence in found.slots.items():
        given = _level(sum(e.mass for (s, _), e in found.values.items() if s == slot)) // 2
        about = context.about(slot)
        evidence.overall = [
            "list",
            f"list {about} values {given} {most}",
            f"list {about} {_level(top) // 2}",
        ]
    for (slot, value), evidence in found.values.items():
        rivals = [e.mass for (s, v), e in found.values.items() if s == slot and v != value]
        share, rival = _level(evidence.mass), _level(max(rivals, default=0.0))
        about = context.about(slot, value)
        evidence.overall = [
            "list",
            f"share {share}",
            f"share {share // 2} {about}",
            f"share {share // 2} rival {rival // 2}",
            f"share {share // 2} top {_level(top) // 2}",
            f"rank {min(evidence.first, 5)}",
            f"entries {len(evidence.parts)}",
            f"leads {evidence.mass > max(rivals, default=0.0)} {bool(rivals)}",
            f"length {length} {about}",
            f"values {min(len(shares), 5)}",
            *[f"with {bone}" for bone in bones],
        ]
        if slot in own:
            evidence.overall += [f"share {share // 3} {slot}={value}", f"share {share // 2} {slot}"]
            evidence.overall += [f"{slot} {about}", f"{slot} after {context.kind} {context.asked}"]
            evidence.overall += [f"{slot}={value} or {v}" for s, v in found.values if s == slot]


def _level(share: float) -> int:
    return round(4.5 + max(-4.4, min(4.4, math.log((share + 1e-6) / (1.000001 - min(share, 1))))))


def _grams(symbols: list[str]) -> list[str]:
    plain = [symbol for symbol in symbols if symbol not in PUNCTUATION]
    return plain + [f"{a} {b}" for a, b in pairwise(["^", *plain, "$"])]


def _skeleton(symbols: Sequence[str]) -> list[str]:
    return [_SKELETON[symbol] for symbol in symbols if symbol in _SKELETON]


def _turn_features(symbols: list[str], grams: list[str], context: Context) -> list[str]:
    plain = [symbol for symbol in symbols if symbol not in PUNCTUATION]
    bones, kind = _skeleton(plain), context.kind
    features = ["bias", f"after {kind}", f"length {min(len(plain), 8)}", *grams, *bones]
    features += [f"{a} {b} {c}" for a, b, c in zip(plain, plain[1:], plain[2:], strict=False)]
    features += [f"{a}~{b}" for a, b in pairwise(["^", *bones, "$"])]
    features += [f"after {kind} {word}" for word in plain[:2] + bones]
    features.append(f"unknown {3 * plain.count(UNKNOWN) // (len(plain) or 1)}")
    return features


def _around(mention: Mention, sentence: Sentence) -> list[str]:
    """The words about a mention. The first three features are its neighbours and its opening."""
    view, at = sentence.symbols.copy(), mention.at
    for other in sentence.mentions:
        if other.slot == mention.slot and view[other.at] in (VALUE, SLOT):
            view[other.at] = view[other.at].upper()
    start, end = at, at + 1
    while start > max(0, at - 12) and view[start - 1] not in _BREAKS:
        start -= 1
    while end < min(len(view), at + 12) and view[end] not in _BREAKS:
        end += 1
    left, right = view[max(start, at - REACH) : at], view[at + 1 : min(end, at + REACH)]
    l3, l2, l1 = ["^", "^", "^", *view[max(0, at - 3) : at]][-3:]
    r1, r2, r3 = [*view[at + 1 : at + 4], "$", "$", "$"][:3]
    b3, b2, b1 = ["^", "^", "^", *_skeleton(view[start:at])][-3:]
    a1, a2, a3 = [*_skeleton(view[at + 1 : end]), "$", "$", "$"][:3]
    later = _skeleton(view[end : end + 12])
    opening = " ".join([*view[start:at], "_"][:2])
    closing = view[end] if end < len(view) else "$"
    return [
        f"{l1} _",
        f"_ {r1}",
        f"opens {opening}",
        "bias",
        f"closes {closing}",
        f"{l2} {l1} _",
        f"{l3} {l2} {l1} _",
        f"_ {r1} {r2}",
        f"_ {r1} {r2} {r3}",
        f"{l1} _ {r1}",
        f"{b1}~_",
        f"{b2}~{b1}~_",
        f"{b3}~{b2}~{b1}~_",
        f"_~{a1}",
        f"_~{a1}~{a2}",
        f"_~{a1}~{a2}~{a3}",
        f"{b1}~_~{a1}",
        f"{b2}~_",
        *[f"<{word}" for word in left + _skeleton(left)],
        *[f">{word}" for word in right + _skeleton(right)],
        *[f"<{a} {b}" for a, b in pairwise(left)],
        *[f">{a} {b}" for a, b in pairwise(right)],
        *[f">>{bone}" for bone in later],
        *[f">>{a}~{b}" for a, b in pairwise(["^", *later][:4])],
        *[f"<<{bone}" for bone in _skeleton(view[max(0, start - 6) : start])],
    ]


def _value_features(
    mention: Mention, value: str, is_flag: bool, around: list[str], context: Context
) -> list[str]:
    meaning = mention.meanings[0]
    role = "flag" if is_flag else meaning.symbol
    offering = context.kind in ("offer", "reqmore")
    features = [
        f"{role} {meaning.source}",
        f"doubt {mention.doubt}",
        f"system {context.about(mention.slot, value)}",
        f"{role} after {context.kind}",
        f"offering {offering} {around[2]}",
    ]
    if role != VALUE:
        features += [f"{role} {feature}" for feature in around[:4] + around[10:14]]
    return features


def _own_value_features(mention: Mention, value: str, around: list[str]) -> list[str]:
    slot = mention.slot
    features = [slot, f"{slot} {around[0]}", f"{slot} {around[1]}", f"{slot}={value}"]
    said = f"{slot}={value} as {mention.phrase}"
    return [*features, said, f"{said} {around[0]}", f"{said} {around[1]}"]


def _slot_features(
    domain: Domain, mention: Mention, role: str, around: list[str], context: Context
) -> list[str]:
    slot = mention.slot
    if role == SLOT:
        role = "searched" if slot in domain.search_slots else "told"
    features = [role, f"{role} {context.about(slot)}", f"{role} {mention.meanings[0].source}"]
    features += [f"{role} {feature}" for feature in around[:3] + around[10:14]]
    if mention.phrase.startswith(QUESTIONS):
        features.append("question")
    return [*around, *features, f"said {mention.phrase}"]


def _unnamed_slot_features(
    domain: Domain, slot: str, sentence: Sentence, grams: list[str], context: Context
) -> list[str]:
    """For a slot that the user did not name, but may be answering about."""
    if slot not in context.asked:
        return ["unnamed", f"unnamed {slot} {context.about(slot)}"]
    role = "asked" if slot in domain.search_slots else "offered"
    is_flag = domain.slots[slot].kind is SlotKind.YESNO  # To which "no" is an answer, not a shrug.
    features = [role, f"{role} {context.about(slot)}", f"{role} of {len(context.asked)}"]
    for mention in sentence.mentions:
        searched = mention.slot in domain.search_slots
        features.append(f"{role} {mention.meanings[0].symbol} {mention.slot == slot} {searched}")
    bones = _skeleton(sentence.symbols)
    grams = [*grams, *bones, *(f"{a}~{b}" for a, b in pairwise(["^", *bones, "$"]))]
    features += [f"{role}:{gram}" for gram in grams] + _opening_features(role, sentence)
    return features + _opening_features("flag", sentence) if is_flag else features


def _opening_features(role: str, sentence: Sentence) -> list[str]:
    """An answer comes first. What follows it is often a further wish or a question."""
    opening = list(takewhile(lambda symbol: symbol not in _BREAKS, sentence.symbols[:6]))
    bones = [f"{a}~{b}" for a, b in pairwise(["^", *_skeleton(opening), "$"])]
    return [f"{role} first {gram}" for gram in _grams(opening) + bones]
