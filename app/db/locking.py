"""One writer at a time on an SQLite file, among threads and among processes."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock

RETRY_SECONDS = 0.001


class Locked(TimeoutError):
    """Another process has held the lock for longer than any write takes."""


class WriteLock:
    """Its file stays open: opening it for each commit would cost as much as the commit."""

    def __init__(self, path: str, seconds: float) -> None:
        self._path = path
        self._seconds = seconds
        self._threads = Lock()
        self._file: int | None = None

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._threads:
            if self._file is None:
                self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            self._wait_for(self._file)
            try:
                yield
            finally:
                fcntl.flock(self._file, fcntl.LOCK_UN)

    def _wait_for(self, file: int) -> None:
        deadline = time.monotonic() + self._seconds
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(RETRY_SECONDS)
        raise Locked(f"another process has kept it locked for {self._seconds:.0f} seconds")

    def close(self) -> None:
        with self._threads:
            if self._file is not None:
                os.close(self._file)
                self._file = None
