"""Stored dialogues as the episodes that a learner consumes."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from app.db.tables import dialogues, lesson_of, lessons, turns
from app.services.records import mask_of, vector_of
from policy_core.episode import Chooser, Ending, Episode, Step

LAST_HEARD = func.coalesce(dialogues.c.ended_at, dialogues.c.active_at).label("last_heard")

_STEPS = (
    select(
        *turns.c["dialogue_id", "features", "mask", "action", "chooser"],
        *lessons.c["example", "critique"],
    )
    .outerjoin(lessons, lesson_of(turns))
    .order_by(turns.c.dialogue_id, turns.c.turn)
)


def load_episodes(connection: Connection, dialogue_ids: Sequence[str]) -> list[Episode]:
    """Those that are not excluded, in the order that they ended. An open one is as if cut off."""
    kept = select(dialogues).where(dialogues.c.id.in_(dialogue_ids), dialogues.c.excluded.is_(None))
    rows = connection.execute(kept.order_by(LAST_HEARD)).all()
    steps: defaultdict[str, list[Step]] = defaultdict(list)
    helped_in_writing = set()
    for turn in connection.execute(_STEPS.where(turns.c.dialogue_id.in_(dialogue_ids))):
        if turn.action is None:
            helped_in_writing.add(turn.dialogue_id)
            continue
        seen = vector_of(turn.features), mask_of(turn.mask)
        step = Step(*seen, turn.action, Chooser(turn.chooser), turn.example, turn.critique)
        steps[turn.dialogue_id].append(step)
    episodes = []
    for row in rows:
        episode = Episode(
            row.id,
            steps[row.id],
            Ending(row.ending or Ending.ABANDONED),
            policy_version=row.policy_version,
        )
        # Where a person wrote to the user, the result says little about the policy's actions.
        if row.id not in helped_in_writing:
            episode.rating = None if row.discounted else row.rating
            episode.verdict, episode.task_check = row.verdict, row.task_check
        episodes.append(episode)
    return episodes
