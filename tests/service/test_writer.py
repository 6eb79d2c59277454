import asyncio
from contextlib import closing

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import Column, Integer, MetaData, Table, delete, insert, select
from sqlalchemy.exc import IntegrityError

from app.db.database import Database
from app.db.store import open_store
from app.settings import Settings

numbers = Table("numbers", MetaData(), Column("n", Integer, primary_key=True))


def add_all(connection, values):
    connection.execute(insert(numbers), [{"n": n} for n in values])


def add_then_fail(connection, n):
    add_all(connection, [n])
    raise LookupError


def test_a_write_is_stored_exactly_when_its_caller_is_told_so(tmp_path, database_url):
    async def write_together(store, jobs):
        database = Database(store)
        calls = (
            database.write_batched(add_all, n) if sound else database.write(add_then_fail, -1 - n)
            for n, sound in jobs
        )
        results = await asyncio.gather(*calls, return_exceptions=True)
        await database.close()
        return results

    @settings(suppress_health_check=list(HealthCheck))
    @given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), max_size=15))
    def check(jobs):
        with store.write() as connection:
            connection.execute(delete(numbers))
        stored = set()
        for (n, sound), result in zip(jobs, asyncio.run(write_together(store, jobs)), strict=True):
            if not sound:
                assert isinstance(result, LookupError)
            elif n in stored:
                assert isinstance(result, IntegrityError)
            else:
                assert result is None
                stored.add(n)
        with store.read() as connection:
            assert set(connection.scalars(select(numbers))) == stored

    with closing(open_store(Settings(data=tmp_path, database_url=database_url))) as store:
        with store.write() as connection:
            numbers.create(connection)
        check()
