"""Child processes of ours, which never outlive us."""

import logging
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock, Thread

from app.settings import Settings

STOP_SECONDS = 10
RESTART_SECONDS = 1.0
LONGEST_RESTART_SECONDS = 60.0
TETHERED = "COMPANION_TETHERED"

log = logging.getLogger(__name__)


def spawn(settings: Settings, *command: str, stdout: int | None = None) -> subprocess.Popen[bytes]:
    """Run one of our commands with these settings. It stops when its standard input closes."""
    given = settings.model_dump(exclude_none=True).items()
    environment = {f"COMPANION_{name.upper()}": str(value) for name, value in given}
    inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith("COMPANION_")}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "app", *command],
        env=inherited | environment | {TETHERED: "1"},
        stdin=subprocess.PIPE,
        stdout=stdout,
        process_group=0,  # Ctrl-C comes to us alone, and we stop it in good order.
    )


def stop(child: subprocess.Popen[bytes]) -> None:
    with child:
        child.terminate()
        try:
            child.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()


def follow_parent() -> None:
    """In a child: stop when the parent is gone, even if it was killed outright."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    if os.environ.pop(TETHERED, None):
        Thread(target=watch, daemon=True).start()


@contextmanager
def worker_beside(settings: Settings) -> Iterator[None]:
    """Keep a worker running for as long as the block does."""
    leaving, swapping = Event(), Lock()
    worker = spawn(settings, "worker", "--quiet")

    def keep_running() -> None:
        nonlocal worker
        pause = RESTART_SECONDS
        while not leaving.wait(pause):
            with swapping:
                if worker.poll() is None or leaving.is_set():
                    pause = max(RESTART_SECONDS, pause / 2)
                    continue
                log.warning("The worker stopped (%d). Starting another.", worker.returncode)
                stop(worker)
                worker = spawn(settings, "worker", "--quiet")
                pause = min(LONGEST_RESTART_SECONDS, 4 * pause)  # It may be failing as it starts.

    Thread(target=keep_running, daemon=True).start()
    try:
        yield
    finally:
        leaving.set()
        with swapping:
            stop(worker)
