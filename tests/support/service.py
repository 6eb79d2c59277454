"""The real service as a child process, and clients that use it as outsiders do."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from websockets.sync.client import connect

from app.db.store import open_store
from app.services import accounts, reports
from app.services.passwords import NO_PASSWORD
from app.settings import Settings

COMPANION = str(Path(sys.executable).with_name("companion"))
PATIENCE = 60


def eventually(check, seconds=PATIENCE):
    """The first truthy result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.03)
    return result


class Service:
    def __init__(self, data, database_url=None, **settings):
        self.data = Path(data)
        self.database_url = database_url
        self.settings = {"data": data, "database_url": database_url} | settings
        self.program = [COMPANION]
        self.port = 0
        self.process = None
        self.children = []
        self._store = None
        self.http = httpx.Client(timeout=PATIENCE, trust_env=False)
        self.data.mkdir(exist_ok=True)
        self.log = self.data / f"service-{id(self)}.log"

    @property
    def environment(self):
        outer = {k: v for k, v in os.environ.items() if not k.startswith("COMPANION_")}
        given = {k: v for k, v in self.settings.items() if v is not None}
        return outer | {f"COMPANION_{k.upper()}": str(v) for k, v in given.items()}

    def start(self, *options, worker=False):
        """Serve, on the same port as before if this is a restart."""
        command = [*self.program, "serve", "--port", str(self.port), *map(str, options)]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command if worker else [*command, "--no-worker"],
                env=self.environment,
                stdout=log,
                stderr=log,
            )
        eventually(lambda: "Ctrl-C" in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        self.url = re.search(r"Chat: +(\S+)/", self.output)[1]
        self.port = self.port or httpx.URL(self.url).port
        self.http.base_url = self.url
        return self

    def start_worker(self):
        with self.log.with_suffix(".worker").open("a") as log:
            worker = subprocess.Popen([COMPANION, "worker"], env=self.environment, stderr=log)
        self.children.append(worker)
        return worker

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def close(self):
        self.http.close()
        for process in filter(None, [self.process, *self.children]):
            if process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    for child in psutil.Process(process.pid).children():
                        child.kill()
                process.kill()
            process.wait()
        if self._store:
            self._store.close()

    @property
    def output(self):
        return self.log.read_text()

    @property
    def first_admin_link(self):
        return re.search(r"first admin: (\S+)", self.output)[1]

    def run(self, *command):
        return subprocess.run(
            [COMPANION, *map(str, command)], env=self.environment, capture_output=True, text=True
        )

    @contextmanager
    def store(self):
        """The service's store, which stays open until the service is closed."""
        if self._store is None:
            self._store = open_store(Settings(data=self.data, database_url=self.database_url))
        yield self._store

    def rows(self, query):
        with self.store() as store, store.read() as connection:
            return connection.execute(query).all()

    def status(self):
        with self.store() as store, store.read() as connection:
            return reports.status(connection)

    def member(self, name, role="teacher"):
        """A member of staff, with a token."""
        with self.store() as store, store.write() as connection:
            staff_id = accounts.add_member(connection, name, accounts.Role(role), NO_PASSWORD)
            return Member(self, staff_id, accounts.add_login(connection, staff_id, "tests"))

    def dialogue(self):
        return Dialogue(self)

    @contextmanager
    def socket(self, path, hello=None, **options):
        address = self.url.replace("http", "ws", 1) + path
        with connect(address, proxy=None, max_queue=None, **options) as websocket:
            socket = Socket(websocket)
            if hello is not None:
                socket.send("hello", **hello)
            yield socket


class Caller:
    def call(self, method, path, body=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        if "content" in options:
            headers["Content-Type"] = "application/json"
        return self.service.http.request(method, path, json=body, headers=headers, **options)

    def ok(self, method, path, body=None):
        response = self.call(method, path, body)
        assert response.is_success, response.text
        return response.json() if response.content else None


class Dialogue(Caller):
    def __init__(self, service, opening=None):
        self.service = service
        self.opening = (
            opening or service.http.post("/api/dialogues", json={}).raise_for_status().json()
        )
        self.id, self.token = self.opening["id"], self.opening["token"]
        self.path = f"/api/dialogues/{self.id}"
        self.turn = 0

    def say(self, text=None, **other):
        body = {"turn": self.turn + 1, "text": text, **other}
        answer = self.ok("POST", f"{self.path}/turns", body)
        self.turn += 1
        return answer

    def rate(self, success):
        return self.ok("POST", f"{self.path}/feedback", {"success": success})

    def read(self):
        return self.ok("GET", self.path)

    def socket(self, after=0):
        return self.service.socket(
            f"/ws/dialogues/{self.id}", {"token": self.token, "after": after}
        )


class Member(Caller):
    def __init__(self, service, staff_id, token):
        self.service, self.id, self.token = service, staff_id, token

    @contextmanager
    def console(self, **hello):
        with self.service.socket("/ws/teach", {"token": self.token, **hello}) as socket:
            socket.status = socket.expect("status")
            yield socket


class Socket:
    def __init__(self, websocket):
        self.websocket = websocket

    def send(self, kind, **fields):
        self.websocket.send(json.dumps({"type": kind, **fields}))

    def expect(self, *kinds, seconds=PATIENCE):
        """The next frame of one of these kinds. An error that wasn't expected fails."""
        deadline = time.monotonic() + seconds
        while True:
            frame = json.loads(self.websocket.recv(max(0, deadline - time.monotonic())))
            if frame["type"] in kinds:
                return frame
            assert frame["type"] != "error", frame
            if frame["type"] == "ping":
                self.send("pong")


def act_names(answer):
    return [act["act"] for act in answer["reply"]["acts"]]
