import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update
from websockets.exceptions import ConnectionClosed

from app.db.tables import dialogues, turns
from policy_core.domain.folder import load_domain
from policy_core.episode import MAX_TURNS
from tests.support.service import act_names, eventually


def test_the_first_user_gets_a_competent_dialogue(service):
    rows = {row["name"]: row for row in load_domain().rows}
    chat = service.dialogue()
    assert chat.opening["reply"]["acts"] == [{"act": "welcomemsg", "slot": None, "value": None}]

    answer = chat.say("I'd like some Thai food")
    assert (act_names(answer), answer["understood"]) == (["request"], {"food": "thai"})
    chat.say("I don't mind")
    answer = chat.say("cheap please")
    assert answer["understood"] == {"food": "thai", "area": "dontcare", "pricerange": "cheap"}
    first = rows[answer["reply"]["acts"][0]["value"]]
    second = rows[chat.say("is there anything else?")["reply"]["acts"][0]["value"]]
    assert first != second
    assert {(row["food"], row["pricerange"]) for row in (first, second)} == {("thai", "cheap")}
    assert second["phone"] in chat.say("what's their phone number?")["reply"]["text"]
    assert {"canthelp", "select"} == set(act_names(chat.say("how about Welsh food?")))
    assert act_names(chat.say("zxqv plugh")) == ["repeat"]
    assert chat.say("thanks, goodbye")["ended"]

    assert chat.read()["feedback"] is None
    chat.rate(True)
    stored = chat.read()
    assert (stored["feedback"], stored["ended"], stored["ending"]) == (True, True, "goodbye")
    assert [turn["turn"] for turn in stored["turns"]] == list(range(1, 9))
    assert stored["turns"][0]["text"] == "I'd like some Thai food"


def informs(slot, **scores):
    act = {"act": "inform", "slot": slot}
    return [{"acts": [act | {"value": value}], "score": p} for value, p in scores.items()]


def test_doubt_is_confirmed_and_rivals_are_offered_as_a_choice(service):
    assert act_names(service.dialogue().say(acts=informs("food", thai=0.55))) == ["expl-conf"]
    rivals = informs("food", thai=0.5, greek=0.45)
    assert act_names(service.dialogue().say(acts=rivals)) == ["select", "select"]


@pytest.mark.parametrize("scores", [(0.8, 0.1), (0, 0), (1, 0.3)])
def test_an_n_best_list_is_weighed_whatever_its_scores_sum_to(service, scores):
    texts = ("indian food", "italian food")
    n_best = [{"text": text, "score": score} for text, score in zip(texts, scores, strict=True)]
    answer = service.dialogue().say(hypotheses=n_best)
    assert (answer["text"], answer["understood"]) == ("indian food", {"food": "indian"})


def test_a_turn_sent_again_gets_the_stored_answer(service):
    chat = service.dialogue()
    body = {"turn": 1, "text": "greek food"}
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: chat.ok("POST", f"{chat.path}/turns", body), range(8)))
    chat.rate(False)
    answers.append(chat.ok("POST", f"{chat.path}/turns", {"turn": 1, "text": "thai food"}))
    assert answers == chat.read()["turns"] * 9


def test_a_socket_replays_what_was_missed(service):
    chat = service.dialogue()
    chat.say("french food")
    missed = chat.say("in the north")
    with chat.socket(after=1) as socket:
        assert socket.expect("reply", "ready") == {"type": "reply", **missed}
        socket.send("turn", turn=3, text="expensive")
        assert socket.expect("reply")["understood"]["pricerange"] == "expensive"
        socket.send("feedback", success=False)
        socket.expect("rated")
    assert (chat.read()["feedback"], chat.read()["ending"]) == (False, "user_left")


def test_a_dialogue_stops_at_the_turn_limit(service):
    chat = service.dialogue()
    ended = [chat.say("hello")["ended"] for _ in range(MAX_TURNS)]
    assert ended == [False] * (MAX_TURNS - 1) + [True]
    assert chat.read()["ending"] == "turn_limit"


def test_a_rating_can_be_sent_again_but_not_changed(service):
    chat = service.dialogue()
    assert chat.rate(True) == chat.rate(True)
    assert chat.call("POST", f"{chat.path}/feedback", {"success": False}).status_code == 409
    assert chat.call("POST", f"{chat.path}/feedback", {"success": "no"}).status_code == 422
    assert chat.read()["feedback"] is True


def turn_with(**fields):
    return json.dumps({"type": "turn", "turn": 2} | fields)


