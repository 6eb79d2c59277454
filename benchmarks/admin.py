"""The admins' pages and the export on a store of 1,000,000 turns, and chat latency meanwhile.

python -m benchmarks.admin [sqlite|postgresql] [--turns N] [--export jsonl|csv] [--backup]

The store is 1,000 simulated dialogues with words, copied over a month on two arms.
"""

import argparse
import html
import re
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle
from pathlib import Path
from random import Random
from statistics import median

import numpy as np
import psutil
from sqlalchemy import Column, Integer, MetaData, Table, Text, delete, insert, select, update

from app.db import tables
from app.services import arms
from app.services.lines import Start
from app.services.releases import outlived
from app.services.transcripts import id_prefix
from benchmarks.serving import scratch_service, typed_sentences
from tests.admin.population import Population, served_store
from tests.support.postgres import running_postgres
from tests.support.service import COMPANION

ORIGINALS = 1000
MONTH = 30 * 24 * 3600
TAUGHT_SHARE = 0.07
DIALOGUES_PER_VERSION = 3
DIALOGUES_PER_PARTICIPANT = 5
REPEATS = 7
CHAT_SECONDS = 8
TURN_PAUSE = 0.01
MIB = 2**20


def fill(store, staff_id, turns_wanted):
    people = Population(store, 0, words=True)
    people.hold(
        ORIGINALS, lambda success: (None, success if people.random.random() < 0.8 else None)
    )
    weights = people.weights()
    with store.write() as connection:
        arms.create_arm(connection, "Second", Start.RULES, 1)
        originals = connection.execute(select(tables.dialogues)).mappings().all()
        count = round(turns_wanted / sum(row["turns"] for row in originals) * ORIGINALS + 50)
        copies = _copies(originals, count)
        persons = {row["participant_id"] for row in copies}
        connection.execute(
            insert(tables.participants), [{"id": p, "created_at": 0} for p in persons]
        )
        connection.execute(insert(tables.dialogues), copies)
        _copy_turns(connection, copies)
        connection.execute(delete(tables.dialogues).filter_by(simulated=True))
        lesson = {"turn": 1, "staff_id": staff_id, "source": "live", "example": 0, "seconds": 4.0}
        taught = copies[:: round(1 / TAUGHT_SHARE)]
        connection.execute(
            insert(tables.lessons),
            [
                lesson
                | {"dialogue_id": row["id"], "policy_id": row["policy_id"]}
                | {"created_at": row["started_at"]}
                for row in taught
            ],
        )
        latest = count // DIALOGUES_PER_VERSION
        version = {"served": True, "weights": weights, "created_at": time.time()}
        connection.execute(
            insert(tables.policy_versions),
            [
                version | {"policy_id": 1, "number": number, "trained_dialogues": number}
                for number in range(1, latest + 1)
                if not outlived(number, latest)
            ],
        )
        main = update(tables.policies).filter_by(id=1)
        connection.execute(main.values(latest_version=latest, serving_version=latest))
    if not store.is_sqlite:  # As autovacuum would have by now.
        with store.read().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    return copies


