"""How well people are heard: teachers' checks of transcripts, and the report made from them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, select

from app.db.channel_tables import checked_transcripts as checked
from app.db.tables import dialogues, policies, turns
from app.services.refusals import Conflict, NotFound
from app.services.transcripts import SUCCESS, get_dialogue
from policy_core.language.error_rates import Estimate, error_rate, regress_success, word_errors

RATES = [step / 20 for step in range(21)]
MOST_DIALOGUES = 50_000  # The newest.
MOST_PERIODS = 40
HOUR = 3600
PERIODS = (HOUR, 24 * HOUR, 7 * 24 * HOUR, 28 * 24 * HOUR)


def check_transcript(
    connection: Connection, dialogue_id: str, turn: int, staff_id: int, said: str | None
) -> None:
    """Record what was really said, or with None withdraw that. The turn stays as it was heard."""
    get_dialogue(connection, dialogue_id, lock=True)
    key = {"dialogue_id": dialogue_id, "turn": turn}
    heard = connection.execute(select(*turns.c["text", "transcripts"]).filter_by(**key)).first()
    if heard is None:
        raise NotFound("no_such_turn", "There is no such turn.")
    if not heard.transcripts:
        raise Conflict("not_spoken", "That turn was not spoken, so it has no transcript.")
    connection.execute(delete(checked).filter_by(**key))
    if said is not None:
        errors, words = word_errors(said, heard.text)
        row = {"staff_id": staff_id, "said": said, "errors": errors, "words": words}
        connection.execute(insert(checked).values(key | row))


def checks_of(connection: Connection, dialogue_id: str) -> dict[int, str]:
    found = select(*checked.c["turn", "said"]).filter_by(dialogue_id=dialogue_id)
    return {row.turn: row.said for row in connection.execute(found)}


def report(connection: Connection) -> dict[str, Any]:
    totals = (
        select(
            checked.c.dialogue_id,
            func.count().label("turns"),
            func.sum(checked.c.errors).label("errors"),
            func.sum(checked.c.words).label("words"),
        )
        .group_by(checked.c.dialogue_id)
        .order_by(checked.c.dialogue_id.desc())
        .limit(MOST_DIALOGUES)
        .subquery()
    )
    facts = (*dialogues.c["policy_id", "started_at", "simulated"], SUCCESS.label("success"))
    rows = connection.execute(
        select(totals, *facts, policies.c.name)
        .join_from(totals, dialogues, totals.c.dialogue_id == dialogues.c.id)
        .join(policies, policies.c.id == dialogues.c.policy_id)
        .where(dialogues.c.excluded.is_(None))
        .order_by(dialogues.c.started_at)
    ).all()
    span = rows[-1].started_at - rows[0].started_at if rows else 0
    period = next((p for p in PERIODS if span <= MOST_PERIODS * p), PERIODS[-1])
    by_period, by_arm = defaultdict(list), defaultdict(list)
    for row in rows:
        by_period[row.started_at // period * period].append(row)
        by_arm[row.policy_id].append(row)
    return {
        **_counts(rows),
        "simulated": sum(row.simulated for row in rows),
        "period_seconds": period,
        "over_time": [{"at": at, **_counts(group)} for at, group in by_period.items()],
        "rates": RATES,
        "arms": [_arm(group) for _, group in sorted(by_arm.items())],
    }


def _counts(rows: Sequence[Row[Any]]) -> dict[str, Any]:
    rate = error_rate([int(row.errors) for row in rows], [int(row.words) for row in rows])
    return {
        "dialogues": len(rows),
        "turns": sum(row.turns for row in rows),
        "word_error_rate": _plain(rate),
    }


def _arm(rows: Sequence[Row[Any]]) -> dict[str, Any]:
    judged = [row for row in rows if row.success is not None and row.words]
    # Insertions can take a rate past 1, and a few such dialogues would decide the slope.
    rates = [min(1.0, int(row.errors) / int(row.words)) for row in judged]
    fit = regress_success(rates, [bool(row.success) for row in judged], RATES)
    seen = [fit.curve[n] for n, rate in enumerate(RATES) if rate < max(rates) + 0.05] if fit else []
    return {
        "id": rows[0].policy_id,
        "name": rows[0].name,
        **_counts(rows),
        "judged": len(judged),
        "slope": _plain(fit.slope if fit else None),
        "success": [_plain(estimate) for estimate in seen],
    }


def _plain(estimate: Estimate | None) -> dict[str, Any] | None:
    return None if estimate is None else estimate._asdict()
