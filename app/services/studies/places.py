"""The quota: who holds a place, and on which arm."""

import secrets
import time
from collections import Counter

from sqlalchemy import ColumnElement, Connection, RowMapping, func, or_, select, update

from app.db.study_tables import enrolments
from app.services.lines import active_lines
from app.services.participants import add_participant
from app.services.studies.plans import Status, Study

TURNED_AWAY = {
    "full": "Sorry, every place in this study is taken. One may come free if you try later.",
    "paused": "It is paused for now, so please try again later.",
    "closed": "It takes no more workers. Thank you for your interest.",
}


def holds_place() -> ColumnElement[bool]:
    return or_(enrolments.c.finished_at.is_not(None), enrolments.c.place_until > time.time())


def places_taken(connection: Connection, study: Study) -> int:
    taken = select(func.count()).where(enrolments.c.study_id == study.id, holds_place())
    return connection.execute(taken).scalar_one()


def why_no_place(connection: Connection, study: Study, enrolment: RowMapping | None) -> str | None:
    """A key of TURNED_AWAY, or None if they have a place or can take one."""
    if enrolment and (enrolment["finished_at"] or (enrolment["place_until"] or 0) > time.time()):
        return None
    if study.status is not Status.OPEN:
        return study.status.value
    return "full" if places_taken(connection, study) >= study.plan.quota else None


def keep_place(connection: Connection, study: Study, enrolment: RowMapping) -> RowMapping:
    """Take or renew a place. Hold the study's lock from `why_no_place` until the commit."""
    now = time.time()
    same_worker = select(enrolments).where(
        enrolments.c.study_id == study.id,
        enrolments.c.worker == enrolment["worker"],
        enrolments.c.participant_id.is_not(None),
    )
    earlier = connection.execute(same_worker).mappings().first()
    lines = [line.id for line in active_lines(connection)]
    arm = enrolment["policy_id"] or (earlier and earlier["policy_id"])
    kept = update(enrolments).filter_by(id=enrolment["id"])
    kept = kept.values(
        declined=False,
        consented_at=enrolment["consented_at"] or now,
        place_until=now + 60 * study.plan.hold_minutes,
        participant_id=earlier["participant_id"] if earlier else add_participant(connection),
        policy_id=arm if arm in lines else _emptiest_arm(connection, study, lines),
    )
    return connection.execute(kept.returning(enrolments)).mappings().one()


def _emptiest_arm(connection: Connection, study: Study, in_service: list[int]) -> int:
    """Drawn at random among those with the fewest workers, so that the arms fill evenly."""
    arms = [arm for arm in study.plan.arms if arm in in_service] or in_service[:1]
    placed = select(enrolments.c.policy_id).where(enrolments.c.study_id == study.id, holds_place())
    workers = Counter(connection.scalars(placed))
    fewest = min(workers[arm] for arm in arms)
    return secrets.choice([arm for arm in arms if workers[arm] == fewest])
