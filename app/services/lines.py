"""Lines of policy versions. A line has one set of slots and one starting point.

The lines in service are the arms. They share one domain, and one of them is the main arm.
"""

import logging
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property
from random import Random
from typing import Any

from sqlalchemy import Connection, RowMapping, select

from app.db.tables import domains, policies, policy_versions, site
from app.services.refusals import NotFound
from policy_core.acting.policy import Policy
from policy_core.acting.weights import load_policy
from policy_core.errors import InputError
from policy_core.teaching.schemes import Scheme, scheme_named
from policy_core.turn import Pipeline

BOARD = "board"  # The topic for changes that every web process should see at once.
IN_GOOD_STANDING = policy_versions.c.served & ~policy_versions.c.withdrawn

log = logging.getLogger(__name__)


class Start(StrEnum):
    RULES = "rules"  # The rules, then pre-training, then learning from people.
    SCRATCH = "scratch"
    SIMULATOR = "simulator"  # As RULES, but frozen when pre-training ends.
    RANDOM = "random"  # Any action that makes sense, each as likely. It never learns.


@dataclass(frozen=True)
class Line:
    id: int
    name: str
    signature: str
    start: str
    learner: str
    tracker: str
    domain_id: int
    main: bool
    active: bool
    weight: int
    frozen: bool
    scheme: str
    thresholds: dict[str, Any]
    budget: int
    budget_used: int
    teacher_deadline: float
    safety_threshold: float
    guarded: bool
    withdrawn: list[list[int]] | None
    rollback_reason: str | None
    retrain_asked_at: float | None
    erasures: int
    serving_version: int
    latest_version: int
    trained_dialogues: int
    test_fit: list[float] | None
    worker_id: str | None
    worker_seen_at: float | None
    parser_stamp: str
    bundled: bool
    epoch: str

    @cached_property
    def teaching(self) -> Scheme:
        """The scheme, with this line's thresholds."""
        return replace(scheme_named(self.scheme), **self.thresholds)


_FIELDS = [field.name for field in fields(Line)]
_LINES = (
    select(
        policies,
        domains.c.parser_stamp,
        domains.c.bundled,
        select(site.c.epoch).scalar_subquery().label("epoch"),
    )
    .join(domains)
    .order_by(policies.c.active.desc(), policies.c.main.desc(), policies.c.id)
)
_ACTIVE_LINES = _LINES.where(policies.c.active)


def _line(row: RowMapping) -> Line:
    return Line(**{name: row[name] for name in _FIELDS})


def all_lines(connection: Connection) -> list[Line]:
    return [_line(row) for row in connection.execute(_LINES).mappings()]


def active_lines(connection: Connection) -> list[Line]:
    """The arms, the main one first."""
    return [_line(row) for row in connection.execute(_ACTIVE_LINES).mappings()]


def active_line(connection: Connection) -> Line | None:
    """The main arm."""
    return next(iter(active_lines(connection)), None)


def get_line(connection: Connection, line_id: int, lock: bool = False) -> Line:
    query = _LINES.where(policies.c.id == line_id)
    if lock:
        query = query.with_for_update(of=policies, key_share=True)
    row = connection.execute(query).mappings().first()
    if row is None:
        raise NotFound("no_such_arm", "There is no such arm.")
    return _line(row)


def line_named(connection: Connection, name: str) -> Line:
    """By id, or else by name: an arm before a retired line."""
    return lines_named(connection, name)[0]


def lines_named(connection: Connection, name: str) -> list[Line]:
    """The one of that id, or else all of that name: each table may have had its own."""
    lines = all_lines(connection)
    found = [line for line in lines if str(line.id) == name]
    found = found or [line for line in lines if line.name.casefold() == name.casefold()]
    if not found:
        names = ", ".join(line.name for line in lines)
        raise NotFound("no_such_arm", f"There is no arm {name!r}. There are: {names}.")
    return found


def load_version(
    connection: Connection, line_id: int, number: int, pipeline: Pipeline
) -> tuple[int, Policy]:
    """That version or, if it is damaged or pruned, the newest sound one served before it."""
    of_line = policy_versions.c.policy_id == line_id
    numbers = select(policy_versions.c.number).where(
        of_line,
        policy_versions.c.number <= number,
        IN_GOOD_STANDING | (policy_versions.c.number == number),
    )
    newest_first = numbers.order_by(policy_versions.c.number.desc()).limit(50)
    for candidate in connection.scalars(newest_first).all():
        weights = select(policy_versions.c.weights).where(
            of_line, policy_versions.c.number == candidate
        )
        if (packed := connection.scalar(weights)) is None:
            continue  # Pruned just now.
        try:
            return candidate, load_policy(packed, pipeline.actions, Random())
        except InputError as damage:
            log.error("Not serving policy version %d: %s", candidate, damage)
    raise InputError(f"The store has no sound policy version at or before {number}.")
