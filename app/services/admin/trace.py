"""One dialogue, turn by turn, as in Figure 3 of Chang et al. 2017."""

from typing import Any

from sqlalchemy import Connection, select

from app.db.tables import lessons, requests, staff
from app.services.lines import get_line
from app.services.records import Record, acts_of, hypotheses_of, mask_of, vector_of
from app.services.transcripts import get_dialogue, get_turns
from app.services.views import chance_of_success, user_words
from policy_core.acts import Acts
from policy_core.tracking.belief import Belief
from policy_core.turn import Pipeline


def notation(acts: Acts) -> str:
    """As the papers write acts: inform(food=thai), request(phone)."""
    return ", ".join(f"{act}({'='.join(filter(None, (slot, value)))})" for act, slot, value in acts)


def trace(connection: Connection, dialogue_id: str, pipeline: Pipeline) -> dict[str, Any]:
    dialogue = get_dialogue(connection, dialogue_id)
    taught = select(lessons, staff.c.name).join(staff).where(lessons.c.dialogue_id == dialogue_id)
    by_turn = {row["turn"]: row for row in connection.execute(taught).mappings()}
    asked = select(*requests.c["turn", "outcome"]).filter_by(dialogue_id=dialogue_id)
    outcomes = {row.turn: row.outcome for row in connection.execute(asked)}
    return {
        "dialogue": dialogue,
        "line": get_line(connection, dialogue["policy_id"]),
        "actions": pipeline.actions.names,
        "turns": [
            _turn(turn, pipeline)
            | {"lesson": by_turn.get(turn["turn"]), "request": outcomes.get(turn["turn"])}
            for turn in get_turns(connection, dialogue_id)
        ],
    }


def _turn(turn: Record, pipeline: Pipeline) -> dict[str, Any]:
    values = []
    if turn["q_turn"] is not None:
        heads = (vector_of(turn[head]).tolist() for head in ("q_turn", "q_success"))
        values = [
            {"action": action, "allowed": allowed, "turn": cost, "success": success}
            for action, (allowed, cost, success) in enumerate(
                zip(mask_of(turn["mask"]).tolist(), *heads, strict=True)
            )
        ]
    taken = turn["proposed"] if turn["action"] is None else turn["action"]
    return {key: turn[key] for key in ("turn", "reply", "action", "proposed", "chooser")} | {
        "text": user_words(pipeline.domain, turn),
        "typed": turn["text"] is not None,
        "heard": [(notation(acts), score) for acts, score in hypotheses_of(turn["heard"])],
        "understood": Belief.from_dict(turn["belief"]).understood(),
        "reply_acts": notation(acts_of(turn["reply_acts"])),
        "taken": values[taken] if values else None,
        "ranking": sorted(values, key=lambda v: (not v["allowed"], -v["turn"] - v["success"])),
        "chance": chance_of_success(turn),
        "reasons": (turn["reasons"] or "").split(),
    }
