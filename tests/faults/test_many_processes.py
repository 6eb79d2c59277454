"""What must hold when several processes serve one store."""

import asyncio
import signal
from collections import Counter

import httpx
import numpy as np
import pytest
from sqlalchemy import select, update

from app.db.database import Database
from app.db.tables import lessons, policies, policy_versions, rate_counts, turns
from app.services.refusals import TooMany
from app.services.throttle import LOGINS_PER_NAME, NEW_DIALOGUES, Limit, Throttle, clear_expired
from tests.support.service import eventually


@pytest.fixture
def pair(new_service, database_url):
    return [new_service(database_url, scheme="EA+Early").start() for _ in range(2)]


def wait_for_teachers(service, teacher, count):
    def seen():
        with teacher.console(on_duty=False) as console:
            return console.status["teachers_on_duty"] == count

    teacher.service, home = service, teacher.service
    eventually(seen)
    teacher.service = home


def test_a_turn_sent_again_elsewhere_still_gets_the_teachers_answer(pair):
    here, there = pair
    teacher, chat = there.member("Tom"), there.dialogue()
    with there.store() as store, store.write() as connection:
        connection.execute(update(policies).values(budget=1))
    with teacher.console() as console:
        wait_for_teachers(here, teacher, 1)
        chat.service = here
        with chat.socket() as socket:
            socket.send("turn", turn=1, text="thai food")
            request = console.expect("request")
            here.stop(signal.SIGKILL)
        other = next(option for option in request["options"] if not option["student"])
        console.send("example", request=request["id"], action=other["action"])
        console.expect("accepted")
    # This process began the dialogue, knows of no request, and now has no teacher to ask.
    chat.service = there
    assert chat.say("thai food")["reply"]["text"] == other["text"]


def test_the_next_turn_is_taken_by_a_process_still_waiting_on_the_last(new_service):
    slow, quick = (new_service(scheme="EA+Early").start() for _ in range(2))
    teacher = quick.member("Tom")
    with teacher.console() as console:
        wait_for_teachers(slow, teacher, 1)
        for _ in range(3):  # On SQLite, the other process hears of an answer up to 250 ms late.
            chat = slow.dialogue()
            with chat.socket() as lost, chat.socket() as renewed:
                lost.send("turn", turn=1, text="thai food")
                lost.expect("waiting")
                console.send("pass", request=console.expect("request")["id"])
                console.expect("accepted")
                chat.service = quick
                chat.say("thai food")
                renewed.send("turn", turn=2, text="in the north")
                assert renewed.expect("waiting")["turn"] == 2
                console.send("pass", request=console.expect("request")["id"])
                assert renewed.expect("reply")["turn"] == 2


def test_teachers_on_two_processes_share_one_budget(pair):
    with pair[0].store() as store, store.write() as connection:
        connection.execute(update(policies).values(budget=5))
    teachers = [service.member(f"t{n}") for n, service in enumerate(pair)]
    chats = [pair[0].dialogue() for _ in range(20)]
    for chat in chats:
        chat.say("thai food")

    async def teach_all():
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            calls = [
                http.post(
                    f"{teacher.service.url}/api/teach/lessons",
                    json={"dialogue": chat.id, "turn": 1, "action": 0, "source": "review"},
                    headers={"Authorization": f"Bearer {teacher.token}"},
                )
                for chat in chats
                for teacher in teachers
            ]
            return Counter(answer.is_success for answer in await asyncio.gather(*calls))

    assert asyncio.run(teach_all()) == {True: 5, False: 35}
    assert len(pair[0].rows(select(lessons))) == 5


def test_new_dialogues_are_limited_across_processes_unless_told_otherwise(pair, new_service):
    def start(service):
        return service.http.post("/api/dialogues", json={})

    start(pair[0])
    with pair[0].store() as store, store.write() as connection:
        connection.execute(update(rate_counts).values(hits=NEW_DIALOGUES.most - 2))
    assert [start(pair[n % 2]).status_code for n in range(4)] == [200, 200, 429, 429]
    assert start(pair[0]).headers["retry-after"] == "60"
    assert start(new_service(pair[0].database_url).start("--no-rate-limit")).is_success


