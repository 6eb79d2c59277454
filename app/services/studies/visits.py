"""A worker's path: arrival, consent, tasks, closing questions, the code.

Where they stand is worked out from the store each time, so every step can be repeated or resumed.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import asdict
from random import Random
from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, func, insert, select, update

from app.db.study_tables import attempts, enrolments, studies, study_passes, tasks
from app.services.refusals import Conflict, Invalid, NotFound, TooMany, Unidentified
from app.services.runtime import Runtime
from app.services.studies.checks import settle_tasks
from app.services.studies.links import GO_BACK, Identity
from app.services.studies.places import TURNED_AWAY, keep_place, why_no_place
from app.services.studies.plans import Plan, Study, find_studies, get_study
from app.services.tokens import new_token, token_hash
from policy_core.domain.model import Domain
from policy_core.simulation.cards import Card, card_for
from policy_core.simulation.goals import Goal, draw_goal

WITH_FALLBACK = 0.35
MOST_ATTEMPTS = 20
CODE_DIGITS = 6

Step = dict[str, Any]
Also = Callable[[Connection, str], None]


def find_enrolment(connection: Connection, study: Study, who: Identity) -> RowMapping | None:
    query = select(enrolments).filter_by(study_id=study.id, **who._asdict())
    return connection.execute(query).mappings().first()


def admission_fault(connection: Connection, study: Study, who: Identity) -> Conflict | None:
    """Why a newcomer can't start. Whoever has begun may always see where they stand."""
    enrolment = find_enrolment(connection, study, who)
    if enrolment and (enrolment["consented_at"] or enrolment["declined"]):
        return None
    reason = why_no_place(connection, study, enrolment)
    return None if reason is None else Conflict(reason, TURNED_AWAY[reason])


def arrive(connection: Connection, key: str, who: Identity) -> str:
    """Exchange a link for a pass. Whoever comes back gets the record that they had."""
    study = get_study(connection, key, lock=True)
    if fault := admission_fault(connection, study, who):
        raise fault
    enrolment = find_enrolment(connection, study, who)
    if enrolment is None:
        added = insert(enrolments).values(
            study_id=study.id, arrived_at=time.time(), **who._asdict()
        )
        enrolment = connection.execute(added.returning(enrolments)).mappings().one()
    token = new_token()
    connection.execute(
        insert(study_passes).values(token_hash=token_hash(token), enrolment_id=enrolment["id"])
    )
    return token


def give_consent(connection: Connection, token: str, domain: Domain, given: bool) -> Step:
    study, enrolment = _holder(connection, token)
    if enrolment["consented_at"] is None:
        if not given:
            _change(connection, enrolment, declined=True)
        elif reason := why_no_place(connection, study, enrolment):
            return _turned_away(reason, 0)
        else:
            keep_place(connection, study, enrolment)
    return next_step(connection, token, domain)


def give_answers(connection: Connection, token: str, domain: Domain, answers: list[str]) -> Step:
    if next_step(connection, token, domain)["step"] == "questions":
        study, enrolment = _holder(connection, token)
        questions = study.plan.questions
        if len(answers) != len(questions):
            raise Invalid("wrong_answers", "The questions have changed. Please reload the page.")
        _change(connection, enrolment, answers=list(zip(questions, answers, strict=True)))
    return next_step(connection, token, domain)


def next_step(connection: Connection, token: str, domain: Domain) -> Step:
    study, enrolment = _holder(connection, token)
    plan = study.plan
    if enrolment["finished_at"]:
        if plan.questions and enrolment["answers"] is None:
            return {"step": "questions", "questions": plan.questions}
        return _farewell("finished", plan, plan.completion_code)
    if enrolment["declined"]:
        return _farewell("declined", plan, plan.no_consent_code)
    mine = tasks.c.enrolment_id == enrolment["id"]
    settle_tasks(connection, mine)
    given = connection.execute(select(tasks).where(mine).order_by(tasks.c.number)).mappings().all()
    done = sum(task["done_at"] is not None for task in given)

    if done >= plan.tasks:
        _change(connection, enrolment, finished_at=time.time())
        return next_step(connection, token, domain)
    if reason := why_no_place(connection, study, enrolment):
        return _turned_away(reason, done)
    if enrolment["consented_at"] is None:
        return {"step": "consent"}
    keep_place(connection, study, enrolment)
    task = next((task for task in given if task["done_at"] is None), None)
    task = task or _add_task(connection, enrolment, domain, len(given) + 1)
    shown = {name: task[name] for name in ("id", "number", "card", "code")}
    return {"step": "task", "task": shown, "tasks": plan.tasks}


