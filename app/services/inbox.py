"""Words that were poorly understood, and teachers' corrections of them."""

import time
from collections.abc import Callable
from itertools import islice

from sqlalchemy import Connection, delete, func, insert, select, update

from app.db.tables import corrections, dialogues, staff, turns
from app.services.lessons import get_turn
from app.services.records import acts_of, hypotheses_of
from app.services.refusals import Invalid, NotFound
from app.services.validation import check_user_acts
from app.services.views import View
from policy_core.acts import DONTCARE, Act, Acts, Hypothesis
from policy_core.domain.model import Domain
from policy_core.tracking.moves import WELCOME

CLEAR = 0.6
LONGEST_KEY = 200
LISTED = 50
RECENT = 5000
GOING_LIVE_SECONDS = 60


def unclear_words(text: str | None, hypotheses: list[Hypothesis]) -> str | None:
    """The key that groups a poorly understood utterance with its repeats. None if it was clear."""
    if text is None:
        return None
    if hypotheses:
        acts, score = hypotheses[0]
        if score >= CLEAR and _wholly_understood(acts):
            return None
    return _fold(text) or None


def _wholly_understood(acts: Acts) -> bool:
    return bool(acts) and all(act.act != "null" for act in acts)


def _fold(text: str) -> str:
    return " ".join(text.casefold().split()).strip(".!? ")[:LONGEST_KEY]


def list_unclear(connection: Connection, line_ids: list[int], signature: str) -> list[View]:
    """The most often said first. Corrected words return if they are still unclear later."""
    waiting = turns.c.unclear.is_not(None) & turns.c.policy_id.in_(line_ids)
    recent = select(*turns.c["id", "unclear", "created_at"]).where(waiting)
    latest = recent.order_by(turns.c.id.desc()).limit(RECENT).subquery()
    newest, times = func.max(latest.c.id), func.count()
    groups = select(newest, times, latest.c.unclear, func.max(latest.c.created_at))
    ranked = groups.group_by(latest.c.unclear).order_by(times.desc(), newest.desc())
    is_fixed = _fixed_by_corrections(connection, signature)
    unfixed = (
        (turn_id, count)
        for turn_id, count, words, said_at in connection.execute(ranked).all()
        if not is_fixed(words, said_at)
    )
    listed = dict(islice(unfixed, LISTED))
    before = turns.alias("before")
    rows = connection.execute(
        select(*turns.c["id", "dialogue_id", "turn", "text", "heard"])
        .add_columns(func.coalesce(before.c.reply, dialogues.c.welcome).label("after"))
        .join_from(turns, dialogues)
        .outerjoin(
            before,
            (before.c.dialogue_id == turns.c.dialogue_id) & (before.c.turn == turns.c.turn - 1),
        )
        .where(turns.c.id.in_(listed))
    )
    return [
        {
            "dialogue": row.dialogue_id,
            "turn": row.turn,
            "text": row.text,
            "times": listed[row.id],
            "after": row.after,
            "guesses": [
                [act._asdict() for act in acts]
                for acts, _ in hypotheses_of(row.heard)
                if _wholly_understood(acts)
            ][:3],
        }
        for row in sorted(rows, key=lambda row: (listed[row.id], row.id), reverse=True)
    ]


def _fixed_by_corrections(connection: Connection, signature: str) -> Callable[[str, float], bool]:
    """Tells whether words said at some time have been corrected since."""
    utterances: dict[str, float] = {}
    synonyms: dict[str, float] = {}
    fixes = select(
        corrections.c.text, corrections.c.created_at, corrections.c.system_acts.is_(None)
    )
    oldest_first = fixes.filter_by(signature=signature).order_by(corrections.c.created_at)
    for text, made_at, is_synonym in connection.execute(oldest_first):
        (synonyms if is_synonym else utterances)[_fold(text)] = made_at + GOING_LIVE_SECONDS

    def is_fixed(words: str, said_at: float) -> bool:
        return said_at < utterances.get(words, 0) or any(
            said_at < live_at and phrase in words for phrase, live_at in synonyms.items()
        )

    return is_fixed


