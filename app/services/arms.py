"""Making arms, changing their settings, and sharing traffic among them."""

import random
import secrets
import time
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, insert, update

from app.db.store import take_turns
from app.db.tables import policies, policy_versions
from app.services.changes import COMMAND_LINE, Actor, record
from app.services.domains import build_pipeline, load_stored_domain
from app.services.lines import Line, Start, active_lines, get_line
from app.services.refusals import Conflict, Invalid
from policy_core.acting.network import Conduct, fresh_network
from policy_core.acting.weights import dump_weights, starting_weights
from policy_core.domain.model import Domain
from policy_core.errors import InputError
from policy_core.experiments.metrics import THRESHOLD
from policy_core.learning.gp import GpLearner, GpRecipe
from policy_core.teaching.schemes import DEFAULT, NO_TEACHING, Scheme, scheme_named
from policy_core.tracking.trackers import DEFAULT_TRACKER, TRACKERS

LEARNERS = ("dqn", "gp")
MOST_ARMS = 12
MOST_BUDGET = 1_000_000_000
DEFAULT_BUDGET = 1000
DEFAULT_TEACHER_DEADLINE = 20.0
THRESHOLDS = (
    "unsure_below",
    "failure_ratio",
    "failure_window",
    "important_above",
    "ask_probability",
)


class ArmSettings(BaseModel):
    """What can change while an arm is in service. What is left out stays as it is."""

    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True, extra="forbid")

    name: Annotated[str | None, Field(min_length=1, max_length=60, pattern=r"^\P{Cc}*$")] = None
    weight: Annotated[int | None, Field(ge=0, le=1000)] = None
    scheme: Annotated[str | None, Field(max_length=60)] = None
    budget: Annotated[int | None, Field(ge=0, le=MOST_BUDGET)] = None
    teacher_deadline: Annotated[float | None, Field(gt=0, le=300)] = None
    safety_threshold: Annotated[float | None, Field(gt=0, lt=1)] = None
    guarded: bool | None = None
    unsure_below: Annotated[float | None, Field(ge=0, le=100)] = None
    failure_ratio: Annotated[float | None, Field(ge=0, le=10)] = None
    failure_window: Annotated[int | None, Field(ge=1, le=1000)] = None
    important_above: Annotated[float | None, Field(ge=0, le=100)] = None
    ask_probability: Annotated[float | None, Field(ge=0, le=1)] = None


def draw_arm(lines: Collection[Line]) -> Line:
    return random.choices(list(lines), [line.weight for line in lines])[0]


def create_arm(
    connection: Connection,
    name: str,
    start: Start,
    weight: int = 0,
    *,
    scheme: str | None = None,
    budget: int | None = None,
    learner: str = LEARNERS[0],
    tracker: str = DEFAULT_TRACKER,
    actor: Actor = COMMAND_LINE,
) -> int:
    """Add an arm beside the main one, and return its id. An arm that won't learn asks nobody."""
    take_turns(connection)
    asked = ArmSettings(name=name, weight=weight, scheme=scheme, budget=budget)
    arms = active_lines(connection)
    if not arms:
        raise Conflict("never_served", "This store has no domain yet. Run `companion serve` once.")
    _check_room(arms, str(asked.name))
    for kind, given, known in (("learner", learner, LEARNERS), ("tracker", tracker, TRACKERS)):
        if given not in known:
            raise Invalid(f"no_such_{kind}", f"Choose a {kind} from: {', '.join(known)}.")
    main, learns = arms[0], start in (Start.RULES, Start.SCRATCH)
    line_id = add_line(
        connection,
        load_stored_domain(connection, main.domain_id),
        start,
        _scheme(scheme or main.scheme),
        name=asked.name,
        weight=weight,
        domain_id=main.domain_id,
        learner=learner,
        tracker=tracker,
        budget=budget if budget is not None else DEFAULT_BUDGET * learns,
        teacher_deadline=main.teacher_deadline,
        safety_threshold=main.safety_threshold,
    )
    record(connection, actor, f"Added the arm, starting from {start}, at weight {weight}.", line_id)
    return line_id


