"""Whatever is sent on a socket gets a typed error or a right answer, and the socket lives on."""

import json

from hypothesis import given
from hypothesis import strategies as st

from app.web import answers
from tests.doors.damage import altered, any_json, damaged, tries
from tests.doors.table import THAI
from tests.doors.things import Things


def near(frames):
    """Frames as text or bytes: these, these gone a little wrong, and anything at all."""
    frame = st.sampled_from(frames)
    values = frame | frame.flatmap(altered) | frame.flatmap(altered) | any_json
    cut = frame.flatmap(lambda whole: damaged(json.dumps(whole).encode()))
    return values.map(json.dumps) | cut | st.text(max_size=20) | st.binary(max_size=20)


def is_error(frame):
    if frame["type"] != "error":
        return False
    assert 400 <= frame["status"] < 500 and frame["error"].isidentifier(), frame
    assert 0 < len(frame["detail"]) < 1500
    return True


def next_frame(socket):
    return json.loads(socket.websocket.recv(30))


def fields(frame):
    return {name: value for name, value in frame.items() if name != "type"}


CHAT = [
    {"type": "turn", "turn": 1, "text": "thai food"},
    {"type": "turn", "turn": 2, "text": "what is the address"},
    {"type": "turn", "turn": 1, "hypotheses": [{"text": "thai", "score": 0.7}]},
    {"type": "turn", "turn": 1, "acts": [{"acts": [THAI], "score": 1}]},
    {"type": "feedback", "success": True},
    {"type": "ping"},
]


def test_chat_frames(on_each_database):
    @tries(20)
    @given(st.lists(near(CHAT), min_size=4, max_size=8))
    def converse(sent):
        dialogue, replies, rating = on_each_database.dialogue(), {}, None
        with dialogue.socket() as socket:
            socket.expect("ready")
            for data in (*sent, '{"type": "ping"}'):
                socket.websocket.send(data)
                if is_error(frame := next_frame(socket)):
                    continue
                asked = json.loads(data)
                kinds = {"turn": "reply", "feedback": "rated", "ping": "pong"}
                assert frame["type"] == kinds[asked["type"]]
                if frame["type"] == "reply":
                    assert answers.Answered(**fields(frame)).turn == asked["turn"]
                    assert replies.setdefault(frame["turn"], fields(frame)) == fields(frame)
                elif frame["type"] == "rated":
                    rating = frame["feedback"]
            assert frame == {"type": "pong"}
        stored = dialogue.read()
        assert (stored["turns"], stored["feedback"]) == (list(replies.values()), rating)

    converse()


def test_hellos(on_each_database):
    things = Things(on_each_database)
    hellos = {
        f"/ws/dialogues/{things.dialogue_id}": {"token": things.dialogue.token, "after": 1},
        "/ws/teach": {"token": things.teacher.token, "on_duty": False, "seat": "earlier"},
    }

    @tries(30)
    @given(st.data())
    def greet(data):
        path, hello = data.draw(st.sampled_from(list(hellos.items())))
        sent = data.draw(near([{"type": "hello", **hello}]))
        with on_each_database.socket(path) as socket:
            socket.websocket.send(sent)
            frame = socket.expect("error", "ready", "status")
        assert is_error(frame) or json.loads(sent)["token"] == hello["token"]

    greet()


REQUEST, DIALOGUE = 2_000_000_001, "THE_DIALOGUE"  # Each stands for the real id.
LAST = 2_000_000_002
CONSOLE = [
    {"type": "example", "request": REQUEST, "action": 1},
    {"type": "critique", "request": REQUEST, "good": True},
    {"type": "write", "request": REQUEST, "text": "Hello."},
    {"type": "pass", "request": REQUEST},
    {"type": "duty", "on_duty": True},
    {"type": "take_over", "dialogue": DIALOGUE, "once": False},
    {"type": "pong"},
]
FROM_CONSOLE = ("status", "request", "accepted", "closed", "ping")


def test_console_frames(on_each_database):
    """With a real request on the screen, which its user is waiting for."""
    teacher = Things(on_each_database).teacher

    @tries(10)
    @given(st.lists(near(CONSOLE), min_size=6, max_size=12))
    def teach(frames):
        dialogue = on_each_database.dialogue()
        with teacher.console() as console, dialogue.socket() as user:
            console.send("take_over", dialogue=dialogue.id)
            while console.expect("status")["holding"] is None:
                pass
            user.send("turn", turn=1, text="thai food")
            request = console.expect("request")["id"]
            for sent in frames:
                for mark, real in ((str(REQUEST), str(request)), (DIALOGUE, dialogue.id)):
                    sent = sent.replace(mark, real) if isinstance(sent, str) else sent
                console.websocket.send(sent)
            console.send("hand_back")
            console.send("pass", request=LAST)
            while (frame := next_frame(console)).get("request") != LAST:
                assert is_error(frame) or frame["type"] in FROM_CONSOLE
                assert frame["type"] != "accepted" or frame["request"] == request
            assert frame["error"] == "stale"
            assert user.expect("reply")["turn"] == 1

    teach()
