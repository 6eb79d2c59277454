"""Other people's programs, run on loopback for as long as a test needs them."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.conftest import skip_outside_ci
from tests.support.service import eventually

CHECKOUT = Path(__file__).parents[2]


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or skip_outside_ci(f"{name} is not installed")


@contextmanager
def running(command, log, **options):
    """At the end it is killed, with all that it started."""
    with log.open("a") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, process_group=0, **options
        )
    process.log = log
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def await_port(process, port, host="127.0.0.1"):
    def listens():
        assert process.poll() is None, process.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex((host, port)) == 0

    eventually(listens)


def one_line(result):
    """The complaint of a command that has failed."""
    assert result.returncode == 1, result.stderr
    (line,) = result.stderr.splitlines()
    return line
