"""The migrations make exactly the tables that the code describes."""

from contextlib import closing

from sqlalchemy import URL, inspect, make_url, text

from app.db import channel_tables, study_tables  # noqa: F401
from app.db.store import Store
from app.db.tables import metadata

ASPECTS = ("pk_constraint", "foreign_keys", "indexes", "unique_constraints", "check_constraints")


def plain(found):
    if isinstance(found, dict):
        return {key: plain(value) for key, value in found.items()}
    return sorted(map(plain, found), key=str) if is_of_dicts(found) else str(found)


def is_of_dicts(found):
    return isinstance(found, list) and all(isinstance(item, dict) for item in found)


def schema(store):
    """As the database tells it. Alembic's comparison misses checks and what an index leaves out."""
    with store.read() as connection:
        inspector = inspect(connection)
        found = {
            (table, aspect): plain(getattr(inspector, f"get_{aspect}")(table))
            for table in set(inspector.get_table_names()) - {"alembic_version"}
            for aspect in ("columns", *ASPECTS)
        }
        if store.is_sqlite:
            counting = text("SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'")
            found["autoincrement"] = set(connection.scalars(counting))
    return found


def test_migrating_an_empty_database_gives_the_tables(new_service, database_url, request, tmp_path):
    service = new_service(database_url)
    assert "up to date" in service.run("migrate").stdout
    url = URL.create("sqlite", database=str(tmp_path / "described"))
    if database_url:
        url = make_url(request.getfixturevalue("postgres").new_database())
    with service.store() as migrated, closing(Store(url)) as described:
        metadata.create_all(described.engine)
        assert schema(migrated) == schema(described)

        with described.write() as connection:  # The comparison sees a condition alone.
            connection.execute(text("DROP INDEX ix_requests_open"))
            connection.execute(text("CREATE INDEX ix_requests_open ON requests (deadline)"))
        assert schema(migrated) != schema(described)
