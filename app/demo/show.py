"""A run of the demo against a service that is already up."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from random import Random

from sqlalchemy import func, select

from app.db.store import Store
from app.db.tables import learning_queue, policies
from app.demo.actors import play_teacher, play_user
from app.demo.clients import http_client, start_dialogue
from app.services import accounts
from app.services.passwords import NO_PASSWORD
from policy_core.domain.folder import load_domain
from policy_core.domain.model import Domain
from policy_core.simulation.environments import PAPER, RELIABLE_RATERS, Raters
from policy_core.simulation.teacher import trained_teacher
from policy_core.simulation.user import SimulatedUser
from policy_core.tracking.actions import ActionSpace

USERS_AT_ONCE = 2
# People are slower than the worker. Simulated users are not, so they wait when it falls behind.
MOST_UNLEARNED = 8


@dataclass
class Show:
    address: str
    store: Store
    seed: int
    thinking_seconds: float = 0.0
    with_teacher: bool = True
    raters: Raters = RELIABLE_RATERS
    _domain: Domain = field(default_factory=load_domain)

    async def run(self, numbers: range, on_outcome: Callable[[bool], None]) -> list[int]:
        """Hold these dialogues, and return the true success of each, in order."""
        outcomes: dict[int, int] = {}
        waiting = iter(numbers)
        async with asyncio.TaskGroup() as group:
            teaching = None
            if self.with_teacher:
                seated = asyncio.Event()
                teacher = trained_teacher(ActionSpace(self._domain))
                teaching = group.create_task(
                    play_teacher(self.address, self.hire_teacher(), teacher, seated)
                )
                await seated.wait()
            users = [self._users(waiting, outcomes, on_outcome) for _ in range(USERS_AT_ONCE)]
            await asyncio.gather(*users)
            await self.let_worker_catch_up(0)
            if teaching:
                teaching.cancel()
        return [outcomes[number] for number in numbers]

    def hire_teacher(self) -> str:
        with self.store.write() as connection:
            role = accounts.Role.TEACHER
            staff_id = accounts.add_member(connection, "Simulated teacher", role, NO_PASSWORD)
            return accounts.add_login(connection, staff_id, "demo")

    async def let_worker_catch_up(self, most_unlearned: int) -> None:
        queued = select(func.count(learning_queue.c.dialogue_id.distinct()))
        unlearned = queued.join_from(learning_queue, policies).where(~policies.c.frozen)
        at_work = select(func.count(policies.c.worker_seen_at))
        while True:
            with self.store.read() as connection:
                behind = connection.execute(unlearned).scalar_one()
                if behind <= most_unlearned and connection.scalar(at_work):
                    return
            await asyncio.sleep(0.05)

    async def _users(
        self, waiting: Iterator[int], outcomes: dict[int, int], on_outcome: Callable[[bool], None]
    ) -> None:
        async with http_client(self.address) as http:
            for number in waiting:
                await self.let_worker_catch_up(MOST_UNLEARNED)
                user = SimulatedUser(self._domain, PAPER, Random(f"demo {self.seed} {number}"))
                opening = await start_dialogue(http)
                await play_user(self.address, opening, user, self.thinking_seconds, self.raters)
                outcomes[number] = int(user.succeeded)
                on_outcome(user.succeeded)
