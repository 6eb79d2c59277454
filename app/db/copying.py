"""Whole stores copied: backed up, restored, and moved to PostgreSQL.

A backup is an SQLite store in one file, whichever database it was taken from.
"""

import marshal
import os
import secrets
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy import (
    JSON,
    URL,
    Column,
    Connection,
    Integer,
    MetaData,
    Result,
    Table,
    Text,
    cast,
    delete,
    func,
    inspect,
    select,
    text,
    update,
)
from sqlalchemy.exc import DatabaseError, DBAPIError, NoSuchTableError, OperationalError

from app.db import channel_tables, study_tables  # noqa: F401
from app.db.store import Store
from app.db.tables import dialogues, metadata, policies, rate_counts, seats, site, staff
from policy_core.errors import InputError

ROWS_AT_ONCE = 500
FAULTS = (DatabaseError, sqlite3.Error, psycopg.Error)  # Rows are written by the bare drivers.

Progress = Callable[[str], None]


def back_up(store: Store, file: Path, progress: Progress) -> None:
    """The store as it stood at one moment. It can be in service meanwhile."""
    if file.exists():
        raise InputError(f"{file} already exists. Name a new file.")
    try:
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=file.parent) as folder:
            part = Path(folder, "store")
            part.touch(mode=0o600)  # It holds what people typed.
            if store.is_sqlite:
                with store.read() as connection:
                    connection.exec_driver_sql("VACUUM INTO ?", (str(part),))
            else:
                with _opened(part) as backup, store.read() as source, backup.write() as target:
                    source.execution_options(isolation_level="REPEATABLE READ")
                    _copy(source, target, _tables(source, target), progress)
            with closing(sqlite3.connect(part, isolation_level=None)) as finished:
                finished.execute("PRAGMA secure_delete=ON")
                finished.execute(f"DELETE FROM {rate_counts.name}")
                finished.execute("PRAGMA journal_mode=DELETE")  # One file, readable anywhere.
            with part.open("rb") as written:
                os.fsync(written.fileno())
            part.rename(file)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
    except FAULTS as error:
        raise InputError(f"Cannot write {file}: {_cause(error)}.") from None


