"""The chat inside another site's pages."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from app.db.tables import dialogues
from tests.browser.pages import BLOCK_STORAGE, replies

PHONE = {"width": 360, "height": 640}
WITH_KEYBOARD = {"width": 360, "height": 340}


@pytest.fixture
def shop(new_service, tmp_path):
    """One site under two names, of which one is allowed."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        allowed, other = (
            f"http://{host}:{site.server_port}" for host in ("localhost", "127.0.0.1")
        )
        service = new_service(embed_origins=f"https://shop.example/, {allowed}").start()
        line = f'<script src="{service.url}/static/js/embed.js" async></script>'
        for name in ("index", "basket"):
            (tmp_path / f"{name}.html").write_text(f"<!doctype html><h1>A shop</h1>{line}")
        yield SimpleNamespace(service=service, allowed=allowed, other=other)
        site.shutdown()


def open_chat(page, address):
    page.goto(address)
    page.get_by_role("button", name="Chat").click()
    return page.frame_locator("iframe")


def ask(chat, text, answer):
    chat.get_by_label("Your message").fill(text)
    chat.get_by_role("button", name="Send").click()
    expect(replies(chat).last).to_contain_text(answer)


def test_only_an_allowed_site_can_embed_the_chat(shop, browser):
    with browser.new_context() as context:
        page = context.new_page()
        ask(open_chat(page, shop.allowed), "cheap french food in the north", "Chez Odile")
        page.get_by_role("button", name="Close").click()
        expect(page.locator("iframe")).to_be_hidden()

        with page.expect_event("requestfailed") as failed:
            open_chat(page, shop.other)
        assert "BLOCKED" in failed.value.failure
    policy = shop.service.http.get("/login").headers["content-security-policy"]
    assert policy.endswith("frame-ancestors 'none'")


def test_on_a_phone_that_refuses_storage_to_frames_the_chat_goes_on(shop, window):
    page = window("about:blank", viewport=PHONE)
    page.context.add_init_script(f"if (parent !== window) {{ {BLOCK_STORAGE} }}")
    ask(open_chat(page, shop.allowed), "cheap french food in the north", "Chez Odile")

    chat = open_chat(page, f"{shop.allowed}/basket.html")
    expect(replies(chat).last).to_contain_text("Chez Odile")
    ask(chat, "What is their phone number?", "01632")
    assert page.locator("iframe").bounding_box()["width"] == PHONE["width"]
    page.set_viewport_size(WITH_KEYBOARD)
    for part in (replies(chat).last, chat.get_by_label("Your message")):
        expect(part).to_be_in_viewport(ratio=0.95)

    for name in ("End and rate", "Yes", "New chat"):
        chat.get_by_role("button", name=name).click()
    expect(replies(chat)).to_have_count(1)
    ask(open_chat(page, shop.allowed), "cheap thai food in the north", "Sabai Sabai")
    first, second = shop.service.rows(select(dialogues.c.participant_id))
    assert first == second
