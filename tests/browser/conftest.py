import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from app.web.access import SESSION_COOKIE
from tests.conftest import skip_outside_ci

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

expect.set_options(timeout=30_000)


def chromium():
    programs = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return next(filter(None, programs), None) or skip_outside_ci("Chromium is not installed")


# Not for the whole session: while Playwright runs, other tests can't start an event loop.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium(), args=QUIET)
        yield launched
        launched.close()


@pytest.fixture
def window(browser):
    """Opens windows that share no cookies. A script error or a breach of the CSP fails the test."""
    contexts, faults = [], []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_window(url, member=None, **options):
        contexts.append(browser.new_context(**options))
        if member:
            cookie = {"name": SESSION_COOKIE, "value": member.token, "url": member.service.url}
            contexts[-1].add_cookies([cookie])
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", note)
        page.goto(url)
        return page

    yield open_window
    for context in contexts:
        context.close()
    assert not faults
