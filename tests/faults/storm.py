"""People, web processes and workers at work on loopback, while one fault after another strikes."""

import asyncio
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from random import Random

import httpx
import numpy as np
import psycopg
from sqlalchemy import func, insert, select, update

from app.db.outages import OUTAGES
from app.db.tables import dialogues, policies, policy_versions
from app.services.lines import active_line, get_line
from app.worker.lease import LEASE_SECONDS
from policy_core.acting.weights import pack, unpacked
from tests.faults.audit import audit
from tests.faults.deployment import deployed
from tests.faults.people import PATIENCE, Crowd, Receipts, Teacher, User

USERS, TEACHERS = 16, 3
TOP_UP = 12  # Before each fault, so that it strikes amid teaching and the budget runs out again.
SETTINGS = {"scheme": "EA+Early", "from_scratch": True, "rate_limit": False, "teacher_deadline": 3}


@dataclass
class Result:
    faults: Counter
    receipts: Receipts
    findings: list
    status: dict
    disk_can_fill: bool


async def until(check, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(*OUTAGES):
            if result := await asyncio.to_thread(check):
                return result
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}"
        await asyncio.sleep(0.1)


class Storm:
    def __init__(self, deployment, crowd, seed):
        self.deployment, self.service = deployment, deployment.service
        self.crowd, self.receipts = crowd, crowd.receipts
        self.random = Random(seed)
        self.damaged_versions = set()
        self.kinds = [self.kill_web, self.kill_learner, self.drop_sockets, self.freeze_learner]
        self.kinds += [self.damage_policy] + [self.fill_disk] * deployment.disk.is_mounted
        if deployment.postgres:
            self.kinds += [self.restart_postgres, self.drop_postgres_connections]

    async def kill_web(self):
        for name in self.random.choice([["web1"], ["web2"], ["web1", "web2"]]):
            self.deployment.processes[name].kill()

    async def kill_learner(self):
        (await self._learner()).kill()

    async def freeze_learner(self):
        """It wakes to find that the other has taken over, unless it slept holding a lock."""
        learner = await self._learner()
        learner.send_signal(signal.SIGSTOP)
        await asyncio.sleep(LEASE_SECONDS + 1)
        learner.send_signal(signal.SIGCONT)

    async def drop_sockets(self):
        for link in list(self.crowd.links):
            link.websocket.transport.abort()

    async def fill_disk(self):
        refused = self.receipts.setbacks["store_unavailable"]
        await asyncio.to_thread(self.deployment.disk.fill)
        try:
            await until(lambda: self.receipts.setbacks["store_unavailable"] > refused, "a refusal")
            await asyncio.sleep(self.random.uniform(0.5, 1.5))
        finally:
            self.deployment.disk.free()
        if (postgres := self.deployment.postgres) and not postgres.process:
            await asyncio.to_thread(postgres.start)  # With no room for its log, it gives up.

    async def restart_postgres(self):
        await asyncio.to_thread(self.deployment.postgres.stop)
        await asyncio.sleep(self.random.uniform(0, 1))
        await asyncio.to_thread(self.deployment.postgres.start)

    async def drop_postgres_connections(self):
        async with await psycopg.AsyncConnection.connect(self.service.database_url) as link:
            await link.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )

    async def damage_policy(self):
        """Put in service a version that is cut short, has a bit flipped, or holds NaN."""
        how = self.random.choice(["cut", "flip", "nan"])

        def publish(connection):
            line = get_line(connection, 1, lock=True)
            sound = connection.execute(select(policy_versions).filter_by(number=0)).mappings().one()
            number = line.latest_version + 1
            self.damaged_versions.add(number)
            version = {"number": number, "trained_dialogues": line.trained_dialogues}
            version["weights"] = damaged(sound["weights"], how)
            connection.execute(insert(policy_versions).values({**sound, **version}))
            connection.execute(
                update(policies).values(serving_version=number, latest_version=number)
            )

        await self._write(publish)

    async def top_up(self):
        more = update(policies).values(budget=policies.c.budget_used + TOP_UP)
        await self._write(lambda connection: connection.execute(more))

    async def _write(self, work):
        def write():
            with self.service.store() as store, store.write() as connection:
                work(connection)
            return True

        await until(write, "the store")

    async def _learner(self):
        def holder():
            (worker_id,) = self.service.rows(select(policies.c.worker_id))[0]
            alive = [each for each in self.deployment.processes.values() if each.poll() is None]
            return next((each for each in alive if f"{worker_id}".startswith(f"{each.pid}-")), None)

        return await until(holder, "a worker")

    async def rage(self, faults, turns, report):
        struck, order = Counter(), []
        for number in range(1, faults + 1):
            order = order or self.random.sample(self.kinds, len(self.kinds))
            fault = order.pop()
            await self.top_up()
            await asyncio.sleep(self.random.uniform(0.05, 0.4))
            await fault()
            struck[fault.__name__] += 1
            due = max(number * turns // faults, len(self.receipts.replies) + USERS)
            await until(lambda due=due: len(self.receipts.replies) >= due, "turns", 3 * PATIENCE)
            report(fault.__name__, len(self.receipts.replies))
        return struck

    async def settle(self):
        """Have the dialogues that were left closed as abandoned, and let the learner catch up."""
        self.service.settings["abandon_after"] = 0.5
        self.deployment.processes["web1"].kill()
        still_open = select(func.count()).where(dialogues.c.ended_at.is_(None))
        with suppress(AssertionError):  # The audit says what is left.
            await until(lambda: self.service.rows(still_open) == [(0,)], "endings")
            await until(lambda: not self.service.status()["awaiting_training"], "learning")


def damaged(weights, how):
    if how == "cut":
        return weights[:-9]
    if how == "flip":
        middle = len(weights) // 2
        return weights[:middle] + bytes([weights[middle] ^ 1]) + weights[middle + 1 :]
    with unpacked(weights, "policy") as (tensors, facts):
        return pack(tensors | {"shared.bias": np.full_like(tensors["shared.bias"], np.nan)}, facts)


async def _run(deployment, faults, turns, seed, report):
    async def supervise():
        while True:
            deployment.revive()
            await asyncio.sleep(0.2)

    def is_set_up():
        with service.store() as store, store.read() as connection:
            return active_line(connection)

    service = deployment.service
    async with httpx.AsyncClient(trust_env=False, timeout=PATIENCE) as http:
        storm = Storm(deployment, crowd := Crowd(deployment.addresses, http), seed)
        tasks = [asyncio.create_task(supervise())]
        try:
            await until(is_set_up, "the first start")
            people = [User(crowd, f"{seed} user {n}") for n in range(USERS)]
            for n in range(TEACHERS):
                people.append(Teacher(crowd, service.member(f"t{n}").token, f"{seed} teacher {n}"))
            tasks += [asyncio.create_task(crowd.keep_coming(person.visit)) for person in people]
            struck = await storm.rage(faults or len(storm.kinds), turns, report)
            crowd.leaving = True
            await asyncio.gather(*tasks[1:])
            await storm.settle()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
    with service.store() as store, store.read() as connection:
        findings = audit(connection, crowd.receipts, storm.damaged_versions)
    for name in deployment.commands:
        if "Traceback" in (log := deployment.log(name)):
            findings.insert(0, f"{name} logged a crash:\n{log[log.index('Traceback') :][:8000]}")
    return Result(struck, crowd.receipts, findings, service.status(), deployment.disk.is_mounted)


def run_storm(database, faults=None, turns=0, seed=0, report=lambda fault, turns: None):
    """With no number of faults, one of each kind. The seed sets faults and words, not timing."""
    with deployed(database, **SETTINGS) as deployment:
        return asyncio.run(_run(deployment, faults, turns, seed, report))
