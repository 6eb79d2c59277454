"""Simulated crowdworkers, who come through a study's link and read its cards."""

import json

from app.demo.actors import play_user
from policy_core.domain.folder import load_domain
from policy_core.simulation.environments import CROWD_RATERS, PAPER
from policy_core.simulation.goals import Goal
from policy_core.simulation.user import SimulatedUser
from tests.support.service import Caller, Dialogue

DOMAIN = load_domain()


def goal_on(card):
    """The goal as a person would get it from the card's words."""
    slots = {DOMAIN.label(slot): slot for slot in DOMAIN.slots}
    constraints, first_wish = {}, None
    for wish in card["wishes"]:
        slot = slots[wish["label"]]
        values = {DOMAIN.spoken(slot, value): value for value in DOMAIN.slots[slot].values}
        constraints[slot] = values[wish["words"]]
        if "fallback" in wish:
            first_wish = (slot, constraints[slot])
            constraints[slot] = values[wish["fallback"].partition("try ")[2].removesuffix(".")]
    asked = tuple(slot for label, slot in slots.items() if f"the {label}" in card["questions"])
    return Goal(constraints, asked, first_wish)


def create_study(service, *options, name="Pilot"):
    created = service.run("study", "create", name, "--json", *options)
    assert created.returncode == 0, created.stderr
    return json.loads(created.stdout)


def arrival(link, query):
    """The call that a study's landing page makes."""
    return f"/api/studies/{link.partition('?')[0].rpartition('/')[2]}/arrivals", {"query": query}


async def play_worker(http, link, worker, random, most_tasks=100, before_task=None):
    """From the link to the code, or until they tire. Returns each dialogue's true success."""

    async def post(path, body=None):
        response = await http.post(path, json=body, headers=headers)
        return response.raise_for_status().json()

    headers, successes = {}, []
    (await http.get(f"{link}?worker={worker}")).raise_for_status()
    headers["Authorization"] = f"Bearer {(await post(*arrival(link, f'worker={worker}')))['pass']}"
    step = await post("/api/study/consent", {"given": True})
    while step["step"] == "task" and len(successes) < most_tasks:
        if before_task:
            await before_task()
        user = SimulatedUser(DOMAIN, PAPER, random, goal_on(step["task"]["card"]))
        opening = await post("/api/study/dialogues", {"task": step["task"]["id"]})
        await play_user(str(http.base_url).rstrip("/"), opening, user, raters=CROWD_RATERS)
        successes.append(user.succeeded)
        step = await post("/api/study/step")
    return successes


class Worker(Caller):
    """One visit to a study, step by step."""

    def __init__(self, service, link, query):
        self.service = service
        path, body = arrival(link, query)
        self.token = service.http.post(path, json=body).raise_for_status().json()["pass"]

    def step(self):
        return self.ok("POST", "/api/study/step")

    def consent(self, given=True):
        return self.ok("POST", "/api/study/consent", {"given": given})

    def begin(self):
        task = self.step()["task"]
        chat = Dialogue(self.service, self.ok("POST", "/api/study/dialogues", {"task": task["id"]}))
        chat.card = task["card"]
        return chat

    def do_task(self, rating=True, text="hello"):
        chat = self.begin()
        chat.say(text)
        chat.rate(rating)
        return self.step()
