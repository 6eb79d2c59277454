import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from app.db.channel_tables import channel_keys, channel_sessions
from app.db.tables import dialogues

WEBHOOK = "/webhooks/rest/webhook"


@pytest.fixture(scope="module")
def admin(service):
    return service.member("Ada", "admin")


def issue_key(admin):
    headers = {"Authorization": f"Bearer {admin.token}"}
    page = admin.service.http.post("/admin/channels/keys", data={"label": "Desk"}, headers=headers)
    return re.search(r'id="secret"[^>]* value="([^"]+)"', page.text)[1]


def post(service, key, message, sender="sam"):
    body = {"sender": sender, "message": message, "metadata": {"ignored": True}}
    return service.http.post(WEBHOOK, json=body, headers={"Authorization": f"Bearer {key}"})


def test_a_sender_holds_a_dialogue_rates_it_and_begins_another(service, admin):
    key = issue_key(admin)

    def say(message, sender="sam"):
        return post(service, key, message, sender).raise_for_status().json()

    [offer] = say("cheap french food in the north")
    assert offer["recipient_id"] == "sam"
    assert "Chez Odile" in offer["text"]
    assert "01632 960023" not in say("what is the phone number?", sender=42)[0]["text"]
    assert "01632 960023" not in post(service, issue_key(admin), "the phone number?").text
    assert "01632 960023" in say("what is the phone number?")[0]["text"]
    _, question = say("thanks, bye")
    assert "Thank you" in say(question["buttons"][0]["payload"])[0]["text"]
    [rated] = service.rows(select(dialogues).where(dialogues.c.rating))
    assert rated.turns == 3
    say("no spicy food please, thai")
    assert say("/restart")[0]["text"] == rated.welcome
    theirs = select(dialogues.c.ending).filter_by(participant_id=rated.participant_id)
    endings = service.rows(theirs.order_by(dialogues.c.started_at))
    assert endings == [("goodbye",), ("user_left",), (None,)]
    assert "sam" not in repr(service.rows(select(channel_sessions)))


def test_messages_sent_together_are_each_a_turn(service, admin):
    key, before = issue_key(admin), service.status()
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda text: post(service, key, text), ["thai", "cheap", "north"]))
    assert [answer.status_code for answer in answers] == [200] * 3
    after = service.status()
    assert (after["dialogues"] - before["dialogues"], after["turns"] - before["turns"]) == (1, 3)


def test_it_needs_a_live_key_and_a_message(service, admin):
    key, body = issue_key(admin), {"sender": "sam", "message": "hello"}
    assert service.http.post(WEBHOOK, json=body).status_code == 401
    assert post(service, admin.token, "hello").json()["error"] == "bad_key"
    assert service.http.post(WEBHOOK, json=body, auth=("any", key)).status_code == 200
    assert post(service, key, " ").json()["detail"] == "message: must not be empty."
    [(newest,)] = service.rows(select(func.max(channel_keys.c.id)))
    revoke = f"/admin/channels/keys/{newest}/revoke"
    assert service.member("Tom").call("POST", revoke).status_code == 403
    admin.call("POST", revoke)
    assert post(service, key, "hello").status_code == 401


def test_a_changed_or_stale_rating_is_told_so_and_starts_nothing(service, admin):
    key = issue_key(admin)

    def say(message):
        return post(service, key, message, "kim").json()[0]["text"]

    for message in ("thai food", "goodbye", "/affirm"):
        say(message)
    assert "first answer stands" in say("/deny")
    say("/restart")
    turns = service.status()["turns"]
    assert "earlier chat" in say("/deny")
    assert service.status()["turns"] == turns
