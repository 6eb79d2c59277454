"""Review, verdicts, the inbox and practice."""

import pytest

from app.services.episodes import load_episodes
from tests.support.service import eventually


@pytest.fixture
def teacher(new_service, database_url):
    return new_service(database_url, scheme="EA+Early").start().member("teacher")


def test_review_folds_near_duplicates_and_puts_the_commonest_first(teacher):
    service = teacher.service
    service.dialogue().say("hello")
    for food in ("italian", "chinese", "indian", "british"):
        service.dialogue().say(f"{food} food")
    queue = teacher.ok("GET", "/api/teach/review")
    first = queue["request"]
    assert (queue["waiting"], first["alike"]) == (5, 4)
    skipping = f"/api/teach/review?skip={first['dialogue']}:1"
    assert teacher.ok("GET", skipping)["request"]["text"] == "hello"

    lesson = {"dialogue": first["dialogue"], "turn": 1, "action": 0}
    taught = teacher.ok("POST", "/api/teach/lessons", lesson)
    queue = teacher.ok("GET", "/api/teach/review")
    assert (queue["waiting"], queue["request"]["text"]) == (1, "hello")
    teacher.ok("DELETE", f"/api/teach/lessons/{taught['lesson']}")
    assert teacher.ok("GET", "/api/teach/review")["waiting"] == 5


def test_late_examples_and_verdicts_reach_the_learner(teacher):
    service, chat = teacher.service, teacher.service.dialogue()
    chat.say("thai food")
    verdict = f"/api/teach/dialogues/{chat.id}/verdict"
    assert teacher.call("PUT", verdict, {"success": False}).status_code == 409
    chat.rate(True)
    teacher.ok("PUT", verdict, {"success": False})
    teacher.ok("POST", "/api/teach/lessons", {"dialogue": chat.id, "turn": 1, "action": 0})
    with service.store() as store, store.read() as connection:
        (episode,) = load_episodes(connection, [chat.id])
    assert (episode.rating, episode.verdict) == (True, False)
    assert episode.steps[0].example == 0 != episode.steps[0].action
    (listed,) = teacher.ok("GET", "/api/teach/dialogues")["finished"]
    assert (listed["id"], listed["verdict"]) == (chat.id, False)


def test_corrections_go_live_last_through_later_fits_and_can_be_undone(teacher):
    service = teacher.service
    service.start_worker()

    def understood(text):
        return service.dialogue().say(text)["understood"]

    pinch, souvlaki = "My wallet is on a diet", "souvlaki would hit the spot"
    assert [understood(text) for text in (pinch, pinch.lower(), souvlaki)] == [{}] * 3
    assert understood("thai food")
    first, second = teacher.ok("GET", "/api/teach/inbox")["unclear"]
    assert (first["text"], first["times"], second["text"]) == (pinch.lower(), 2, souvlaki)

    acts = [{"act": "inform", "slot": "pricerange", "value": "cheap"}]
    meaning = {"dialogue": first["dialogue"], "turn": 1, "acts": acts}
    correction = teacher.ok("POST", "/api/teach/corrections", meaning)["correction"]
    synonym = {"phrase": "souvlaki", "slot": "food", "value": "greek"}
    unknown = teacher.call("POST", "/api/teach/synonyms", synonym | {"value": "martian"})
    assert unknown.status_code == 422
    eventually(lambda: understood(pinch) == {"pricerange": "cheap"})
    teacher.ok("POST", "/api/teach/synonyms", synonym)
    eventually(lambda: understood("I fancy souvlaki") == {"food": "greek"})
    assert understood(pinch) == {"pricerange": "cheap"}
    assert teacher.ok("GET", "/api/teach/inbox")["unclear"] == []

    teacher.ok("DELETE", f"/api/teach/corrections/{correction}")
    eventually(lambda: understood(pinch) == {})
    assert [item["text"] for item in teacher.ok("GET", "/api/teach/inbox")["unclear"]] == [pinch]


def test_practice_stores_and_spends_nothing(teacher):
    before, results = teacher.service.status(), []
    for seed in range(5):
        body = {"seed": seed, "actions": []}
        while request := (state := teacher.ok("POST", "/api/teach/practice", body))["request"]:
            assert request["simulated"]
            assert len(request["transcript"]) == len(body["actions"])
            body["actions"].append(request["options"][0]["action"])
        results.append(state["succeeded"])
    assert any(results)
    assert teacher.service.status() == before