@contextmanager
def opened_backup(file: Path) -> Iterator[Store]:
    """A checked and migrated copy, so that the backup itself is never changed."""
    with tempfile.TemporaryDirectory(prefix="companion-") as folder:
        copy = Path(folder, "store")
        try:
            if Path(f"{file}-wal").exists():
                raise InputError(f"{file} is a store in use, not a backup. Run `companion backup`.")
            shutil.copyfile(file, copy)
            with closing(sqlite3.connect(copy)) as connection:
                connection.execute("SELECT epoch FROM site, alembic_version")
                (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None
        except sqlite3.DatabaseError as error:
            raise InputError(f"{file} is not a sound Companion backup: {_cause(error)}.") from None
        if verdict != "ok":
            raise InputError(f"{file} is damaged: {_cause(verdict)}.")
        with _opened(copy) as backup:
            with _explained(f"{file} is damaged"), backup.read() as connection:
                _check_shape(connection, file)
            yield backup


def _check_shape(backup: Connection, file: Path) -> None:
    """A table or a column that it lacked would be restored as empty, with no word said."""
    found, ours = (
        {f"{table.name}.{column.name}" for table in tables for column in table.c}
        for tables in (_tables(backup, backup), metadata.sorted_tables)
    )
    if odd := min(found ^ ours, default=None):
        fault = "has" if odd in found else "lacks"
        raise InputError(f"{file} is not a sound Companion backup: it {fault} {odd}.")
    if orphan := backup.exec_driver_sql("PRAGMA foreign_key_check").first():
        raise InputError(f"{file} is damaged: {orphan.table} refers to a row that it lacks.")


def restore(backup: Store, store: Store, replace: bool, progress: Progress) -> None:
    """All of it or none. Processes that are serving the store carry on with the restored one."""
    with _explained(f"Cannot restore {store}"), backup.read() as source, store.write() as target:
        tables = _locked_tables(target, source)
        used = any(target.scalar(select(table.c.id).limit(1)) for table in (dialogues, staff))
        if used and not replace:
            raise InputError(
                f"The store at {store} has dialogues or staff. To discard them, give --replace."
            )
        if store.is_sqlite:
            for table in reversed(tables):
                target.execute(delete(table))
        else:
            target.exec_driver_sql(f"TRUNCATE {_names(target, tables)}")
        _copy(source, target, _tables(source, source), progress)
        _start_afresh(target)


def move(old: Store, new: Store, progress: Progress) -> int:
    """From SQLite to an empty PostgreSQL database, all or none. Returns how many rows went."""
    with _explained(f"Cannot move to {new}"), _alone_with(old) as source, new.write() as target:
        copies = _locked_tables(target, source)
        if any(target.execute(select(1).select_from(table).limit(1)).first() for table in copies):
            raise InputError(f"{new} already holds a store. Move into a new, empty database.")
        tables = _tables(source, source)
        _copy(source, target, tables, lambda name: progress(f"Copying {name}"))
        rows = _verify(source, target, tables, lambda name: progress(f"Verifying {name}"))
        _start_afresh(target)
        # Before the commit: whenever we are killed, at most one of the two can be served.
        with old.moved_note.open("w") as note:
            print(new, file=note, flush=True)
            os.fsync(note.fileno())
        try:
            target.commit()
        except FAULTS as error:
            raise InputError(
                f"{new} did not confirm the move: {_cause(error)}. If it is still empty, "
                f"delete {old.moved_note} and move again."
            ) from None
    return rows


@contextmanager
def _alone_with(store: Store) -> Iterator[Connection]:
    """SQLite grants this lock only if no other process has the file open, even an idle one."""
    with store.read() as connection:
        connection.detach()  # So that it is closed at the end, which alone gives the lock up.
        try:
            connection.exec_driver_sql("PRAGMA busy_timeout=0")
            connection.exec_driver_sql("PRAGMA locking_mode=EXCLUSIVE")
            connection.exec_driver_sql("BEGIN EXCLUSIVE")
        except OperationalError:
            raise InputError(
                f"The store at {store} is in use. Stop `companion serve` and any worker first."
            ) from None
        yield connection


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except (*FAULTS, NoSuchTableError, OSError) as error:
        raise InputError(f"{failure}: {_cause(error)}.") from None


@contextmanager
def _opened(file: Path) -> Iterator[Store]:
    with closing(Store(URL.create("sqlite", database=str(file)))) as store:
        store.migrate()
        yield store


def _tables(connection: Connection, sqlite: Connection) -> list[Table]:
    """Those that the SQLite side has, as a shared database may hold others. Parents come first."""
    found = MetaData()
    found.reflect(connection, only=inspect(sqlite).get_table_names())
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def _locked_tables(target: Connection, sqlite: Connection) -> list[Table]:
    tables = _tables(target, sqlite)
    if target.dialect.name == "postgresql":
        target.exec_driver_sql(f"LOCK TABLE {_names(target, tables)} IN ACCESS EXCLUSIVE MODE")
    return tables


def _worth_keeping(tables: list[Table]) -> list[Table]:
    return [table for table in tables if table.name != rate_counts.name]


def _rows(connection: Connection, table: Table) -> Result[Any]:
    # JSON goes across as text: parsing it would take most of the time.
    columns = [cast(c, Text) if isinstance(c.type, JSON) else c for c in table.c]
    return connection.execute(select(*columns), execution_options={"yield_per": ROWS_AT_ONCE})


def _copy(source: Connection, target: Connection, tables: list[Table], progress: Progress) -> None:
    for table in _worth_keeping(tables):
        progress(table.name)
        into = f"{_names(target, [table])} ({_names(target, table.c)})"
        driver: Any = target.connection.driver_connection
        with _rows(source, table) as rows:
            if target.dialect.name == "sqlite":
                marks = ", ".join("?" * len(table.c))
                driver.executemany(f"INSERT INTO {into} VALUES ({marks})", map(tuple, rows))
                continue
            with driver.cursor() as cursor, cursor.copy(f"COPY {into} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        if "id" in table.c and isinstance(table.c.id.type, Integer):
            sequence = func.pg_get_serial_sequence(table.name, "id")
            target.execute(select(func.setval(sequence, _last_id(source, table) + 1, False)))


def _last_id(sqlite: Connection, table: Table) -> int:
    """Counting rows since deleted, where the table never gives an id out twice."""
    given = text("SELECT seq FROM sqlite_sequence WHERE name = :name").bindparams(name=table.name)
    return max(sqlite.scalar(given) or 0, sqlite.scalar(select(func.max(table.c.id))) or 0)


def _verify(source: Connection, target: Connection, tables: list[Table], progress: Progress) -> int:
    """Read every value back from both, and return the number of rows."""
    total = 0
    for table in _worth_keeping(tables):
        progress(table.name)
        count, digest = _summary(source, table)
        if (count, digest) != _summary(target, table):
            raise InputError(f"The copy of {table.name} differs from it, so nothing was moved.")
        total += count
    return total


def _summary(connection: Connection, table: Table) -> tuple[int, int]:
    """A sum of the rows' hashes, as the two databases sort text differently."""
    count = digest = 0
    for row in _rows(connection, table):
        count += 1
        # Version 2 writes equal values alike. Later ones note which objects are shared.
        digest += int.from_bytes(sha256(marshal.dumps(tuple(row), 2)).digest())
    return count, digest


def _start_afresh(target: Connection) -> None:
    target.execute(delete(seats))
    target.execute(update(policies).values(worker_id=None))
    target.execute(update(site).values(epoch=secrets.token_hex(8)))
    if target.dialect.name == "postgresql":
        target.exec_driver_sql("ANALYZE")


def _names(connection: Connection, named: Iterable[Table | Column[Any]]) -> str:
    return ", ".join(connection.dialect.identifier_preparer.quote(each.name) for each in named)


def _cause(error: object) -> str:
    """Only its first line: PostgreSQL goes on to quote the row, which holds what people typed."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    lines = str(cause).replace("*** in database main ***", "").strip().splitlines()
    return lines[0].rstrip(".") if lines else type(cause).__name__
