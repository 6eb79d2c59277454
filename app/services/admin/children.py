"""Heavy jobs that a page asks for run as commands, where they can't hold up chat or swell us."""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from app.services.refusals import TooMany
from app.settings import Settings

MOST_AT_ONCE = 3
NICENESS = 10
CHUNK = 256 * 1024


class Children:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._running = 0

    def check_room(self) -> None:
        if self._running >= MOST_AT_ONCE:
            raise TooMany(
                "busy", f"{MOST_AT_ONCE} exports or uploads are under way. Try again soon."
            )

    @asynccontextmanager
    async def run(self, *command: str, folder: str | None = None) -> AsyncIterator[Process]:
        """The command ends when the block does, if it hasn't before."""
        self.check_room()
        self._running += 1
        try:
            child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "app", *command),
                env=os.environ | self._settings.as_variables() | {"OPENBLAS_NUM_THREADS": "1"},
                cwd=folder,
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                limit=CHUNK,
            )
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, child.pid, NICENESS)
            try:
                yield child
            finally:
                if child.returncode is None:
                    with suppress(ProcessLookupError):
                        child.kill()
                    await asyncio.shield(child.communicate())
        finally:
            self._running -= 1

    async def stream(self, *command: str) -> AsyncIterator[bytes]:
        """Its output. If it fails, so does this, so that a cut download never looks whole."""
        async with self.run(*command) as child:
            while child.stdout and (chunk := await child.stdout.read(CHUNK)):
                yield chunk
            _, complaint = await child.communicate()
            if child.returncode:
                raise ChildProcessError(complaint.decode(errors="replace"))
