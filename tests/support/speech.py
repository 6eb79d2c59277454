"""Spoken requests, synthesised by eSpeak NG, for tests and benchmarks of the recogniser."""

import shutil
import subprocess
import time
from random import Random

from tests.conftest import skip_outside_ci
from tests.support.service import eventually

VOICES = ("en-gb", "en-us", "en-gb-x-rp", "en-us+f3", "en-gb+f2")
AREAS = ("north", "south", "east", "west", "centre")
PRICES = {"cheap": "a cheap", "moderate": "a moderately priced", "expensive": "an expensive"}
SENTENCES = (
    "I am looking for {pricerange} {food} restaurant",
    "I would like {food} food in the {area} of town",
    "Can you find me {pricerange} restaurant in the {area} of town",
    "I want a restaurant that serves {food} food",
    "Please find {pricerange} {food} restaurant in the {area} of town",
)


def synthesise(text, voice=VOICES[0]):
    """A WAV file's bytes."""
    command = ["espeak-ng", "-v", voice, "-s", "145", "--stdout", text]
    return subprocess.run(command, capture_output=True, check=True).stdout


def spoken_requests(domain, count, seed):
    """Each request's words, its clip, and what should be understood."""
    random, foods = Random(seed), sorted({row["food"] for row in domain.rows if "food" in row})
    for number in range(count):
        sentence = SENTENCES[number % len(SENTENCES)]
        goal = {
            "food": random.choice(foods),
            "area": random.choice(AREAS),
            "pricerange": random.choice(list(PRICES)),
        }
        text = sentence.format(**goal | {"pricerange": PRICES[goal["pricerange"]]})
        wished = {slot: value for slot, value in goal.items() if f"{{{slot}}}" in sentence}
        yield text, synthesise(text, random.choice(VOICES)), wished


def started_listening(service):
    """Starts a service that transcribes, and waits for its model, which is fetched by name."""
    if shutil.which("espeak-ng") is None:
        skip_outside_ci("eSpeak NG is not installed")
    service.start()

    def is_ready():
        if "Speech is off" in service.output:
            skip_outside_ci(service.output.partition("Speech is off: ")[2].strip())
        return service.http.get("/api/speech").json()["problem"] is None

    eventually(lambda: is_ready() or time.sleep(0.5), seconds=220)
    return service
