"""What an admin should know now, each with the page on which to deal with it."""

import time
from collections.abc import Iterator

from sqlalchemy import Connection, func, select

from app.db.tables import dialogues, lessons, policy_versions, requests, turns
from app.services.lines import Line, Start, active_lines
from app.services.raters import Discount
from app.services.requests import Outcome
from policy_core.teaching.schemes import NO_TEACHING

WORKER_SILENCE = 30.0
HELD_BACK = 20
RECENT_SECONDS = 3600
RECENT_REQUESTS = 50
REQUESTS_SEARCHED = 1000
FEWEST_UNANSWERED = 3
DISCOUNTS_SEARCHED = 1000

Alert = dict[str, str]


def worker_is_running(line: Line) -> bool:
    return line.worker_seen_at is not None and time.time() - line.worker_seen_at < WORKER_SILENCE


def alerts(connection: Connection, line: Line) -> list[Alert]:
    if not line.active:
        return [_alert("retired", "", "This arm is not in service.", "Arms", "/admin/arms")]
    return [*_learning(connection, line), *_teaching(connection, line), *_raters(connection, line)]


def rollbacks_elsewhere(connection: Connection, line: Line) -> list[Alert]:
    return [
        _alert(
            "rolled_back", "warn", f"{arm.name} was rolled back.", "See why", f"/admin?arm={arm.id}"
        )
        for arm in active_lines(connection)
        if arm.rollback_reason and arm.id != line.id
    ]


def _alert(code: str, tone: str, text: str, action: str = "", path: str = "") -> Alert:
    return {"code": code, "tone": tone, "text": text, "action": action, "path": path}


def _learning(connection: Connection, line: Line) -> Iterator[Alert]:
    releases = "Releases", f"/admin/releases?arm={line.id}"
    if line.rollback_reason:
        yield _alert("rolled_back", "bad", f"{line.rollback_reason} Learning is frozen.", *releases)
    elif line.frozen and line.start != Start.RANDOM:
        text = f"Learning is frozen at version {line.serving_version}."
        yield _alert("frozen", "", text, *releases)
    if line.frozen:
        return
    if not worker_is_running(line):
        text = (
            "The worker has stalled, so nothing is being learned. Chats go on."
            if line.worker_seen_at
            else "No worker has started yet, so nothing is being learned. Chats go on."
        )
        yield _alert("worker_stalled", "bad", text)
    elif line.retrain_asked_at:
        yield _alert("retraining", "accent", "Retraining from the store.", *releases)
    elif line.latest_version - line.serving_version >= HELD_BACK:
        newest = select(policy_versions.c.served).filter_by(
            policy_id=line.id, number=line.latest_version
        )
        if not connection.scalar(newest):
            text = "The latest versions did clearly worse in simulation, and are held back."
            yield _alert("held_back", "warn", text, *releases)


def _teaching(connection: Connection, line: Line) -> Iterator[Alert]:
    if line.scheme == NO_TEACHING.name or not line.budget:
        return
    if line.budget_used >= line.budget:
        text = "The teaching budget is spent, so teachers are no longer asked."
        yield _alert("budget_spent", "warn", text, "Top it up", f"/admin/settings?arm={line.id}")
        return
    since = time.time() - RECENT_SECONDS
    latest = select(requests.c.policy_id, requests.c.outcome, requests.c.created_at)
    put = latest.order_by(requests.c.id.desc()).limit(REQUESTS_SEARCHED).subquery()
    closed = select(put.c.outcome).where(
        put.c.policy_id == line.id, put.c.created_at > since, put.c.outcome.is_not(None)
    )
    outcomes = connection.scalars(closed.order_by(put.c.created_at.desc()).limit(RECENT_REQUESTS))
    recent = outcomes.all()
    missed = recent.count(Outcome.EXPIRED)
    if missed >= max(FEWEST_UNANSWERED, len(recent) / 4):
        text = f"{missed} of the last {len(recent)} requests ran out of time while users waited."
        yield _alert("unanswered", "warn", text, "Teach", "/teach")
    elif not recent and (wanted := _wanted(connection, line, since)) >= FEWEST_UNANSWERED:
        count = f"{wanted}{' or more' if wanted == RECENT_REQUESTS else ''}"
        text = f"{count} requests in the last hour went unanswered, with no teacher on duty."
        yield _alert("unanswered", "warn", text, "Review them", "/teach")


def _wanted(connection: Connection, line: Line, since: float) -> int:
    asked = select(*turns.c["dialogue_id", "turn", "created_at"]).where(
        turns.c.policy_id == line.id, turns.c.reasons.is_not(None)
    )
    latest = asked.order_by(turns.c.id.desc()).limit(RECENT_REQUESTS).subquery()
    taught = select(lessons.c.id).filter_by(dialogue_id=latest.c.dialogue_id, turn=latest.c.turn)
    untaught = select(func.count()).where(latest.c.created_at > since, ~taught.exists())
    return connection.execute(untaught).scalar_one()


def doubted_participants(connection: Connection, line_id: int) -> dict[str, Discount]:
    marked = (
        select(*dialogues.c["participant_id", "discounted", "excluded"])
        .where(dialogues.c.policy_id == line_id, dialogues.c.discounted.is_not(None))
        .order_by(dialogues.c.id.desc())
        .limit(DISCOUNTS_SEARCHED)
        .subquery()
    )
    each = select(marked.c.participant_id, func.min(marked.c.discounted))
    rows = connection.execute(each.where(marked.c.excluded.is_(None)).group_by("participant_id"))
    return {participant_id: Discount(why) for participant_id, why in rows}


def _raters(connection: Connection, line: Line) -> Iterator[Alert]:
    doubted = doubted_participants(connection, line.id).values()
    if count := sum(why is Discount.CONTRARY for why in doubted):
        who = "One participant rates" if count == 1 else f"{count} participants rate"
        text = f"{who} against everyone else. The learner ignores them; these figures don't."
        yield _alert("contrary", "warn", text, "See who", "/admin/data")
