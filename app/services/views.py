"""A turn as a teacher sees it: the talk so far, the belief, the matches and each possible reply."""

from collections.abc import Sequence
from itertools import islice
from random import Random
from typing import Any

from app.services.records import Record, hypotheses_of, pending_of
from policy_core.acts import NAME
from policy_core.domain.model import Domain, each_row
from policy_core.episode import SUCCESS_REWARD, Chooser
from policy_core.language.loading import word_user_acts
from policy_core.tracking.situation import Situation
from policy_core.turn import Pending, Pipeline

VALUES_SHOWN = 3
GOALS_SHOWN = 4
ROWS_SHOWN = 5
COLUMNS_SHOWN = 4

View = dict[str, Any]


def turn_view(
    pipeline: Pipeline, dialogue: Record, earlier: Sequence[Record], decided: Record
) -> View:
    domain = pipeline.domain
    pending = pending_of(decided, pipeline)
    situation = pending.observation.situation
    return {
        "dialogue": dialogue["id"],
        "turn": decided["turn"],
        "simulated": dialogue["simulated"],
        "welcome": dialogue["welcome"],
        "transcript": [exchange(domain, turn) for turn in earlier],
        "text": user_words(domain, decided),
        "confidence": situation.belief.confidence,
        "forecast": chance_of_success(decided),
        "reasons": list(pending.reasons),
        "belief": _belief(domain, situation),
        "goals": _goals(domain, situation),
        "matches": _matches(domain, situation),
        "options": _options(pipeline, pending),
        "features": pending.observation.features.tolist(),
        "mask": pending.observation.mask.tolist(),
    }


def exchange(domain: Domain, turn: Record) -> View:
    return {
        "turn": turn["turn"],
        "text": user_words(domain, turn),
        "spoken": bool(turn["transcripts"]),
        "reply": turn["reply"],
        "chooser": turn["chooser"],
        "forecast": chance_of_success(turn),
    }


def user_words(domain: Domain, turn: Record) -> str:
    """What the user said or, if their client sent acts, the likeliest of those in words."""
    if turn["text"] is not None:
        return str(turn["text"])
    readings = hypotheses_of(turn["heard"])
    acts = max(readings, key=lambda reading: reading.score).acts if readings else ()
    return word_user_acts(domain, acts, Random(turn["turn"]))


def chance_of_success(turn: Record) -> float:
    return min(1.0, max(0.0, float(turn["forecast"]) / SUCCESS_REWARD))


def _belief(domain: Domain, situation: Situation) -> list[View]:
    belief = situation.belief
    return [
        {
            "slot": slot,
            "label": domain.slots[slot].label,
            "values": [
                {"value": value, "words": domain.spoken(slot, value), "p": p}
                for value, p in belief.ranked(slot)[:VALUES_SHOWN]
            ],
            "ruled_out": [domain.spoken(slot, value) for value in belief.excluded.get(slot, ())],
        }
        for slot in domain.asking_order
    ]


def _goals(domain: Domain, situation: Situation) -> list[View]:
    """The likeliest whole goals, if the tracker keeps any."""
    return [
        {
            "words": [
                f"{domain.label(slot)}: {domain.spoken(slot, goal[slot])}"
                for slot in domain.asking_order
                if slot in goal
            ],
            "p": p,
        }
        for goal, p in situation.belief.partitions[:GOALS_SHOWN]
        if p >= 0.005
    ]


def _matches(domain: Domain, situation: Situation) -> View:
    wished_first = sorted(domain.asking_order, key=lambda slot: slot not in situation.understood)
    slots = [slot for slot in domain.asking_order if slot in wished_first[:COLUMNS_SHOWN]]
    return {
        "count": situation.matches.bit_count(),
        "columns": ["name", *(domain.slots[slot].label for slot in slots)],
        "rows": [
            [domain.rows[number].get(slot, "") for slot in (NAME, *slots)]
            for number in islice(each_row(situation.matches), ROWS_SHOWN)
        ],
    }


def _options(pipeline: Pipeline, pending: Pending) -> list[View]:
    """Each different reply once, best first. Those that make little sense now come last."""
    decision, seen = pending.decision, pending.observation
    heads = None
    if decision.q_turn is not None and decision.q_success is not None:
        heads = list(zip(decision.q_turn.tolist(), decision.q_success.tolist(), strict=True))
    options: dict[str, View] = {}
    # Several actions may come to the same words. The student's, or a sensible one, stands for them.
    for action in sorted(
        range(len(pipeline.actions)), key=lambda a: (a != decision.action, not seen.mask[a])
    ):
        _, text = pipeline.preview(seen.situation, action)
        q_turn, q_success = heads[action] if heads else (0.0, 0.0)
        option = {
            "action": action,
            "name": pipeline.actions.names[action],
            "text": text,
            "student": action == decision.action,
            "sensible": action == decision.action or bool(seen.mask[action]),
            "q_turn": q_turn,
            "q_success": q_success,
        }
        options.setdefault(text, option)

    def rank(option: View) -> tuple[bool, bool, float]:
        # While the rules choose, the network's opinion is the less informed of the two.
        by_rules = option["student"] and decision.chooser is Chooser.RULES
        return not by_rules, not option["sensible"], -option["q_turn"] - option["q_success"]

    return sorted(options.values(), key=rank)