def test_wrong_passwords_are_counted_across_processes(pair):
    def sign_in(service):
        return service.http.post("/login", data={"name": "ada", "password": "a wrong guess"})

    statuses = [sign_in(pair[n % 2]).status_code for n in range(LOGINS_PER_NAME.most + 2)]
    assert statuses.index(429) == LOGINS_PER_NAME.most and statuses[-1] == 429


def test_a_limit_admits_exactly_its_number_then_starts_afresh(new_service, database_url):
    async def admitted(store, callers):
        databases = [Database(store) for _ in range(3)]  # Each has its own writer, as a process.
        throttles = [Throttle(database, Limit("test", 20, 1, "calls")) for database in databases]
        calls = [throttles[n % 3].count(caller) for n, caller in enumerate(callers)]
        answers = await asyncio.gather(*calls, return_exceptions=True)
        for database in databases:
            await database.close()
        assert all(answer is None or isinstance(answer, TooMany) for answer in answers)
        return answers.count(None)

    with new_service(database_url).store() as store:
        assert asyncio.run(admitted(store, ["192.0.2.1", "192.0.2.2"] * 50)) == 40
        assert asyncio.run(admitted(store, ["192.0.2.1", "::ffff:192.0.2.2"])) == 0
        assert asyncio.run(admitted(store, [f"2001:db8::{n}" for n in range(50)])) == 20
        with store.write() as connection:
            assert all(
                len(key) == len("test:") + 6 for key in connection.scalars(select(rate_counts))
            )
            connection.execute(update(rate_counts).values(expires_at=0))
        assert asyncio.run(admitted(store, ["192.0.2.1"] * 30)) == 20
        with store.write() as connection:
            clear_expired(connection)
            assert connection.scalars(select(rate_counts.c.hits)).all() == [20]


def learner_of(service):
    (worker_id,) = service.rows(select(policies.c.worker_id))[0]
    return worker_id and int(worker_id.partition("-")[0])


def learn_one(service):
    before = service.status()["trained_dialogues"]
    chat = service.dialogue()
    chat.say("thai food")
    chat.rate(True)
    eventually(lambda: service.status()["trained_dialogues"] == before + 1)
    return chat


def test_one_worker_learns_and_the_other_takes_over(new_service, database_url):
    service = new_service(database_url).start("--from-scratch")
    first = service.start_worker()
    learn_one(service)
    second = service.start_worker()
    log = service.log.with_suffix(".worker")
    eventually(lambda: log.read_text().count("Learning from") == 2)
    for _ in range(3):
        learn_one(service)
    assert learner_of(service) == first.pid and "meanwhile" not in log.read_text()
    first.kill()
    learn_one(service)
    assert learner_of(service) == second.pid
    second.terminate()
    assert (second.wait(60), learner_of(service)) == (0, None)


def test_a_learner_that_diverges_is_stopped_and_its_version_never_served(new_service):
    service = new_service().start("--from-scratch")
    for _ in range(40):
        chat = service.dialogue()
        chat.say("thai food")
        chat.rate(True)
    with service.store() as store, store.write() as connection:
        features = np.frombuffer(connection.scalar(select(turns.c.features)), "<f4")
        connection.execute(update(turns).values(features=(features * np.nan).tobytes()))
    worker = service.start_worker()
    (reason,) = eventually(
        lambda: service.rows(select(policies.c.rollback_reason).filter_by(frozen=True))
    )[0]
    assert "not finite" in reason and worker.poll() is None
    assert service.rows(select(policy_versions.c.number)) == [(0,)]
    assert service.dialogue().say("thai food")["understood"] == {"food": "thai"}
