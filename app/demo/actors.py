"""The simulated people."""

import asyncio
from itertools import count

import numpy as np

from app.demo.clients import Frame, Link, join_dialogue, open_link
from policy_core.acting.network import NetworkPolicy
from policy_core.acting.policy import Policy
from policy_core.acts import Act
from policy_core.simulation.environments import RELIABLE_RATERS, Raters
from policy_core.simulation.user import SimulatedUser

SIMULATED_TEACHERS_BUDGET = 300


async def play_user(
    address: str,
    opening: Frame,
    user: SimulatedUser,
    thinking_seconds: float = 0.0,
    raters: Raters = RELIABLE_RATERS,
) -> None:
    """Hold a dialogue that has just been started to its end, and rate it."""
    async with join_dialogue(address, opening) as link:
        answer = opening
        for turn in count(1):
            heard = user.respond(tuple(Act(**act) for act in answer["reply"]["acts"]))
            if heard is None or answer.get("ended"):
                break
            readings = [{"acts": [act._asdict() for act in acts], "score": p} for acts, p in heard]
            await asyncio.sleep(thinking_seconds)
            await link.send("turn", turn=turn, acts=readings or [{"acts": [], "score": 1.0}])
            answer = await link.expect("reply")
        if (rating := user.rating(raters)) is not None:
            await link.send("feedback", success=rating)
            await link.expect("rated")


def example_for(teacher: Policy, request: Frame) -> int:
    assert isinstance(teacher, NetworkPolicy)  # Rules would need more than a request carries.
    features = np.array(request["features"], np.float32)
    return int(teacher.choose(features, np.array(request["mask"])).action)


async def play_teacher(address: str, token: str, teacher: Policy, seated: asyncio.Event) -> None:
    """Answer requests until cancelled, and give way whenever a person is on duty."""
    async with open_link(address, "/ws/teach", token=token) as link:
        while True:
            # A refusal means that the request went elsewhere as we gave way.
            frame = await link.expect("request", "status", "error")
            if frame["type"] == "request":
                await link.send("example", request=frame["id"], action=example_for(teacher, frame))
            elif frame["type"] == "status":
                seated.set()
                await _give_way(link, frame)


async def _give_way(link: Link, status: Frame) -> None:
    alone = status["teachers_on_duty"] <= status["on_duty"]
    wanted = alone and status["budget_used"] < SIMULATED_TEACHERS_BUDGET
    if wanted != status["on_duty"]:
        await link.send("duty", on_duty=wanted)
