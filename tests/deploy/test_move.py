"""`companion move`, from SQLite to PostgreSQL."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from sqlalchemy import delete, func, insert, select, text, update

from app.db import copying
from app.db.tables import logins, rate_counts, turns
from policy_core.errors import InputError
from tests.admin.population import Population, served_store
from tests.deploy.contents import contents
from tests.deploy.programs import one_line
from tests.support.postgres import free_port
from tests.support.service import COMPANION, Service

PASSWORD = "hunter2secret"
RENEWED = ("site", "changes", "rate_counts")


@pytest.fixture
def url(postgres):
    return postgres.new_database().replace("@", f":{PASSWORD}@")


@pytest.fixture
def old(tmp_path):
    with served_store(tmp_path / "data") as store:
        Population(store, 0, words=True).hold(5)
        yield store


def test_a_store_moves_whole_once_it_is_stopped_and_is_then_served_only_there(new_service, url):
    before = new_service().start()
    chat = before.dialogue()
    chat.say("thai food, \\N\t“please” 🍜\n")
    assert "is in use. Stop" in one_line(before.run("move", url))
    chat.say("cheap")
    before.stop()
    with closing(Service(before.data)) as reader:
        admin, gone = reader.member("Ada", "admin"), reader.member("Gone")
        with reader.store() as store, store.write() as connection:
            highest = connection.scalar(select(func.max(logins.c.id)))
            connection.execute(delete(logins).filter_by(staff_id=gone.id))
        held = contents(reader, but=RENEWED)
        assert reader.rows(select(rate_counts))

    after = new_service(url)
    moved = after.run("move")
    assert moved.returncode == 0, moved.stderr
    assert "Next, set COMPANION_DATABASE_URL" in moved.stdout
    assert contents(after, but=RENEWED) == held
    assert after.rows(select(rate_counts)) == []
    refusal = one_line(before.run("serve", "--port", 0, "--no-worker"))
    assert "was moved to postgresql" in refusal
    assert PASSWORD not in moved.stdout + moved.stderr + refusal

    chat.service = admin.service = after.start()
    assert chat.say("north")["understood"].keys() == {"food", "pricerange", "area"}
    assert admin.call("GET", "/admin").status_code == 200
    after.member("New")
    assert after.rows(select(func.max(logins.c.id))) == [(highest + 1,)]


def test_a_service_that_starts_during_a_move_never_serves_the_old_store(old, new_service, url):
    late = []

    def interfere(step):
        if step == "Copying turns":
            command = [COMPANION, "serve", "--port", "0", "--no-worker"]
            options = {"env": new_service().environment, "stderr": subprocess.PIPE, "text": True}
            late.append(subprocess.Popen(command, **options))
            with pytest.raises(subprocess.TimeoutExpired):
                late[0].wait(2)

    with new_service(url).store() as new:
        copying.move(old, new, interfere)
    with late[0] as process:
        try:
            assert "was moved to" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_a_move_that_fails_leaves_both_as_they_were(old, new_service, url):
    target = new_service(url)

    def refusal(new):
        before = contents(target)
        with pytest.raises(InputError) as refused:
            copying.move(old, new, lambda step: None)
        assert contents(target) == before
        old.migrate()  # It can still be opened.
        return str(refused.value)

    with target.store() as new:
        with new.write() as connection:  # A database that changes a value without a word.
            connection.execute(text("ALTER TABLE turns ALTER created_at TYPE real"))
        assert "The copy of turns differs" in refusal(new)

        with old.write() as connection:
            connection.execute(update(turns).values(text="zanzibar", ended=text("'zanzibar'")))
            connection.execute(update(turns).values(turn=turns.c.turn + 2**40))
        assert "out of range" in (message := refusal(new))
        assert "zanzibar" not in message

    with served_store(target.data, url) as new:
        assert "already holds a store" in refusal(new)


def test_a_wrong_address_gets_one_line_with_no_password(old, new_service, tmp_path):
    nobody = f"127.0.0.1:{free_port()}"
    for cause, *arguments in [
        ("Say where",),
        ("Cannot open", f"postgresql://me:{PASSWORD}@{nobody}/db"),
        ("Cannot open", f"postgresql://me@{nobody}/db?password={PASSWORD}"),
        ("%40", f"postgresql://me:my@{PASSWORD}@{nobody}/db"),
        ("no store", f"postgresql://me:{PASSWORD}@{nobody}/db", "--data", tmp_path / "none"),
    ]:
        line = one_line(new_service().run("move", *arguments))
        assert cause in line
        assert PASSWORD not in line


def test_rate_counts_stay_out_of_backups_and_restores(tmp_path, database_url):
    file, count = tmp_path / "backup", {"key": "zanzibar", "hits": 1, "expires_at": 2e9}
    with served_store(tmp_path / "data", database_url) as store:
        with store.write() as connection:
            connection.execute(insert(rate_counts), count)
        copying.back_up(store, file, lambda table: None)
        assert b"zanzibar" not in file.read_bytes()
        with closing(sqlite3.connect(file, isolation_level=None)) as edited:
            edited.execute("INSERT INTO rate_counts VALUES (:key, :hits, :expires_at)", count)
        with copying.opened_backup(file) as backup:
            copying.restore(backup, store, True, lambda table: None)
        with store.read() as connection:
            assert connection.execute(select(rate_counts)).all() == []
