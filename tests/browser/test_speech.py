"""The microphone button, with Chromium's fake microphone playing a synthesised request."""

import io
import wave

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from app.db.tables import turns
from tests.browser.conftest import QUIET, chromium
from tests.browser.pages import activate, assert_accessible, replies, say
from tests.support.service import eventually
from tests.support.speech import started_listening, synthesise

NOTE_SPEECH = "spoken = []; speechSynthesis.speak = ({ text }) => void spoken.push(text); 0"
# What Chrome on Android gives: a confidence for the first reading alone, and the result twice.
ANDROID = """window.SpeechRecognition = class {
  start() {
    const result = [{ transcript: "cheap french food in the north", confidence: 0.8 },
                    { transcript: "cheap fresh food in the north", confidence: 0 }];
    const results = [result.slice(0, this.maxAlternatives)];
    setTimeout(() => [this.onresult({ results }), this.onresult({ results }), this.onend()]);
  }
}"""


@pytest.fixture
def with_microphone(browser, tmp_path):
    """Opens a page in a Chromium whose microphone hears these words, and then silence."""
    launched = []

    def open_page(url, words, allowed=True):
        file = tmp_path / "microphone.wav"
        with wave.open(io.BytesIO(synthesise(words))) as speech, wave.open(str(file), "wb") as clip:
            clip.setparams(speech.getparams()._replace(nframes=0))
            pause = bytes(2 * speech.getframerate())
            clip.writeframes(pause * 2 + speech.readframes(speech.getnframes()) + pause * 10)
        fake = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={file}"]
        fake.append("--use-fake-ui-for-media-stream" + ("" if allowed else "=deny"))
        launched.append(browser.browser_type.launch(executable_path=chromium(), args=QUIET + fake))
        page = launched[-1].new_page()
        page.goto(url)
        return page

    yield open_page
    for each in launched:
        each.close()


def typing_still_works(page, message):
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.get_by_role("alert")).to_contain_text("You can still type.")
    page.get_by_label("Your message").focus()
    expect(say(page, "cheap french food in the north")).to_contain_text("Chez Odile")


@pytest.mark.timeout(400)
def test_a_spoken_turn_through_whisper_and_what_can_go_wrong(new_service, with_microphone):
    service = started_listening(new_service(speech="server"))
    page = with_microphone(service.url, "I am looking for cheap French food in the north of town")
    page.evaluate(NOTE_SPEECH)
    expect(page.get_by_text("on this site's own server. We keep no audio.")).to_be_visible()
    activate(page, "Speak")
    expect(page.get_by_text("Listening…")).to_be_visible()
    expect(replies(page).last).to_contain_text("Chez Odile", timeout=90_000)
    assert page.evaluate("spoken")[0] in replies(page).last.inner_text()
    [(heard,)] = service.rows(select(turns.c.transcripts))
    assert "french" in heard[0][0].lower()

    # A recording that arrives damaged, and then one that goes on too long.
    page.route("**/api/speech", lambda route: route.continue_(post_data=b"damaged"))
    activate(page, "Speak")
    expect(page.get_by_text("Listening…")).to_be_visible()
    activate(page, "Speak")
    typing_still_works(page, "That recording can't be read")
    activate(page, "Speak")
    expect(page.get_by_text("Listening…")).to_be_visible()
    page.evaluate("performance.now = () => 1e9; 0")
    typing_still_works(page, "the limit is 30 seconds")

    page = with_microphone(service.url, "Hello", allowed=False)
    activate(page, "Speak")
    typing_still_works(page, "The microphone is blocked")


def test_a_missing_extra_is_explained(new_service, window, tmp_path, monkeypatch):
    for name in ("av", "twilio"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name='{name}')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    service = new_service(speech="server", twilio_auth_token="any").start()
    assert "`phone` extra" in service.http.post("/webhooks/twilio/voice").text
    eventually(lambda: "`speech` extra" in service.output)
    page = window(service.url)
    activate(page, "Speak")
    typing_still_works(page, "it needs the speech extra")


def test_the_browsers_recogniser_and_a_teachers_correction(new_service, window):
    service = new_service().start()
    page = window(service.url)
    page.add_init_script(ANDROID)
    page.reload()
    page.evaluate(NOTE_SPEECH)
    expect(page.get_by_text("may send the audio to its maker")).to_be_visible()
    activate(page, "Speak")
    expect(replies(page).last).to_contain_text("Chez Odile")
    page.get_by_label("Your message").focus()
    say(page, "what is the postcode?")
    assert "W X 2, 2 F Q" in page.evaluate("spoken")[1]
    page.get_by_label("Read replies aloud").uncheck()
    page.get_by_label("Your message").focus()
    say(page, "and the address?")
    assert len(page.evaluate("spoken")) == 2
    assert_accessible(page)
    heard = service.rows(select(turns.c.transcripts).order_by(turns.c.turn))
    assert [[round(score, 2) for _, score in row or ()] for (row,) in heard] == [
        [0.8, 0.1],
        [],
        [],
    ]

    admin = service.member("Ada", "admin")
    report = window(f"{service.url}/admin/speech", admin)
    expect(report.get_by_text("No transcripts have been checked")).to_be_visible()
    console = window(f"{service.url}/teach", admin)
    console.get_by_role("button", name="Watch").click()
    activate(console, "Fix transcript")
    expect(console.get_by_label("What was said on turn 1")).to_be_focused()
    console.get_by_label("What was said on turn 1").fill("cheap french food in town")
    console.keyboard.press("Enter")
    expect(console.get_by_text("Really said")).to_be_visible()
    assert_accessible(console)
    report.reload()
    expect(report.get_by_role("heading", name="Word error rate: 40%")).to_be_visible()
    assert_accessible(report)
    activate(report, "Channels")
    expect(report.get_by_role("heading", name="Phone")).to_be_visible()
    assert_accessible(report)
