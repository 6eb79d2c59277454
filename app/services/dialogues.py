"""Holding a dialogue. Every channel comes through here, and a reply is stored before it is sent."""

import asyncio
import hmac
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, RowMapping
from sqlalchemy.exc import SQLAlchemyError

from app.db import tables
from app.db.database import Database
from app.services import participants, records, transcripts
from app.services.arms import draw_arm
from app.services.board import Board
from app.services.inbox import unclear_words
from app.services.instruments import TURN_SECONDS
from app.services.load import Load
from app.services.records import Utterance
from app.services.refusals import Conflict, Forbidden, OurFault, Refusal
from app.services.requests import Answer, Kind, open_request, wait_for_answer
from app.services.shelves import Recent
from app.services.tokens import new_token, token_hash
from app.services.validation import check_user_acts
from app.services.waves import Waves
from policy_core.episode import Ending
from policy_core.tracking.belief import Belief
from policy_core.tracking.moves import WELCOME
from policy_core.turn import Pending, Pipeline

DIALOGUES_IN_MEMORY = 10_000
SECONDS_IN_MEMORY = 300.0  # Most people leave by closing the tab.
MOST_TURNS_IN_TAKEOVER = 100

Reply = dict[str, Any]
OnWait = Callable[[Reply], Awaitable[None]]

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Dialogue:
    """A dialogue as this process last saw it. The store has the last word, at each write."""

    id: str
    token_hash: str
    line_id: int
    version: int
    domain_id: int
    belief: Belief
    ended: bool = False
    has_request: bool = False  # Its next turn was put to a teacher by another process.
    answered_at: float = field(default_factory=time.monotonic)

    @classmethod
    def of(cls, row: records.Record, belief: Belief) -> "Dialogue":
        line = row["policy_id"], row["policy_version"], row["domain_id"]
        return cls(row["id"], row["token_hash"], *line, belief)

    def awaits(self, number: int) -> bool:
        return not self.ended and number == self.belief.turn + 1


@dataclass(slots=True)
class _TurnUnderWay:
    number: int
    task: asyncio.Task[Reply] = field(init=False)
    # Resolves to a notice for the user if the turn comes to wait for a teacher, else to None.
    waiting: asyncio.Future[Reply | None] = field(default_factory=asyncio.Future)


