"""Chat latency while an admin browses or exports a store of 1,000,000 turns.

python -m benchmarks.admin [sqlite|postgresql] [--turns N] [--export jsonl|csv]
"""

import argparse
import html
import re
import threading
import time
from contextlib import contextmanager, suppress
from itertools import cycle

import numpy as np
import psutil

from benchmarks.serving import database, typed_sentences
from benchmarks.stores import filled_service
from benchmarks.tour import admin_pages

CHAT_SECONDS = 8
TURN_PAUSE = 0.01
MIB = 2**20


def search_all(admin):
    path, calls, began = "/admin/dialogues?text=nobody+said+this", 0, time.perf_counter()
    while path:
        older = re.search(r'id="older" href="([^"]+)"', admin.call("GET", path).text)
        path, calls = older and html.unescape(older[1]), calls + 1
    seconds = time.perf_counter() - began
    print(f"Searching every turn for words nobody said: {calls} calls, {seconds:.1f} s")


def chat_latencies(service, seconds):
    sentences, times, end = cycle(typed_sentences()[0]), [], time.monotonic() + seconds
    while time.monotonic() < end:
        with service.dialogue().socket() as socket:
            for turn in range(1, 9):
                time.sleep(TURN_PAUSE)
                began = time.perf_counter()
                socket.send("turn", turn=turn, text=next(sentences))
                ended = socket.expect("reply")["ended"]
                times.append(1000 * (time.perf_counter() - began))
                if ended:
                    break
    return times


@contextmanager
def meanwhile(job):
    stop = threading.Event()
    thread = threading.Thread(target=job, args=(stop,))
    thread.start()
    yield
    stop.set()
    thread.join()


def chat_beside(service, admin, paths):
    def browse(stop):
        for path in cycle(paths):
            admin.call("GET", path).raise_for_status()
            if stop.wait(0.05):
                return

    def download(stop):
        with download_of(admin, "jsonl") as response:
            for _ in response.iter_raw():
                if stop.is_set():
                    return

    jobs = {"alone": lambda _: None, "beside pages": browse, "beside an export": download}
    times = {name: [] for name in jobs}
    for _ in range(2):
        for name, job in jobs.items():
            with meanwhile(job):
                times[name] += chat_latencies(service, CHAT_SECONDS)
    for name, taken in times.items():
        p50, p95, p99 = np.percentile(taken, (50, 95, 99))
        print(f"Chat {name}: p50 {p50:.1f} ms, p95 {p95:.1f}, p99 {p99:.1f} ({len(taken)} turns)")


def download_of(admin, form):
    headers = {"Authorization": f"Bearer {admin.token}"}
    return admin.service.http.stream("GET", f"/admin/export?format={form}", headers=headers)


def export(service, admin, form, lines_expected):
    web, lines, sizes = psutil.Process(service.process.pid), 0, {}
    began, cpu = time.perf_counter(), 0.0
    with download_of(admin, form) as response:
        for chunk in response.iter_raw():
            lines += chunk.count(b"\n")
            if (tenth := 10 * lines // lines_expected) not in sizes and tenth < 10:
                with suppress(psutil.Error, IndexError):
                    child = web.children()[0]
                    sizes[tenth] = child.memory_info().rss / MIB, web.memory_info().rss / MIB
                    cpu = sum(child.cpu_times()[:2]) * lines_expected / lines
    assert lines >= lines_expected
    print(
        f"Export {form}: {lines:,} lines, {time.perf_counter() - began:.0f} s, {cpu:.0f} s of CPU; "
        f"MiB at 10% and 90%: export {sizes[1][0]:.0f}, {sizes[9][0]:.0f}; "
        f"web {sizes[1][1]:.0f}, {sizes[9][1]:.0f}"
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("database", nargs="?", choices=("sqlite", "postgresql"), default="sqlite")
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--export", choices=("jsonl", "csv"), help="time a whole export too")
    options = parser.parse_args()
    with (
        database(options.database) as (postgres, _),
        filled_service(postgres, options.turns) as filled,
    ):
        service, admin = filled.service, filled.admin
        counts = service.start().status()
        print(f"{options.database}: {counts['turns']:,} turns, {counts['dialogues']:,} dialogues")
        search_all(admin)
        paths, values = admin_pages(filled)
        chat_beside(service, admin, [path.format(**values) for path in paths])
        if form := options.export:
            export(service, admin, form, counts["turns" if form == "csv" else "dialogues"])


if __name__ == "__main__":
    main()
