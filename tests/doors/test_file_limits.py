"""Each limit on files in docs/limits.md, at it and just past it, under a memory cap."""

import bz2
import gzip
import io
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from app.speech.clips import RATE
from tests.doors.memory import cap_memory
from tests.doors.samples import CALL, ROWS, clip_of, tar_of, workbook_of

MB = 10**6
READER = """
import sys
from pathlib import Path
from app.speech.clips import BadClip, decode
from policy_core.domain.folder import load_domain
from policy_core.domain.tables import read_bytes, read_table
from policy_core.errors import InputError
from policy_core.language.corpora import read_corpus

readers = {
    "bytes": read_bytes,
    "table": lambda path: read_table(path).rows,
    "folder": lambda path: load_domain(path.parent).rows,
    "corpus": lambda path: read_corpus(path, load_domain()),
    "clip": lambda path: decode(path.read_bytes()),
}
for kind, _, path in (line.strip().partition(" ") for line in sys.stdin):
    try:
        print(len(readers[kind](Path(path))), flush=True)
    except (InputError, BadClip) as refusal:
        print(refusal, flush=True)
"""


@pytest.fixture(scope="module")
def reader():
    """One capped process reads them all, and anything but an InputError ends it."""
    with subprocess.Popen(
        [sys.executable, "-c", READER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    ) as process:
        cap_memory(process.pid)
        yield process


@pytest.fixture
def read(reader, tmp_path):
    """How much was read, or the refusal."""

    def read(kind, content, name="file"):
        path = content if isinstance(content, Path) else tmp_path / name
        if path is not content:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        print(kind, path, file=reader.stdin, flush=True)
        return reader.stdout.readline().strip()

    return read


def test_a_file(read, tmp_path):
    (path := tmp_path / "zeros").touch()
    os.truncate(path, 200 * MB)
    assert read("bytes", path) == str(200 * MB)
    os.truncate(path, 200 * MB + 1)
    assert "limit of 200 MB" in read("bytes", path)
    assert "limit of 200 MB" in read("table", Path("/dev/zero"))


def nested_json(depth):
    return f'[{{"name": "a", "deep": {"[" * (depth - 2)}{"]" * (depth - 2)}}}]'


def columns(count):
    return ",".join(map(str, range(count))) + "\n" + "a," * count


# How to make a table of a given size, the limit, and the words that name it.
TABLES = {
    "rows": (lambda n: "name\n" + "a\n" * n, 500_000, "500,000 rows"),
    "columns": (lambda n: columns(n).removesuffix(","), 200, "200 columns"),
    "cell": (lambda n: f"name,town\na,{'b' * n}", 10_000, "10,000 characters"),
    "header": (lambda n: f"name,{'b' * n}\na,b", 1000, "1,000 characters"),
    "cells": (
        lambda n: ("a,b" + "," * 9998 + "\n") + "c,d\n" + ("," * 9999 + "\n") * (n - 2),
        2000,
        "20,000,000 cells",
    ),
    "levels": (nested_json, 50, "50 levels"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table(read, kind):
    make, most, words = TABLES[kind]
    assert words in read("table", make(most + 1))
    assert read("table", make(most)) == ("500000" if kind == "rows" else "1")


def generating_database():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (name, size)")
        database.execute("INSERT INTO t VALUES ('a', 0)")
        database.execute("ALTER TABLE t ADD COLUMN about AS (hex(zeroblob(size)))")
        database.execute("UPDATE t SET size = 110e6")
        database.commit()
        return database.serialize()


SMALL_BUT_HUGE = {
    "short rows under a wide header": (
        lambda: "a,b" + "," * 10**5 + "\n" + "c,d\n" * 10**4,
        "000 cells",
    ),
    "empty records": (
        lambda: json.dumps([dict.fromkeys(range(200))] + [{}] * 400_000),
        "000 cells",
    ),
    "an endless cell": (lambda: f"name,town\na,{'b' * MB}", "10,000 characters"),
    "endless blank lines": (lambda: "{}" + "\n" * MB + "x", "broken JSON"),
    "endless nesting": (lambda: nested_json(MB), "50 levels"),
    "the last cell of a sheet": (lambda: workbook_of(ROWS, XFD1048576="x"), "20,000,000 cells"),
    "80 million cells": (lambda: workbook_of(ROWS, CB1000000="x"), "2 GiB of memory"),
    "21 million cells": (lambda: workbook_of(ROWS, U1000000="x"), "20,000,000 cells"),
    "a generated column": (generating_database, "limit of 200 MB"),
}


@pytest.mark.parametrize("kind", SMALL_BUT_HUGE)
def test_a_small_table_that_stands_for_a_huge_one(read, kind):
    make, words = SMALL_BUT_HUGE[kind]
    assert words in read("table", make())


def test_what_a_workbook_unpacks_to(read):
    def claiming(size):
        """Writing that much would take seconds. One that claims too little meets the memory cap."""
        book = io.BytesIO(workbook_of(ROWS))
        with zipfile.ZipFile(book, "a") as archive:
            archive.writestr("picture", b"")
            rest = sum(part.file_size for part in archive.infolist())
            archive.getinfo("picture").file_size = size - rest
        return book.getvalue()

    assert "limit of 500 MB" in read("table", claiming(500 * MB + 1))
    assert read("table", claiming(500 * MB)) == "4"


DEEP_TOML = {
    "arrays": lambda n: f"deep = {'[' * (n - 1)}{']' * (n - 1)}",
    "tables": lambda n: f"deep = {'{a = ' * (n - 1)}1{'}' * (n - 1)}",
    "keys": lambda n: "deep" + '."a"' * (n - 1) + " = 1",
    "sections": lambda n: f"[deep{'.a' * (n - 2)}]",
}


@pytest.mark.parametrize("kind", DEEP_TOML)
def test_nesting_in_toml(read, kind):
    for depth in (51, 100_000):
        assert "50 levels" in read("folder", DEEP_TOML[kind](depth), "domain.toml")
    assert "unknown key 'deep'" in read("folder", DEEP_TOML[kind](50), "domain.toml")


def test_search_slots_and_their_values(read, tmp_path):
    def folder(slots, values):
        names = [f"s{number}" for number in range(slots)]
        rows = (f"n{row}" + f",v{row}" * slots for row in range(values))
        (tmp_path / "table.csv").write_text("\n".join([",".join(["name", *names]), *rows]))
        return read("folder", "".join(f"[search.{name}]\n" for name in names), "domain.toml")

    assert "1 to 24" in folder(25, 2) and folder(24, 2) == "2"
    assert "1 to 5,000" in folder(1, 5001) and folder(1, 5000) == "5000"


def header(name, size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def test_what_an_archive_unpacks_to(read):
    """Compressed streams can be joined, so a huge one is quick to make."""
    files = {f"call/{name}": json.dumps(part).encode() for name, part in CALL.items()}
    call, block = tar_of(files), 1953 * 512  # Just under a megabyte.

    def filled(count, pack=gzip.compress):
        return pack(header("other", block) + bytes(block)) * count + pack(call)

    def one(name, kind, count):
        return (
            gzip.compress(header(name, count * block, kind)) + gzip.compress(bytes(block)) * count
        )

    assert read("corpus", filled(99)) == "1"
    for archive in (
        filled(100),
        filled(5000, bz2.compress),
        one("other", tarfile.REGTYPE, 700),
        one("a long name", tarfile.GNUTYPE_LONGNAME, 700),
    ):
        assert "limit of 100 MB" in read("corpus", archive)
    for size, outcome in ((20 * MB + 1, "limit of 20 MB"), (20 * MB, "1")):
        padded = files | {"call/log.json": files["call/log.json"].ljust(size)}
        assert read("corpus", tar_of(padded)).endswith(outcome)
    assert "nested too deeply" in read("corpus", tar_of(files | {"call/log.json": b"[" * MB}))


def test_the_length_of_a_clip(read):
    assert read("clip", clip_of([0] * 30 * RATE)) == str(30 * RATE)
    for samples, rate in ((30 * RATE + 1, RATE), (MB, 1)):
        assert "the limit is 30 seconds" in read("clip", clip_of([0] * samples, rate))
