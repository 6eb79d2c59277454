"""Rolls an arm back when its live success falls significantly below that of earlier versions.

Versions come too fast to be judged one by one. So it looks for the version from which things
have been worse, adding up the odds of a fall at each change of version (a Shiryaev-Roberts test).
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
from app.services.lines import IN_GOOD_STANDING, Line, get_line
from app.services.releases import roll_back
from app.services.transcripts import SUCCESS

LOOK_EVERY = 5  # Ratings.
DIALOGUES_WEIGHED = 1000
FEWEST_BEFORE = 20
RUINS = (0.68, 0.6, 0.35)  # What a ruined version's success might be, as a share of what it was.
EVIDENCE = 11.5  # The log of the odds. It is high because we look again and again.
LONGEST_GAP = 100
DOUBT = 4.0  # Any earlier change of version with this much less evidence may be the real one.
LUCKY_RUN = 40  # A ruined version may have begun with luck, so suspect this many dialogues more.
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
    numbers, wins = np.asarray(versions)[order], np.asarray(outcomes, np.int64)[order].cumsum()
    before = np.flatnonzero(np.diff(numbers)) + 1
    before = before[before >= FEWEST_BEFORE]
    if not len(before):
        return None
    after, won_before = len(numbers) - before, wins[before - 1]
    won_after = wins[-1] - won_before
    unchanged = _log_chance(wins[-1], len(wins)) - _log_chance(won_before, before)
    ruined = np.outer(RUINS, (won_before + 1) / (before + 2))
    fallen = won_after * np.log(ruined) + (after - won_after) * np.log1p(-ruined)
    # Where versions are few there are few chances of a false alarm, so each may count for more.
    chances = np.minimum(np.diff(before, prepend=0), LONGEST_GAP)
    evidence = np.logaddexp.reduce(fallen) - unchanged + np.log(chances / len(RUINS))
    if np.logaddexp.reduce(evidence) < EVIDENCE:
        return None
    best = evidence.argmax()
    plausible = before[evidence >= evidence[best] - DOUBT][0]
    earliest = np.searchsorted(before, plausible - LUCKY_RUN)
    return Fall(
        int(numbers[before[earliest]]),
        float(won_before[best] / before[best]),
        int(before[best]),
        float(won_after[best] / after[best]),
        int(after[best]),
    )


def _log_chance(wins: ArrayLike, count: ArrayLike) -> NDArray[np.float64]:
    """Of one run of outcomes, at a steady rate that could be anything."""
    won, total = np.asarray(wins), np.asarray(count)
    factorial = np.append(0.0, np.log(np.arange(1, total.max() + 2)).cumsum())
    return np.asarray(factorial[won] + factorial[total - won] - factorial[total + 1])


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
        .where(*(~version.between(first, last) for first, last in line.withdrawn or ()))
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