class Dialogues:
    def __init__(self, database: Database, board: Board, load: Load) -> None:
        self._database = database
        self._board = board
        self._load_gauge = load
        self.ratings = 0  # Taken by this process.
        self._recent = Recent[Dialogue](DIALOGUES_IN_MEMORY, SECONDS_IN_MEMORY)
        self._waves = Waves()
        self._under_way: dict[str, _TurnUnderWay] = {}

    async def start(
        self,
        simulated: bool = False,
        participant_id: str | None = None,
        line_id: int | None = None,
        also: Callable[[Connection, str], None] | None = None,
    ) -> Reply:
        """A new dialogue: on the arm named, or else the participant's, or else a random one.

        `also(connection, dialogue_id)` runs in the transaction that stores it, and may refuse.
        """
        self._load_gauge.check_room()
        await self._waves.wait_if_forming()
        board = self._board
        if line_id is not None and line_id not in board.lines:
            await board.refresh()
            if line_id not in board.lines:
                raise Conflict("arm_out_of_service", "That arm is no longer in service.")
        lines, versions = board.lines, board.versions
        line = draw_arm(lines.values()) if line_id is None else lines[line_id]
        pipeline = await board.pipeline(line.domain_id, line.id)
        now, token, welcome = time.time(), new_token(), pipeline.welcome()
        record: dict[str, Any] = {
            "id": transcripts.id_prefix(now) + secrets.token_hex(6),
            "token_hash": token_hash(token),
            "policy_id": line.id,
            "policy_version": versions[line.id],
            "domain_id": line.domain_id,
            "simulated": simulated,
            "welcome": welcome,
            "started_at": now,
            "active_at": now,
        }

        def store(connection: Connection) -> dict[str, Any]:
            stored = record
            if participant_id is not None:
                public = [arm.id for arm in lines.values() if arm.weight and line_id is None]
                arm, excluded = participants.enrol(connection, participant_id, line.id, public)
                stored = record | {"policy_id": arm, "policy_version": versions[arm]}
                stored |= {"participant_id": participant_id, "excluded": excluded}
            transcripts.add_dialogues(connection, [stored])
            if also is not None:
                also(connection, stored["id"])
            return stored

        if participant_id is None and also is None:
            await self._database.write_batched(transcripts.add_dialogues, record)
        else:
            record = await self._database.write(store)
        pipeline = await board.pipeline(line.domain_id, record["policy_id"])
        self._recent.put(record["id"], Dialogue.of(record, pipeline.opening))
        return {
            "id": record["id"],
            "token": token,
            "reply": records.reply_of(welcome, WELCOME.acts),
            "policy_version": record["policy_version"],
            "participant_id": participant_id,
        }

    async def admit(self, dialogue_id: str, token: str) -> None:
        """The other methods take it that the caller has been admitted."""
        dialogue = await self._get(dialogue_id)
        if not hmac.compare_digest(dialogue.token_hash, token_hash(token)):
            raise Forbidden("wrong_token", "That token does not belong to this dialogue.")

    async def describe(self, dialogue_id: str, after: int = 0) -> Reply:
        dialogue, turns = await self._database.read(_with_turns, dialogue_id, after)
        domain = (await self._board.pipeline(dialogue["domain_id"])).domain
        return {
            "id": dialogue_id,
            "welcome": dialogue["welcome"],
            "turns": [records.answer_of(turn, domain) for turn in turns],
            "feedback": dialogue["rating"],
            "ended": dialogue["ending"] is not None,
            "ending": dialogue["ending"],
            "policy_version": dialogue["policy_version"],
        }

    async def rate(self, dialogue_id: str, success: bool) -> None:
        await self._waves.wait_if_forming()
        await self._database.write(transcripts.rate, dialogue_id, success)
        self._recent.drop(dialogue_id)
        self.ratings += 1

    async def take_turn(
        self, dialogue_id: str, number: int, utterance: Utterance, on_wait: OnWait | None = None
    ) -> Reply:
        """The answer to a turn. The same number again gives the same answer."""
        turn = self._under_way.get(dialogue_id)
        if turn is not None and turn.number != number:
            if number > turn.number and not turn.waiting.done():
                await asyncio.wait([turn.waiting])
            if not turn.task.done():
                stored = await self._database.read(transcripts.get_dialogue, dialogue_id)
                if number < turn.number or number != stored["turns"] + 1:
                    return await self._stored_answer(dialogue_id, number)
                await asyncio.wait([turn.task])  # Another process has finished that one first.
            return await self.take_turn(dialogue_id, number, utterance, on_wait)
        if turn is None:
            # A task of its own, so that the turn is finished even if its socket is lost.
            turn = self._under_way[dialogue_id] = _TurnUnderWay(number)
            turn.task = asyncio.create_task(self._run(dialogue_id, turn, utterance))
        if on_wait is not None and (notice := await asyncio.shield(turn.waiting)):
            await on_wait(notice)
        return await asyncio.shield(turn.task)

    async def _run(self, dialogue_id: str, turn: _TurnUnderWay, utterance: Utterance) -> Reply:
        began = time.perf_counter()
        try:
            dialogue = await self._get(dialogue_id)
            await self._waves.wait_with_turn(dialogue.answered_at)
            if not dialogue.awaits(turn.number):
                dialogue = await self._load(dialogue_id)  # Another process may have moved it on.
            while dialogue.awaits(turn.number):
                with suppress(transcripts.Overtaken):
                    return await self._answer(dialogue, turn, utterance)
                dialogue = await self._load(dialogue_id)
            return await self._stored_answer(dialogue_id, turn.number)
        except (Refusal, SQLAlchemyError, OSError):
            raise
        except Exception:
            log.exception("Turn %d of dialogue %s failed.", turn.number, dialogue_id)
            self._recent.drop(dialogue_id)
            this = tables.dialogues.c.id == dialogue_id
            await self._database.write(transcripts.end_dialogues, this, Ending.OUR_FAULT)
            raise OurFault("our_fault", "Something went wrong on our side. Sorry.") from None
        finally:
            del self._under_way[dialogue_id]
            if not turn.waiting.done():
                turn.waiting.set_result(None)
                TURN_SECONDS.observe(time.perf_counter() - began)

    async def _answer(self, dialogue: Dialogue, turn: _TurnUnderWay, utterance: Utterance) -> Reply:
        board = self._board
        pipeline = await board.pipeline(dialogue.domain_id, dialogue.line_id)
        policy = await board.policy(dialogue.line_id, dialogue.version, pipeline)
        triggers = await board.triggers(dialogue.line_id)
        if utterance.hypotheses is None:
            hypotheses = pipeline.understand(dialogue.belief, utterance.transcripts or ())
        else:
            hypotheses = utterance.hypotheses
            check_user_acts(pipeline.domain, (act for acts, _ in hypotheses for act in acts))
        pending = pipeline.begin(dialogue.belief, hypotheses, policy, triggers)
        record = records.decision_record(dialogue.id, dialogue.line_id, utterance, pending)

        answer = Answer()
        if request := await self._ask_teacher(dialogue, record, utterance.longest_wait):
            record = {column: request[column] for column in record}
            pending = records.pending_of(record, pipeline)
            if request["kind"] != Kind.CRITIQUE:
                notice = {"turn": turn.number, "taken_over": request["kind"] == Kind.TAKEOVER}
                turn.waiting.set_result(notice | {"seconds": request["deadline"] - time.time()})
                answer = await wait_for_answer(self._database, board, request)

        belief, ending = speak(pipeline, pending, answer, record)
        if answer.taken_over and ending is not Ending.GOODBYE:
            # The turn limit is for the bot. A person who is helping isn't cut off by it.
            ending = Ending.TURN_LIMIT if turn.number >= MOST_TURNS_IN_TAKEOVER else None
        record["ended"] = ending is not None
        record["unclear"] = unclear_words(record["text"], pending.hypotheses)
        reply = records.answer_of(record, pipeline.domain)
        new = transcripts.NewTurn(record, ending, request is not None, answer.advice is not None)
        await self._database.write_batched(transcripts.add_turns, new)
        dialogue.belief, dialogue.ended, dialogue.has_request = belief, ending is not None, False
        dialogue.answered_at = time.monotonic()
        return reply

    async def _ask_teacher(
        self, dialogue: Dialogue, record: Reply, longest_wait: float | None
    ) -> RowMapping | None:
        board = self._board
        wanted = record["reasons"] and board.teachers_on_duty
        line = board.lines.get(dialogue.line_id)
        affordable = line is None or line.budget_used < line.budget
        if (wanted and affordable) or dialogue.has_request or dialogue.id in board.held:
            request = await self._database.write(open_request, record, longest_wait)
            dialogue.has_request = request is not None
            return request
        return None

    async def _stored_answer(self, dialogue_id: str, number: int) -> Reply:
        dialogue, turns = await self._database.read(_with_turns, dialogue_id, number - 1)
        if turns:
            pipeline = await self._board.pipeline(dialogue["domain_id"])
            return records.answer_of(turns[0], pipeline.domain)
        if dialogue["ending"] is not None:
            raise Conflict("ended", "This dialogue has ended. Start a new one.")
        raise Conflict(
            "out_of_order", f"The next turn is {dialogue['turns'] + 1}, but this is {number}."
        )

    async def _get(self, dialogue_id: str) -> Dialogue:
        return self._recent.get(dialogue_id) or await self._load(dialogue_id)

    async def _load(self, dialogue_id: str) -> Dialogue:
        row, last_turn = await self._database.read(_resume, dialogue_id)
        pipeline = await self._board.pipeline(row["domain_id"], row["policy_id"])
        belief = records.belief_after(last_turn, pipeline.domain) if last_turn else pipeline.opening
        dialogue = Dialogue.of(row, belief)
        dialogue.ended = row["ending"] is not None
        dialogue.has_request = row["asked_at_turn"] > row["turns"]
        self._recent.put(dialogue_id, dialogue)
        return dialogue


