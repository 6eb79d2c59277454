"""Behind real nginx, over TLS and under a sub-path, configured as the manual says."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from app.web.middleware import LARGEST_BODY
from tests.browser.conftest import browser, window  # noqa: F401
from tests.browser.pages import replies, send
from tests.deploy.programs import CHECKOUT, await_port, program, running
from tests.support.crowd import create_study
from tests.support.postgres import free_port

PASSWORD = "a long enough password"
SITE = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log access.log;
    {temporary}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate site.crt;
        ssl_certificate_key site.key;
        include companion.conf;
    }}
}}
"""


@pytest.fixture
def service(new_service, tmp_path):
    nginx, port = program("nginx"), free_port()
    service = new_service(public_url=f"https://127.0.0.1:{port}/bot")
    service.port = free_port()
    documented = (CHECKOUT / "deploy/nginx.conf").read_text()
    (tmp_path / "companion.conf").write_text(documented.replace(":8000", f":{service.port}"))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (tmp_path / "nginx.conf").write_text(SITE.format(port=port, temporary=temporary))
    signing = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout site.key -out site.crt"
    command = [program("openssl"), *signing.split()]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    command = [nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with running(command, tmp_path / "error.log") as proxy:
        await_port(proxy, port)
        yield service.start()


def test_everything_works_under_the_sub_path(service, window, tmp_path):  # noqa: F811
    strays = []

    def note(response):
        if response.status >= 400 or not response.url.startswith(f"{service.url}/"):
            strays.append((response.status, response.url))

    def visit(url):
        page = window("about:blank", ignore_https_errors=True)
        page.on("response", note)
        page.goto(url)
        return page

    def sign_in():
        staff.get_by_label("Name").fill("Ada")
        staff.get_by_label("Password").fill(PASSWORD)
        staff.keyboard.press("Enter")

    staff = visit(service.first_admin_link)
    sign_in()
    expect(staff.locator("#version")).to_have_text("0")
    (cookie,) = staff.context.cookies()
    assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/bot", True, True)
    staff.context.clear_cookies()
    staff.goto(f"{service.url}/teach")
    sign_in()
    expect(staff.get_by_text("All quiet")).to_be_visible()

    chat = visit(service.url)  # With no slash at the end.
    send(chat, "I'd like some Thai food")
    example = staff.locator("#request .option:not(.student) > span").first
    sentence = example.inner_text()
    example.click()
    expect(replies(chat).last).to_contain_text(sentence)
    staff.get_by_role("link", name="Dashboard").click()
    expect(staff.locator("#budget")).to_have_text("1")

    study = visit(create_study(service)["link"] + "?worker=zanzibar")
    study.get_by_role("button", name="I agree, start").click()
    study.get_by_label("Your message").fill("greek food")
    study.get_by_role("button", name="Send", exact=True).click()
    expect(replies(study)).to_have_count(2)

    pages = staff.locator("nav a").evaluate_all("links => links.map(link => link.href)")
    assert len(pages) > 6
    for page in pages:
        staff.goto(page)
        targets = set(re.findall(r'(?:href|src|action)="(/[^"]*)"', staff.content()))
        assert [target for target in targets if not target.startswith("/bot/")] == []

    with staff.expect_download() as export:
        staff.evaluate("url => { location = url }", f"{service.url}/admin/export?format=jsonl")
    first = json.loads(Path(export.value.path()).read_text().splitlines()[0])
    assert first["turns"][0]["teaching"]["teacher"] == "Ada"

    rows = "".join(f"Bike {n},{('red', 'blue')[n % 2]}\n" for n in range(8))
    padding = (" " * 999 + "\n") * 1100  # Over nginx's default limit.
    (tmp_path / "bikes.csv").write_text(f"name,colour\n{rows}{padding}")
    staff.goto(f"{service.url}/admin/tables")
    staff.get_by_label("File").set_input_files(tmp_path / "bikes.csv")
    staff.get_by_role("button", name="Upload").click()
    expect(staff.locator("#slots")).to_contain_text("blue", timeout=120_000)
    assert [stray for stray in strays if stray[1] != service.url] == []
    refused = staff.request.post(f"{service.url}/api/dialogues", data=bytes(2 * LARGEST_BODY))
    assert (refused.status, "the limit is" in refused.text()) == (413, True)

    service.stop()
    assert visit(service.first_admin_link).title() == "Back soon"
    logs = (tmp_path / "access.log").read_text() + (tmp_path / "error.log").read_text()
    assert "/bot/" not in logs.replace(f"{service.url}/", "")