def add_line(
    connection: Connection, domain: Domain, start: Start, scheme: Scheme = DEFAULT, **columns: Any
) -> int:
    """A line with its version 0."""
    row: dict[str, Any] = {
        "signature": domain.signature,
        "start": start.value,
        "scheme": NO_TEACHING.name if start is Start.RANDOM else scheme.name,
        "learner": LEARNERS[0],
        "tracker": DEFAULT_TRACKER,
        "active": True,
        "frozen": start is Start.RANDOM,
        "thresholds": {},
        "budget": DEFAULT_BUDGET,
        "teacher_deadline": DEFAULT_TEACHER_DEADLINE,
        "safety_threshold": THRESHOLD,
        "guarded": True,
        "created_at": time.time(),
    } | columns
    line_id: int = (
        connection.execute(insert(policies).values(row).returning(policies.c.id)).one().id
    )
    pipeline = build_pipeline(domain, row["tracker"])
    sizes, seed = (pipeline.feature_count, len(pipeline.actions)), secrets.randbits(31)
    if start is Start.RANDOM:
        weights = dump_weights(fresh_network(*sizes, seed), Conduct(exploration=1.0))
    elif start is Start.SCRATCH and row["learner"] == "gp":
        weights = GpLearner(*sizes, GpRecipe(), seed).weights()
    else:
        weights = starting_weights(*sizes, scheme, start is Start.SCRATCH, seed)
    first = {"policy_id": line_id, "number": 0, "served": True, "trained_dialogues": 0}
    connection.execute(
        insert(policy_versions).values(**first, weights=weights, created_at=time.time())
    )
    return line_id


def change_settings(connection: Connection, line_id: int, asked: ArmSettings, actor: Actor) -> None:
    take_turns(connection)
    line = get_line(connection, line_id, lock=True)
    wanted = asked.model_dump(exclude_none=True)
    scheme = _scheme(wanted.get("scheme", line.scheme))
    wanted["scheme"] = scheme.name
    had = {name: getattr(line.teaching if name in THRESHOLDS else line, name) for name in wanted}
    changed = {name: value for name, value in wanted.items() if value != had[name]}
    if not changed:
        return
    others = [arm for arm in active_lines(connection) if arm.id != line_id]
    if "name" in changed:
        _check_name(others, changed["name"])
    if changed.get("weight") == 0:
        _check_traffic(others)
    if changed.get("budget", line.budget) < line.budget_used:
        raise Invalid("below_spent", f"The budget can't be below the {line.budget_used} spent.")
    columns = {name: value for name, value in changed.items() if name not in THRESHOLDS}
    # Our scheme and the paper's learn differently, and read thresholds on different scales.
    other_kind = scheme.from_paper != line.teaching.from_paper
    if other_kind and line.latest_version:
        columns["retrain_asked_at"] = time.time()
    thresholds = {} if other_kind else line.thresholds
    columns["thresholds"] = thresholds | {n: v for n, v in changed.items() if n in THRESHOLDS}
    connection.execute(update(policies).filter_by(id=line_id).values(columns))
    parts = (
        f"{name.replace('_', ' ')} from {_shown(had[name])} to {_shown(value)}"
        for name, value in changed.items()
    )
    record(connection, actor, f"Changed {', '.join(parts)}.", line_id)


def top_up(connection: Connection, line_id: int, amount: int, actor: Actor) -> None:
    take_turns(connection)
    budget = get_line(connection, line_id, lock=True).budget + amount
    change_settings(connection, line_id, ArmSettings(budget=budget), actor)


def set_retired(connection: Connection, line_id: int, retired: bool, actor: Actor) -> None:
    """Take an arm out of service, or bring it back. Its dialogues and versions are kept."""
    take_turns(connection)
    line, arms = get_line(connection, line_id, lock=True), active_lines(connection)
    if line.active != retired:
        return
    if line.signature != arms[0].signature:
        raise Conflict("other_domain", "That arm was made for a table with other search slots.")
    if line.main:
        raise Conflict(
            "main_arm", "The main arm can't be retired. Make another the main one first."
        )
    if retired:
        _check_traffic([arm for arm in arms if arm.id != line_id])
    else:
        _check_room(arms, line.name)
    this = update(policies).filter_by(id=line_id)
    connection.execute(
        this.values(retired=retired, active=not retired, domain_id=arms[0].domain_id)
    )
    record(connection, actor, "Retired the arm." if retired else "Brought the arm back.", line_id)


def make_main(connection: Connection, line_id: int, actor: Actor) -> None:
    take_turns(connection)
    if not get_line(connection, line_id).active:
        raise Conflict("arm_out_of_service", "That arm is not in service.")
    connection.execute(
        update(policies).filter_by(active=True).values(main=policies.c.id == line_id)
    )
    record(connection, actor, "Made it the main arm.", line_id)


def _scheme(name: str) -> Scheme:
    try:
        return scheme_named(name)
    except InputError as mistake:
        raise Invalid("no_such_scheme", str(mistake)) from None


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _check_room(arms: list[Line], name: str) -> None:
    if len(arms) >= MOST_ARMS:
        raise Conflict("too_many_arms", f"At most {MOST_ARMS} arms can run at once. Retire one.")
    _check_name(arms, name)


def _check_name(others: list[Line], name: str) -> None:
    if any(arm.name.casefold() == name.casefold() for arm in others):
        raise Conflict("name_taken", f"There is already an arm named {name}.")


def _check_traffic(others: list[Line]) -> None:
    if not any(arm.weight for arm in others):
        raise Conflict("no_traffic", "At least one arm needs a weight above 0, to take the chats.")
