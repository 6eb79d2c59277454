"""Studies as a researcher sets them up."""

import secrets
import time
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from app.db.store import take_turns
from app.db.study_tables import attempts, enrolments, studies, study_invitations, tasks
from app.services.arms import create_arm
from app.services.changes import Actor, record
from app.services.lines import Start, active_lines
from app.services.refusals import Conflict, Invalid, NotFound
from app.services.studies.checks import settle_tasks
from app.services.tokens import new_token, token_hash

INSTRUCTIONS = """\
You will chat with a bot that helps people find things. Each task gives you a card that says what \
to look for. Ask in your own words, as you would a person, then tell us whether you got what you \
wanted.

The bot is still learning and will make mistakes. Your pay does not depend on how well it does, or \
on your answer, so please be honest."""

CONSENT = """\
What you type, your ratings and your worker id are stored, read by the research team, and used to \
train the bot. Please don't type anything personal. Taking part is voluntary, and you may stop at \
any time. To have your data deleted, contact the researcher through the platform that sent you."""

PROLIFIC: dict[str, Any] = {
    "worker_parameter": "PROLIFIC_PID",
    "study_parameter": "STUDY_ID",
    "submission_parameter": "SESSION_ID",
    "return_address": "https://app.prolific.com/submissions/complete?cc={code}",
}
COMPARISON_ARMS = {Start.RANDOM: "Random policy", Start.SIMULATOR: "Simulator trained"}

OneLine = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Prose = Annotated[str, Field(min_length=1, max_length=10_000, pattern=r"^[^\x00]*$")]
Parameter = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{0,40}$")]
Code = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Money = Annotated[Decimal, Field(ge=0, le=1000, decimal_places=2)]


def _new_code() -> str:
    return "".join(secrets.choice("ABCDEFGHJKMNPQRSTUVWXYZ23456789") for _ in range(8))


class Access(StrEnum):
    LINK = "link"  # Anyone with the link, who is taken at their word about their id.
    SECURE = "secure"  # Prolific signs each link.
    INVITED = "invited"


class Status(StrEnum):
    OPEN = "open"
    PAUSED = "paused"  # Nobody new gets a place.
    CLOSED = "closed"  # Those at work get their code at once.


class Plan(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, frozen=True, extra="forbid")

    name: OneLine
    instructions: Prose = INSTRUCTIONS
    consent: Prose = CONSENT
    tasks: int = Field(5, ge=1, le=100)
    quota: int = Field(300, ge=1, le=100_000)
    hold_minutes: int = Field(60, ge=1, le=10_080)
    arms: tuple[int, ...] = Field((), max_length=50)  # With none, the main arm.
    questions: tuple[OneLine, ...] = Field((), max_length=10)
    completion_code: Code = Field(default_factory=_new_code)
    no_consent_code: Code = Field(default_factory=_new_code)
    return_address: str = Field("", max_length=500, pattern=r"^(https?://[!-~]+)?$")
    access: Access = Access.LINK
    worker_parameter: Annotated[Parameter, Field(min_length=1)] = "worker"
    study_parameter: Parameter = ""
    submission_parameter: Parameter = ""
    reward: Money = Decimal(0)
    bonus_per_task: Money = Decimal(0)

    @property
    def parameters(self) -> list[str]:
        named = (self.worker_parameter, self.study_parameter, self.submission_parameter)
        return [name for name in named if name]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.parameters)) < len(self.parameters):
            raise ValueError("the link's parameters need different names")
        if self.completion_code == self.no_consent_code:
            raise ValueError("the completion code and the no-consent code must differ")
        return self


@dataclass(frozen=True)
class Study:
    id: int
    key: str
    status: Status
    plan: Plan

    def link(self, address: str) -> str:
        return f"{address}/study/{self.key}"

    def platform_link(self, address: str) -> str:
        """The link as a crowd platform wants it. Prolific fills in its own placeholders."""
        if self.plan.worker_parameter != PROLIFIC["worker_parameter"]:
            return self.link(address)
        filled_in = (f"{name}={{{{%{name}%}}}}" for name in self.plan.parameters)
        return f"{self.link(address)}?{'&'.join(filled_in)}"


def checked_plan(values: dict[str, Any]) -> Plan:
    try:
        return Plan(**values)
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        name = str(fault["loc"][0]) if fault["loc"] else "Study"
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "string_pattern_mismatch":
            web = name == "return_address"
            cause = "must be a web address" if web else "has a character that can't be used there"
        raise Invalid("bad_plan", f"{name.replace('_', ' ').capitalize()}: {cause}.") from None


