import json
import re

import pytest
from playwright.sync_api import expect

from app.db.tables import dialogues, participants, policies
from app.services.admin.search import DIALOGUES_READ
from tests.admin.forms import accept
from tests.admin.population import Population
from tests.browser.pages import activate, assert_accessible
from tests.support.service import eventually

HOSTILE = '<img src=x onerror="throw 1"> thai food'


@pytest.fixture
def service(new_service):
    return new_service().start()


@pytest.fixture
def page(service, window):
    opened = window(f"{service.url}/admin", service.member("Ada", "admin"))
    opened.on("dialog", lambda dialog: dialog.accept())
    return opened


def go(page, section):
    page.get_by_role("navigation", name="Administration").get_by_text(section).click()


def hold(service, count, *arguments, **columns):
    with service.store() as store:
        return Population(store, count, words=True).hold(count, *arguments, **columns)


def test_the_dashboard_fills_and_leads_to_a_trace(service, page):
    expect(page.locator("#safe")).to_have_text("Too few dialogues to tell")
    expect(page.locator("#alerts")).to_contain_text("No worker has started")
    hold(service, 20)
    expect(page.locator("#alerts")).to_contain_text("only simulated users")
    expect(page.locator("#success")).to_have_text("–")  # noqa: RUF001
    hold(service, 40, lambda _: ("somebody", False), simulated=False)
    hold(service, 7, lambda _: (None, None), simulated=False)
    expect(page.locator("#unrated")).to_have_text("7")
    expect(page.locator("#safe")).to_have_text("Below 65%, but few people have rated")
    expect(page.locator("#risk")).to_have_text("26.0")
    assert_accessible(page)

    chart = page.locator("#chart .u-over")
    chart.click(position={"x": chart.bounding_box()["width"] - 2, "y": 20})
    expect(page.get_by_text("The ratings behind the curve at 40")).to_be_visible()
    expect(page.locator("#found tbody tr")).to_have_count(40)
    assert_accessible(page)
    page.locator("#found a").first.click()
    expect(page.locator(".step").first).to_contain_text(
        re.compile(r"chosen by the rules.*Q success", re.S)
    )
    expect(page.locator("#heads canvas")).to_be_visible()
    assert_accessible(page)
    activate(page, "Exclude")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Excluded")
    go(page, "Overview")
    expect(page.locator("#persistence")).to_have_text("39")


def test_two_people_are_too_few_to_call_it_safe(service, page):
    for count, person in ((17, "one"), (18, "two")):
        hold(service, count, lambda _, person=person: (person, True), simulated=False)
    expect(page.locator("#success-note")).to_contain_text("2 participants: likely 34% to 100%")
    expect(page.locator("#safe")).to_have_text("Too few people have rated to tell")
    hold(service, 40, lambda _: (None, True), simulated=False)
    expect(page.locator("#safe")).to_have_text("Yes: above 65%")


def test_a_stale_tab_saves_only_what_was_edited_in_it(service, page):
    other = service.member("Bo", "admin")
    go(page, "Settings")
    elsewhere = {"guarded": False, "unsure_below": 9, "weight": 5, "name": "First"}
    accept(other, "settings/1/top-up", amount=500)
    accept(other, "settings/1/save", **elsewhere)
    page.get_by_label("Teacher deadline").fill("7")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    (arm,) = service.rows(policies.select())
    assert (arm.budget, arm.teacher_deadline, arm.thresholds) == (1500, 7, {"unsure_below": 9})
    assert (arm.guarded, arm.weight, arm.name) == (False, 5, "First")

    go(page, "Data")
    accept(other, "data/retention", days=90)
    activate(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("saved")
    expect(page.get_by_label("Days to keep")).to_have_value("90")


def test_a_search_goes_on_by_itself_and_a_participant_is_exported_and_deleted(service, page):
    chat = service.dialogue()
    chat.say(HOSTILE)
    with service.store() as store, store.write() as connection:
        row = connection.execute(dialogues.select()).mappings().one()
        later = [{**row, "id": f"{row['id']}{number}"} for number in range(DIALOGUES_READ + 1)]
        connection.execute(dialogues.insert(), later)
        connection.execute(participants.insert().values(id="abc123", created_at=0))
        connection.execute(dialogues.update().filter_by(id=chat.id).values(participant_id="abc123"))
    go(page, "Dialogues")
    page.get_by_role("searchbox").fill("onerror")
    page.keyboard.press("Enter")
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator(".step")).to_contain_text(HOSTILE)

    go(page, "Data")
    assert_accessible(page)
    page.get_by_label("Participant's id").fill(" ABC123 ")
    page.keyboard.press("Enter")
    with page.expect_download(timeout=120_000) as download:
        activate(page, "Export their data")
    assert json.loads(download.value.path().read_text())["turns"][0]["text"] == HOSTILE
    assert_accessible(page)
    activate(page, "Delete their data")
    expect(page.get_by_role("status")).to_contain_text("is deleted")
    assert chat.call("GET", chat.path).status_code == 404


def test_settings_releases_and_arms_by_keyboard(service, page):
    go(page, "Settings")
    page.get_by_label("Safety threshold").fill("1")
    page.get_by_label("Teacher deadline").fill("7")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("less than 1")
    assert_accessible(page)
    page.get_by_label("Safety threshold").fill("0.7")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    expect(page.get_by_label("Teacher deadline")).to_have_value("7.0")

    with service.store() as store:
        people = Population(store, 0)
        people.publish(people.weights())
    eventually(lambda: service.dialogue().opening["policy_version"] == 1)
    hold(service, 35)
    go(page, "Releases")
    assert_accessible(page)
    page.set_viewport_size({"width": 360, "height": 900})
    button = page.get_by_role("button", name="Roll back to version 0").bounding_box()
    assert button["x"] + button["width"] < 360
    page.set_viewport_size({"width": 1280, "height": 900})
    activate(page, "Roll back to version 0")
    expect(page.get_by_role("heading", name="Version 0 is in service Frozen")).to_be_visible()
    assert service.dialogue().opening["policy_version"] == 0
    activate(page, "Resume learning")
    expect(page.get_by_role("button", name="Freeze")).to_be_visible()

    go(page, "Arms")
    page.get_by_label("Starting point").select_option("random")
    page.get_by_label("Name").fill("<b>Dice</b>")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="<b>Dice</b>")).to_contain_text("50%")
    assert_accessible(page)

    go(page, "Changes")
    expect(page.locator(".log li").last).to_contain_text(re.compile(r"from 0.65 to 0.7\.\s+Ada"))
    expect(page.locator(".log li")).to_have_count(4)
    assert_accessible(page)


def test_a_table_goes_from_upload_to_the_chat_page(service, page, tmp_path):
    (tmp_path / "bikes.csv").write_text("name,colour\nA1,red\nB2,red\nC3,blue\nD4,blue\n")
    go(page, "Tables")
    assert_accessible(page)
    page.get_by_label("File").set_input_files(tmp_path / "bikes.csv")
    activate(page, "Upload")
    expect(page.locator("#slots")).to_contain_text("blue", timeout=120_000)
    page.get_by_label("Your message").fill("a blue one")
    page.keyboard.press("Enter")
    expect(page.locator(".bubble.bot").last).to_contain_text("C3")
    assert_accessible(page)
    activate(page, "Switch to this table")
    expect(page.get_by_role("heading", level=1)).to_contain_text("In service")
    page.goto(service.url)
    expect(page.get_by_role("heading", level=1)).to_have_text("Bikes")
