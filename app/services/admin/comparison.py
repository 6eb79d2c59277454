"""Arms side by side, and one arm's versions side by side."""

from typing import Any

from sqlalchemy import Connection, func, select

from app.db.tables import dialogues, policy_versions
from app.services.admin.dashboard import Report, fitted_curve, safety
from app.services.admin.outcomes import Users, by_participant, counted, load_outcomes
from app.services.intervals import difference, rate_of, success_among
from app.services.lines import Line
from app.services.transcripts import SUCCESS

COMPARED = 1000  # Each arm's latest rated dialogues: one that learns is not what it was.
VERSIONS_LISTED = 25


def compare_arms(connection: Connection, lines: list[Line], users: Users) -> list[Report]:
    """The first line is the one that the others are measured against."""
    rows: list[Report] = []
    for line in lines:
        outcomes = load_outcomes(connection, line.id, users)
        people = by_participant(connection, line.id, users, COMPARED)
        success = success_among(people)
        reference = rows[0]["success"] if rows else None
        rows.append(
            safety(outcomes, line)
            | {
                "line": line,
                "ended": outcomes.ended,
                "mean_turns": outcomes.turns / outcomes.ended if outcomes.ended else None,
                "participants": len(people),
                "compared": sum(count for _, count in people),
                "success": success,
                "difference": difference(success, reference) if success and reference else None,
                "fit": fitted_curve(line),
            }
        )
    return rows


def version_after(connection: Connection, line_id: int, learned: int) -> int | None:
    """The first version kept that had learned from more dialogues than this."""
    later = select(func.min(policy_versions.c.number)).where(
        policy_versions.c.policy_id == line_id, policy_versions.c.trained_dialogues > learned
    )
    number: int | None = connection.scalar(later)
    return number


def list_versions(
    connection: Connection, line: Line, users: Users, before: int | None
) -> list[dict[str, Any]]:
    """The newest first. Each stands for those after it that have been pruned."""
    until = line.latest_version + 1 if before is None else before
    facts = select(*(column for column in policy_versions.c if column.name != "weights"))
    kept = facts.filter_by(policy_id=line.id).where(policy_versions.c.number < until)
    newest = kept.order_by(policy_versions.c.number.desc()).limit(VERSIONS_LISTED)
    totals = select(func.count().filter(SUCCESS), func.count(SUCCESS)).where(
        counted(line.id, users)
    )
    versions = []
    for row in connection.execute(newest).mappings().all():
        span = dialogues.c.policy_version.between(row["number"], until - 1)
        hits, count = connection.execute(totals.where(span)).one()
        versions.append({**row, "last": until - 1, "rated": count, "success": rate_of(hits, count)})
        until = row["number"]
    return versions
