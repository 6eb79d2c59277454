"""What people see when something goes wrong behind the page."""

from contextlib import ExitStack

from playwright.sync_api import expect

from tests.browser.pages import activate, assert_accessible, replies, say, send
from tests.support.postgres import running_postgres
from tests.support.service import eventually


def test_open_chats_carry_on_after_a_restore(new_service, window, tmp_path):
    service = new_service().start()
    older, newer = window(service.url), window(service.url)
    say(older, "thai food")
    assert service.run("backup", tmp_path / "backup").returncode == 0
    say(older, "in the north")
    say(newer, "greek food")
    assert service.run("restore", tmp_path / "backup", "--replace").returncode == 0

    send(older, "a cheap one")
    expect(older.locator(".bubble.user")).to_have_text(["User: thai food", "User: a cheap one"])
    expect(replies(older)).to_have_count(3)

    send(newer, "french food")
    expect(newer.get_by_text("we no longer have this chat")).to_be_visible()
    expect(newer.get_by_label("Your message")).to_have_value("french food")
    newer.keyboard.press("Enter")
    expect(newer.locator("#understood")).to_contain_text("French")


def test_a_newcomer_to_a_full_service_is_told_so_and_loses_no_words(new_service, window):
    service = new_service(most_connections=40).start()
    chat, other = window(service.url), service.dialogue()
    with ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(other.socket())
        send(chat, "thai food")
        expect(chat.get_by_text("too busy to start a new chat")).to_be_visible()
        assert_accessible(chat)
        eventually(lambda: "COMPANION_MOST_CONNECTIONS" in service.output)
    expect(chat.get_by_label("Your message")).to_have_value("thai food")
    chat.get_by_label("Your message").press("Enter")
    expect(chat.locator("#understood")).to_contain_text("Thai")


def test_everyone_is_told_of_an_outage_and_carries_on_after_it(new_service, window, postgres):
    with running_postgres() as own:  # The shared one must stay up.
        service = new_service(own.new_database(), scheme="none").start()
        admin = service.member("Ada", "admin")
        chat, console = window(service.url), window(f"{service.url}/teach", admin)
        say(chat, "thai food")
        expect(console.get_by_text("On duty", exact=True)).to_be_visible()
        own.stop()
        send(chat, "in the north")
        expect(console.locator("#news")).to_contain_text("can't use our database")
        page = window(f"{service.url}/admin", admin)
        assert_accessible(page)
        own.start()
        expect(chat.locator("#understood")).to_contain_text("north")
        expect(console.locator("#news-text")).to_be_empty()
        eventually(lambda: "answering again" in service.output)
        assert service.output.count("not answering") <= 2
        activate(page, "Try again")
        expect(page.locator("#version")).to_have_text("0")
