"""Each way to teach, by keyboard alone."""

import re
import signal

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from app.db.tables import dialogues, lessons
from tests.browser.pages import assert_accessible, replies, say, send
from tests.support.service import eventually

HOSTILE = "<img src=x onerror=\"document.title='broken'\"></p><script>alert(1)</script>"


@pytest.fixture
def service(new_service):
    return new_service(scheme="EA+Early", teacher_deadline=120).start()


@pytest.fixture
def seat(window):
    def sit(service, name="Teacher", on_duty=True):
        console = window(f"{service.url}/teach", service.member(name))
        expect(console.get_by_text("All quiet")).to_be_visible()
        if not on_duty:
            console.keyboard.press("d")
            expect(console.get_by_text("You are away")).to_be_visible()
        return console

    return sit


def asked(console, text):
    expect(console.locator("#request .latest")).to_contain_text(text)


def press(console, key, then):
    console.keyboard.press(key)
    expect(console.locator("main")).to_contain_text(then)


def taught(service):
    rows = service.rows(select(lessons).order_by(lessons.c.id))
    return [(row.source, row.example is not None, row.critique) for row in rows]


def option_text(console, selector):
    return console.locator(f".option{selector} > span").first.inner_text()


def test_example_approval_critique_skip_and_undo(service, seat, window):
    console, chat = seat(service), window(service.url)
    assert_accessible(console)
    turns = [
        ("thai food", "2", "[data-key='2']"),
        ("in the centre", "a", ".student"),
        ("cheap", "g", ".student"),
        ("the phone number?", "b", ".student"),
        ("the address?", "s", ".student"),
    ]
    for number, (text, key, chosen) in enumerate(turns, start=2):
        send(chat, text)
        asked(console, text)
        expect(console.get_by_role("timer")).to_contain_text("The user is waiting")
        sentence = option_text(console, chosen)
        console.keyboard.press(key)
        expect(replies(chat)).to_have_count(number)
        expect(replies(chat).last).to_contain_text(sentence)
    lessons_given = [("live", True, None)] * 2 + [("live", False, True), ("live", False, False)]
    assert taught(service) == lessons_given
    press(console, "u", "Undone")
    assert taught(service) == lessons_given[:-1]
    expect(console.locator("#budget")).to_contain_text("3 of 1,000")

    send(chat, "something else")
    asked(console, "something else")
    fewer = console.locator(".option").count()
    press(console, "m", "Fewer")
    press(console, "v", "turn cost")
    assert console.locator(".option").count() > fewer
    assert_accessible(console)


def test_watching_stepping_in_taking_over_and_ruling(service, seat, window):
    console, chat = seat(service, on_duty=False), window(service.url)
    say(chat, "thai food")
    press(console, "w", "Going on now")
    press(console, "b", "Judged bad")
    say(chat, "in the centre")
    expect(console.locator("#watched")).to_contain_text("in the centre")
    assert_accessible(console)
    press(console, "e", "This turn is over")
    press(console, "2", "Taught")

    press(console, "s", "You have this dialogue")
    send(chat, "cheap")
    asked(console, "cheap")
    press(console, "1", "You are away")
    expect(replies(chat)).to_have_count(4)

    press(console, "w", "Going on now")
    press(console, "t", "You have this dialogue")
    send(chat, "are dogs welcome?")
    expect(chat.get_by_text("A colleague is writing")).to_be_visible()
    asked(console, "are dogs welcome?")
    console.reload()
    asked(console, "are dogs welcome?")
    console.keyboard.press("f")
    console.keyboard.type("Good dogs always are.\n")
    expect(chat.locator(".bubble.person")).to_have_text("From a person Good dogs always are.")
    press(console, "h", "You are away")
    say(chat, "goodbye")
    assert taught(service) == [
        ("watch", False, False),
        ("watch", True, None),
        ("takeover", True, None),
    ]

    press(console, "w", "Did it succeed?")
    press(console, "n", "You ruled that it failed")
    assert service.rows(select(dialogues.c.verdict)) == [(False,)]
    assert service.status()["budget_used"] == 0


def test_review_and_a_live_request_that_interrupts_it(service, seat, window):
    for text in ("italian food", "indian food", "hello"):
        service.dialogue().say(text)
    console = seat(service)
    press(console, "r", "3 requests to review")
    expect(console.locator("#request")).to_contain_text("stands for 2")
    assert_accessible(console)
    press(console, "1", "1 request to review")

    chat = window(service.url)
    send(chat, "cheap korean food in the north")
    asked(console, "korean")
    console.wait_for_timeout(600)  # A key pressed just as the screen changes is ignored.
    console.keyboard.press("a")
    expect(replies(chat)).to_have_count(2)
    asked(console, "hello")
    assert taught(service) == [("review", True, None), ("live", True, None)]


