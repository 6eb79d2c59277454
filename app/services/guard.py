"""Rolls an arm back when its live success falls significantly below that of earlier versions.

Versions come too fast to be judged one by one. So it looks for the version from which things
have been worse, with a likelihood-ratio test at each change of version.
"""

import math
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlalchemy import Connection, exists, func, select

from app.db.tables import dialogues, lessons, policy_versions
from app.services.changes import THE_SERVICE
from app.services.lessons import Source
from app.services.lines import Line, get_line
from app.services.releases import IN_GOOD_STANDING, roll_back
from app.services.transcripts import SUCCESS

LOOK_EVERY = 5  # Ratings.
DIALOGUES_WEIGHED = 1000
FEWEST_BEFORE = 20
EVIDENCE = 12.0  # The log of the likelihood ratio. It is high because we look again and again.
SMALLEST_FALL = 0.12
DOUBT = 4.0  # Any earlier change of version with this much less evidence may be the real one.
CROWD = 40  # Of this many ratings in a row, one participant may give only a few.
FEW_OF_CROWD = 4


class Fall(NamedTuple):
    since: int  # The first version under suspicion.
    before: float
    dialogues_before: int
    after: float
    dialogues_after: int


def fall_in(versions: ArrayLike, outcomes: ArrayLike) -> Fall | None:
    order = np.argsort(versions, kind="stable")
    numbers, wins = np.asarray(versions)[order], np.asarray(outcomes, np.float64)[order].cumsum()
    before = np.flatnonzero(np.diff(numbers)) + 1
    before = before[before >= FEWEST_BEFORE]
    if not len(before):
        return None
    after, wins_before = len(numbers) - before, wins[before - 1]
    earlier, later = wins_before / before, (wins[-1] - wins_before) / after
    evidence = _fit(earlier, before) + _fit(later, after) - _fit(wins[-1] / len(wins), len(wins))
    evidence[earlier - later < SMALLEST_FALL] = 0.0
    best = evidence.argmax()
    if evidence[best] < EVIDENCE:
        return None
    earliest = np.flatnonzero(evidence >= evidence[best] - DOUBT)[0]
    return Fall(
        int(numbers[before[earliest]]),
        float(earlier[best]),
        int(before[best]),
        float(later[best]),
        int(after[best]),
    )


def _fit(rate: ArrayLike, count: ArrayLike) -> NDArray[np.float64]:
    """The log-likelihood of this many outcomes at their own rate."""
    p = np.clip(np.asarray(rate, np.float64), 1e-12, 1 - 1e-12)
    return np.asarray(count, np.float64) * (p * np.log(p) + (1 - p) * np.log1p(-p))


def heard(sources: Sequence[str | None]) -> list[int]:
    """The places of the ratings that count, so that nobody can force a rollback alone."""
    voices = len(set(sources) - {None}) + sources.count(None)
    most = max(FEW_OF_CROWD, math.ceil(2 * CROWD / max(voices, 1)))
    places: list[int] = []
    latest: deque[str | None] = deque()
    counts: Counter[str | None] = Counter()
    for place, source in enumerate(sources):
        if source is None or counts[source] < most:
            places.append(place)
            latest.append(source)
            counts[source] += 1
            if len(latest) > CROWD:
                counts[latest.popleft()] -= 1
    return places


# A teacher who chose a reply may be why it went well, and their leaving is no fault of a version.
_HELPED = exists().where(
    lessons.c.dialogue_id == dialogues.c.id, lessons.c.source.in_((Source.LIVE, Source.TAKEOVER))
)


def find_fall(connection: Connection, line: Line, simulated: bool) -> Fall | None:
    if line.frozen or not line.guarded or not line.serving_version:
        return None
    version = dialogues.c.policy_version
    latest = (
        select(version, SUCCESS, dialogues.c.participant_id)
        .filter_by(policy_id=line.id, simulated=simulated, excluded=None)
        .where(dialogues.c.ended_at.is_not(None), SUCCESS.is_not(None), ~_HELPED)
        .where(*(~version.between(*span) for span in line.withdrawn or ()))
        .order_by(dialogues.c.ended_at.desc())
    )
    rows = connection.execute(latest.limit(DIALOGUES_WEIGHED)).all()[::-1]
    if len(rows) <= FEWEST_BEFORE:
        return None
    versions, outcomes, sources = zip(*rows, strict=True)
    places = heard(sources)
    return fall_in(np.take(versions, places), np.take(outcomes, places))


def roll_back_from(connection: Connection, line: Line, fall: Fall) -> None:
    now = get_line(connection, line.id, lock=True)
    if now.frozen or now.withdrawn != line.withdrawn:
        return  # An admin, or another process, got there first.
    earlier = select(func.max(policy_versions.c.number)).where(
        policy_versions.c.policy_id == line.id,
        policy_versions.c.number < fall.since,
        IN_GOOD_STANDING,
    )
    reason = (
        f"Success fell to {fall.after:.0%} over {fall.dialogues_after} rated dialogues, "
        f"from {fall.before:.0%} over {fall.dialogues_before} on earlier versions."
    )
    roll_back(connection, line.id, connection.scalar(earlier) or 0, THE_SERVICE, reason)
