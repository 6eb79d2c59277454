"""Requests and their answers, over the console's protocol."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count

import pytest
from sqlalchemy import select
from websockets.exceptions import ConnectionClosed

from app.db.tables import requests
from app.services.episodes import load_episodes
from policy_core.episode import Chooser
from tests.support.service import act_names, eventually

_numbers = count()


@pytest.fixture
def teacher(service):
    return service.member(f"teacher {next(_numbers)}")


@contextmanager
def waiting_user(service, text="thai food"):
    chat = service.dialogue()
    with chat.socket() as socket:
        socket.send("turn", turn=1, text=text)
        assert socket.expect("waiting", "reply")["type"] == "waiting"
        socket.chat = chat
        yield socket


def option(request, name):
    return next(option for option in request["options"] if option["name"] == name)


def episode_of(chat):
    if not chat.read()["ended"]:
        chat.rate(True)
    with chat.service.store() as store, store.read() as connection:
        return load_episodes(connection, [chat.id])[0]


def used(service):
    return service.status()["budget_used"]


def test_nobody_waits_unless_a_teacher_is_on_duty(service, teacher):
    chat = service.dialogue()
    chat.say("thai food")
    with teacher.console(on_duty=False):
        chat.say("cheap")
    assert service.rows(select(requests).filter_by(dialogue_id=chat.id)) == []


def test_an_example_is_what_the_user_gets_and_can_be_undone(service, teacher):
    before = used(service)
    with teacher.console() as console, waiting_user(service) as user:
        request = console.expect("request")
        assert (request["text"], request["reasons"]) == ("thai food", ["early"])
        assert request["belief"][0]["values"][0]["value"] == "thai"
        assert request["matches"]["count"] == 5
        texts = [entry["text"] for entry in request["options"]]
        assert len(set(texts)) == len(texts)
        offer = option(request, "offer")
        assert not offer["student"]
        console.send("example", request=request["id"], action=offer["action"])
        assert user.expect("reply")["reply"]["text"] == offer["text"]
        lesson = console.expect("accepted")["lesson"]
        console.send("example", request=request["id"], action=0)
        assert console.expect("error")["error"] == "stale"
    (step,) = episode_of(user.chat).steps
    assert (step.action, step.example, step.chooser) == (*[offer["action"]] * 2, Chooser.TEACHER)
    assert used(service) == before + 1

    path = f"/api/teach/lessons/{lesson}"
    assert service.member(f"other {next(_numbers)}").call("DELETE", path).status_code == 404
    teacher.ok("DELETE", path)
    assert (episode_of(user.chat).steps[0].example, used(service)) == (None, before)


def test_a_critique_or_a_pass_lets_the_students_reply_through(service, teacher):
    before = used(service)
    with teacher.console() as console:
        for kind, critique in (("critique", False), ("pass", None)):
            with waiting_user(service) as user:
                request = console.expect("request")
                console.send(kind, request=request["id"], good=False)
                assert act_names(user.expect("reply")) == ["request"]
                assert episode_of(user.chat).steps[0].critique is critique
    assert used(service) == before + 1


def test_a_bad_answer_leaves_the_request_open(service, teacher):
    with teacher.console() as console, waiting_user(service) as user:
        request = console.expect("request")["id"]
        console.send("example", request=request, action=999)
        assert console.expect("error")["error"] == "no_such_action"
        console.send("write", request=request, text="Hello")
        assert console.expect("error")["error"] == "not_taken_over"
        console.websocket.send("{")
        assert console.expect("error")["error"] == "bad_json"
        console.send("example", request=request, action=0)
        assert act_names(user.expect("reply"))[0] == "offer"


def test_a_request_is_withdrawn_when_its_user_leaves(service, teacher):
    with teacher.console() as console, waiting_user(service) as user:
        console.expect("request")
        user.chat.rate(False)
        assert console.expect("closed")["reason"] == "withdrawn"
        assert user.expect("error")["error"] == "ended"


def test_users_do_not_queue_beyond_what_teachers_can_answer(service, teacher):
    with teacher.console(), waiting_user(service) as first, waiting_user(service) as second:
        with service.dialogue().socket() as third:
            third.send("turn", turn=1, text="thai food")
            assert third.expect("waiting", "reply")["type"] == "reply"
        for user in (first, second):
            user.chat.rate(False)


def test_a_silent_teachers_lease_passes_to_another(service, teacher):
    colleague = service.member(f"colleague {next(_numbers)}")
    with teacher.console() as silent, waiting_user(service) as user:
        request = silent.expect("request")["id"]
        with colleague.console() as console:
            console.send("example", request=request, action=0)
            assert console.expect("error")["detail"].startswith("Another teacher has")
            assert console.expect("request")["id"] == request
            assert silent.expect("closed")["reason"] == "lost"
            silent.send("example", request=request, action=1)
            assert silent.expect("error")["error"] == "stale"
            console.send("example", request=request, action=0)
            assert act_names(user.expect("reply"))[0] == "offer"


def test_a_claim_survives_a_reconnect(service, teacher):
    with ExitStack() as stack:
        with teacher.console() as dropped:
            user = stack.enter_context(waiting_user(service))
            request = dropped.expect("request")["id"]
            dropped.websocket.close(4000)
        with teacher.console(seat=dropped.status["seat"]) as console:
            assert console.expect("request")["id"] == request
            console.send("example", request=request, action=0)
            assert act_names(user.expect("reply"))[0] == "offer"


def test_a_takeover_allows_writing_which_is_marked_and_not_learned(service, teacher):
    chat, before = service.dialogue(), used(service)
    chat.say("thai food")
    rival = service.member(f"rival {next(_numbers)}")
    with teacher.console(on_duty=False) as console, chat.socket(after=1) as user:
        console.send("take_over", dialogue=chat.id)
        eventually(lambda: console.expect("status")["holding"] == chat.id)
        with rival.console(on_duty=False) as other:
            other.send("take_over", dialogue=chat.id)
            assert other.expect("error")["error"] == "already_held"

        user.send("turn", turn=2, text="do they allow dogs?")
        assert user.expect("waiting")["taken_over"]
        console.send("write", request=console.expect("request")["id"], text="Most do.")
        written = user.expect("reply")
        assert (written["reply"], written["from_person"]) == (
            {"text": "Most do.", "acts": []},
            True,
        )

        user.send("turn", turn=3, text="in the centre")
        console.send("example", request=console.expect("request")["id"], action=0)
        assert not user.expect("reply")["from_person"]

        user.send("turn", turn=4, text="the address?")
        console.expect("request")
        console.send("hand_back")
        assert user.expect("reply")["understood"] == {"food": "thai", "area": "centre"}
    episode = episode_of(chat)
    assert [step.example for step in episode.steps] == [None, 0, None]
    assert (episode.rating, used(service)) == (None, before)


def test_taking_over_from_a_request_gives_time_to_write(service, teacher):
    with teacher.console() as console, waiting_user(service) as user:
        asked = console.expect("request")
        console.send("take_over", dialogue=user.chat.id)
        held = console.expect("request")
        assert (held["id"], held["kind"]) == (asked["id"], "takeover")
        assert held["seconds_left"] > asked["seconds_left"]
        console.send("write", request=held["id"], text="One moment.")
        assert user.expect("reply")["from_person"]


def test_revoking_a_teacher_closes_their_socket(service, teacher):
    admin = service.member(f"admin {next(_numbers)}", "admin")
    with teacher.console() as console:
        assert admin.call("POST", f"/admin/team/{teacher.id}/revoke").status_code == 303
        assert console.expect("error")["error"] == "signed_out"
        with pytest.raises(ConnectionClosed):
            console.expect("request")
    assert teacher.call("GET", "/api/teach/review").status_code == 401


def test_missed_deadlines_cost_no_budget_and_set_the_teacher_away(new_service, database_url):
    service = new_service(database_url, scheme="EA+Early", teacher_deadline=1.5).start()
    teacher = service.member("teacher")
    with teacher.console() as console:
        for _ in range(2):
            with waiting_user(service) as user:
                request = console.expect("request")["id"]
                assert console.expect("closed")["reason"] == "expired"
                assert act_names(user.expect("reply")) == ["request"]
        console.expect("set_away")
        console.send("example", request=request, action=0)
        assert console.expect("error")["detail"].startswith("Time ran out")
        service.dialogue().say("thai food")
    assert (len(service.rows(select(requests))), used(service)) == (2, 0)
    assert teacher.ok("GET", "/api/teach/review")["waiting"] == 3


def test_a_request_for_a_critique_never_holds_up_the_user(new_service):
    service = new_service(scheme="CA+Early").start()
    chat = service.dialogue()
    with service.member("teacher").console() as console:
        reply = chat.say("thai food")["reply"]["text"]
        request = console.expect("request")
        assert request["kind"] == "critique"
        assert [entry["text"] for entry in request["options"] if entry["student"]] == [reply]
        console.send("critique", request=request["id"], good=True)
        console.expect("accepted")
    assert episode_of(chat).steps[0].critique is True


def test_a_teacher_on_one_process_answers_a_user_on_another(new_service, database_url):
    users, teachers = (new_service(database_url, scheme="EA+Early").start() for _ in range(2))
    with teachers.member("teacher").console() as console, ExitStack() as stack:

        def asked():
            user = stack.enter_context(users.dialogue().socket())
            user.send("turn", turn=1, text="thai food")
            return user.expect("waiting", "reply")["type"] == "waiting" and user

        user = eventually(asked)
        console.send("example", request=console.expect("request")["id"], action=0)
        assert act_names(user.expect("reply"))[0] == "offer"


def test_an_answer_outlives_the_process_that_waited_for_it(new_service):
    users, teachers = (new_service(scheme="EA+Early") for _ in range(2))
    with teachers.start().member("teacher").console() as console:
        with waiting_user(users.start()) as user:
            users.stop(signal.SIGKILL)
        console.send("example", request=console.expect("request")["id"], action=0)
        console.expect("accepted")
    users.start()
    assert act_names(user.chat.say("thai food"))[0] == "offer"
    assert used(users) == 1


def test_the_budget_is_never_overspent_in_a_race(new_service, database_url):
    services = [new_service(database_url, scheme="EA+Early", budget=5).start() for _ in range(2)]
    teachers = [service.member(f"teacher {n}") for n, service in enumerate(services)]
    chats = [services[0].dialogue() for _ in range(12)]
    for chat in chats:
        chat.say("thai food")

    def teach(job):
        teacher, chat = job
        body = {"dialogue": chat.id, "turn": 1, "action": 0}
        return teacher.call("POST", "/api/teach/lessons", body).status_code

    with ThreadPoolExecutor(24) as pool:
        statuses = list(pool.map(teach, [(t, chat) for chat in chats for t in teachers]))
    assert sorted(statuses) == [200] * 5 + [409] * 19
    assert used(services[0]) == services[0].status()["teacher_turns"] == 5
    with teachers[0].console():
        services[0].dialogue().say("thai food")
    assert services[0].rows(select(requests)) == []