def test_the_inbox_takes_a_meaning_and_a_synonym(service, seat):
    for text in ("souvlaki would hit the spot", "my wallet is on a diet"):
        service.dialogue().say(text)
    console = seat(service, on_duty=False)
    press(console, "i", "What did they mean?")
    assert_accessible(console)
    console.keyboard.press("f")
    console.keyboard.type("cheap\n")
    expect(console.locator("#fixes")).to_contain_text("Wants price range: cheap")
    expect(console.locator("#unclear")).to_contain_text("souvlaki")
    console.keyboard.press("a")
    console.keyboard.type("souvlaki")
    console.keyboard.press("Tab")
    console.keyboard.type("greek\n")
    expect(console.get_by_text("Nothing misunderstood")).to_be_visible()
    service.start_worker()
    expect(console.get_by_text("All live")).to_be_visible()
    answer = service.dialogue().say("souvlaki please")
    assert answer["understood"] == {"food": "greek"}


def test_practice_runs_to_its_end_and_spends_nothing(service, seat):
    console = seat(service)
    press(console, "p", "Learn the console")
    press(console, "n", "Simulated user")
    while console.locator("#request").count():
        with console.expect_response(re.compile("/practice")):
            card = console.locator("#request").element_handle()
            console.keyboard.press("a")
        card.wait_for_element_state("hidden")
    expect(console.locator("#view")).to_contain_text("what they wanted")
    press(console, "o", "All quiet")
    assert (service.status()["dialogues"], service.status()["teacher_turns"]) == (0, 0)


def test_one_of_two_teachers_gets_a_request_and_the_other_when_they_vanish(service, seat, window):
    consoles = [seat(service, name) for name in ("One", "Two")]
    chat = window(service.url)
    send(chat, "thai food")
    (holder,) = eventually(lambda: [c for c in consoles if c.locator("#request").count()])
    (other,) = set(consoles) - {holder}
    other.wait_for_timeout(600)
    expect(other.get_by_text("All quiet")).to_be_visible()
    holder.close()
    asked(other, "thai food")
    other.keyboard.press("1")
    expect(replies(chat)).to_have_count(2)
    assert len(taught(service)) == 1


def test_the_slower_of_two_teachers_in_review_is_told(service, seat):
    service.dialogue().say("thai food")
    first, second = (seat(service, name) for name in ("One", "Two"))
    for console in (first, second):
        press(console, "r", "1 request to review")
    press(first, "1", "Nothing to review")
    press(second, "2", "already taught")
    assert service.status()["budget_used"] == 1


def test_an_answer_after_the_deadline_is_refused(new_service, window):
    service = new_service(scheme="EA+Early", teacher_deadline=3).start()
    console = window(f"{service.url}/login", service.member("Teacher"))

    def slow_network(route):
        server = route.connect_to_server()
        server.on_message(lambda frame: '"closed"' in frame or route.send(frame))

    console.route_web_socket("**/ws/teach", slow_network)
    console.goto(f"{service.url}/teach")
    expect(console.get_by_text("All quiet")).to_be_visible()
    chat = window(service.url)
    say(chat, "thai food")
    asked(console, "thai food")
    press(console, "2", "Time ran out, so the bot answered. Your answer was not used.")
    expect(replies(chat)).to_have_count(2)
    assert taught(service) == []


def test_the_console_comes_back_after_a_restart(service, seat, window):
    console, chat = seat(service), window(service.url)
    send(chat, "thai food")
    asked(console, "thai food")
    service.stop(signal.SIGKILL)
    expect(console.locator("#duty")).to_contain_text("Connecting")
    service.start()
    expect(console.locator("#duty")).to_contain_text("On duty")
    asked(console, "thai food")
    console.keyboard.press("a")
    expect(replies(chat)).to_have_count(2)
    send(chat, "in the centre")
    asked(console, "in the centre")


def test_hostile_text_stays_text_everywhere(service, seat, window):
    console, chat = seat(service), window(service.url)
    send(chat, HOSTILE)
    asked(console, HOSTILE)
    press(console, "s", "All quiet")
    expect(replies(chat)).to_have_count(2)
    for key, heading in (("r", "to review"), ("w", "Going on now"), ("i", "What did they mean?")):
        press(console, key, heading)
        expect(console.locator("#view .bubble.user")).to_contain_text(HOSTILE)
        assert console.locator("#view img, #view script").count() == 0
    chat.reload()
    expect(chat.locator(".bubble.user")).to_contain_text(HOSTILE)
    assert chat.locator("#log img, #log script").count() == 0
