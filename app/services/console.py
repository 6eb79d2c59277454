"""One teacher's open console: it shows one request at a time, for as long as they are there."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

from app.db.database import Database
from app.services import accounts, seats
from app.services.accounts import STAFF, Member
from app.services.board import Board
from app.services.refusals import Unidentified
from app.services.requests import ANY_SEAT, Answer, Kind, Outcome, seat_topic
from app.services.views import turn_view

PING_SECONDS = 2.0
LOOK_SECONDS = 0.25
MISSES_BEFORE_AWAY = 2

Frame = dict[str, Any]


class Console:
    def __init__(
        self,
        database: Database,
        board: Board,
        member: Member,
        send: Callable[[Frame], Awaitable[None]],
    ) -> None:
        self._database = database
        self._board = board
        self._member = member
        self._send = send
        self._seat = secrets.token_hex(12)
        self._busy = asyncio.Lock()
        self._heard_at = time.time()
        self._shown: int | None = None
        self._shown_kind = Kind.EXAMPLE
        self._shown_fairly = False  # With enough time left that missing it says something.
        self._misses = 0
        self._status: Frame = {}

    async def open(self, on_duty: bool, earlier_seat: str | None) -> None:
        await self._change(seats.sit, self._member.id, on_duty, earlier_seat)

    @property
    def is_holding(self) -> bool:
        return self._status.get("holding") is not None

    async def close(self, may_return: bool) -> None:
        await self._database.write(seats.leave, self._seat, may_return)

    def hear(self) -> None:
        """Any frame from the teacher's side shows that it is still there."""
        self._heard_at = time.time()

    async def keep_lease(self) -> None:
        """Runs until the login is revoked."""
        with self._database.signals.listen(STAFF) as listener:
            while await self._database.read(accounts.login_stands, self._member.login_id):
                await self._send({"type": "ping"})
                await listener.wait(PING_SECONDS)
                await self._database.write(seats.renew, self._seat, self._heard_at)
        raise Unidentified("signed_out", "You have been signed out.")

    async def follow_requests(self) -> None:
        """Runs until another socket inherits the seat."""
        with self._database.signals.listen(ANY_SEAT, seat_topic(self._seat)) as listener:
            while await self._update():
                await listener.wait(LOOK_SECONDS)

    async def set_duty(self, on_duty: bool) -> None:
        self._misses = 0
        await self._change(seats.set_duty, on_duty)

    async def take_over(self, dialogue_id: str, once: bool) -> None:
        await self._change(seats.take_over, dialogue_id, once)
        if self._shown_kind is not Kind.TAKEOVER:
            self._shown = None  # If its request is still here, send it with its new deadline.
            await self._update()

    async def hand_back(self) -> None:
        await self._change(seats.hand_back)

    async def answer(self, request_id: int, answer: Answer) -> None:
        self._misses = 0
        async with self._busy:
            lesson = await self._database.write(
                seats.answer_request, self._seat, self._member.id, request_id, answer
            )
            if self._shown == request_id:
                self._shown = None
            await self._send({"type": "accepted", "request": request_id, "lesson": lesson})
        await self._update()

    async def _change(self, work: Callable[..., None], *arguments: object) -> None:
        await self._database.write(work, self._seat, *arguments)
        await self._board.refresh()
        await self._update()

    async def _update(self) -> bool:
        """Bring the teacher's screen into line with the store. False once the seat is gone."""
        async with self._busy:
            while desk := await self._database.read(seats.look, self._seat, self._shown):
                current = desk.request["id"] if desk.request else None
                if self._shown is not None and self._shown != current:
                    await self._withdraw(self._shown)
                elif desk.held_has_ended:
                    await self._database.write(seats.hand_back, self._seat)
                elif desk.could_claim and time.time() - self._heard_at < seats.LEASE_SECONDS:
                    await self._database.write(seats.claim, self._seat)
                    self._database.signals.wake(seat_topic(self._seat))
                    return True
                else:
                    await self._send_status(desk)
                    await self._show(desk)
                    return True
            return False

    async def _show(self, desk: seats.Desk) -> None:
        request, dialogue = desk.request, desk.dialogue
        if request is None or dialogue is None:
            return
        pipeline = await self._board.pipeline(dialogue["domain_id"], dialogue["policy_id"])
        seconds_left = request["deadline"] - time.time()
        self._shown, self._shown_kind = request["id"], Kind(request["kind"])
        self._shown_fairly = seconds_left > (request["deadline"] - request["created_at"]) / 2
        frame = {"type": "request", "id": request["id"], "kind": request["kind"]}
        view = turn_view(pipeline, dialogue, desk.earlier_turns, request)
        await self._send(frame | {"seconds_left": seconds_left} | view)

    async def _withdraw(self, request_id: int) -> None:
        self._shown = None
        reason = await self._database.read(seats.why_closed, request_id, self._seat)
        frame = {"type": "closed", "request": request_id, "reason": reason}
        await self._send(frame | {"detail": seats.CLOSED_BECAUSE[reason]})
        if reason != Outcome.EXPIRED or not self._shown_fairly:
            return
        self._misses += 1
        if self._misses >= MISSES_BEFORE_AWAY or self._shown_kind is Kind.TAKEOVER:
            await self._database.write(seats.hand_back, self._seat)
            await self._database.write(seats.set_duty, self._seat, False)
            await self._board.refresh()
            detail = "You were set away, so that users don't wait for an empty chair."
            await self._send({"type": "set_away", "detail": detail})

    async def _send_status(self, desk: seats.Desk) -> None:
        taught = [line for line in self._board.lines.values() if line.teaching.heuristic]
        status = {
            "type": "status",
            "seat": self._seat,
            "on_duty": desk.on_duty,
            "holding": desk.holding,
            "teachers_on_duty": self._board.teachers_on_duty,
            "budget": sum(line.budget for line in taught),
            "budget_used": sum(line.budget_used for line in taught),
            "policy_version": self._board.version,
        }
        if status != self._status:
            self._status = status
            await self._send(status)
