import asyncio
from contextlib import closing
from threading import Barrier

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import Column, Integer, MetaData, Table, delete, insert, select, text, update
from sqlalchemy.exc import IntegrityError, OperationalError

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


def test_nothing_is_acknowledged_that_a_full_disk_undid(tmp_path):
    def overflow(connection):
        connection.execute(text("PRAGMA max_page_count = 1"))  # No more than it has now.
        connection.execute(text("INSERT INTO bulk VALUES (zeroblob(1000000))"))

    async def write_together(database):
        calls = database.write(add_then_fail, 0), database.write_batched(add_all, 1)
        results = await asyncio.gather(*calls, database.write(overflow), return_exceptions=True)
        await database.close()
        return results

    with closing(open_store(Settings(data=tmp_path))) as store:
        with store.write() as connection:
            numbers.create(connection)
            connection.execute(text("CREATE TABLE bulk (filling)"))
        _, before_it, overflowed = asyncio.run(write_together(Database(store)))
        assert isinstance(overflowed, OperationalError) and isinstance(before_it, OperationalError)
        with store.read() as connection:
            assert connection.scalars(select(numbers)).all() == []


def test_two_writers_that_deadlock_both_get_their_work_done(postgres):
    both_hold_one, runs = Barrier(2), []

    def touch_both(connection, first, second):
        runs.append(first)
        connection.execute(update(numbers).filter_by(n=first).values(n=first))
        if len(runs) <= 2:
            both_hold_one.wait(30)
        connection.execute(update(numbers).filter_by(n=second).values(n=second))

    async def cross(one, other):
        await asyncio.gather(one.write(touch_both, 1, 2), other.write(touch_both, 2, 1))
        await asyncio.gather(one.close(), other.close())

    with closing(open_store(Settings(database_url=postgres.new_database()))) as store:
        with store.write() as connection:
            numbers.create(connection)
            add_all(connection, [1, 2])
        asyncio.run(cross(Database(store), Database(store)))
    assert len(runs) == 3