def _copies(originals, count):
    random, began, copies = Random(0), time.time() - MONTH, []
    for number, original in zip(range(count), cycle(originals)):
        at, main = began + MONTH * number / count, random.random() < 0.95
        copies.append(
            dict(original)
            | dict.fromkeys(("started_at", "active_at", "ended_at"), at)
            | {"id": f"{id_prefix(at)}{number:012x}", "token_hash": original["id"].zfill(64)}
            | {"policy_id": 1 if main else 2, "simulated": False, "trained": True}
            | {"policy_version": main * (number // DIALOGUES_PER_VERSION)}
            | {"participant_id": f"{random.randrange(count // DIALOGUES_PER_PARTICIPANT):020x}"}
        )
    return copies


def _copy_turns(connection, copies):
    columns = Column("id", Text), Column("original", Text), Column("policy_id", Integer)
    pairs = Table("pairs", MetaData(), *columns, prefixes=["TEMPORARY"])
    pairs.create(connection)
    length = len(copies[0]["id"])
    connection.execute(
        insert(pairs),
        [
            {
                "id": row["id"],
                "original": row["token_hash"][-length:],
                "policy_id": row["policy_id"],
            }
            for row in copies
        ],
    )
    same = [c for c in tables.turns.c if c.name not in ("id", "dialogue_id", "policy_id")]
    source = select(pairs.c.id, pairs.c.policy_id, *same).join_from(
        pairs, tables.turns, tables.turns.c.dialogue_id == pairs.c.original
    )
    names = ["dialogue_id", "policy_id", *(column.name for column in same)]
    connection.execute(insert(tables.turns).from_select(names, source.order_by(pairs.c.id)))
    pairs.drop(connection)


def pages(copies):
    middle = copies[len(copies) // 2]
    return [
        "/admin",
        "/api/admin/dashboard",
        "/admin/dialogues",
        "/admin/dialogues?outcome=failed&arm=2",
        "/admin/dialogues?only=excluded",
        "/admin/dialogues?only=taught&ending=our_fault",
        "/admin/dialogues?text=postcode",
        "/admin/dialogues?text=nobody+said+this",
        f"/admin/dialogues?arm=1&point={len(copies) * 2 // 3}",
        f"/admin/dialogues/{middle['id']}",
        f"/admin/participants/{middle['participant_id']}",
        "/admin/releases",
        f"/admin/releases?before={len(copies) // 4}",
        "/admin/releases?arm=2",
        "/admin/arms",
        "/admin/settings",
        "/admin/tables",
        "/admin/tables/1",
        "/admin/data",
        "/admin/changes",
        "/metrics",
    ]


def timed(admin, path):
    began = time.perf_counter()
    admin.call("GET", path).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def cpu_spent(web, database):
    """Seconds so far, in the web process and in any database server."""
    total = 0.0
    for process in [web, database, *database.children()] if database else [web]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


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
            timed(admin, path)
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


def back_up_and_restore(service):
    before, file = service.status(), service.data / "backup.db"
    for command in (("backup", file), ("restore", file, "--replace")):
        began = time.perf_counter()
        subprocess.run([COMPANION, *command], env=service.environment, check=True)
        print(f"{command[0]}: {time.perf_counter() - began:.0f} s")
    assert service.status() == before


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("database", nargs="?", choices=("sqlite", "postgresql"), default="sqlite")
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--export", choices=("jsonl", "csv"), help="time a whole export too")
    parser.add_argument("--backup", action="store_true", help="time a backup and a restore too")
    options = parser.parse_args()
    with ExitStack() as stack:
        url = database = None
        if options.database == "postgresql":
            postgres = stack.enter_context(running_postgres(durable=True))
            url = postgres.new_database()
            pid = Path(postgres.folder, "data/postmaster.pid").read_text().split()[0]
            database = psutil.Process(int(pid))
        service = stack.enter_context(scratch_service(url))
        with served_store(service.data, url) as store:
            admin = service.member("Admin", "admin")
            copies = fill(store, admin.id, options.turns)
        counts = service.start().status()
        print(f"{options.database}: {counts['turns']:,} turns, {counts['dialogues']:,} dialogues")
        web = psutil.Process(service.process.pid)
        for path in ["/healthz", *pages(copies)]:
            first, spent = timed(admin, path), -cpu_spent(web, database)
            wall = median(timed(admin, path) for _ in range(REPEATS))
            cpu = 1000 * (spent + cpu_spent(web, database)) / REPEATS
            print(f"{wall:5.0f} ms (first {first:4.0f}, CPU {cpu:3.0f})  {path}", flush=True)
        search_all(admin)
        chat_beside(service, admin, pages(copies))
        if form := options.export:
            export(service, admin, form, counts["turns" if form == "csv" else "dialogues"])
        if options.backup:
            back_up_and_restore(service)


if __name__ == "__main__":
    main()
