import asyncio
import time
from math import inf

from app.services.waves import TURNS_TIMED, Waves


def held_back(answered_at, turns):
    """Of turns that arrive together, how many wait for a wave. All must get through."""

    async def arrive():
        waves = Waves()
        tasks = [asyncio.create_task(waves.wait_with_turn(answered_at())) for _ in range(turns)]
        await asyncio.sleep(0)
        waiting = sum(not task.done() for task in tasks)
        await asyncio.gather(*tasks)
        return waiting

    return asyncio.run(arrive())


def test_only_a_crowd_of_people_waits_for_a_wave():
    assert held_back(lambda: -inf, TURNS_TIMED - 1) == 0
    assert held_back(lambda: -inf, TURNS_TIMED + 99) >= 50
    assert held_back(time.monotonic, TURNS_TIMED + 99) == 0
