"""Connections, transactions and migrations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, Connection, create_engine, event, func, inspect, make_url, select
from sqlalchemy.exc import ArgumentError, DatabaseError

from app.db.locking import WriteLock
from app.db.outages import cause_of
from app.paths import MIGRATIONS
from app.settings import Settings
from policy_core.errors import InputError

SQLITE_FILE = "companion.db"
LOCK_SECONDS = 30
EXCLUSIVE_LOCK = 0x436F6D70  # Any number that all of our processes agree on.


_SQLITE_OPTIONS = {"isolation_level": None, "timeout": LOCK_SECONDS}
# With these, each side gives up in half a minute on a host that has vanished without a word.
POSTGRES_OPTIONS: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}
_POSTGRES_SESSION = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4"
)


class Store:
    def __init__(self, url: URL) -> None:
        self.url = url
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            url,
            json_serializer=_to_json,
            json_deserializer=orjson.loads,
            hide_parameters=True,  # Errors are logged, and parameters hold what users typed.
            connect_args=_SQLITE_OPTIONS if self.is_sqlite else POSTGRES_OPTIONS,
        )
        self._reading = self.engine
        if not self.is_sqlite:
            event.listen(self.engine, "connect", _configure_postgres)
            # With no transaction, a read takes one round trip and not three.
            self._reading = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        else:
            event.listen(self.engine, "connect", _configure_sqlite)
            self._lock = WriteLock(f"{url.database}.lock", LOCK_SECONDS)
            self.moved_note = _moved_note(str(url.database))

    def read(self) -> Connection:
        """A connection on which each statement sees all that is committed, on both databases."""
        return self._reading.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        if not self.is_sqlite:
            with self.engine.begin() as connection:
                yield connection
            return
        # A commit may checkpoint after SQLite drops its own lock, and older SQLite can corrupt
        # the file if another connection writes meanwhile. Our lock spans both.
        with self._lock.held(), self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def migrate(self, create: bool = True) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        try:
            with self.write() as connection:
                self._refuse_if_moved()  # Under the lock, which a move holds to its end.
                take_turns(connection)
                if not create and not inspect(connection).has_table("alembic_version"):
                    raise InputError(f"There is no store in {self}. Is that the right database?")
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError as error:
            raise InputError(
                f"The store at {self} was written by a newer Companion: upgrade. ({error})"
            ) from None
        except (DatabaseError, OSError) as error:
            raise InputError(f"Cannot open the store at {self}: {cause_of(error)}") from None

    def _refuse_if_moved(self) -> None:
        if self.is_sqlite and self.moved_note.exists():
            raise InputError(
                f"The store at {self} was moved to {self.moved_note.read_text().strip()}. Set "
                f"COMPANION_DATABASE_URL to that. To use this copy, delete {self.moved_note}."
            )

    def scrub(self) -> None:
        """Empty SQLite's log, which holds earlier copies of what has been deleted."""
        if self.is_sqlite:
            with self._lock.held(), self.read() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.engine.dispose()
        if self.is_sqlite:
            self._lock.close()

    def __str__(self) -> str:
        if self.is_sqlite:
            return str(self.url.database)
        return str(self.url.set(drivername="postgresql", query={}))


def take_turns(connection: Connection) -> None:
    """Run the rest of this transaction apart from others that call this, as SQLite always does."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(EXCLUSIVE_LOCK)))


def open_store(settings: Settings, create: bool = True) -> Store:
    """The store that the settings name, migrated."""
    url = _database_url(settings)
    if url.get_backend_name() == "sqlite":
        _prepare_file(Path(str(url.database)), create)
    store = Store(url)
    try:
        store.migrate(create)
    except InputError:
        store.close()
        raise
    return store


def holds_store(folder: Path) -> bool:
    """An SQLite store that could be served."""
    file = folder / SQLITE_FILE
    return file.exists() and not _moved_note(file).exists()


def _moved_note(file: Path | str) -> Path:
    """It says where `companion move` took the store."""
    return Path(f"{file}.moved")


def _database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.data.resolve() / SQLITE_FILE))
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if "@" in (url.host or ""):  # The rest of the password, which must not be shown as the host.
        raise InputError("In a PostgreSQL address, write an @ in the password as %40.")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise InputError(
        "COMPANION_DATABASE_URL must look like postgresql://user:password@host/database."
    )


def _prepare_file(file: Path, create: bool) -> None:
    try:
        if not file.exists():
            if not create:
                raise InputError(f"There is no store in {file.parent}. Name one with --data.")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(mode=0o600)  # It holds what people typed.
    except OSError as error:
        raise InputError(f"Cannot keep the store in {file.parent}: {error.strerror}.") from None


def _configure_sqlite(connection: Any, _record: Any) -> None:
    # Without secure_delete, a deleted participant's words would linger in the file.
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _configure_postgres(connection: Any, _record: Any) -> None:
    connection.execute(_POSTGRES_SESSION)
    connection.commit()


def _to_json(value: Any) -> str:
    return orjson.dumps(value, default=list, option=orjson.OPT_SERIALIZE_NUMPY).decode()
