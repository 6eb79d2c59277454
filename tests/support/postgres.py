"""A throwaway PostgreSQL server."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg


def find_programs():
    """The folder that holds initdb, or None."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, folder, durable):
        self.durable = durable
        self.folder = folder
        self.port = free_port()
        self.address = f"postgresql://companion@127.0.0.1:{self.port}"
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        self._run("initdb", "-U", "companion", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, program, *arguments):
        command = [find_programs() / program, "-D", f"{self.folder}/data", *arguments]
        subprocess.run(
            command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync={self.durable}"
        self._run("pg_ctl", "start", "-l", f"{self.folder}/log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    @property
    def process(self):
        """The postmaster, or None if it is down."""
        with suppress(OSError, ValueError, IndexError, psutil.NoSuchProcess):
            pid = int(Path(self.folder, "data/postmaster.pid").read_text().split()[0])
            if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{self.address}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.address}/{name}"


@contextmanager
def running_postgres(durable=False, within=None):
    """Only benchmarks need it to wait for the disk."""
    with tempfile.TemporaryDirectory(dir=within) as folder:
        server = Postgres(folder, durable)
        server.start()
        try:
            yield server
        finally:
            if server.process:
                server.stop()
