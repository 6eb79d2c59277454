"""Remakes the pictures in docs/images from a real service, with simulated users and teacher.

python -m benchmarks.screenshots
"""

import asyncio
import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from app.demo.show import Show
from app.web.access import SESSION_COOKIE
from benchmarks.serving import scratch_service
from tests.browser.conftest import QUIET
from tests.browser.pages import say, send

IMAGES = Path(__file__).parents[1] / "docs/images"
DIALOGUES = 400
WISHES = (
    "I'm looking for a cheap place to eat",
    "Thai food, anywhere in town",
    "What's their phone number?",
)


def photograph(service):
    admin = service.member("Admin", "admin")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)

        def window(path, width, height):
            context = browser.new_context(viewport={"width": width, "height": height})
            context.add_cookies(
                [{"name": SESSION_COOKIE, "value": admin.token, "url": service.url}]
            )
            page = context.new_page()
            page.goto(service.url + path)
            return page

        dashboard = window("/admin", 1240, 900)
        expect(dashboard.locator("canvas")).to_have_count(3)
        dashboard.screenshot(path=IMAGES / "dashboard.png", full_page=True)
        dashboard.goto(f"{service.url}/admin/dialogues?only=taught&outcome=succeeded")
        dashboard.locator("#found a").first.click()
        expect(dashboard.locator("canvas")).to_be_visible()
        dashboard.screenshot(path=IMAGES / "trace.png")

        chat = window("/", 720, 640)
        for wish in WISHES:
            say(chat, wish)
        chat.screenshot(path=IMAGES / "chat.png")

        chat = window("/", 720, 640)
        say(chat, WISHES[0])
        console = window("/teach", 1240, 760)
        expect(console.get_by_text("All quiet")).to_be_visible()
        # The student asks only when it is in doubt, so raise its standards for the picture.
        headers = {"Authorization": f"Bearer {admin.token}"}
        service.http.post("/admin/settings/1/save", data={"unsure_below": 100}, headers=headers)
        for wish in ("Italian or maybe Indian, not in the north", *WISHES[1:]):
            send(chat, wish)
            console.wait_for_timeout(2000)
            if console.locator("#request .option").count():
                break
        expect(console.locator("#request .option").first).to_be_visible()
        console.screenshot(path=IMAGES / "console.png")
        browser.close()


def main():
    IMAGES.mkdir(exist_ok=True)
    with scratch_service(
        from_scratch=True, simulated_users=True, gate_environment="paper"
    ) as service:
        service.start(worker=True)
        with service.store() as store:
            asyncio.run(Show(service.url, store, seed=0).run(range(DIALOGUES), lambda _: None))
        photograph(service)


if __name__ == "__main__":
    main()
