"""docker-compose.yml with no Docker engine: Compose reads it, and its commands run as processes.

Each container is an address on loopback. Only addresses, ports and paths differ from the file's.
"""

import json
import os
import re
import shutil
import socket
import ssl
import struct
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from socketserver import UDPServer
from threading import Thread

import httpx
import psutil
import pytest
from sqlalchemy import make_url, update

from app.db.tables import rate_counts
from tests.deploy.programs import CHECKOUT, await_port, one_line, program, running
from tests.support.postgres import free_port
from tests.support.service import Service, eventually

PASSWORD = "p@ss/word: with#signs"
REPLICAS = ("127.0.0.2", "127.0.0.3")


def compose_config(folder, **variables):
    shutil.copy(CHECKOUT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{k}='{v}'\n" for k, v in variables.items()))
    command = [program("docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True)


def test_the_file_holds_no_secret_and_exposes_only_the_proxy(tmp_path):
    assert "POSTGRES_PASSWORD" in compose_config(tmp_path, SITE="bot.example").stderr
    read = compose_config(tmp_path, SITE="bot.example", POSTGRES_PASSWORD=PASSWORD)
    assert (read.returncode, read.stderr) == (0, "")
    services = json.loads(read.stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    assert [name for name in services if "healthcheck" not in services[name]] == ["migrate"]
    for name in ("web", "worker"):
        waits_for = services[name]["depends_on"]["migrate"]["condition"]
        assert waits_for == "service_completed_successfully"
    for name in ("web", "worker", "migrate"):
        assert services[name]["networks"].keys() & services["postgres"]["networks"].keys()
    assert services["proxy"]["networks"].keys() == services["web"]["networks"].keys() - {"store"}
    adapt = [program("caddy"), "adapt", "--config", CHECKOUT / "deploy/Caddyfile"]
    proxy = subprocess.check_output(adapt, env=services["proxy"]["environment"], text=True)
    assert f'"port":"{services["web"]["environment"]["COMPANION_PORT"]}"' in proxy
    assert '"listen":["0.0.0.0:443"]' in proxy
    assert re.findall("^USER (.*)", (CHECKOUT / "Dockerfile").read_text(), re.M) == ["10001"]


@contextmanager
def dns(listed):
    """As Docker's does, it answers for `web` with the replicas that are running. Gives its port."""

    def answer(request, client, _server):
        query, link = request
        question = query[12 : query.index(0, 12) + 5]
        found = [*listed] if question == b"\3web\0\0\1\0\1" else []
        record = b"\xc0\x0c" + struct.pack("!HHIH", 1, 1, 0, 4)
        header = query[:2] + struct.pack("!5H", 0x8180, 1, len(found), 0, 0)
        records = b"".join(record + socket.inet_aton(address) for address in found)
        link.sendto(header + question + records, client)

    with UDPServer(("127.0.0.1", 0), answer) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class Containers:
    def __init__(self, folder, postgres, stack):
        self.folder, self.stack, self.listed = folder, stack, []
        self.web_port, self.tls_port = free_port(), free_port()
        self.url = f"https://localhost:{self.tls_port}"
        self.database_url = postgres.new_database()
        given = {"SITE": f"localhost:{self.tls_port}", "CERTIFICATES": "local_certs"}
        read = compose_config(folder, POSTGRES_PASSWORD=PASSWORD, **given)
        self.services = json.loads(read.stdout.replace("$$", "$"))["services"]
        self.proxy_places = {
            "BIND": "127.0.0.1",
            "HTTP_PORT": free_port(),
            "HTTPS_PORT": self.tls_port,
            "CHECK_PORT": free_port(),
            "WEB_PORT": self.web_port,
            "RESOLVER": f"127.0.0.1:{stack.enter_context(dns(self.listed))}",
            "XDG_DATA_HOME": folder / "certificates",
        }
        (folder / "home").mkdir()

    def _options(self, name, host):
        variables = dict(self.services[name]["environment"])
        if name == "proxy":
            variables |= self.proxy_places
        elif name != "postgres":
            ours = make_url(self.database_url)
            url = make_url(variables["COMPANION_DATABASE_URL"])
            assert url.host == "postgres"
            url = url.set(host=ours.host, port=ours.port, database=ours.database)
            variables |= {"COMPANION_DATABASE_URL": url, "HOME": self.folder / "home"}
        if name == "web":
            variables |= {"COMPANION_HOST": host, "COMPANION_PORT": self.web_port}
        variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        variables["PGPORT"] = make_url(self.database_url).port
        return {"env": {k: str(v) for k, v in variables.items()}, "cwd": self.folder / "home"}

    def start(self, name, host=""):
        service = self.services[name]
        command = service["command"]
        if "build" in service:
            entry = re.search("^ENTRYPOINT (.*)", (CHECKOUT / "Dockerfile").read_text(), re.M)
            command = json.loads(entry[1]) + command
        mounts = {
            mount["target"]: str(CHECKOUT / Path(mount["source"]).relative_to(self.folder))
            for mount in service.get("volumes", ())
            if mount["type"] == "bind"
        }
        command = [mounts.get(part, part) for part in command]
        log = self.folder / f"{name}{host}.log"
        return self.stack.enter_context(running(command, log, **self._options(name, host)))

    def check(self, name, host=""):
        kind, *command = self.services[name]["healthcheck"]["test"]
        options = self._options(name, host) | {"shell": kind == "CMD-SHELL"}
        return subprocess.run(command, capture_output=True, text=True, **options)

    def visitor(self, address):
        """Somebody on the internet, who trusts the proxy's own authority."""
        visitor = self.stack.enter_context(closing(Service(self.folder / "c", self.database_url)))
        root = self.folder / "certificates/caddy/pki/authorities/local/root.crt"
        visitor.url, visitor.tls = self.url, ssl.create_default_context(cafile=root)
        transport = httpx.HTTPTransport(verify=visitor.tls, local_address=address)
        visitor.http = httpx.Client(base_url=self.url, transport=transport, timeout=60)
        return visitor


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has many loopback addresses")
def test_its_commands_run_the_loop_over_tls_on_two_replicas(tmp_path, postgres):
    for name in ("caddy", "wget", "pg_isready"):
        program(name)
    with ExitStack() as stack:
        containers = Containers(tmp_path, postgres, stack)
        assert containers.check("postgres").returncode == 0
        assert containers.start("migrate").wait() == 0
        assert "does not answer" in one_line(containers.check("web", REPLICAS[0]))
        assert containers.services["web"]["deploy"]["replicas"] == len(REPLICAS)
        replicas = [containers.start("web", host) for host in REPLICAS]
        for host, replica in zip(REPLICAS, replicas, strict=True):
            await_port(replica, containers.web_port, host)
            assert containers.check("web", host).returncode == 0
        assert "No worker" in one_line(containers.check("worker"))
        worker = containers.start("worker")
        containers.listed += REPLICAS
        proxy = containers.start("proxy")
        eventually(lambda: "certificate obtained successfully" in proxy.log.read_text())
        assert containers.check("proxy").returncode == 0

        user = containers.visitor("127.0.0.8")
        unused_link = make_the_first_admin(user, replicas)
        teach_across_replicas(user, containers.web_port, replicas)
        eventually(lambda: user.status()["trained_dialogues"] == 1)
        eventually(lambda: user.dialogue().opening["policy_version"])
        assert containers.check("worker").returncode == 0
        limit_by_the_real_address(containers, containers.visitor("127.0.0.9"), user)

        chat = user.dialogue()
        replicas[0].kill()  # And DNS has yet to hear of it.
        replicas[0].wait()
        for sentence in ("thai food", "cheap", "north"):
            answer = chat.say(sentence)
        assert len(answer["understood"]) == 3
        for process in (worker, replicas[1]):
            process.terminate()
            assert process.wait(30) == 0
        with pytest.raises(httpx.HTTPStatusError, match="502"):
            user.http.get(unused_link).raise_for_status()

        eventually(lambda: "http.log.error" in proxy.log.read_text())
        assert unused_link.rpartition("/")[2] not in proxy.log.read_text()
        for log in tmp_path.glob("*.log"):
            assert not re.search(rf"Traceback|127\.0\.0\.[89]|{PASSWORD}", log.read_text())
        assert [*(tmp_path / "home").iterdir()] == []  # So the image can be read-only.


def make_the_first_admin(user, replicas):
    """Each replica prints a link, and the first to be used ends the others. Returns another."""
    first, second = (re.search(r"admin: (\S+)", each.log.read_text())[1] for each in replicas)
    form = {"name": "Ada", "password": "a long enough password"}
    joined = user.http.post(first, data=form, headers={"Origin": user.url})
    assert "Secure" in joined.headers["set-cookie"]
    assert [user.http.get("/admin").status_code for _ in replicas] == [200, 200]
    assert user.http.post(second, data=form | {"name": "Eve"}).status_code == 404
    return second


def teach_across_replicas(user, web_port, replicas):
    teacher, chat = user.member("Tom"), user.dialogue()

    def socket_to(path, token):
        return user.socket(path, {"token": token}, ssl=user.tls)

    def callers():
        links = (link for each in replicas for link in psutil.Process(each.pid).net_connections())
        return {(link.laddr.ip, link.raddr) for link in links if link.laddr[1:] == (web_port,)}

    with (
        socket_to("/ws/teach", teacher.token) as console,
        socket_to(f"/ws/dialogues/{chat.id}", chat.token) as talk,  # The next replica's turn.
    ):
        console.expect("status")
        talk.send("turn", turn=1, text="thai food")
        request = console.expect("request")
        example = next(option for option in request["options"] if not option["student"])
        console.send("example", request=request["id"], action=example["action"])
        assert talk.expect("reply")["reply"]["text"] == example["text"]
        held = callers()
    # A connection that carried a socket ends with it: one on each replica.
    eventually(lambda: sorted(host for host, _ in held - callers()) == [*REPLICAS])
    chat.rate(True)


def limit_by_the_real_address(containers, flooder, other):
    def start(http, claimed, url="/api/dialogues"):
        return http.post(url, json={}, headers={"X-Forwarded-For": claimed}).status_code

    with flooder.store() as store:
        with store.write() as connection:
            connection.execute(rate_counts.delete())
        flooder.dialogue()
        with store.write() as connection:
            connection.execute(update(rate_counts).values(hits=10**6))
    assert [start(flooder.http, "127.0.0.10") for _ in REPLICAS] == [429, 429]
    assert start(other.http, "127.0.0.9") == 200
    # In Docker the proxy is not at 127.0.0.1, the one address that is believed by default.
    direct = f"http://{REPLICAS[0]}:{containers.web_port}/api/dialogues"
    assert start(other.http, "127.0.0.9", direct) == 429
