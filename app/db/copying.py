"""Backups. A backup is an SQLite store in one file, whichever database it was taken from."""

import os
import secrets
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import (
    JSON,
    URL,
    Connection,
    Integer,
    MetaData,
    Table,
    Text,
    cast,
    delete,
    func,
    inspect,
    select,
    update,
)
from sqlalchemy.exc import DatabaseError

from app.db.store import Store
from app.db.tables import dialogues, seats, site, staff
from policy_core.errors import InputError

ROWS_AT_ONCE = 500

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
                    _copy(source, target, backup, progress)
            with closing(sqlite3.connect(part)) as finished:
                finished.execute("PRAGMA journal_mode=DELETE")  # One file, readable anywhere.
            with part.open("rb") as written:
                os.fsync(written.fileno())
            part.rename(file)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
    except DatabaseError as error:
        raise InputError(f"Cannot write {file}: {_cause(error.orig)}.") from None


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
            yield backup


def restore(backup: Store, store: Store, replace: bool, progress: Progress) -> None:
    """All of it or none. Processes that are serving the store carry on with the restored one."""
    with backup.read() as source, store.write() as target:
        tables = _tables(target, backup)
        if not store.is_sqlite:
            names = ", ".join(_quoted(target, table.name) for table in tables)
            target.exec_driver_sql(f"LOCK TABLE {names} IN ACCESS EXCLUSIVE MODE")
        used = any(target.scalar(select(table.c.id).limit(1)) for table in (dialogues, staff))
        if used and not replace:
            raise InputError(
                f"The store at {store} has dialogues or staff. To discard them, give --replace."
            )
        if store.is_sqlite:
            for table in reversed(tables):
                target.execute(delete(table))
        else:
            target.exec_driver_sql(f"TRUNCATE {names}")
        _copy(source, target, backup, progress)
        target.execute(delete(seats))
        target.execute(update(site).values(epoch=secrets.token_hex(8)))
        if not store.is_sqlite:
            target.exec_driver_sql("ANALYZE")


@contextmanager
def _opened(file: Path) -> Iterator[Store]:
    with closing(Store(URL.create("sqlite", database=str(file)))) as store:
        store.migrate()
        yield store


def _tables(connection: Connection, backup: Store) -> list[Table]:
    """Those that the backup has, as a shared database may hold others. Parents come first."""
    found = MetaData()
    found.reflect(connection, only=inspect(backup.engine).get_table_names())
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def _copy(source: Connection, target: Connection, backup: Store, progress: Progress) -> None:
    for table in _tables(source, backup):
        progress(table.name)
        # JSON goes across as text: parsing it would take most of the time.
        columns = [cast(c, Text) if isinstance(c.type, JSON) else c for c in table.c]
        rows = source.execute(select(*columns), execution_options={"yield_per": ROWS_AT_ONCE})
        name = _quoted(target, table.name)
        names = ", ".join(_quoted(target, column.name) for column in table.c)
        driver: Any = target.connection.driver_connection
        if target.dialect.name == "sqlite":
            marks = ", ".join("?" * len(columns))
            driver.executemany(f"INSERT INTO {name} ({names}) VALUES ({marks})", map(tuple, rows))
            continue
        with driver.cursor() as cursor, cursor.copy(f"COPY {name} ({names}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        if "id" in table.c and isinstance(table.c.id.type, Integer):
            sequence = func.pg_get_serial_sequence(table.name, "id")
            following = func.coalesce(func.max(table.c.id), 0) + 1
            target.execute(select(func.setval(sequence, following, False)))


def _quoted(connection: Connection, name: str) -> str:
    return connection.dialect.identifier_preparer.quote(name)


def _cause(error: object) -> str:
    return " ".join(str(error).split())
