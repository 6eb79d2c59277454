"""How long each part of the loop takes from an empty store, beside importing torch.

python -m benchmarks.loop
"""

import subprocess
import sys
import time
from statistics import median

import psutil

from benchmarks.serving import scratch_service
from tests.support.service import eventually

RUNS = 5
PHRASE = "my wallet is on a diet"


def one_run() -> dict[str, float]:
    figures = {}
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import torch"], check=True)
    figures["Importing torch alone, s"] = time.perf_counter() - began
    with scratch_service() as service:
        began = time.perf_counter()
        chat = service.start(worker=True).dialogue()
        chat.say("a cheap thai place")
        figures["Start to first reply, s"] = time.perf_counter() - began

        for label, trained in (("First", 1), ("Second", 2)):
            chat.rate(True)
            began = time.perf_counter()
            eventually(lambda n=trained: service.status()["trained_dialogues"] == n)
            figures[f"{label} rating to its version, s"] = time.perf_counter() - began
            chat = service.dialogue()
            assert chat.say(PHRASE)["understood"] == {}

        acts = [{"act": "inform", "slot": "pricerange", "value": "cheap"}]
        meaning = {"dialogue": chat.id, "turn": 1, "acts": acts}
        service.member("teacher").ok("POST", "/api/teach/corrections", meaning)
        began = time.perf_counter()
        while not service.dialogue().say(PHRASE)["understood"]:
            time.sleep(0.2)
        figures["Correction to being understood, s"] = time.perf_counter() - began
        figures["Web process, MiB"] = psutil.Process(service.process.pid).memory_info().rss / 2**20
    return figures


if __name__ == "__main__":
    runs = [one_run() for _ in range(RUNS)]
    print(f"{f'Over {RUNS} runs':<36}{'median':>8}{'worst':>8}")
    for name in runs[0]:
        values = [run[name] for run in runs]
        print(f"{name:<36}{median(values):>8.2f}{max(values):>8.2f}")
