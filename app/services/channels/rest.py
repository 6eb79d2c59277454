"""A channel in the shape of Rasa's: a sender's messages, with no turn numbers and no tokens."""

import asyncio
import hmac
import time
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from sqlalchemy import Connection, RowMapping, delete, insert, select
from sqlalchemy.exc import IntegrityError

from app.db.channel_tables import channel_keys
from app.db.tables import dialogues
from app.services import changes
from app.services.channels import sessions
from app.services.channels.voice import yes_or_no
from app.services.participants import id_for_token
from app.services.records import Utterance
from app.services.refusals import Conflict, NotFound, Unidentified
from app.services.runtime import Runtime
from app.services.tokens import new_token, token_hash
from app.services.transcripts import end_dialogues
from policy_core.acts import Transcript
from policy_core.episode import Ending

Message = dict[str, Any]

RESTARTS = ("/restart", "/session_start", "/start", "/greet", "/get_started")
RATINGS = {"/affirm": True, "/deny": False}
LONGEST_WAIT = 10.0  # For a teacher. Connectors give up on a slow answer.
_ASK = {
    "text": sessions.RATING_QUESTION,
    "buttons": [{"title": "Yes", "payload": "/affirm"}, {"title": "No", "payload": "/deny"}],
}

_speaking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


def issue_key(connection: Connection, label: str, actor: changes.Actor) -> str:
    key = new_token()
    row = {"token_hash": token_hash(key), "label": label, "created_at": time.time()}
    connection.execute(insert(channel_keys).values(row))
    changes.record(connection, actor, f"Issued the channel key “{label}”.")
    return key


def revoke_key(connection: Connection, key_id: int, actor: changes.Actor) -> None:
    gone = delete(channel_keys).filter_by(id=key_id).returning(channel_keys.c.label)
    if (label := connection.scalar(gone)) is None:
        raise NotFound("no_such_key", "There is no such key.")
    changes.record(connection, actor, f"Revoked the channel key “{label}”.")


def list_keys(connection: Connection) -> list[RowMapping]:
    keys = select(*channel_keys.c["id", "label", "created_at"]).order_by(channel_keys.c.id)
    return list(connection.execute(keys).mappings())


def check_key(connection: Connection, key: str) -> None:
    if not connection.scalar(select(channel_keys.c.id).filter_by(token_hash=token_hash(key))):
        raise Unidentified("bad_key", "Send a channel key, which an admin issues under Channels.")


async def answer(runtime: Runtime, key: str, sender: str, text: str) -> list[Message]:
    # Keyed, so that the store doesn't tell who the sender was and no connector can be another's.
    secret = hmac.new(key.encode(), sender.encode(), "sha256").hexdigest()
    async with _speaking.setdefault(secret, asyncio.Lock()):
        return await _answer(runtime, secret, text.strip())


async def _answer(runtime: Runtime, secret: str, text: str) -> list[Message]:
    session, database = token_hash(f"rest/{secret}"), runtime.database
    dialogue = await database.read(sessions.find, session)
    over = dialogue is None or dialogue["ending"] is not None
    rating = RATINGS.get(text, yes_or_no(text))
    asked = dialogue is not None and over and dialogue["ending"] != Ending.ABANDONED
    if dialogue is not None and asked and rating is not None:
        try:
            await runtime.dialogues.rate(dialogue["id"], rating)
        except Conflict:
            return [{"text": "You have already rated that chat, and your first answer stands."}]
        return [{"text": sessions.THANKS}]
    if text in RATINGS and (dialogue is None or over or not dialogue["turns"]):
        return [{"text": "That question was about an earlier chat, which is closed now."}]
    if dialogue is None or over or text in RESTARTS:
        await runtime.new_dialogues.count(session)
        old = None if dialogue is None else dialogue["id"]
        if not over:
            await database.write(end_dialogues, dialogues.c.id == old, Ending.USER_LEFT)
        with suppress(IntegrityError):  # Another process has just begun one for them.
            also = partial(sessions.attach, session=session, old=old)
            simulated = runtime.settings.simulated_users
            await runtime.dialogues.start(simulated, id_for_token(secret), also=also)
        dialogue = await database.read(sessions.find, session)
        assert dialogue is not None
        if text in RESTARTS:
            return [{"text": dialogue["welcome"]}]
    words = {True: "yes", False: "no"}[RATINGS[text]] if text in RATINGS else text
    utterance = Utterance([Transcript(words)], longest_wait=LONGEST_WAIT)
    reply = await runtime.dialogues.take_turn(dialogue["id"], dialogue["turns"] + 1, utterance)
    if reply["text"] != words:
        raise Conflict("overtaken", "Another message from this sender came first. Send it again.")
    return [{"text": reply["reply"]["text"]}, *[_ASK] * reply["ended"]]
