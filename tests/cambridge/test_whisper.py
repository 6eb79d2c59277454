"""The real model, behind the real service."""

import io
import wave
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from policy_core.domain.folder import load_domain
from tests.support.service import Service, eventually
from tests.support.speech import spoken_requests, started_listening, synthesise


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    served = Service(tmp_path_factory.mktemp("data"), speech="server")
    try:
        yield started_listening(served)
        assert "Traceback" not in served.output
    finally:
        served.close()


def silence(seconds, rate=8000):
    with wave.open(file := io.BytesIO(), "wb") as clip:
        clip.setparams((1, 2, rate, 0, "NONE", ""))
        clip.writeframes(bytes(2 * rate * seconds))
    return file.getvalue()


def transcribe(service, clip):
    return service.http.post("/api/speech", content=clip)


@pytest.mark.timeout(600)
def test_spoken_requests_are_understood(service):
    right, lengths = 0, []
    for _, clip, wished in spoken_requests(load_domain(), 30, seed=100):
        hypotheses = transcribe(service, clip).raise_for_status().json()["hypotheses"]
        right += service.dialogue().say(hypotheses=hypotheses)["understood"] == wished
        lengths.append(len(hypotheses))
    print(f"{right} of 30 understood")
    assert right >= 0.85 * 30
    assert max(lengths) > 1
    assert all(b"RIFF" not in file.read_bytes() for file in service.data.iterdir())


def test_the_web_process_stays_small_and_free_while_a_clip_is_heard(service):
    dialogue, clip = service.dialogue(), synthesise("I would like Greek food")
    with ThreadPoolExecutor() as pool:
        heard = [pool.submit(transcribe, service, clip) for _ in range(2)]
        for text in ("thai", "cheap", "north"):
            dialogue.say(text)
        assert not all(answer.done() for answer in heard)
    assert "Greek" in heard[1].result().json()["hypotheses"][0]["text"]
    web = psutil.Process(service.process.pid)
    assert web.memory_info().rss < 150 * 2**20
    loaded = " ".join(area.path for area in web.memory_maps())
    assert not [name for name in ("torch", "ctranslate2", "/scipy/", "/av/") if name in loaded]


def test_bad_clips_are_refused_in_plain_words(service, tmp_path):
    (tmp_path / "private.wav").write_bytes(synthesise("a secret"))
    playlist = f"ffconcat version 1.0\nfile {tmp_path}/private.wav\n".encode()
    for clip, status, words in (
        (silence(31), 413, "the limit is 30 seconds"),
        (silence(30, rate=48_000), 413, "the limit is 2 MiB"),
        (silence(2), 422, "No speech was heard"),
        (b"not a recording" * 99, 422, "can't be read"),
        (silence(2)[:30], 422, "can't be read"),
        (playlist, 422, "can't be read"),
        (b"", 422, "can't be read"),
    ):
        refused = transcribe(service, clip)
        assert (refused.status_code, words in refused.json()["detail"]) == (status, True)
    assert service.dialogue().say("thai")["understood"] == {"food": "thai"}


def test_a_recogniser_that_dies_is_replaced_and_none_outlives_the_service(service):
    web = psutil.Process(service.process.pid)
    [first] = web.children()
    first.kill()
    assert transcribe(service, silence(1)).status_code == 503
    assert service.dialogue().say("thai")["understood"] == {"food": "thai"}
    eventually(lambda: service.http.get("/api/speech").json()["problem"] is None, 120)
    assert transcribe(service, silence(1)).json()["error"] == "no_speech"
    [second] = web.children()
    web.kill()
    eventually(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)