BAD_TURNS = {
    "empty": (turn_with(text=" "), 422, "must not be empty"),
    "long": (turn_with(text="a" * 1001), 422, "1000 characters"),
    "1 MB": (turn_with(text="a" * 2**20), 413, "too large"),
    "broken JSON": ('{"turn": 2,', 422, "not valid JSON"),
    "NUL": (turn_with(text="a\0b"), 422, "NUL"),
    "lone surrogate": (turn_with(text="a\ud800"), 422, "surrogate|JSON"),
    "NaN": (turn_with(hypotheses=[{"text": "a", "score": float("nan")}]), 422, "score"),
    "negative score": (turn_with(acts=informs("food", thai=-1)), 422, "score"),
    "no form": (turn_with(), 422, "exactly one"),
    "two forms": (turn_with(text="a", acts=informs("food", thai=1)), 422, "exactly one"),
    "unknown value": (turn_with(acts=informs("food", klingon=1)), 422, "not a value of food"),
    "unknown slot": (turn_with(acts=informs("colour", red=1)), 422, "one of these slots"),
    "out of order": (turn_with(turn=5, text="a"), 409, "next turn is 2"),
    "huge number": (turn_with(turn=10**30, text="a"), 422, "turn"),
    "deep nesting": ("[" * 50_000, 422, "JSON"),
}


@pytest.mark.parametrize(("body", "status", "cause"), BAD_TURNS.values(), ids=BAD_TURNS)
def test_bad_input_is_refused_and_the_dialogue_goes_on(service, body, status, cause):
    chat = service.dialogue()
    chat.say("korean food")
    response = chat.call("POST", f"{chat.path}/turns", content=body)
    with chat.socket(after=1) as socket:
        socket.websocket.send(body)
        frame = socket.expect("error")
        socket.send("turn", turn=2, text="in the centre")
        assert socket.expect("reply")["understood"] == {"food": "korean", "area": "centre"}
    assert response.status_code == frame["status"] == status
    for refusal in (response.json(), frame):
        assert any(words in refusal["detail"] for words in cause.split("|")), refusal


def test_a_turn_after_the_end_is_refused(service):
    chat = service.dialogue()
    chat.say("bye")
    response = chat.call("POST", f"{chat.path}/turns", {"turn": 2, "text": "wait"})
    assert (response.status_code, response.json()["error"]) == (409, "ended")


def test_only_its_own_token_opens_a_dialogue(service):
    chat, other = service.dialogue(), service.dialogue()
    calls = [
        ("GET", chat.path, None),
        ("POST", f"{chat.path}/turns", {"turn": 1, "text": "hello"}),
        ("POST", f"{chat.path}/feedback", {"success": True}),
    ]
    for method, path, body in calls:
        assert other.call(method, path, body).status_code == 403
        assert service.http.request(method, path, json=body).status_code == 401
    for missing in ("nothing", "a%00b", "%ed%a0%80"):
        assert chat.call("GET", f"/api/dialogues/{missing}").status_code == 404
    with service.socket(f"/ws/dialogues/{chat.id}", {"token": other.token}) as socket:
        assert socket.expect("error")["error"] == "wrong_token"
        with pytest.raises(ConnectionClosed):
            socket.expect("ready")
    assert (chat.read()["turns"], chat.read()["ended"]) == ([], False)
    assert chat.token not in str(service.rows(select(dialogues)))


def test_silence_ends_a_dialogue_as_abandoned_and_unrated(new_service, database_url):
    chat = new_service(database_url, abandon_after=1).start().dialogue()
    chat.say("thai food")
    stored = eventually(lambda: (now := chat.read())["ended"] and now)
    assert (stored["ending"], stored["feedback"]) == ("abandoned", None)


def test_a_crash_in_a_turn_is_recorded_as_our_fault(new_service):
    service = new_service().start()
    chat = service.dialogue()
    chat.say("thai food")
    service.stop()
    with service.store() as store, store.write() as connection:
        belief = connection.scalar(select(turns.c.belief)) | {"goals": {"food": {"thai": "?"}}}
        connection.execute(update(turns).values(belief=belief))
    service.start()
    response = chat.call("POST", f"{chat.path}/turns", {"turn": 2, "text": "cheap"})
    assert (response.status_code, response.json()["error"]) == (500, "our_fault")
    assert service.rows(select(dialogues.c.ending)) == [("our_fault",)]
    assert "Traceback" in service.output
    service.log.unlink()
