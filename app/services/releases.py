"""Which version of a line is in service, and which versions are kept."""

import time
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, delete, select, update

from app.db.tables import dialogues, policies, policy_versions
from app.services.changes import Actor, record
from app.services.lines import IN_GOOD_STANDING, Line, Start, get_line
from app.services.refusals import Conflict, NotFound

KEPT_IN_A_ROW = 32
ROLLBACKS_REMEMBERED = 20


class Origin(StrEnum):
    START = "start"
    PRETRAINING = "pre-training"
    LEARNING = "learning"
    RETRAINING = "retraining"


def freeze(connection: Connection, line_id: int, actor: Actor) -> None:
    line = get_line(connection, line_id, lock=True)
    if not line.frozen:
        _set(connection, line, frozen=True)
        record(connection, actor, f"Froze learning at version {line.serving_version}.", line_id)


def resume(connection: Connection, line_id: int, actor: Actor) -> None:
    line = _learning_line(connection, line_id)
    if line.frozen:
        _set(connection, line, frozen=False, rollback_reason=None)
        record(connection, actor, "Resumed learning.", line_id)


def retrain(connection: Connection, line_id: int, actor: Actor) -> None:
    """Have the worker learn afresh from what the store now holds and trusts."""
    line = _learning_line(connection, line_id)
    _set(connection, line, frozen=False, rollback_reason=None, retrain_asked_at=time.time())
    record(connection, actor, "Asked for retraining from the store.", line_id)


def roll_back(
    connection: Connection, line_id: int, number: int, actor: Actor, reason: str = ""
) -> None:
    """Serve that version and freeze, or the learner would at once publish over it.

    The learner's state is that of the versions withdrawn, so resuming retrains it from the store.
    """
    line = get_line(connection, line_id, lock=True)
    if number == line.serving_version:
        return
    versions = update(policy_versions).filter_by(policy_id=line_id)
    chosen = versions.filter_by(number=number, served=True).values(withdrawn=False)
    if not connection.execute(chosen).rowcount:
        raise NotFound("no_such_version", f"Version {number} was pruned, or was never in service.")
    connection.execute(versions.where(policy_versions.c.number > number).values(withdrawn=True))
    spans = [span for span in line.withdrawn or () if span[1] < number]
    spans = [*spans, [number + 1, line.latest_version]][-ROLLBACKS_REMEMBERED:]
    verb = "Rolled back" if number < line.serving_version else "Went forward"
    summary = f"{verb} from version {line.serving_version} to version {number}. {reason}".strip()
    _set(
        connection,
        line,
        serving_version=number,
        frozen=True,
        withdrawn=spans,
        rollback_reason=summary,
        retrain_asked_at=time.time(),
    )
    record(connection, actor, summary, line_id)


def best_version(connection: Connection, line_id: int) -> int:
    """By reward with simulated users."""
    scored = select(policy_versions.c.number).where(
        policy_versions.c.policy_id == line_id,
        IN_GOOD_STANDING,
        policy_versions.c.simulated_reward.is_not(None),
    )
    best_first = scored.order_by(policy_versions.c.simulated_reward.desc())
    return connection.scalar(best_first.limit(1)) or 0


def outlived(number: int, latest: int) -> bool:
    """All of the newest are kept, then every second one, then every fourth, and so on."""
    return number > 0 and latest - number >= KEPT_IN_A_ROW * (number & -number)


def prune(connection: Connection, line: Line) -> None:
    stored = select(policy_versions.c.number).filter_by(policy_id=line.id)
    old = {number for number in connection.scalars(stored) if outlived(number, line.latest_version)}
    if not old:
        return
    pinned = select(dialogues.c.policy_version).filter_by(policy_id=line.id, ended_at=None)
    old -= {line.serving_version, best_version(connection, line.id)}
    old -= set(connection.scalars(pinned.distinct()))
    connection.execute(
        delete(policy_versions)
        .filter_by(policy_id=line.id)
        .where(policy_versions.c.number.in_(old))
    )


def _learning_line(connection: Connection, line_id: int) -> Line:
    line = get_line(connection, line_id, lock=True)
    if line.start == Start.RANDOM:
        raise Conflict("never_learns", "A random arm never learns.")
    return line


def _set(connection: Connection, line: Line, **columns: Any) -> None:
    connection.execute(update(policies).filter_by(id=line.id).values(columns))
