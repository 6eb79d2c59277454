import re
import signal

from playwright.sync_api import expect

from tests.browser.pages import activate, assert_accessible, replies, say, send
from tests.support.service import eventually


def test_a_user_chats_a_teacher_helps_and_the_worker_learns(new_service, window):
    service = new_service().start()
    staff = window(service.first_admin_link)
    assert_accessible(staff)
    staff.get_by_label("Name").fill("First admin")
    staff.get_by_label("Password").fill("a long enough password")
    staff.keyboard.press("Enter")
    expect(staff.locator("#version")).to_have_text("0")
    staff.get_by_role("link", name="Teach", exact=True).click()
    expect(staff.get_by_text("All quiet")).to_be_visible()

    chat = window(service.url)
    send(chat, "I'd like some Thai food")
    expect(chat.get_by_text("Checking with a colleague")).to_be_visible()
    request = staff.locator("#request")
    expect(request).to_contain_text("I'd like some Thai food")
    expect(request).to_contain_text("Unsure")
    expect(staff.locator(".belief")).to_contain_text("Thai")
    expect(staff).to_have_title(re.compile("Help wanted"))
    example = request.locator(".option:not(.student) > span").first
    sentence = example.inner_text()
    example.click()
    expect(replies(chat).last).to_contain_text(sentence)
    expect(chat.locator("#understood")).to_contain_text("food: Thai")

    staff.get_by_role("link", name="Dashboard").click()
    activate(chat, "End and rate")
    activate(chat, "Yes")
    expect(chat.get_by_text("Thank you")).to_be_visible()
    expect(staff.locator("#success")).to_have_text("100%")
    expect(staff.locator("#budget")).to_have_text("1")
    expect(staff.locator("canvas").first).to_be_visible()

    service.start_worker()
    expect(staff.locator("#version")).to_have_text(re.compile(r"^[1-9]"))
    expect(staff.locator("#version-note")).to_contain_text("1 dialogue")
    assert service.dialogue().opening["policy_version"] > 0


def test_the_chat_survives_a_reload_and_a_restart_with_nothing_lost_or_doubled(new_service, window):
    service = new_service().start()
    chat = window(service.url)
    assert_accessible(chat)
    assert service.status()["dialogues"] == 0
    say(chat, "indian food")
    chat.reload()
    expect(replies(chat)).to_have_count(2)

    service.stop(signal.SIGKILL)
    send(chat, "in the centre")
    send(chat, "cheap")
    expect(chat.get_by_text("Reconnecting")).to_be_visible()
    service.start()
    expect(replies(chat)).to_have_count(4)
    said = ["User: indian food", "User: in the centre", "User: cheap"]
    expect(chat.locator(".bubble.user")).to_have_text(said)
    assert service.status()["turns"] == 3
    assert_accessible(chat)

    say(chat, "goodbye")
    expect(chat.get_by_text("Did you get what you wanted?")).to_be_focused()
    assert_accessible(chat)
    activate(chat, "No")
    eventually(lambda: service.status()["rated"] == 1)
    activate(chat, "New chat")
    expect(replies(chat)).to_have_count(1)
