"""A phone call, step by step. Each step can be repeated, as a webhook that is retried will do."""

import asyncio
import hmac
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import RowMapping
from sqlalchemy.exc import IntegrityError

from app.db.tables import dialogues
from app.services.channels import sessions
from app.services.channels.voice import yes_or_no
from app.services.participants import id_for_token
from app.services.records import Utterance
from app.services.refusals import Conflict, NotFound, Refusal
from app.services.runtime import Runtime
from app.services.studies.visits import CODE_DIGITS, start_by_code
from app.services.tokens import token_hash
from app.services.transcripts import end_dialogues
from policy_core.acts import Transcript
from policy_core.episode import Ending

# Twilio drops a call whose webhook takes 15 s.
TEACHER_SECONDS = 8.0
ANSWER_SECONDS = 11.0
MOST_TRIES = 3

NOTICE = "You are talking to a bot. What you say is stored as text, and staff may read it or help."
ASK_CODE = "If you have a task code, say it or key it in now."
ASK_RATING = f"{sessions.RATING_QUESTION} Say yes or press 1. Say no or press 2."
NOT_HEARD = "Sorry, I didn't hear anything."
_NUMERALS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGITS = {word: str(digit) for digit, word in enumerate(_NUMERALS)} | {"oh": "0", "o": "0"}
_AROUND_CODE = {"my", "the", "task", "code", "is", "it", "s", "number", "um", "uh"}
# What Twilio gives as the number of a caller who withholds theirs.
_WITHHELD = {"+266696687", "+7378742833", "+2562533", "+8656696", "+86282452253"}


@dataclass(frozen=True)
class Heard:
    words: str = ""
    confidence: float | None = None
    keys: str = ""


@dataclass(frozen=True)
class Prompt:
    """What to say, and the step that takes the answer. With no step, the call ends."""

    speech: str
    step: str | None = None
    state: dict[str, int] = field(default_factory=dict)
    keys: int = 1  # How many key presses make an answer. With 0, nothing is listened for.


def spoken_digits(heard: Heard) -> str | None:
    """The digits, if the caller gave nothing else: "my code is four 2 oh" is 420."""
    tokens = [_DIGITS.get(w, w) for w in re.findall(r"[a-z]+|[0-9]", heard.words.lower())]
    digits = heard.keys or "".join(token for token in tokens if token not in _AROUND_CODE)
    return digits if digits.isdecimal() else None


class Call:
    def __init__(self, runtime: Runtime, call_id: str) -> None:
        self._runtime = runtime
        self._session = token_hash(f"phone/{call_id}")
        self._takes_codes = runtime.settings.phone_number is not None

    async def greet(self) -> Prompt:
        """Nothing is stored until the caller speaks."""
        return await self._opening(NOTICE, 0)

    async def begin(self, heard: Heard, caller: str, tries: int) -> Prompt:
        """The first answer is a task code, or else the first turn."""
        if heard.keys == "*":
            return Prompt("Goodbye.")  # There is nothing to rate yet.
        code = spoken_digits(heard) if self._takes_codes else None
        if code is None and not heard.words:
            return await self._opening(NOT_HEARD, tries + 1)
        if await self._runtime.database.read(sessions.find, self._session) is None:
            try:
                with suppress(IntegrityError):  # A retry of this webhook got there first.
                    await (self._start_task(code) if code else self._start(caller))
            except NotFound:
                return await self._opening("Sorry, I don't know that code.", tries + 1)
        if code is None:
            return await self.turn(heard, 1, 0)
        dialogue = await self._dialogue()
        return Prompt(f"Thank you. {dialogue['welcome']}", "turn", {"turn": dialogue["turns"] + 1})

    async def turn(self, heard: Heard, number: int, tries: int) -> Prompt:
        if heard.keys == "*":
            return Prompt(ASK_RATING, "rating")
        if heard.words:
            return await self._reply(number, Transcript(heard.words, heard.confidence or 1.0))
        if tries + 1 >= MOST_TRIES:
            await self.end(Ending.ABANDONED)
            return Prompt("I can't hear you, so I will hang up. Goodbye.")
        trouble = "That key does nothing here." if heard.keys else NOT_HEARD
        advice = f"{trouble} Please say that again, or press star to finish."
        return Prompt(advice, "turn", {"turn": number, "tries": tries + 1})

    async def hold(self, number: int) -> Prompt:
        """Goes on waiting for a turn that is with a teacher, whose request has the words."""
        return await self._reply(number, Transcript(""))

    async def rate(self, heard: Heard, tries: int) -> Prompt:
        success = yes_or_no(heard.keys or heard.words)
        if success is not None:
            with suppress(Conflict):  # Their first answer stands.
                await self._runtime.dialogues.rate((await self._dialogue())["id"], success)
            return Prompt(f"{sessions.THANKS} Goodbye.")
        if tries + 1 < MOST_TRIES:
            return Prompt(f"Sorry. {ASK_RATING}", "rating", {"tries": tries + 1})
        await self.end(Ending.USER_LEFT)
        return Prompt("Goodbye.")

    async def end(self, ending: Ending) -> None:
        database = self._runtime.database
        if dialogue := await database.read(sessions.find, self._session):
            await database.write(end_dialogues, dialogues.c.id == dialogue["id"], ending)

    async def _opening(self, first: str, tries: int) -> Prompt:
        if tries >= MOST_TRIES:
            return Prompt(f"{first} Goodbye.")
        board = self._runtime.board
        welcome = (await board.main_pipeline()).welcome()
        if not self._takes_codes:
            return Prompt(f"{first} {welcome}", "begin", {"tries": tries})
        return Prompt(f"{first} {welcome} {ASK_CODE}", "begin", {"tries": tries}, CODE_DIGITS)

    async def _start(self, caller: str) -> None:
        settings, participant = self._runtime.settings, None
        if caller.startswith("+") and caller not in _WITHHELD:
            # Keyed, as there are few enough phone numbers to try them all against a plain hash.
            key = (settings.twilio_auth_token or "").encode()
            participant = id_for_token(hmac.new(key, caller.encode(), "sha256").hexdigest())
        also = partial(sessions.attach, session=self._session)
        await self._runtime.dialogues.start(settings.simulated_users, participant, also=also)

    async def _start_task(self, code: str) -> None:
        await start_by_code(self._runtime, code, partial(sessions.attach, session=self._session))

    async def _dialogue(self) -> RowMapping:
        dialogue = await self._runtime.database.read(sessions.find, self._session)
        if dialogue is None:
            raise NotFound("no_such_dialogue", "This call has no dialogue.")
        return dialogue

    async def _reply(self, number: int, transcript: Transcript) -> Prompt:
        dialogue_id, with_teacher = (await self._dialogue())["id"], asyncio.Event()

        async def note_wait(_: object) -> None:
            with_teacher.set()

        utterance = Utterance([transcript], spoken=True, longest_wait=TEACHER_SECONDS)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):  # The turn itself goes on.
                reply = await self._runtime.dialogues.take_turn(
                    dialogue_id, number, utterance, note_wait
                )
        except TimeoutError:
            if with_teacher.is_set():
                return Prompt("One moment, please.", "hold", {"turn": number}, keys=0)
            return Prompt("Sorry, please say that again.", "turn", {"turn": number})
        except Refusal as refusal:
            if refusal.code != "ended":
                raise
            return Prompt(ASK_RATING, "rating")
        if reply["ended"]:
            return Prompt(f"{reply['spoken']} {ASK_RATING}", "rating")
        return Prompt(reply["spoken"], "turn", {"turn": number + 1})
