"""Each limit of the service in docs/limits.md, at it and just past it, under a memory cap."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
from websockets.exceptions import ConnectionClosed

from tests.admin.forms import refusal, submit
from tests.doors.memory import cap_memory
from tests.doors.samples import CSV, ROWS, workbook_of
from tests.doors.table import THAI
from tests.doors.things import PASSWORD, Things, unique

KIB, MIB = 2**10, 2**20


def start_capped(service):
    cap_memory(service.start().process.pid)


@pytest.fixture(scope="module")
def service(serving):
    with serving(start=start_capped) as service:
        yield service


def padded(size):
    bare = '{"type": "turn", "turn": 1, "text": "thai"'
    return bare.ljust(size - 1) + "}"


def nested(depth):
    return padded(0)[:-1] + f', "extra": {"[" * (depth - 1)}0{"]" * (depth - 1)}}}'


def turn(**fields):
    return json.dumps({"type": "turn", "turn": 1, **fields})


# How to make a turn of a given size, the limit, and the words that name it.
TURNS = {
    "characters": (lambda n: turn(text="😀" * n), 1000, "1000 characters"),
    "hypotheses": (lambda n: turn(hypotheses=[{"text": "thai " * 200, "score": 0}] * n), 20, "20"),
    "readings": (lambda n: turn(acts=[{"acts": [THAI], "score": 0}] * n), 20, "20 items"),
    "acts": (lambda n: turn(acts=[{"acts": [THAI] * n, "score": 1}]), 30, "30 items"),
    "bytes": (padded, 128 * KIB, "128 KiB"),
    "levels": (nested, 200, "200 levels"),
}


@pytest.mark.parametrize("kind", [kind for kind in TURNS if kind != "levels"])
def test_a_turn_over_http(service, kind):
    make, most, words = TURNS[kind]
    dialogue = service.dialogue()
    refused = dialogue.call("POST", f"{dialogue.path}/turns", content=make(most + 1))
    assert refused.status_code in (413, 422) and words in refused.json()["detail"]
    assert dialogue.read()["turns"] == []
    assert dialogue.call("POST", f"{dialogue.path}/turns", content=make(most)).json()["turn"] == 1


@pytest.mark.parametrize("kind", TURNS)
def test_a_turn_over_a_socket(service, kind):
    make, most, words = TURNS[kind]
    with service.dialogue().socket() as socket:
        socket.websocket.send(make(most + 1))
        assert words in socket.expect("error", "reply").get("detail", "")
        socket.websocket.send(make(most))
        assert socket.expect("reply")["turn"] == 1


def test_nesting_over_http(service):
    dialogue = service.dialogue()
    refused = dialogue.call("POST", f"{dialogue.path}/turns", content=nested(60_000))
    assert "200 levels" in refused.json()["detail"]
    assert dialogue.call("POST", f"{dialogue.path}/turns", content=nested(200)).json()["turn"] == 1


def test_a_huge_frame_closes_its_socket(service):
    with service.dialogue().socket() as socket:
        socket.websocket.send(padded(4 * MIB))
        assert socket.expect("error")["error"] == "too_large"
        with pytest.raises(ConnectionClosed):
            socket.websocket.send(padded(4 * MIB + 1))
            socket.expect("error")
    assert service.dialogue().say("thai")["understood"] == {"food": "thai"}


@pytest.mark.parametrize(
    ("path", "sent"), [("/api/dialogues", 129 * KIB), ("/admin/tables/upload", 11 * MIB)]
)
def test_an_endless_body_is_refused_before_it_ends(service, path, sent):
    headers = {
        "Authorization": f"Bearer {Things(service).admin.token}",
        "Content-Type": "multipart/form-data; boundary=cut",
        "Content-Length": str(10**12),
    }
    start = b'--cut\r\nContent-Disposition: form-data; name="table"; filename="a.csv"\r\n\r\n'
    with closing(HTTPConnection("127.0.0.1", service.port, timeout=30)) as connection:
        connection.request("POST", path, start.ljust(sent), headers)
        assert connection.getresponse().status == 413


def test_the_fields_of_a_form(service):
    admin = Things(service).admin

    def post(count):
        return submit(admin, "team/invitations", role="teacher", extra=["1"] * (count - 1))

    refused = post(1001)
    assert (refused.status_code, "fields is 1000" in refused.text) == (400, True)
    assert post(1000).status_code == 200


def upload(service, name, content, **choices):
    files = {"table": (name, content)}
    return submit(Things(service).admin, "tables/upload", files, wording="fresh", **choices)


def test_an_upload(service):
    def of_size(size):
        return (CSV + (b" " * 1023 + b"\n") * (size // KIB))[:size]

    assert "the limit is 10 MiB" in refusal(upload(service, "t.csv", of_size(10 * MIB + 1)))
    assert "1,000 characters" in refusal(upload(service, "t.csv", CSV, title="a" * 1001))
    assert "whole number" in refusal(upload(service, "t.csv", CSV, **{"header-row": "x"}))
    assert upload(service, "t.csv", of_size(10 * MIB), title="a" * 1000).status_code == 303


def test_a_small_upload_that_unpacks_to_much(service):
    def of_size(size):
        rows = [[f"Inn {n}", f"town {n % 2}", "a" * 9980] for n in range(size // 10_000)]
        return workbook_of([["Name", "Town", "About"], *rows])

    far_away = workbook_of(ROWS, XFD1048576="x")
    assert "stray cell" in refusal(upload(service, "t.xlsx", far_away))
    assert "limit of 30 MiB" in refusal(
        upload(service, "t.xlsx", of_size(31 * MIB), ignore="About")
    )
    assert upload(service, "t.xlsx", of_size(30 * MIB), ignore="About").status_code == 303


def test_sign_ins(service):
    def log_in(name, password="wrong"):
        service.http.cookies.clear()
        return service.http.post("/login", data={"name": name, "password": password})

    name = Things(service).teacher.name
    assert [log_in(name).status_code for _ in range(10)] == [401] * 10
    assert "limit is 10 " in refusal(log_in(name, PASSWORD))
    assert [log_in("\0").status_code for _ in range(49)] == [401] * 49
    assert "limit is 60 " in refusal(log_in(unique()))


class Pupil:
    """A light client, as there are hundreds."""

    def __init__(self, service):
        self.connection = HTTPConnection("127.0.0.1", service.port, timeout=60)

    def post(self, path, body, token="", status=200):
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
        self.connection.request("POST", path, json.dumps(body), headers)
        response = self.connection.getresponse()
        answer = json.load(response)
        assert response.status == status, answer
        return answer

    def chat(self, opening):
        said = {"turn": 1, "text": "cheap thai food"}
        answer = self.post(f"/api/dialogues/{opening['id']}/turns", said, opening["token"])
        assert answer["understood"] == {"food": "thai", "pricerange": "cheap"}

    def close(self):
        self.connection.close()


def test_a_classroom_behind_one_address_chats_freely_and_a_flood_does_not(serving):
    def take_part(number):
        with closing(Pupil(service)) as pupil:
            for _ in range(3):
                pupil.chat(pupil.post("/api/dialogues", {"participant": f"{number:016}"}))
            token = pupil.post(arrivals, {"query": f"worker=pupil{number}"})["pass"]
            task = pupil.post("/api/study/consent", {"given": True}, token)["task"]["id"]
            pupil.chat(pupil.post("/api/study/dialogues", {"task": task}, token))

    def flood(count):
        with closing(Pupil(service)) as pupil:
            for _ in range(count):
                opening = pupil.post("/api/dialogues", {})
            return opening

    with serving(start=start_capped) as service, ThreadPoolExecutor(40) as pool:
        arrivals = f"/api/studies/{Things(service).key}/arrivals"
        list(pool.map(take_part, range(300)))
        assert service.status()["dialogues"] == 1200
        *_, last = pool.map(flood, [20] * 40)  # Which makes 2,000.
        with closing(Pupil(service)) as pupil:
            for path, body in (("/api/dialogues", {}), (arrivals, {"query": "worker=late"})):
                assert "2,000" in pupil.post(path, body, status=429)["detail"]
            pupil.chat(last)
