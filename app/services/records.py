"""Turns as rows of the store, and back again."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from app.services.channels.voice import read_out
from policy_core.acting.policy import Decision
from policy_core.acts import Act, Acts, Hypothesis, Transcript
from policy_core.domain.model import Domain
from policy_core.episode import Chooser, Mask, Vector
from policy_core.teaching.advice import Reason
from policy_core.tracking.belief import Belief
from policy_core.tracking.moves import Move, after_move
from policy_core.turn import Pending, Pipeline

Record = Mapping[Any, Any]

PERSON = "person"  # The chooser of a reply that a teacher typed.
FLOATS = "<f4"


@dataclass(slots=True)
class Utterance:
    """A user's turn as it arrived: words to understand, or acts already understood."""

    transcripts: list[Transcript] | None = None
    hypotheses: list[Hypothesis] | None = None
    spoken: bool = False  # The words are a recogniser's.
    longest_wait: float | None = None  # For a teacher, on a channel that can't wait as a page can.


def decision_record(
    dialogue_id: str, line_id: int, utterance: Utterance, pending: Pending
) -> dict[str, Any]:
    seen, decision, words = pending.observation, pending.decision, utterance.transcripts
    return {
        "dialogue_id": dialogue_id,
        "turn": seen.situation.belief.turn,
        "policy_id": line_id,
        "text": words[0].text if words else None,
        "transcripts": words if utterance.spoken else None,
        "heard": pending.hypotheses,
        "belief": seen.situation.belief.to_dict(),
        "features": _pack(seen.features),
        "mask": seen.mask.tobytes(),
        "proposed": int(decision.action),
        "proposer": decision.chooser.value,
        "q_turn": _pack(decision.q_turn),
        "q_success": _pack(decision.q_success),
        "forecast": decision.forecast,
        "reasons": " ".join(pending.reasons) or None,
        "created_at": time.time(),
    }


def pending_of(record: Record, pipeline: Pipeline) -> Pending:
    decision = Decision(record["proposed"], Chooser(record["proposer"]))
    if record["q_turn"] is not None:
        decision.q_turn = vector_of(record["q_turn"])
        decision.q_success = vector_of(record["q_success"])
    return Pending(
        hypotheses_of(record["heard"]),
        pipeline.observe(Belief.from_dict(record["belief"])),
        decision,
        tuple(Reason(reason) for reason in (record["reasons"] or "").split()),
    )


def belief_after(turn: Record, domain: Domain) -> Belief:
    belief = Belief.from_dict(turn["belief"])
    if turn["action"] is None:
        return after_person(belief)
    move = Move(acts_of(turn["reply_acts"]), turn["reply_row"])
    return after_move(domain, belief, turn["action"], move)


def after_person(belief: Belief) -> Belief:
    """We can't read what a teacher typed, so take it that they answered and asked for more."""
    return replace(belief, last_acts=(Act("reqmore"),), last_action=None, requested={}, repeats=0)


def answer_of(turn: Record, domain: Domain) -> dict[str, Any]:
    """What the user is told of a turn, the first time and every later time."""
    understood = Belief.from_dict(turn["belief"]).understood()
    acts = acts_of(turn["reply_acts"])
    return {
        "turn": turn["turn"],
        "text": turn["text"],
        "reply": reply_of(turn["reply"], acts),
        "spoken": read_out(turn["reply"], acts),
        "from_person": turn["chooser"] == PERSON,
        "understood": understood,
        "understood_in_words": {
            slot: domain.spoken(slot, value) for slot, value in understood.items()
        },
        "ended": turn["ended"],
    }


def reply_of(text: str, acts: Acts) -> dict[str, Any]:
    return {"text": text, "acts": [act._asdict() for act in acts]}


def acts_of(stored: Any) -> Acts:
    return tuple(Act(*act) for act in stored)


def hypotheses_of(stored: Any) -> list[Hypothesis]:
    return [Hypothesis(acts_of(acts), score) for acts, score in stored]


def vector_of(stored: bytes) -> Vector:
    return np.frombuffer(stored, FLOATS).astype(np.float32)


def mask_of(stored: bytes) -> Mask:
    return np.frombuffer(stored, np.bool_).copy()


def _pack(vector: Vector | None) -> bytes | None:
    return None if vector is None else vector.astype(FLOATS, copy=False).tobytes()
