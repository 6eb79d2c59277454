"""Deleting, expiring, backing up and restoring."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

from sqlalchemy import select

from app.db.tables import corrections, dialogues, participants, policies
from app.services.admin.curation import set_retention
from app.services.admin.export import stored_dialogues
from app.services.changes import COMMAND_LINE
from app.services.episodes import load_episodes
from tests.admin.forms import accept, refusal, start, submit
from tests.admin.population import Population, served_store
from tests.support.service import Service, eventually

DAY = 24 * 3600
SECRET = "my number is zanzibar 4471"


def chat_as(service, token):
    chat = service.dialogue()
    chat.opening = start(service, token)
    chat.id, chat.token = chat.opening["id"], chat.opening["token"]
    chat.path = f"/api/dialogues/{chat.id}"
    return chat


def everything(service):
    with service.store() as store:
        return [dialogue for batch in stored_dialogues(store) for dialogue in batch]


def test_a_participant_is_excluded_and_then_deleted_without_trace(new_service, database_url):
    service = new_service(database_url).start()
    admin = service.member("Ada", "admin")
    theirs, others = chat_as(service, "a" * 20), chat_as(service, "b" * 20)
    person = theirs.opening["participant_id"]
    for chat, text in ((theirs, SECRET), (others, "thai food")):
        chat.say(text)
        chat.rate(True)
    meaning = {"dialogue": theirs.id, "turn": 1, "acts": [{"act": "hello"}]}
    admin.ok("POST", "/api/teach/corrections", meaning)
    with service.store() as store:
        Population(store, 0).hold(50, lambda won: (person, won), trained=True)

    def learnable(*chats):
        with service.store() as store, store.read() as connection:
            return [episode.id for episode in load_episodes(connection, [c.id for c in chats])]

    accept(admin, f"participants/{person}/exclude")
    later, still_open = chat_as(service, "a" * 20), chat_as(service, "a" * 20)
    later.rate(False)
    assert learnable(theirs, others, later) == [others.id]
    assert "Include them first" in refusal(submit(admin, f"dialogues/{later.id}/include"))
    accept(admin, f"participants/{person}/include")
    assert learnable(theirs, others, later) == [theirs.id, others.id, later.id]

    def files():
        return b"".join(file.read_bytes() for file in service.data.glob("companion.db*"))

    assert database_url or b"zanzibar" in files()
    assert (
        "53 dialogue(s) for good. To go ahead, give --yes" in service.run("forget", person).stderr
    )
    assert "Deleted 53 " in service.run("forget", person, "--yes").stdout
    assert b"zanzibar" not in files()
    assert b"127.0.0.1" not in files().replace(service.url.encode(), b"")
    assert "zanzibar" not in str(everything(service))
    assert service.rows(select(corrections)) == []
    assert service.rows(select(participants.c.id)) == [(others.opening["participant_id"],)]
    assert service.rows(select(policies))[0].retrain_asked_at
    assert (
        still_open.call("POST", f"{still_open.path}/turns", {"turn": 1, "text": "hi"}).status_code
        == 404
    )
    assert others.read()["feedback"] is True
    assert "no participant" in service.run("forget", person).stderr


def test_dialogues_past_the_retention_period_are_deleted(new_service, database_url):
    service = new_service(database_url, abandon_after=0.3).start()
    admin = service.member("Ada", "admin")
    with service.store() as store:
        people = Population(store, 0)
        people.hold(60, lambda won: ("old", won), started_at=time.time() - 31 * DAY)
        recent = people.hold(3, lambda won: ("new", won), started_at=time.time() - 29 * DAY)
        with store.write() as connection:
            connection.execute(participants.update().values(created_at=0))
    assert "days" in refusal(submit(admin, "data/retention", days=0))
    assert service.status()["dialogues"] == 63
    accept(admin, "data/retention", days=30)
    eventually(lambda: service.rows(select(participants.c.id)) == [("new",)])
    assert {row.id for row in service.rows(select(dialogues.c.id))} == set(recent)


def test_retention_is_applied_on_starting(new_service):
    service = new_service()
    with served_store(service.data) as store:
        people = Population(store, 0)
        people.hold(3, started_at=time.time() - 30 * DAY - 3601)
        (recent,) = people.hold(1, started_at=time.time() - 30 * DAY + 600)
        with store.write() as connection:
            set_retention(connection, 30, COMMAND_LINE)
    service.start()
    eventually(lambda: service.rows(select(dialogues.c.id)) == [(recent,)])


def test_a_live_backup_restores_into_the_other_database(
    new_service, database_url, postgres, tmp_path
):
    service, file = new_service(database_url).start(), tmp_path / "backup.db"
    admin = service.member("Ada", "admin")
    with service.store() as store:
        people = Population(store, 0, words=True)
        people.hold(30)
        weights = people.ruined(0.0)
        version = people.publish(weights)
    eventually(lambda: service.dialogue().opening["policy_version"] == version)
    unfinished = service.dialogue()
    unfinished.say("thai food")
    before, stop = everything(service), Event()

    def talk():
        while not stop.wait(0.02):
            service.dialogue().say("greek food")

    with ThreadPoolExecutor(1) as pool:
        talking = pool.submit(talk)
        backed_up = service.run("backup", file)
        stop.set()
    talking.result()
    assert backed_up.returncode == 0, backed_up.stderr
    assert file.stat().st_mode & 0o077 == 0

    other_url = None if database_url else postgres.new_database()
    with closing(Service(tmp_path / "restored", other_url)) as restored:
        assert restored.run("restore", file).returncode == 0
        assert everything(restored)[: len(before)] == before
        with restored.store() as store:
            assert Population(store, 0).weights() == weights
        restored.start()
        answers = [where.dialogue().say("a cheap place") for where in (service, restored)]
        assert answers[0] == answers[1]
        assert restored.dialogue().opening["policy_version"] == version
        unfinished.service = admin.service = restored
        assert unfinished.say("north")["understood"] == {"food": "thai", "area": "north"}
        accept(admin, "arms", name="After", start="random")


def test_restoring_over_a_live_store_needs_consent_and_takes_effect(
    new_service, database_url, tmp_path
):
    file = tmp_path / "backup.db"
    with served_store(tmp_path / "earlier", from_scratch=True) as store:
        Population(store, 0).hold(5)
    with closing(Service(tmp_path / "earlier")) as earlier:
        earlier.run("backup", file).check_returncode()
    service = new_service(database_url).start()
    service.dialogue().say("thai food")
    assert "--replace" in service.run("restore", file).stderr
    assert service.status()["dialogues"] == 1
    service.run("restore", file, "--replace").check_returncode()
    assert service.status()["dialogues"] == 5

    def chooser():
        service.dialogue().say("thai food")
        return everything(service)[-1]["turns"][0]["chooser"]

    eventually(lambda: chooser() == "policy")  # Its version 0 is not the one that was in memory.


def test_a_mistake_with_a_backup_gets_one_line_and_changes_nothing(sqlite_store, tmp_path):
    Population(sqlite_store, 0).hold(5)
    with closing(Service(tmp_path / "data")) as service:
        service.run("backup", tmp_path / "good").check_returncode()
        whole = (tmp_path / "good").read_bytes()
        (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
        (tmp_path / "empty").touch()
        mistakes = [
            ("already exists", "backup", tmp_path / "good"),
            ("Cannot write", "backup", tmp_path / "no/folder"),
            ("Cannot read", "restore", "--replace", tmp_path / "missing"),
            ("not a sound", "restore", "--replace", tmp_path / "cut"),
            ("not a sound", "restore", "--replace", tmp_path / "empty"),
            ("no arm", "export", "--arm", "Nope"),
        ]
        for cause, *command in mistakes:
            result = service.run(*command)
            (line,) = result.stderr.splitlines()
            assert (result.returncode, cause in line) == (1, True), line
        assert service.status()["dialogues"] == 5
