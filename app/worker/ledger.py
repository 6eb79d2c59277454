"""The worker's dealings with the store: what is left to learn, and publishing what was learned."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, union, update

from app.db.signals import notify
from app.db.tables import (
    checkpoints,
    dialogues,
    learning_queue,
    lessons,
    policies,
    policy_versions,
)
from app.services.episodes import load_episodes
from app.services.lines import BOARD
from policy_core.episode import Episode

BATCH = 200


class Superseded(Exception):
    """Another worker has published on this line since we loaded it."""


@dataclass(slots=True)
class Homework:
    queue_ids: list[int]
    episodes: list[Episode]


@dataclass(slots=True)
class Release:
    number: int
    weights: bytes
    checkpoint: bytes
    served: bool
    simulated_success: float
    simulated_reward: float


def next_homework(connection: Connection, line_id: int) -> Homework:
    queued = select(learning_queue).filter_by(policy_id=line_id).order_by(learning_queue.c.id)
    rows = connection.execute(queued.limit(BATCH)).all()
    episodes = load_episodes(connection, [row.dialogue_id for row in rows]) if rows else []
    return Homework([row.id for row in rows], episodes)


def learned_episodes(connection: Connection, line_id: int, most: int) -> Iterator[Episode]:
    """What a learner had in its replay before a restart: the newest, and all that were taught."""
    trained = select(dialogues.c.id, dialogues.c.ended_at).where(
        dialogues.c.policy_id == line_id, dialogues.c.trained
    )
    newest = trained.order_by(dialogues.c.ended_at.desc()).limit(most).subquery()
    taught = trained.where(dialogues.c.id.in_(select(lessons.c.dialogue_id)))
    ids = connection.scalars(union(select(newest), taught).order_by("ended_at")).all()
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
    served = select(policy_versions.c.weights).filter_by(policy_id=line_id, served=True)
    scored = served.where(policy_versions.c.simulated_reward.is_not(None))
    best = scored.order_by(policy_versions.c.simulated_reward.desc()).limit(1)
    return [*connection.scalars(served.filter_by(number=serving)), *connection.scalars(best)]


def publish(connection: Connection, line_id: int, release: Release, homework: Homework) -> None:
    """The version, the learner's state and the homework done change together or not at all."""
    line = update(policies).where(policies.c.id == line_id)
    in_turn = line.where(policies.c.latest_version == release.number - 1)
    newly_trained = connection.execute(
        update(dialogues)
        .where(dialogues.c.id.in_([episode.id for episode in homework.episodes]))
        .where(~dialogues.c.trained)
        .values(trained=True)
    ).rowcount
    trained = connection.scalar(
        in_turn.values(
            latest_version=release.number,
            serving_version=release.number if release.served else policies.c.serving_version,
            trained_dialogues=policies.c.trained_dialogues + newly_trained,
        ).returning(policies.c.trained_dialogues)
    )
    if trained is None:
        raise Superseded
    connection.execute(delete(learning_queue).where(learning_queue.c.id.in_(homework.queue_ids)))
    connection.execute(
        insert(policy_versions).values(
            policy_id=line_id,
            number=release.number,
            served=release.served,
            trained_dialogues=trained,
            simulated_success=release.simulated_success,
            simulated_reward=release.simulated_reward,
            created_at=time.time(),
            weights=release.weights,
        )
    )
    connection.execute(delete(checkpoints).filter_by(policy_id=line_id))
    connection.execute(insert(checkpoints).values(policy_id=line_id, state=release.checkpoint))
    notify(connection, BOARD)


def report_alive(connection: Connection, line_id: int) -> None:
    connection.execute(update(policies).filter_by(id=line_id).values(worker_seen_at=time.time()))
