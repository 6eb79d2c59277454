"""Lines of policy versions. A line has one set of slots, one scheme and one starting point."""

import logging
import secrets
import time
from dataclasses import dataclass, fields
from random import Random

from sqlalchemy import Connection, insert, select, update

from app.db.signals import notify
from app.db.store import Store, take_turns
from app.db.tables import domains, policies, policy_versions
from app.services.domains import load_pipeline, save_domain
from app.settings import Settings
from policy_core.acting.policy import Policy
from policy_core.acting.weights import load_policy, starting_weights
from policy_core.domain.folder import BUNDLED_DOMAIN, load_domain
from policy_core.errors import InputError
from policy_core.language.loading import load_parser
from policy_core.teaching.schemes import DEFAULT, scheme_named
from policy_core.turn import Pipeline

DEFAULT_BUDGET = 1000
DEFAULT_TEACHER_DEADLINE = 20.0
BOARD = "board"  # The topic for changes that every web process should see at once.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Line:
    id: int
    signature: str
    scheme: str
    from_scratch: bool
    domain_id: int
    budget: int
    budget_used: int
    teacher_deadline: float
    serving_version: int
    latest_version: int
    parser_stamp: str
    bundled: bool


_LINES = select(policies, domains.c.parser_stamp, domains.c.bundled).join(domains)
_ACTIVE_LINE = _LINES.where(policies.c.active)


def active_line(connection: Connection) -> Line | None:
    row = connection.execute(_ACTIVE_LINE).mappings().first()
    return None if row is None else Line(**{field.name: row[field.name] for field in fields(Line)})


def choose_line(store: Store, settings: Settings) -> list[str]:
    """Put in service the line that the settings ask for, and return what a person should know.

    What the settings leave out stays as the store has it.
    """
    with store.read() as connection:
        before = active_line(connection)
        folder = settings.domain or (BUNDLED_DOMAIN if not before or before.bundled else None)
        if folder is not None:
            domain = load_domain(folder)
            pipeline = Pipeline(domain, load_parser(domain, folder))
        elif before is not None:
            pipeline = load_pipeline(connection, before.domain_id)
    with store.write() as connection:
        take_turns(connection)
        if folder is not None:
            domain_id = save_domain(connection, folder, pipeline.domain)
        elif before is not None:
            domain_id = before.domain_id
        notes = _switch(connection, settings, pipeline, domain_id)
    if folder is None:
        notes.append("Serving the domain kept in the store. To load a folder, give --domain.")
    return notes


def _switch(
    connection: Connection, settings: Settings, pipeline: Pipeline, domain_id: int
) -> list[str]:
    before = active_line(connection)
    scheme = scheme_named(settings.scheme or (before.scheme if before else DEFAULT.name))
    from_scratch = settings.from_scratch
    if from_scratch is None:
        from_scratch = before is not None and before.from_scratch
    identity = {
        "signature": pipeline.domain.signature,
        "scheme": scheme.name,
        "from_scratch": from_scratch,
    }
    known = connection.execute(select(policies).filter_by(**identity)).first()
    if known is None:
        added = insert(policies).values(
            **identity,
            domain_id=domain_id,
            active=False,
            budget=before.budget if before else DEFAULT_BUDGET,
            teacher_deadline=before.teacher_deadline if before else DEFAULT_TEACHER_DEADLINE,
            created_at=time.time(),
        )
        line = connection.execute(added.returning(policies)).one()
        weights = starting_weights(
            pipeline.feature_count,
            len(pipeline.actions),
            scheme,
            from_scratch,
            secrets.randbits(31),
        )
        first = {"policy_id": line.id, "number": 0, "served": True, "trained_dialogues": 0}
        connection.execute(
            insert(policy_versions).values(**first, weights=weights, created_at=time.time())
        )
    else:
        line = known

    budget = line.budget if settings.budget is None else max(settings.budget, line.budget_used)
    connection.execute(update(policies).values(active=policies.c.id == line.id))
    connection.execute(
        update(policies)
        .where(policies.c.id == line.id)
        .values(
            domain_id=domain_id,
            budget=budget,
            teacher_deadline=settings.teacher_deadline or line.teacher_deadline,
        )
    )
    notify(connection, BOARD)
    if before is None or before.id == line.id:
        return []
    cause = "search slots" if before.signature != line.signature else "learning settings"
    result = (
        "a new line of policy versions starts"
        if known is None
        else f"their earlier line of policy versions resumes at version {line.serving_version}"
    )
    return [f"The {cause} have changed, so {result}. Earlier dialogues and versions are kept."]


def load_version(
    connection: Connection, line_id: int, number: int, pipeline: Pipeline
) -> tuple[int, Policy]:
    """That version or, if it is damaged, the newest sound one served before it."""
    of_line = policy_versions.c.policy_id == line_id
    numbers = select(policy_versions.c.number).where(
        of_line, policy_versions.c.served, policy_versions.c.number <= number
    )
    newest_first = numbers.order_by(policy_versions.c.number.desc()).limit(50)
    for candidate in connection.scalars(newest_first).all():
        weights = select(policy_versions.c.weights).where(
            of_line, policy_versions.c.number == candidate
        )
        try:
            return candidate, load_policy(
                connection.execute(weights).scalar_one(), pipeline.actions, Random()
            )
        except InputError as damage:
            log.error("Not serving policy version %d: %s", candidate, damage)
    raise InputError(f"The store has no sound policy version at or before {number}.")
