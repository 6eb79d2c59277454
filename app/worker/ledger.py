"""The worker's dealings with the store: what is left to learn, and publishing what was learned."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import CompoundSelect, Connection, delete, func, insert, select, union, update

from app.db.signals import notify
from app.db.store import Store
from app.db.tables import (
    checkpoints,
    dialogues,
    learning_queue,
    lessons,
    policies,
    policy_versions,
    test_points,
)
from app.services.changes import THE_SERVICE, record
from app.services.episodes import LAST_HEARD, load_episodes
from app.services.lines import BOARD, Line, get_line
from app.services.releases import Origin, best_version, prune
from policy_core.episode import Episode
from policy_core.experiments.metrics import fit_learning_curve

BATCH = 200
TEST_SPACING = 1.03  # Test points lie ever further apart, so a month of learning has a few hundred.
FEWEST_TESTS = 6


class Superseded(Exception):
    """Another worker, or an admin, has changed this line since we loaded it."""


@dataclass(slots=True)
class Homework:
    queue_ids: list[int] = field(default_factory=list)
    episodes: list[Episode] = field(default_factory=list)
    finished: set[str] = field(default_factory=set)  # The rest are here for their lessons.
    excluded: set[str] = field(default_factory=set)


@dataclass(slots=True)
class Release:
    weights: bytes
    checkpoint: bytes
    origin: Origin
    served: bool
    simulated_success: float
    simulated_reward: float
    freezes: bool = False
    relearned: int | None = None  # How many dialogues a retraining learned from.


def queued(connection: Connection, line_id: int) -> dict[int, str]:
    """The next dialogues to learn from, by their place in the queue."""
    waiting = select(*learning_queue.c["id", "dialogue_id"]).filter_by(policy_id=line_id)
    rows = connection.execute(waiting.order_by(learning_queue.c.id).limit(BATCH))
    return {row.id: row.dialogue_id for row in rows}


def load_homework(connection: Connection, places: dict[int, str]) -> Homework:
    ids = list(places.values())
    # Asked first: one that ends between the two reads is queued again, and counts then.
    ended = select(dialogues.c.id).where(dialogues.c.id.in_(ids), dialogues.c.ended_at.is_not(None))
    finished = set(connection.scalars(ended))
    episodes = load_episodes(connection, ids)
    kept = {episode.id for episode in episodes}
    return Homework(list(places), episodes, finished & kept, set(ids) - kept)


def _replayed(line_id: int, most: int) -> CompoundSelect[Any]:
    """What a learner had in its replay before a restart: the newest, and all that were taught."""
    kept = select(dialogues.c.id, LAST_HEARD).filter_by(policy_id=line_id, excluded=None)
    trained = kept.where(dialogues.c.ended_at.is_not(None), dialogues.c.trained)
    newest = trained.order_by(dialogues.c.ended_at.desc()).limit(most).subquery()
    taught = kept.where(dialogues.c.id.in_(select(lessons.c.dialogue_id)))
    return union(select(newest), taught)


def count_learned(connection: Connection, line_id: int, most: int) -> int:
    """Those of `learned_episodes` that have counted among the line's trained dialogues."""
    ids = select(_replayed(line_id, most).subquery().c.id)
    return (
        connection.scalar(select(func.count()).where(dialogues.c.id.in_(ids), dialogues.c.trained))
        or 0
    )


def learned_episodes(connection: Connection, line_id: int, most: int) -> Iterator[Episode]:
    ids = connection.scalars(_replayed(line_id, most).order_by(LAST_HEARD.name)).all()
    for start in range(0, len(ids), BATCH):
        yield from load_episodes(connection, ids[start : start + BATCH])


def load_checkpoint(connection: Connection, line_id: int) -> bytes | None:
    saved = select(checkpoints.c.state).filter_by(policy_id=line_id)
    return connection.execute(saved).scalar_one_or_none()


def benchmarks(connection: Connection, line_id: int, serving: int) -> list[bytes]:
    """The weights that a new version must not fall clearly short of.

    Those of the best version so far stand beside those in service, or a run of versions could
    each be a little worse than the last.
    """
    rivals = select(policy_versions.c.weights).where(
        policy_versions.c.policy_id == line_id,
        policy_versions.c.number.in_([serving, best_version(connection, line_id)]),
    )
    return list(connection.scalars(rivals))


