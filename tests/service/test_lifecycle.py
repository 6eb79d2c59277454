"""Starting, stopping, being killed, and what the store keeps through it."""

import json
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import httpx
import psutil
import pytest
from sqlalchemy import select, text

from app.db.tables import policies, turns
from app.services.board import load_triggers
from app.settings import Settings
from policy_core.domain.folder import BUNDLED_DOMAIN
from tests.support.service import eventually

SENTENCES = ["thai food", "in the north", "cheap", "anything else?", "what is the address?"]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_worker_never_outlives_the_server(new_service, how):
    service = new_service().start(worker=True)
    (worker,) = psutil.Process(service.process.pid).children()
    chat = service.dialogue()
    with chat.socket():
        assert service.stop(how) == (-how if how == signal.SIGKILL else 0)
    eventually(lambda: is_gone(worker))


@pytest.mark.skipif(not psutil.LINUX, reason="reads the memory map as Linux gives it")
def test_the_web_process_has_no_torch_and_stays_small(new_service):
    service = new_service().start(worker=True)
    service.http.post(service.first_admin_link, data={"name": "a", "password": "p" * 12})
    chat = service.dialogue()
    chat.say("thai food")
    chat.rate(True)
    eventually(lambda: service.dialogue().opening["policy_version"] > 0)
    for path in ("/", "/teach", "/admin", "/api/admin/dashboard", "/api/teach/review"):
        service.http.get(path).raise_for_status()
    web = psutil.Process(service.process.pid)

    def has_torch(process):
        return any("libtorch" in region.path for region in process.memory_maps())

    assert has_torch(web.children()[0])
    assert not has_torch(web)
    assert web.memory_info().rss < 150 * 2**20


def test_all_that_was_acknowledged_survives_kill_9(new_service, database_url):
    service = new_service(database_url).start("--no-rate-limit")
    answers, ratings = {}, {}

    def talk(seed):
        random = Random(seed)
        with pytest.raises(httpx.TransportError):
            while True:
                chat = service.dialogue()
                answers[chat] = []
                for sentence in random.sample(SENTENCES, 4):
                    answers[chat].append(chat.say(sentence))
                ratings[chat] = chat.rate(random.random() < 0.5)["feedback"]

    with ThreadPoolExecutor(12) as pool:
        talking = [pool.submit(talk, seed) for seed in range(12)]
        eventually(lambda: len(ratings) >= 30)
        service.stop(signal.SIGKILL)
    for client in talking:
        client.result()

    service.start()
    resumed = 0
    for chat, acknowledged in answers.items():
        stored = chat.read()
        assert stored["turns"][: len(acknowledged)] == acknowledged
        if chat in ratings:
            assert stored["feedback"] == ratings[chat]
        elif not stored["ended"]:
            chat.turn = len(stored["turns"])
            before = stored["turns"][-1]["understood"] if chat.turn else {}
            assert chat.say("french food")["understood"] == before | {"food": "french"}
            resumed += 1
    assert resumed


def test_a_dialogue_moves_between_processes_unchanged(new_service, database_url):
    services = [new_service(database_url).start() for _ in range(2)]
    settled, wandering = services[0].dialogue(), services[0].dialogue()
    for number, sentence in enumerate([*SENTENCES, "not the north", "say that again", "bye"]):
        wandering.service = services[number % 2]
        assert wandering.say(sentence) == settled.say(sentence)
    late = services[0].dialogue()
    late.service = services[1]
    late.rate(False)
    late.service = services[0]
    assert late.call("POST", f"{late.path}/turns", {"turn": 1, "text": "hi"}).status_code == 409


def test_the_failure_window_is_rebuilt_from_the_latest_turns(new_service):
    service = new_service().start()
    for _ in range(6):
        chat = service.dialogue()
        for sentence in SENTENCES:
            chat.say(sentence)
    forecasts = [row.forecast for row in service.rows(select(turns).order_by(turns.c.id))]
    with service.store() as store, store.read() as connection:
        assert list(load_triggers(connection, 1).forecasts) == forecasts[-25:]


