"""Holds the store against what its clients were told."""

from collections import Counter

from sqlalchemy import select

from app.db import tables
from app.services.lessons import ON_REQUEST, Source


def audit(connection, receipts, damaged_versions=()):
    """A line for each thing that is wrong."""

    def rows(table, *left_out):
        return connection.execute(select(*(c for c in table.c if c.name not in left_out))).all()

    dialogues = {row.id: row for row in rows(tables.dialogues)}
    turns = {(row.dialogue_id, row.turn): row for row in rows(tables.turns, "belief", "features")}
    lessons = {(row.dialogue_id, row.turn): row for row in rows(tables.lessons)}
    return [
        *receipts.surprises,
        *_lost(receipts, dialogues, turns, lessons),
        *_doubled(receipts, dialogues, turns, lessons),
        *_miscounted(rows(tables.policies), dialogues.values(), lessons.values()),
        *_stuck(dialogues.values(), rows(tables.requests), rows(tables.learning_queue)),
        *(
            f"Damaged: {row.id} was served version {row.policy_version}"
            for row in dialogues.values()
            if row.policy_version in damaged_versions
        ),
    ]


def _lost(receipts, dialogues, turns, lessons):
    for acknowledged, stored, column in (
        (receipts.versions, dialogues, "policy_version"),
        (receipts.replies, turns, "reply"),
        (receipts.ratings, dialogues, "rating"),
        (receipts.lessons, lessons, "example"),
    ):
        for key, value in acknowledged.items():
            if key not in stored or getattr(stored[key], column) != value:
                yield f"Lost: the {column} of {key}"
    for key, lesson in lessons.items():
        if lesson.source == Source.LIVE and key in turns and turns[key].action != lesson.example:
            yield f"Lost: the user of {key} did not get the teacher's answer"


def _doubled(receipts, dialogues, turns, lessons):
    stored = Counter(dialogue_id for dialogue_id, _ in turns)
    for key, turn in turns.items():
        if receipts.sent.get(key) != turn.text or turn.turn > stored[turn.dialogue_id]:
            yield f"Doubled: turn {key} is not one that was sent"
    for dialogue in dialogues.values():
        if dialogue.turns != stored[dialogue.id]:
            yield f"Doubled: {dialogue.id} counts {dialogue.turns} of {stored[dialogue.id]} turns"
    for key, lesson in lessons.items():
        if lesson.example not in receipts.offered.get(key, ()):
            yield f"Doubled: no teacher gave the lesson on {key}"


def _miscounted(lines, dialogues, lessons):
    for line in lines:
        spent = sum(row.policy_id == line.id and row.source in ON_REQUEST for row in lessons)
        if not spent == line.budget_used <= line.budget:
            yield f"Budget: {spent} lessons count as {line.budget_used} of {line.budget}"
        ended = sum(row.policy_id == line.id and row.ended_at is not None for row in dialogues)
        if line.trained_dialogues != ended:
            yield f"Learning: {ended} dialogues ended, and {line.trained_dialogues} were learned"


def _stuck(dialogues, requests, queue):
    for row in dialogues:
        if row.ending in (None, "our_fault"):
            yield f"Stuck: {row.id} has the ending {row.ending}"
    yield from (f"Stuck: request {row.id} is open" for row in requests if row.outcome is None)
    if queue:
        yield f"Stuck: {len(queue)} changes wait for the learner"
