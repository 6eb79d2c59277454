"""Who is owed what. Pay follows the tasks done, never the ratings or the bot's success."""

import time
from collections import defaultdict
from dataclasses import dataclass
from decimal import ROUND_UP, Decimal
from statistics import median
from typing import Any

from sqlalchemy import Connection, Row, select

from app.db.study_tables import attempts, enrolments, tasks
from app.db.tables import dialogues
from app.services.studies.plans import Study
from policy_core.simulation.goals import Completion

TOO_FAST_SECONDS = 10.0  # For a whole dialogue, at the median.
FEWEST_FOR_SAME_RATING = 4
FEWEST_CONTRADICTED = 2
BONUS_LINES = 200  # Prolific takes no more at once.
CENT = Decimal("0.01")


@dataclass(frozen=True)
class Payslip:
    worker: str
    submission: str
    participant_id: str
    standing: str  # "approve", "working" or "left"
    tasks_done: int
    lost_to_our_fault: int
    minutes: float
    flags: list[str]
    bonus: Decimal
    answers: list[list[str]]


def payslips(connection: Connection, study: Study) -> list[Payslip]:
    of_study = enrolments.c.study_id == study.id
    done, held = defaultdict(list), defaultdict(list)
    tasks_done = select(*tasks.c["enrolment_id", "seconds", "lost_to_our_fault"]).join(enrolments)
    for task in connection.execute(tasks_done.where(of_study, tasks.c.done_at.is_not(None))):
        done[task.enrolment_id].append(task)
    talks = (
        select(tasks.c.enrolment_id, attempts.c.completion, attempts.c.pasted, dialogues.c.rating)
        .join_from(attempts, dialogues)
        .join_from(attempts, tasks)
        .join_from(tasks, enrolments)
    )
    for talk in connection.execute(talks.where(of_study)):
        held[talk.enrolment_id].append(talk)
    began = select(enrolments).where(of_study, enrolments.c.consented_at.is_not(None))
    return [
        _payslip(study, enrolment, done[enrolment.id], held[enrolment.id])
        for enrolment in connection.execute(began.order_by(enrolments.c.id))
    ]


def approval_file(slips: list[Payslip]) -> str:
    approved = dict.fromkeys(slip.worker for slip in slips if slip.standing == "approve")
    return "".join(f"{worker}\n" for worker in approved)


def bonus_files(slips: list[Payslip]) -> list[str]:
    lines = [
        f"{slip.submission or slip.worker},{slip.bonus}\n"
        for slip in slips
        if slip.bonus and slip.standing != "working"
    ]
    return ["".join(lines[at : at + BONUS_LINES]) for at in range(0, len(lines), BONUS_LINES)]


def _payslip(
    study: Study,
    enrolment: Row[*tuple[Any, ...]],
    done: list[Row[*tuple[Any, ...]]],
    held: list[Row[*tuple[Any, ...]]],
) -> Payslip:
    plan = study.plan
    bonus = plan.bonus_per_task * len(done)
    if enrolment.finished_at or len(done) >= plan.tasks:
        standing = "approve"
    elif enrolment.place_until > time.time():
        standing = "working"
    else:
        standing = "left"
        bonus += plan.reward * len(done) / plan.tasks  # The platform pays them nothing.
    return Payslip(
        enrolment.worker,
        enrolment.submission,
        enrolment.participant_id,
        standing,
        len(done),
        sum(task.lost_to_our_fault for task in done),
        sum(task.seconds for task in done) / 60,
        [] if standing == "working" and not done else _flags(done, held),
        bonus.quantize(CENT, ROUND_UP),
        enrolment.answers or [],
    )


def _flags(done: list[Row[*tuple[Any, ...]]], held: list[Row[*tuple[Any, ...]]]) -> list[str]:
    """Reasons for a researcher to look. None of them changes the pay."""
    seconds = [task.seconds for task in done if not task.lost_to_our_fault]
    rated = [talk for talk in held if talk.rating is not None]
    contradicted = sum(talk.rating != (talk.completion == Completion.FULL) for talk in rated)
    raised = {
        "no task done": not done,
        "too fast": bool(seconds) and median(seconds) < TOO_FAST_SECONDS,
        "card pasted": any(talk.pasted for talk in held),
        "same rating regardless": len(rated) >= FEWEST_FOR_SAME_RATING
        and len({talk.rating for talk in rated}) == 1
        and contradicted >= FEWEST_CONTRADICTED,
    }
    return [flag for flag, is_raised in raised.items() if is_raised]