def vocabulary(domain: Domain) -> View:
    """What a meaning can be made of."""
    return {
        "slots": [
            {
                "slot": name,
                "label": slot.label,
                "values": [
                    {"value": value, "words": domain.spoken(name, value)}
                    for value in ((*slot.values, DONTCARE) if name in domain.search_slots else ())
                ],
            }
            for name, slot in domain.slots.items()
        ]
    }


def correct(
    connection: Connection, domain: Domain, staff_id: int, dialogue_id: str, number: int, acts: Acts
) -> int:
    """Say what one utterance meant. It replaces an earlier correction of the same words there."""
    check_user_acts(domain, acts)
    text = _words(connection, dialogue_id, number)
    context = _context(connection, dialogue_id, number)
    return _add(connection, domain, staff_id, text, context, acts, dialogue_id)


def add_synonym(
    connection: Connection, domain: Domain, staff_id: int, phrase: str, slot: str, value: str
) -> int:
    acts = (Act("inform", slot, value),)
    check_user_acts(domain, acts)
    if slot not in domain.search_slots or not any(character.isalnum() for character in phrase):
        raise Invalid("bad_synonym", "A synonym is some words that mean a value of a search slot.")
    return _add(connection, domain, staff_id, phrase, None, acts)


def dismiss(connection: Connection, dialogue_id: str, number: int) -> None:
    """Take an utterance and its repeats out of the inbox."""
    key = _fold(_words(connection, dialogue_id, number))
    connection.execute(update(turns).filter_by(unclear=key).values(unclear=None))


def _words(connection: Connection, dialogue_id: str, number: int) -> str:
    text = get_turn(connection, dialogue_id, number)["text"]
    if text is None:
        raise NotFound("no_words", "That turn came as acts, so it has no words.")
    return str(text)


def list_corrections(connection: Connection, signature: str) -> list[View]:
    query = (
        select(corrections, staff.c.name).join(staff).where(corrections.c.signature == signature)
    )
    return [
        {
            "id": row.id,
            "text": row.text,
            "synonym": row.system_acts is None,
            "acts": [act._asdict() for act in acts_of(row.acts)],
            "teacher": row.name,
        }
        for row in connection.execute(query.order_by(corrections.c.id.desc()).limit(LISTED))
    ]


def undo_correction(connection: Connection, correction_id: int) -> None:
    if not connection.execute(delete(corrections).filter_by(id=correction_id)).rowcount:
        raise NotFound("no_such_correction", "That correction is already undone.")


def corrections_stamp(connection: Connection, signature: str) -> str:
    """Changes whenever the corrections do, as their ids are never used twice."""
    summary = select(func.count(), func.max(corrections.c.id)).where(
        corrections.c.signature == signature
    )
    count, newest = connection.execute(summary).one()
    return f"{count}:{newest}" if count else ""


def _add(
    connection: Connection,
    domain: Domain,
    staff_id: int,
    text: str,
    context: Acts | None,
    acts: Acts,
    dialogue_id: str | None = None,
) -> int:
    for row in connection.execute(select(corrections).filter_by(signature=domain.signature)).all():
        earlier = None if row.system_acts is None else acts_of(row.system_acts)
        if earlier == context and _fold(row.text) == _fold(text):
            undo_correction(connection, row.id)
    added = insert(corrections).values(
        signature=domain.signature,
        staff_id=staff_id,
        text=text,
        system_acts=context,
        acts=acts,
        dialogue_id=dialogue_id,
        created_at=time.time(),
    )
    correction_id: int = connection.execute(added.returning(corrections.c.id)).scalar_one()
    return correction_id


def _context(connection: Connection, dialogue_id: str, number: int) -> Acts:
    """What the system had just said."""
    if number == 1:
        return WELCOME.acts
    return acts_of(get_turn(connection, dialogue_id, number - 1)["reply_acts"])
