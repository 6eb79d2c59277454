"""Scoring a study's dialogues against their cards, with the simulator's own check."""

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, or_, select, update

from app.db.store import Store
from app.db.study_tables import attempts, enrolments, tasks
from app.db.tables import dialogues, domains, turns
from app.services.domains import load_stored_domain
from app.services.records import acts_of
from policy_core.domain.model import Domain
from policy_core.episode import Ending
from policy_core.simulation.cards import goal_from_dict, is_pasted
from policy_core.simulation.goals import Completion, TaskCheck

BATCH = 200

_UNCHECKED = (
    select(dialogues.c.id, dialogues.c.domain_id, domains.c.digest, tasks.c.goal, tasks.c.card)
    .join_from(attempts, dialogues)
    .join_from(attempts, tasks)
    .join_from(dialogues, domains)
    .where(attempts.c.completion.is_(None), dialogues.c.ended_at.is_not(None))
)
_SCORE = (
    update(attempts)
    .where(attempts.c.dialogue_id == bindparam("dialogue"))
    .values(completion=bindparam("result"), pasted=bindparam("copied"))
)
_TELL_LEARNER = (
    update(dialogues)
    .where(dialogues.c.id == bindparam("dialogue"))
    .values(task_check=bindparam("full"))
)


def check_finished(store: Store, dialogue_ids: Collection[str]) -> None:
    """Score those of these dialogues that were held for a task, before a learner sees them."""
    _check(store, dialogues.c.id.in_(dialogue_ids))


def check_study(store: Store, study_id: int) -> None:
    """Bring a study's scores and finished tasks up to date. No worker sees a frozen arm's."""
    of_study = tasks.c.enrolment_id.in_(select(enrolments.c.id).filter_by(study_id=study_id))
    while _check(store, of_study):
        pass
    with store.write() as connection:
        settle_tasks(connection, of_study)


def settle_tasks(connection: Connection, which: ColumnElement[bool]) -> None:
    """A task is done once a dialogue for it is rated, either way, or we have broken one."""
    counts = or_(dialogues.c.rating.is_not(None), dialogues.c.ending == Ending.OUR_FAULT.value)
    finished = (
        select(tasks.c.id, *dialogues.c["started_at", "ended_at", "ending"])
        .join_from(tasks, attempts)
        .join_from(attempts, dialogues)
        .where(which, tasks.c.done_at.is_(None), counts)
        .order_by(dialogues.c.ended_at)
    )
    for task in connection.execute(finished).all():
        connection.execute(
            update(tasks)
            .where(tasks.c.id == task.id, tasks.c.done_at.is_(None))
            .values(
                done_at=task.ended_at,
                seconds=task.ended_at - task.started_at,
                lost_to_our_fault=task.ending == Ending.OUR_FAULT,
                code=None,
            )
        )


def _check(store: Store, which: ColumnElement[bool]) -> bool:
    with store.read() as connection:
        unchecked = connection.execute(_UNCHECKED.where(which).limit(BATCH)).all()
        if not unchecked:
            return False
        said = select(*turns.c["dialogue_id", "text", "reply_acts"]).order_by(turns.c.turn)
        talk = defaultdict(list)
        for turn in connection.execute(
            said.where(turns.c.dialogue_id.in_(r.id for r in unchecked))
        ):
            talk[turn.dialogue_id].append(turn)
    scores = [_score(store, attempt, talk[attempt.id]) for attempt in unchecked]
    with store.write() as connection:
        connection.execute(_TELL_LEARNER, scores)
        connection.execute(_SCORE, scores)
    return True


def _score(
    store: Store, attempt: Row[*tuple[Any, ...]], talk: list[Row[*tuple[Any, ...]]]
) -> dict[str, Any]:
    domain = _domain(store, attempt.domain_id, attempt.digest)
    check = TaskCheck(domain, goal_from_dict(attempt.goal))
    for turn in talk:
        check.hear(acts_of(turn.reply_acts))
    completion = check.completion()
    return {
        "dialogue": attempt.id,
        "result": completion.value,
        "full": completion is Completion.FULL,
        "copied": any(is_pasted(attempt.card, turn.text or "") for turn in talk),
    }


@lru_cache(maxsize=2)
def _domain(store: Store, domain_id: int, _digest: str) -> Domain:
    with store.read() as connection:
        return load_stored_domain(connection, domain_id)