def footing(line: Line) -> tuple[object, ...]:
    """What a trainer was built on. If any of it changes, the trainer must be built again."""
    return (
        line.epoch,
        line.worker_id,
        line.domain_id,
        line.scheme,
        line.frozen,
        line.erasures,
        line.retrain_asked_at,
    )


def publish(connection: Connection, line: Line, release: Release, homework: Homework) -> Line:
    """The version, the learner's state and the homework done change together or not at all."""
    newly_trained = connection.execute(
        update(dialogues)
        .where(dialogues.c.id.in_(homework.finished))
        .where(~dialogues.c.trained)
        .values(trained=True)
    ).rowcount
    now = get_line(connection, line.id, lock=True)
    if (now.latest_version, footing(now)) != (line.latest_version, footing(line)):
        raise Superseded
    number, trained = now.latest_version + 1, now.trained_dialogues + newly_trained
    if release.relearned is None:
        latest = select(policy_versions.c.left_out).filter_by(policy_id=line.id, number=number - 1)
        left_out = connection.scalar(latest) or 0
    else:
        left_out = trained - release.relearned
    taught = select(func.count()).select_from(lessons.join(dialogues))
    taught = taught.where(lessons.c.policy_id == line.id, dialogues.c.excluded.is_(None))
    connection.execute(
        update(policies)
        .filter_by(id=line.id)
        .values(
            latest_version=number,
            serving_version=number if release.served else now.serving_version,
            trained_dialogues=trained,
            frozen=release.freezes,
            retrain_asked_at=None,
        )
    )
    connection.execute(delete(learning_queue).where(learning_queue.c.id.in_(homework.queue_ids)))
    connection.execute(
        insert(policy_versions).values(
            policy_id=line.id,
            number=number,
            served=release.served,
            origin=release.origin.value,
            trained_dialogues=trained,
            left_out=left_out,
            lessons=taught.scalar_subquery(),
            simulated_success=release.simulated_success,
            simulated_reward=release.simulated_reward,
            created_at=time.time(),
            weights=release.weights,
        )
    )
    connection.execute(delete(checkpoints).filter_by(policy_id=line.id))
    connection.execute(insert(checkpoints).values(policy_id=line.id, state=release.checkpoint))
    note_test(connection, line.id, trained, release.simulated_success)
    published = get_line(connection, line.id)
    prune(connection, published)
    notify(connection, BOARD)
    return published


def note_test(connection: Connection, line_id: int, trained: int, success: float) -> None:
    last = connection.scalar(select(func.max(test_points.c.dialogues)).filter_by(policy_id=line_id))
    if last is None or trained == last or trained >= last * TEST_SPACING:
        point = {"policy_id": line_id, "dialogues": trained}
        connection.execute(delete(test_points).filter_by(**point))
        connection.execute(insert(test_points).values(**point, success=success))


def refit_test_curve(store: Store, line_id: int) -> None:
    """Here and not in the dashboard, which runs without SciPy."""
    with store.read() as connection:
        points = select(*test_points.c["dialogues", "success"]).filter_by(policy_id=line_id)
        tests = [tuple(row) for row in connection.execute(points.order_by("dialogues"))]
    if len(tests) >= FEWEST_TESTS:
        fit = list(fit_learning_curve(tests))
        with store.write() as connection:
            connection.execute(update(policies).filter_by(id=line_id).values(test_fit=fit))


def halt(connection: Connection, line: Line, fault: Exception) -> None:
    """Freeze a line whose learner has gone wrong, so that it says so and the others learn on."""
    reason = f"Learning stopped, and version {line.serving_version} stays in service. {fault}"
    frozen = update(policies).filter_by(id=line.id, worker_id=line.worker_id)
    frozen = frozen.values(frozen=True, rollback_reason=reason, retrain_asked_at=time.time())
    if connection.execute(frozen).rowcount:
        record(connection, THE_SERVICE, reason, line.id)
