"""Things that a person does on our pages, by keyboard."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

# As a browser does when it blocks a frame's cookies: then storage is refused too.
BLOCK_STORAGE = """
for (const name of ["localStorage", "sessionStorage"]) {
  Object.defineProperty(window, name, { get() { throw new DOMException("", "SecurityError"); } });
}
Object.defineProperty(document, "cookie", { get: () => "", set() { throw new Error("cookie"); } });
"""


def send(chat, text):
    expect(chat.get_by_label("Your message")).to_be_focused()
    chat.keyboard.insert_text(text)
    chat.keyboard.press("Enter")


def replies(chat):
    return chat.locator(".bubble.bot")


def say(chat, text):
    """Send a message, and wait for its reply."""
    before = replies(chat).count()
    send(chat, text)
    expect(replies(chat)).to_have_count(before + 1)
    return replies(chat).last


def activate(page, name):
    """Tab to the button or link of this name, and press it."""
    target = page.get_by_role("button", name=name, exact=True).or_(
        page.get_by_role("link", name=name, exact=True)
    )
    expect(target).to_be_visible()
    for _ in range(60):
        if target.evaluate("element => element === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"{name} can't be reached with Tab")


def assert_accessible(page):
    """No serious axe finding, in light or dark, and no sideways scrolling on a phone."""
    size = page.viewport_size
    for scheme, width in (("light", size["width"]), ("dark", 360)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size | {"width": width})
        found = Axe().run(page).response["violations"]
        serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
        assert [(fault["id"], fault["nodes"][0]["html"]) for fault in serious] == []
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(size)