def test_editing_rows_keeps_the_policy_and_changing_slots_starts_a_new_line(new_service, tmp_path):
    folder = shutil.copytree(BUNDLED_DOMAIN, tmp_path / "domain")
    service = new_service().start("--domain", folder)
    old = service.dialogue()
    old.say("welsh food")
    service.stop()

    with (folder / "table.csv").open("a") as table:
        table.write("Y Ddraig,welsh,north,cheap,1 Beacon Road,01632 960999,WX2 1AA\n")
    service.start("--domain", folder)
    assert "new line" not in service.output
    assert "Y Ddraig" in service.dialogue().say("welsh food")["reply"]["text"]
    assert len(service.rows(select(policies))) == 1
    service.stop()

    (tmp_path / "bikes.csv").write_text("name,colour\nA1,red\nB2,red\nC3,blue\nD4,blue\n")
    service.run("domain", "import", tmp_path / "bikes.csv", "--out", tmp_path / "bikes")
    service.start("--domain", tmp_path / "bikes")
    assert "search slots have changed, so a new line" in service.output
    service.stop()
    shutil.rmtree(tmp_path / "bikes")
    service.start()
    assert service.dialogue().say("a red one")["understood"] == {"colour": "red"}
    assert old.say("in the north")["understood"] == {"food": "welsh", "area": "north"}


def test_status_counts_the_store(new_service):
    service = new_service().start()
    service.dialogue().say("hello")
    service.dialogue().rate(True)
    service.stop()
    counts = json.loads(service.run("status", "--json").stdout)
    expected = {"dialogues": 2, "turns": 1, "rated": 1, "trained_dialogues": 0, "teacher_turns": 0}
    assert counts.items() >= (expected | {"policy_version": 0}).items()


def test_a_mistake_gets_one_line_that_names_it(new_service, tmp_path):
    service = new_service()
    (tmp_path / "file").write_text("not a folder")
    (tmp_path / "junk").mkdir()
    (tmp_path / "junk/companion.db").write_text("not a database" * 100)
    with service.store() as store, store.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    fresh = ("serve", "--port", 0, "--data", tmp_path / "fresh")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        mistakes = {
            "Address already in use": ("serve", "--port", taken.getsockname()[1]),
            "no scheme": (*fresh, "--scheme", "best"),
            "budget": (*fresh, "--budget", -1),
            "nowhere": (*fresh, "--domain", tmp_path / "nowhere"),
            "Cannot keep the store": ("serve", "--port", 0, "--data", tmp_path / "file"),
            "not a database": ("status", "--data", tmp_path / "junk"),
            "no store": ("status", "--data", tmp_path / "empty"),
            "newer Companion": ("status",),
        }
        for cause, command in mistakes.items():
            result = service.run(*command)
            assert result.returncode == 1
            (line,) = result.stderr.splitlines()
            assert cause in line


def test_a_store_that_fails_in_mid_command_gets_one_line(new_service):
    service = new_service()
    with service.store() as store, store.write() as connection:
        connection.execute(text("DROP TABLE invitations"))
    for command in (["invite"], ["serve", "--no-worker", "--port", 0]):
        result = service.run(*command)
        (line,) = result.stderr.splitlines()
        assert result.returncode == 1 and "store is not answering: no such table" in line


def test_a_command_never_guesses_between_two_stores(new_service, postgres, tmp_path):
    local = new_service()
    assert local.run("migrate").returncode == local.run("backup", tmp_path / "copy").returncode == 0
    remote = new_service(postgres.new_database())
    assert "There is no store in postgresql://" in remote.run("backup", tmp_path / "no").stderr
    remote.start().dialogue()
    for command in (
        ("restore", tmp_path / "copy", "--replace", "--data", tmp_path / "new"),
        ("status", "--data", local.data),
        ("serve", "--port", 0, "--data", local.data),
    ):
        result = remote.run(*command)
        assert result.returncode == 1 and "name two stores" in result.stderr
    unused = remote.run("status", "--json", "--data", tmp_path / "new")
    assert json.loads(unused.stdout)["dialogues"] == 1 and "not --data" in unused.stderr
    assert "Store:      postgresql://" in remote.output


def test_a_prefix_that_the_settings_lack_is_named(new_service):
    answer = new_service().start().http.get("/", headers={"X-Forwarded-Prefix": "/bot"})
    assert answer.status_code == 421 and "ending in /bot" in answer.text


def test_each_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if f"COMPANION_{name.upper()}" not in page] == []
