"""The web process's end of the Whisper process: it starts it, feeds it and replaces it."""

import asyncio
import json
import logging
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from app.services.refusals import Invalid, TooLarge, TooMany, Unavailable
from app.settings import Settings

MOST_WAITING = 8
UPLOAD_SECONDS = 30.0
CLIP_SECONDS = 90.0
RETRY_SECONDS = 60.0

Upload = Callable[[], Awaitable[bytes]]

log = logging.getLogger(__name__)


class Recogniser:
    def __init__(self, settings: Settings) -> None:
        self._model = settings.speech_model if settings.speech == "server" else None
        self._process: Process | None = None
        self._turn = asyncio.Lock()
        self._waiting = 0
        # Why it can't transcribe now, in words for a user.
        self.problem: str | None = "Speech is still starting up."

    async def run(self) -> None:
        while self._model:
            command = (sys.executable, "-P", "-m", "app.speech", self._model)
            process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
            try:
                loaded = await _answer_of(process)
                if "error" not in loaded:
                    self._process, self.problem = process, None
                    await process.wait()
            finally:
                self._process = None
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
            log.warning("Speech is off: %s", loaded.get("detail", "its process stopped."))
            if loaded.get("error") == "missing_extra":
                self.problem = "Speech is not installed on this server: it needs the speech extra."
                return
            self.problem = "Speech is not working just now."
            await asyncio.sleep(RETRY_SECONDS if "error" in loaded else 1)

    async def transcribe(self, upload: Upload, hints: list[str]) -> list[tuple[str, float]]:
        """The clip is read only once it has a place, so that few are ever in memory."""
        if self._waiting >= MOST_WAITING:
            raise TooMany("speech_busy", "Too many people are speaking at once. Try again.")
        self._waiting += 1
        # Shielded, or a caller who left would leave their answer to the next one.
        answer = await asyncio.shield(self._exchange(upload, hints))
        if "error" not in answer:
            return [(text, score) for text, score in answer["hypotheses"]]
        refusal = {"clip_too_long": TooLarge, "no_speech_server": Unavailable}
        raise refusal.get(answer["error"], Invalid)(answer["error"], answer["detail"])

    async def _exchange(self, upload: Upload, hints: list[str]) -> dict[str, Any]:
        try:
            try:
                clip = await asyncio.wait_for(upload(), UPLOAD_SECONDS)
            except TimeoutError:
                return {"error": "slow_upload", "detail": "The recording took too long to arrive."}
            async with self._turn:
                process = self._process
                if process is None or process.stdin is None or process.stdin.is_closing():
                    return _failure(self.problem)
                process.stdin.write(
                    json.dumps({"size": len(clip), "hints": hints}).encode() + b"\n"
                )
                process.stdin.write(clip)
                try:
                    return await asyncio.wait_for(_answer_of(process), CLIP_SECONDS)
                except TimeoutError:
                    self._process = None
                    process.kill()
                    return _failure()
        finally:
            self._waiting -= 1


async def _answer_of(process: Process) -> dict[str, Any]:
    line = await process.stdout.readline() if process.stdout else b""
    return dict(json.loads(line)) if line else _failure()


def _failure(detail: str | None = None) -> dict[str, Any]:
    return {"error": "no_speech_server", "detail": detail or "Speech is not working just now."}
