"""Stored dialogues as JSONL or CSV, a few at a time, so that memory doesn't grow with the store."""

import codecs
import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, BinaryIO

import orjson
from sqlalchemy import Connection, Row, select

from app.db.store import Store
from app.db.tables import dialogues, lessons, policies, staff, turns
from app.services.admin.trace import notation
from app.services.domains import load_stored_domain
from app.services.records import acts_of, vector_of
from app.services.transcripts import SUCCESS
from policy_core.tracking.actions import ActionSpace
from policy_core.tracking.belief import Belief

FORMAT = 1
AT_ONCE = 50

Exported = dict[str, Any]


_DIALOGUES = (
    select(
        dialogues.c.id,
        dialogues.c.policy_id.label("arm_id"),
        policies.c.name.label("arm"),
        *dialogues.c["policy_version", "participant_id", "simulated", "started_at", "ended_at"],
        *dialogues.c["ending", "rating", "verdict", "task_check"],
        SUCCESS.label("success"),
        *dialogues.c["excluded", "discounted", "welcome", "domain_id"],
    )
    .join(policies)
    .order_by(dialogues.c.id)
    .limit(AT_ONCE)
)
_TURNS = (
    select(
        *turns.c["dialogue_id", "turn", "created_at", "text", "transcripts", "heard", "belief"],
        *turns.c["proposed", "action", "chooser", "reply", "reply_acts"],
        *turns.c["q_turn", "q_success", "reasons"],
    )
).order_by(turns.c.dialogue_id, turns.c.turn)
_LESSONS = select(lessons, staff.c.name).join(staff)


def stored_dialogues(
    store: Store, line_ids: Collection[int] = (), participant_id: str | None = None
) -> Iterator[list[Exported]]:
    """In the order that they began. Each batch is a read of its own, so writers never wait."""
    chosen = _DIALOGUES
    if line_ids:
        chosen = chosen.where((dialogues.c.policy_id + 0).in_(line_ids))  # Keeps the order of ids.
    if participant_id is not None:
        chosen = chosen.where(dialogues.c.participant_id == participant_id)

    @lru_cache(maxsize=64)
    def action_names(domain_id: int) -> list[str]:
        with store.read() as connection:
            return ActionSpace(load_stored_domain(connection, domain_id)).names

    after = ""
    while True:
        with store.read() as connection:
            rows = connection.execute(chosen.where(dialogues.c.id > after)).mappings().all()
            if not rows:
                return
            said = _turns_of(connection, [row["id"] for row in rows])
        after = rows[-1]["id"]
        yield [
            {"format": FORMAT, **row}
            | {"turns": [_turn(*pair, action_names(row["domain_id"])) for pair in said[row["id"]]]}
            for row in rows
        ]


def _turns_of(
    connection: Connection, ids: list[str]
) -> dict[str, list[tuple[Row[Any], Row[Any] | None]]]:
    taught = connection.execute(_LESSONS.where(lessons.c.dialogue_id.in_(ids)))
    by_turn = {(lesson.dialogue_id, lesson.turn): lesson for lesson in taught}
    said = defaultdict(list)
    for turn in connection.execute(_TURNS.where(turns.c.dialogue_id.in_(ids))):
        said[turn.dialogue_id].append((turn, by_turn.get((turn.dialogue_id, turn.turn))))
    return said


def _turn(turn: Sequence[Any], lesson: Row[Any] | None, names: list[str]) -> Exported:
    _, number, at, text, transcripts, heard, belief, proposed, action, *rest = turn
    chooser, reply, reply_acts, q_turn, q_success, reasons = rest
    taken = proposed if action is None else action
    return {
        "turn": number,
        "at": at,
        "text": text,
        "transcripts": transcripts,
        "heard": heard,
        "understood": Belief.from_dict(belief).understood(),
        "proposed": names[proposed],
        "action": None if action is None else names[action],
        "chooser": chooser,
        "reply": reply,
        "reply_acts": reply_acts,
        "q_turn": q_turn and round(float(vector_of(q_turn)[taken]), 3),
        "q_success": q_success and round(float(vector_of(q_success)[taken]), 3),
        "asked_because": reasons,
        "teaching": lesson
        and {
            "teacher": lesson.name,
            "source": lesson.source,
            "example": None if lesson.example is None else names[lesson.example],
            "critique": lesson.critique,
            "seconds": lesson.seconds,
        },
    }


def write_jsonl(exported: Iterable[Exported], output: BinaryIO) -> None:
    # The names of SQLAlchemy's columns are of a subclass of str.
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
    output.writelines(orjson.dumps(dialogue, option=options) for dialogue in exported)


def write_csv(exported: Iterable[Exported], output: BinaryIO) -> None:
    # The mark at the start tells spreadsheets that it is UTF-8.
    table = csv.writer(codecs.getwriter("utf-8-sig")(output))
    table.writerow(CSV_COLUMNS)
    table.writerows(row for dialogue in exported for row in _rows(dialogue))


_OF_DIALOGUE = (
    *("arm_id", "arm", "policy_version", "participant_id", "simulated", "started_at", "ended_at"),
    *("ending", "rating", "verdict", "task_check", "success", "excluded", "discounted"),
)
_OF_TURN = (
    *("turn", "at", "text", "heard", "confidence", "understood", "proposed", "action", "chooser"),
    *("reply", "reply_acts", "q_turn", "q_success", "asked_because"),
)
_OF_TEACHING = ("teacher", "source", "example", "critique", "seconds")
_TIMES = ("started_at", "ended_at", "at")
CSV_COLUMNS = ("dialogue", *_OF_DIALOGUE, *_OF_TURN, *_OF_TEACHING)

# Where a cell could begin, since some spreadsheets split on semicolons and tabs whatever we quote.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return _FORMULA.sub("'", cell)


def _rows(dialogue: Exported) -> Iterator[list[Any]]:
    """One for each turn, or one alone if there were none."""
    shared = [dialogue["id"], *_cells(dialogue, _OF_DIALOGUE)]
    for turn in dialogue["turns"] or [None]:
        flat = {}
        if turn is not None:
            acts, score = turn["heard"][0] if turn["heard"] else ((), None)
            flat = turn | (turn["teaching"] or {})
            flat["heard"], flat["confidence"] = notation(acts_of(acts)), score
            flat["reply_acts"] = notation(acts_of(turn["reply_acts"]))
            flat["understood"] = ", ".join(map("=".join, turn["understood"].items()))
        yield shared + _cells(flat, _OF_TURN + _OF_TEACHING)


def _cells(record: Exported, names: tuple[str, ...]) -> list[Any]:
    cells = []
    for name in names:
        value = record.get(name)
        if isinstance(value, str):
            value = as_text(value)
        elif isinstance(value, bool):
            value = int(value)
        elif value is not None and name in _TIMES:
            value = datetime.fromtimestamp(value, UTC).isoformat(timespec="microseconds")
        cells.append(value)
    return cells