def speak(
    pipeline: Pipeline, pending: Pending, answer: Answer, record: dict[str, Any]
) -> tuple[Belief, Ending | None]:
    """Finish the turn, and fill in the reply's half of its record."""
    if answer.written_reply is not None:
        record.update(
            action=None,
            chooser=records.PERSON,
            reply=answer.written_reply,
            reply_acts=(),
            reply_row=None,
        )
        return records.after_person(pending.observation.situation.belief), None
    outcome = pipeline.finish(pending, answer.advice)
    record.update(
        action=int(outcome.step.action),
        chooser=outcome.step.chooser.value,
        reply=outcome.text,
        reply_acts=outcome.move.acts,
        reply_row=outcome.move.row,
    )
    return outcome.belief, outcome.ending


def _with_turns(
    connection: Connection, dialogue_id: str, after: int
) -> tuple[RowMapping, list[RowMapping]]:
    dialogue = transcripts.get_dialogue(connection, dialogue_id)
    if dialogue["turns"] <= after:
        return dialogue, []
    return dialogue, transcripts.get_turns(connection, dialogue_id, after)


def _resume(connection: Connection, dialogue_id: str) -> tuple[RowMapping, RowMapping | None]:
    dialogue = transcripts.get_dialogue(connection, dialogue_id)
    latest = transcripts.get_turns(connection, dialogue_id, dialogue["turns"] - 1)
    return dialogue, latest[0] if latest else None
