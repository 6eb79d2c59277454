import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from app.db.study_tables import attempts, tasks
from app.db.tables import dialogues, requests, turns
from tests.support.calls import AUTH_TOKEN, Phone
from tests.support.service import Member


def newest(service):
    return service.rows(select(dialogues).order_by(dialogues.c.started_at.desc()).limit(1))[0]


def ring(service, **options):
    phone = Phone(service, **options)
    assert "talking to a bot" in phone.send()
    return phone


def test_a_whole_call_with_silence_and_retried_webhooks(service):
    before = service.status()["dialogues"]
    phone = ring(service)
    gather = phone.twiml.find("Gather")
    assert gather.get("actionOnEmptyResult") == "true"
    assert {"Chinese", "price range"} <= set(gather.get("hints").split(","))
    assert "didn't hear" in phone.send()
    wish = {"SpeechResult": "Cheap French food in the north.", "Confidence": "0.92"}
    with ThreadPoolExecutor() as pool:  # The retry comes while the first is still being answered.
        answers = list(pool.map(lambda _: phone.post(phone.next, **wish).text, range(3)))
    assert len(set(answers)) == 1
    assert "Chez Odile" in phone.send(**wish)
    assert "didn't hear" in phone.send(SpeechResult="", Confidence="")
    details = phone.send(SpeechResult="What is the phone number and the postcode?")
    assert "0 1 6 3 2, 9 6 0, 0 2 3" in details
    assert "W X 2, 2 F Q" in details
    assert phone.send(phone.last, SpeechResult="What is the phone number?") == details
    assert "Did you get what you wanted" in phone.say("Thank you, goodbye.")
    assert "press 1" in phone.say("The weather is nice")
    assert "Thank you" in phone.send(Digits="1")
    assert "Thank you" in phone.send(phone.last, Digits="1")
    assert phone.next is None
    phone.hang_up()

    stored = newest(service)
    assert (stored.turns, stored.ending, stored.rating) == (3, "goodbye", True)
    assert service.status()["dialogues"] == before + 1
    heard = service.rows(
        select(turns.c.transcripts).filter_by(dialogue_id=stored.id).order_by("turn")
    )
    assert heard[0] == ([["Cheap French food in the north.", 0.92]],)
    assert all(transcripts for (transcripts,) in heard)
    assert "1632960001" not in repr(stored)


def test_ways_for_a_call_to_end(service):
    phone = ring(service)
    phone.say("Thai food")
    assert "Did you get" in phone.send(Digits="*")
    phone.say("No, not really.")
    rated = newest(service)
    assert (rated.ending, rated.rating) == ("user_left", False)

    phone = ring(service)
    phone.say("Thai food")
    assert "hang up" in [phone.send() for _ in range(3)][-1]
    silent = newest(service)
    assert (silent.ending, silent.rating, silent.turns) == ("abandoned", None, 1)
    assert silent.participant_id == rated.participant_id is not None

    phone = ring(service, number="anonymous")
    phone.say("<Hangup/> & \x00\x07 Thai")
    phone.hang_up()
    assert (newest(service).ending, newest(service).participant_id) == ("user_left", None)


def test_a_bad_signature_is_refused(service):
    phone, before = ring(service), service.status()
    good = phone.post(phone.next).request
    assert phone.post(phone.next, "another-token", SpeechResult="thai").status_code == 403
    for url, content, headers in (
        (good.url, good.content + b"&SpeechResult=thai", good.headers),
        (good.url.copy_set_param("tries", 1), good.content, good.headers),
        (good.url, good.content, {"Content-Type": good.headers["Content-Type"]}),
    ):
        headers = {k: v for k, v in headers.items() if k != "content-length"}
        refused = service.http.post(url, content=content, headers=headers)
        assert (refused.status_code, refused.json()["error"]) == (403, "bad_signature")
    assert service.status() == before


def test_a_teacher_answers_a_call_within_twilios_time(service):
    with service.member("Tess").console() as console, ThreadPoolExecutor() as pool:
        time.sleep(0.5)  # For the web process to see that someone is on duty.
        phone = ring(service)
        heard = pool.submit(phone.say, "I want Thai food")
        request = console.expect("request")
        assert request["text"] == "I want Thai food"
        [(seconds,)] = service.rows(select(requests.c.deadline - requests.c.created_at))
        assert 8 <= seconds < 15  # The arm's own deadline is 20.
        option = next(option for option in request["options"] if not option["student"])
        console.send("example", request=request["id"], action=option["action"])
        assert heard.result() == option["text"]


def test_a_caller_is_kept_on_hold_while_a_teacher_who_took_over_writes(new_service):
    service = new_service(twilio_auth_token=AUTH_TOKEN).start()
    phone = ring(service)
    phone.say("Thai food")
    with service.member("Tom").console() as console, ThreadPoolExecutor() as pool:
        console.send("take_over", dialogue=newest(service).id)
        time.sleep(1)
        heard = pool.submit(phone.say, "Is there parking?")
        request = console.expect("request")
        while not heard.done():
            console.send("ping")
            time.sleep(0.5)
        assert heard.result() == "One moment, please."
        console.send("write", request=request["id"], text="Ring 01632 960111 & ask <them>.")
        assert phone.send() == "Ring 0 1 6 3 2, 9 6 0, 1 1 1 & ask <them>."
    assert service.rows(select(turns.c.text).filter_by(turn=2)) == [("Is there parking?",)]


def test_a_spoken_code_ties_a_call_to_its_task_card(service):
    link = json.loads(service.run("study", "create", "Calls", "--json").stdout)["link"]
    arrivals = f"/api/studies/{link.rpartition('/')[2]}/arrivals"
    worker = Member(
        service, None, service.http.post(arrivals, json={"query": "worker=w1"}).json()["pass"]
    )
    task = worker.ok("POST", "/api/study/consent", {"given": True})["task"]
    words = ["oh", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    phone = ring(service)
    assert "don't know that code" in phone.send(Digits=task["code"][:5])
    spoken = "My code is " + " ".join(words[int(digit)] for digit in task["code"])
    assert phone.say(spoken) == phone.send(phone.last, SpeechResult=spoken)
    phone.say("I want Thai food")
    tied = select(attempts.c.dialogue_id).join(tasks).where(tasks.c.id == task["id"])
    assert service.rows(tied) == [(newest(service).id,)]
    assert newest(service).turns == 1

    guesser = ring(service)
    assert "Goodbye" in [guesser.send(Digits="1") for _ in range(3)][-1]


def test_behind_a_proxy_the_public_url_is_what_is_signed(new_service):
    public = "https://bots.example/eat"
    service = new_service(twilio_auth_token=AUTH_TOKEN, public_url=public)
    with socket.create_server(("127.0.0.1", 0)) as free:
        service.port = free.getsockname()[1]
    service.start().http.base_url = f"http://127.0.0.1:{service.port}"
    phone = ring(service, address=public)
    assert re.match(r"https://bots\.example/eat/webhooks/twilio/begin", phone.next)
    assert "task code" not in phone.twiml.findtext(".//Say")
    assert phone.say("Thai food")


def test_the_phone_is_off_without_a_token(new_service):
    phone = Phone(new_service().start())
    assert phone.post(phone.next, token="").json()["error"] == "phone_off"