def draw_task(domain: Domain, random: Random) -> tuple[Goal, Card]:
    goal = draw_goal(domain, random, WITH_FALLBACK)
    return goal, card_for(domain, goal, random)


async def current_domain(runtime: Runtime) -> Domain:
    return (await runtime.board.main_pipeline()).domain


async def start_attempt(runtime: Runtime, token: str, task_id: int) -> dict[str, Any]:
    step = await runtime.database.write(next_step, token, await current_domain(runtime))
    if step.get("task", {}).get("id") != task_id:
        raise Conflict("task_over", "This task is over. Please reload the page to go on.")
    return await _start(runtime, tasks.c.id == task_id)


async def start_by_code(runtime: Runtime, code: str, also: Also | None = None) -> dict[str, Any]:
    """Start a dialogue for the open task whose card shows this code. `also` is stored with it."""
    return await _start(runtime, tasks.c.code == (code if code.isdecimal() else ""), also)


async def _start(
    runtime: Runtime, which: ColumnElement[bool], also: Also | None = None
) -> dict[str, Any]:
    task = await runtime.database.read(_open_task, which)

    def tie(connection: Connection, dialogue_id: str) -> None:
        _add_attempt(connection, dialogue_id, task["id"])
        if also is not None:
            also(connection, dialogue_id)

    simulated = runtime.settings.simulated_users
    return await runtime.dialogues.start(simulated, task["participant_id"], task["policy_id"], tie)


def _open_task(connection: Connection, which: ColumnElement[bool]) -> RowMapping:
    query = (
        select(tasks.c.id, enrolments.c.participant_id, enrolments.c.policy_id)
        .join_from(tasks, enrolments)
        .where(which, tasks.c.done_at.is_(None), enrolments.c.finished_at.is_(None))
    )
    task = connection.execute(query).mappings().first()
    if task is None:
        raise NotFound("no_such_task", "No open task has that code.")
    return task


def _add_attempt(connection: Connection, dialogue_id: str, task_id: int) -> None:
    so_far = select(func.count()).where(attempts.c.task_id == task_id)
    if connection.execute(so_far).scalar_one() >= MOST_ATTEMPTS:
        raise TooMany("too_many_attempts", "This task has been started too many times.")
    connection.execute(insert(attempts).values(dialogue_id=dialogue_id, task_id=task_id))


def _add_task(
    connection: Connection, enrolment: RowMapping, domain: Domain, number: int
) -> RowMapping:
    goal, card = draw_task(domain, Random())
    code = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
    while connection.scalar(select(tasks.c.id).filter_by(code=code)):
        code = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
    added = insert(tasks).values(
        enrolment_id=enrolment["id"],
        number=number,
        goal=asdict(goal),
        card=card,
        code=code,
        created_at=time.time(),
    )
    return connection.execute(added.returning(tasks)).mappings().one()


def _holder(connection: Connection, token: str) -> tuple[Study, RowMapping]:
    """A pass's study, locked, and its enrolment as it stands under that lock."""
    query = select(enrolments).join(study_passes).filter_by(token_hash=token_hash(token))
    study_id = connection.scalar(query.with_only_columns(enrolments.c.study_id))
    if study_id is None:
        raise Unidentified("no_pass", f"We don't know who you are. {GO_BACK}")
    (study,) = find_studies(connection, studies.c.id == study_id, lock=True)
    return study, connection.execute(query).mappings().one()


def _change(connection: Connection, enrolment: RowMapping, **values: Any) -> None:
    connection.execute(update(enrolments).filter_by(id=enrolment["id"]).values(values))


def _farewell(step: str, plan: Plan, code: str) -> Step:
    address = plan.return_address.replace("{code}", code)
    # An address with the completion code written into it is not for those who declined.
    suits = step == "finished" or "{code}" in plan.return_address
    return {"step": step, "code": code, "return_address": address if suits else ""}


def _turned_away(reason: str, done: int) -> Step:
    recorded = f" The tasks that you finished ({done}) are recorded for payment." if done else ""
    return {"step": reason, "detail": TURNED_AWAY[reason] + recorded}