def create_study(connection: Connection, plan: Plan, actor: Actor, compare: bool = False) -> Study:
    take_turns(connection)
    plan = _checked(connection, plan, None, actor, compare)
    key = secrets.token_hex(8)
    connection.execute(
        insert(studies).values(
            key=key,
            name=plan.name,
            status=Status.OPEN.value,
            plan=plan.model_dump(mode="json"),
            created_at=time.time(),
        )
    )
    record(connection, actor, f"Created the study {plan.name}.")
    return get_study(connection, key)


def revise_study(connection: Connection, key: str, plan: Plan, actor: Actor, compare: bool) -> None:
    take_turns(connection)
    study = get_study(connection, key)
    plan = _checked(connection, plan, study.id, actor, compare)
    revised = update(studies).filter_by(id=study.id)
    connection.execute(revised.values(name=plan.name, plan=plan.model_dump(mode="json")))
    record(connection, actor, f"Changed the study {plan.name}.")


def set_status(connection: Connection, key: str, status: Status, actor: Actor) -> None:
    study = get_study(connection, key, lock=True)
    connection.execute(update(studies).filter_by(id=study.id).values(status=status.value))
    if status is Status.CLOSED:
        _finish_those_at_work(connection, study)
    record(connection, actor, f"Set the study {study.plan.name} to {status}.")


def _finish_those_at_work(connection: Connection, study: Study) -> None:
    """We have stopped them, so a task that they have begun counts. The pay list is then final."""
    now = time.time()
    at_work = update(enrolments).filter_by(study_id=study.id, finished_at=None)
    finishing = at_work.where(enrolments.c.place_until > now).values(finished_at=now)
    finished = connection.scalars(finishing.returning(enrolments.c.id)).all()
    theirs = tasks.c.enrolment_id.in_(finished)
    settle_tasks(connection, theirs)
    begun = update(tasks).where(
        theirs, tasks.c.done_at.is_(None), tasks.c.id.in_(select(attempts.c.task_id))
    )
    connection.execute(begun.values(done_at=now, seconds=now - tasks.c.created_at, code=None))


def invite_workers(connection: Connection, key: str, count: int) -> list[tuple[int, str]]:
    """Numbered tokens, each of which admits one person."""
    study = get_study(connection, key, lock=True)
    so_far = select(func.count()).where(study_invitations.c.study_id == study.id)
    first = connection.execute(so_far).scalar_one() + 1
    made = [(number, new_token()) for number in range(first, first + count)]
    connection.execute(
        insert(study_invitations),
        [{"study_id": study.id, "number": n, "token_hash": token_hash(token)} for n, token in made],
    )
    return made


def get_study(connection: Connection, key: str, lock: bool = False) -> Study:
    found = key.isalnum() and find_studies(connection, studies.c.key == key, lock=lock)
    if not found:
        raise NotFound("no_such_study", "There is no study at this address. Check the link.")
    return found[0]


def find_studies(
    connection: Connection, *which: ColumnElement[bool], lock: bool = False
) -> list[Study]:
    query = select(studies).where(*which).order_by(studies.c.id.desc())
    rows = connection.execute(query.with_for_update(key_share=True) if lock else query)
    return [Study(row.id, row.key, Status(row.status), Plan(**row.plan)) for row in rows]


def _checked(
    connection: Connection, plan: Plan, study_id: int | None, actor: Actor, compare: bool
) -> Plan:
    """With `compare`, the paper's two other conditions join the arms, and are made if need be."""
    if find_studies(connection, studies.c.name == plan.name, studies.c.id != (study_id or 0)):
        raise Conflict("name_taken", f"There is already a study named {plan.name!r}.")
    lines = active_lines(connection)
    if not set(plan.arms) <= {line.id for line in lines}:
        raise Invalid("no_such_arm", "One of those arms is not in service.")
    if not compare:
        return plan
    arms = list(plan.arms) or [line.id for line in lines[:1]]
    for start, name in COMPARISON_ARMS.items():
        existing = next((line.id for line in lines if line.start == start), None)
        arms.append(existing or create_arm(connection, name, start, actor=actor))
    return plan.model_copy(update={"arms": tuple(dict.fromkeys(arms))})
