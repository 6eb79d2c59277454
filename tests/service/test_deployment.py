"""The ways in which it is installed and run, beyond a checkout on localhost."""

import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.postgres import free_port
from tests.support.service import eventually

CHECKOUT = Path(__file__).parents[2]


def test_the_compose_files_commands_run_the_loop_on_postgresql(new_service, postgres):
    commands = re.findall(r"command: \[(.*)\]", (CHECKOUT / "docker-compose.yml").read_text())
    web, worker = (shlex.split(command.replace(",", "")) for command in commands)
    assert (web[0], worker) == ("serve", ["worker"])
    service = new_service(postgres.new_database())
    service.start_worker()  # First, as it may be there: it must migrate, and wait for a domain.
    chat = service.start(*(part.replace("0.0.0.0", "127.0.0.1") for part in web[1:])).dialogue()
    chat.say("thai food")
    chat.rate(True)
    eventually(lambda: service.status()["trained_dialogues"] == 1)


def test_links_and_assets_carry_a_proxys_prefix(new_service):
    service = new_service(public_url="https://lab.example/bot/")
    service.port = free_port()
    service.start()
    assert service.first_admin_link.startswith("https://lab.example/bot/join/")
    service.http.base_url = f"http://127.0.0.1:{service.port}"  # As a proxy that strips the prefix.
    assert service.http.get("/teach").headers["location"] == "/bot/login?next=/teach"
    admin = service.member("admin", "admin")
    for page in ("/", "/teach", "/admin", "/admin/team", "/admin/studies", "/account"):
        html = admin.call("GET", page).text
        links = set(re.findall(r'(?:href|src|action)="(/[^"]*)"', html))
        assert [link for link in links if not link.startswith("/bot/")] == []
        for asset in (link for link in links if "/static/" in link):
            assert service.http.get(asset.removeprefix("/bot")).status_code == 200


def test_the_wheel_carries_all_that_the_service_reads(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {name.removeprefix("app/shipped/") for name in wheel.namelist()}
    needed = {
        str(path.relative_to(CHECKOUT))
        for folder in ("app", "policy_core", "migrations", "static", "templates")
        for path in (CHECKOUT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert needed - shipped == set()
