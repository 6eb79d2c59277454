"""Which ratings the learner believes, so that no one participant decides what it learns.

A rating that a teacher or a task card has checked is always left alone.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from enum import StrEnum
from statistics import median
from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update

from app.db.store import Store
from app.db.tables import dialogues, learning_queue

RATINGS_WEIGHED = 4000
ALLOWANCE = 15  # Ratings that anyone may give.
LARGEST_SHARE = 0.05  # Of what all the others gave.
TIMES_TYPICAL = 2
CONTEMPORARIES = 250
FEWEST_TO_JUDGE = 8
CONTRARY_ODDS = math.log(10_000)


class Discount(StrEnum):
    TOO_MANY = "too_many"
    CONTRARY = "contrary"


class Rating(NamedTuple):
    source: str  # The participant, or the dialogue itself if it has none.
    success: bool
    ending: str


def discounts(ratings: Sequence[Rating]) -> list[Discount | None]:
    """For each rating, oldest first, why it should not be believed."""
    counts = Counter(rating.source for rating in ratings)
    quotas = _quotas(counts)
    weights = {source: quotas[source] / counts[source] for source in quotas}
    contrary = _contrary(ratings, counts, weights)
    seen: Counter[str] = Counter()
    found: list[Discount | None] = []
    for source, _, _ in ratings:
        seen[source] += 1
        if source in contrary:
            found.append(Discount.CONTRARY)
        elif source in quotas and seen[source] > quotas[source]:
            found.append(Discount.TOO_MANY)
        else:
            found.append(None)
    return found


def _quotas(counts: Counter[str]) -> dict[str, float]:
    """For those who gave more than their share. Somebody alone drowns out nobody."""
    total, quotas = counts.total(), {}
    ranked = sorted(counts.values())
    for source, count in counts.items():
        if count > ALLOWANCE and total - count > ALLOWANCE:
            place = ranked.index(count)
            typical = median(ranked[:place] + ranked[place + 1 :])
            quota = max(ALLOWANCE, TIMES_TYPICAL * typical, LARGEST_SHARE * (total - count))
            if count > quota:
                quotas[source] = quota
    return quotas


def _contrary(
    ratings: Sequence[Rating], counts: Counter[str], weights: dict[str, float]
) -> set[str]:
    """Those who say the opposite of what most say of dialogues that ended alike, at that time."""
    stretches = max(1, len(ratings) // CONTEMPORARIES)
    groups = [(n * stretches // len(ratings), rating.ending) for n, rating in enumerate(ratings)]
    votes: defaultdict[tuple[int, str], list[float]] = defaultdict(lambda: [1.0, 1.0])
    for group, (source, success, _) in zip(groups, ratings, strict=True):
        votes[group][success] += weights.get(source, 1.0)
    odds: defaultdict[str, float] = defaultdict(float)
    for group, (source, success, _) in zip(groups, ratings, strict=True):
        if counts[source] >= FEWEST_TO_JUDGE:
            odds[source] += math.log(votes[group][not success] / votes[group][success])
    return {source for source, against in odds.items() if against > CONTRARY_ODDS}


def weigh_raters(store: Store, line_id: int, in_hand: Collection[str]) -> None:
    """Mark the ratings not to be believed, and queue again any learned under another mark."""
    with store.read() as connection:
        changed = _changed_marks(connection, line_id, in_hand)
    if not changed:
        return
    with store.write() as connection:
        for dialogue_id, mark in sorted(changed.items()):
            marked = update(dialogues).filter_by(id=dialogue_id).values(discounted=mark)
            if connection.execute(marked).rowcount and dialogue_id not in in_hand:
                again = insert(learning_queue).values(dialogue_id=dialogue_id, policy_id=line_id)
                connection.execute(again)


def _changed_marks(
    connection: Connection, line_id: int, in_hand: Collection[str]
) -> dict[str, str | None]:
    named = select(dialogues.c.id).where(
        dialogues.c.id.in_(in_hand), dialogues.c.participant_id.is_not(None)
    )
    if connection.scalar(named.limit(1)) is None:
        return {}
    latest = (
        select(*dialogues.c["id", "participant_id", "rating", "ending", "discounted"])
        .filter_by(policy_id=line_id, excluded=None, verdict=None, task_check=None)
        .where(dialogues.c.ended_at.is_not(None), dialogues.c.rating.is_not(None))
        .order_by(dialogues.c.ended_at.desc())
    )
    rows = connection.execute(latest.limit(RATINGS_WEIGHED)).all()[::-1]
    marks = discounts(
        [Rating(row.participant_id or row.id, row.rating, row.ending) for row in rows]
    )
    return {
        row.id: mark and mark.value
        for row, mark in zip(rows, marks, strict=True)
        if row.discounted != mark
    }
