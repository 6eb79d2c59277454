import re
import signal

from playwright.sync_api import expect
from sqlalchemy import select

from app.db.study_tables import attempts, enrolments, tasks
from tests.browser.pages import BLOCK_STORAGE, assert_accessible
from tests.support.crowd import Worker


def create_in_the_page(service, window):
    admin = window(f"{service.url}/admin/studies", service.member("Admin", "admin"))
    admin.get_by_role("link", name="New study", exact=True).click()
    admin.get_by_label("Name").fill("Pilot")
    admin.get_by_label("Tasks for each worker").fill("2")
    admin.get_by_label("Closing questions").fill("Any comments?")
    admin.get_by_label("Return address").fill("javascript:alert(1)")
    admin.get_by_label("Completion code").fill("DONE42")
    admin.get_by_role("button", name="Create study").click()
    expect(admin.get_by_role("alert")).to_have_text("Return address: must be a web address.")
    assert_accessible(admin)
    admin.get_by_label("Return address").fill("")
    admin.get_by_role("button", name="Create study").click()
    return admin, admin.get_by_label("The link").input_value()


def test_from_link_to_code_in_a_cross_site_frame_with_cookies_blocked(new_service, window):
    service = new_service().start()
    admin, link = create_in_the_page(service, window)
    page = window("about:blank", viewport={"width": 400, "height": 760})
    page.context.add_init_script(BLOCK_STORAGE)
    page.context.grant_permissions(["local-network-access"])
    platform = f"http://localhost:{service.port}/platform"  # Another site than 127.0.0.1.
    framing = f'<iframe name="task" src="{link}?worker=w1" width="380" height="720"></iframe>'
    page.route(platform, lambda route: route.fulfill(body=framing, content_type="text/html"))
    page.goto(platform)
    study = page.frame_locator("iframe")

    def press(name, times=1):
        study.get_by_role("button", name=name, exact=True).click(click_count=times)

    def say(text, replies):
        study.get_by_label("Your message").fill(text)
        press("Send")
        expect(study.locator(".bubble.bot")).to_have_count(replies)

    press("I agree, start", times=2)
    expect(study.locator("#progress")).to_have_text("Task 1 of 2")
    card = study.locator("#task").inner_text()
    say(card.replace("\n", " "), replies=1)
    expect(study.locator("#problem")).to_contain_text("your own words")
    say("thai food", replies=2)

    study.locator("body").evaluate("() => { document.body.replaceChildren(); location.reload(); }")
    expect(study.locator(".bubble.user")).to_have_text(["User: thai food"])
    assert study.locator("#task").inner_text() == card
    service.stop(signal.SIGKILL)
    service.start()
    say("in the centre", replies=3)
    expect(study.locator("#task")).to_be_in_viewport()
    press("End and rate")
    press("Yes", times=2)
    press("Go on")
    expect(study.locator("#progress")).to_have_text("Task 2 of 2")
    card = study.locator("#task").inner_text()

    page.goto("about:blank")
    page.goto(platform)  # Another day: the frame has kept nothing.
    expect(study.locator("#task")).to_have_text(card, use_inner_text=True)
    say("goodbye", replies=2)
    press("No")
    press("Go on")
    study.get_by_label("Any comments?").fill("None at all")
    press("Finish", times=2)
    expect(study.locator("#code")).to_have_value("DONE42")
    page.reload()
    expect(study.locator("#code")).to_have_value("DONE42")

    assert page.context.cookies() == []
    assert [len(service.rows(select(table))) for table in (enrolments, tasks, attempts)] == [
        1,
        2,
        2,
    ]
    admin.reload()
    expect(admin.get_by_role("row", name=re.compile("w1"))).to_contain_text("to approve")
    expect(admin.locator("canvas").first).to_be_visible()
    assert_accessible(admin)


def test_each_of_a_workers_pages_is_accessible(new_service, window):
    service = new_service().start()
    admin, link = create_in_the_page(service, window)
    page = window(f"{link}?preview")
    expect(page.locator("#task")).to_contain_text("Your task")
    assert_accessible(page)
    page.goto(f"{link}?worker=w1")
    agree = page.get_by_role("button", name="I agree, start")
    expect(agree).to_be_visible()
    assert_accessible(page)
    agree.press("Enter")
    expect(page.get_by_label("Your message")).to_be_focused()
    expect(page.get_by_text("may send the audio")).to_be_visible()
    assert_accessible(page)

    Worker(service, link, "worker=w2")
    admin.get_by_role("button", name="Pause").click()
    expect(admin.get_by_role("heading", level=1)).to_contain_text("paused")
    page.goto(f"{link}?worker=w2")
    expect(page.get_by_role("heading")).to_have_text("This study is paused")
    assert_accessible(page)
