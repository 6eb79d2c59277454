"""Simulated users and teachers who keep trying through any fault, and keep every receipt."""

import asyncio
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from random import Random

import httpx
from websockets.exceptions import WebSocketException

from app.demo.clients import open_link

PATIENCE = 90
SENTENCES = [
    "thai food please",
    "somewhere in the north",
    "a cheap one",
    "anything else?",
    "what is the address?",
    "not italian, french",
    "I don't mind",
    "and the phone number?",
]
LOST_CONTACT = (OSError, WebSocketException, httpx.TransportError)


class TryAgain(Exception):
    """The service said 503."""


@dataclass
class Receipts:
    """What was sent, and what the service acknowledged."""

    versions: dict = field(default_factory=dict)  # By dialogue.
    sent: dict = field(default_factory=dict)  # By dialogue and turn, as are the next three.
    replies: dict = field(default_factory=dict)
    offered: dict = field(default_factory=lambda: defaultdict(set))
    lessons: dict = field(default_factory=dict)
    ratings: dict = field(default_factory=dict)
    surprises: list = field(default_factory=list)
    setbacks: Counter = field(default_factory=Counter)
    longest_wait: float = 0.0


class Crowd:
    def __init__(self, addresses, http):
        self.addresses, self.http = addresses, http
        self.receipts = Receipts()
        self.links = set()
        self.leaving = False

    async def persist(self, attempt):
        began = time.monotonic()
        while time.monotonic() - began < PATIENCE:
            try:
                async with asyncio.timeout(PATIENCE):
                    return await attempt()
            except TryAgain as refusal:
                self.receipts.setbacks[str(refusal)] += 1
            except LOST_CONTACT:
                self.receipts.setbacks["lost contact"] += 1
            finally:
                waited = time.monotonic() - began
                self.receipts.longest_wait = max(self.receipts.longest_wait, waited)
            await asyncio.sleep(0.1)
        raise AssertionError(f"Stuck for {PATIENCE} s")

    async def call(self, random, method, path, body=None, token="", tolerated=()):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url = random.choice(self.addresses) + path
        response = await self.http.request(method, url, json=body, headers=headers)
        if response.status_code == 503:
            raise TryAgain(response.json()["error"])
        assert response.is_success or response.status_code in tolerated, (path, response.text)
        return response.json()

    async def connect(self, stack, random, path, **hello):
        link = await stack.enter_async_context(
            open_link(random.choice(self.addresses), path, **hello)
        )
        self.links.add(link)
        stack.callback(self.links.discard, link)
        return link

    async def keep_coming(self, visit):
        while not self.leaving:
            try:
                await visit()
            except AssertionError as surprise:
                self.receipts.surprises.append(str(surprise))


async def expect(link, *kinds, tolerated=()):
    frame = await link.expect(*kinds, "error")
    if frame["type"] == "error":
        if frame["status"] == 503:
            raise TryAgain(frame["error"])
        assert frame["error"] in tolerated, frame
    return frame


class User:
    """Goes to any web process, by socket or by REST, and now and then sends a turn twice."""

    def __init__(self, crowd, seed):
        self.crowd, self.random = crowd, Random(seed)
        self.socket, self.link = AsyncExitStack(), None

    async def visit(self):
        crowd, random, receipts = self.crowd, self.random, self.crowd.receipts
        opening = await crowd.persist(lambda: crowd.call(random, "POST", "/api/dialogues", {}))
        self.id, self.token = opening["id"], opening["token"]
        receipts.versions[self.id] = opening["policy_version"]
        try:
            for number in range(1, random.randint(4, 12)):
                if (await self.take_turn(number))["ended"]:
                    break
        finally:
            await self.hang_up()
        if random.random() < 0.9:  # The others just leave.
            rating = {"success": random.random() < 0.7}
            await crowd.persist(lambda: self.post("feedback", rating))
            receipts.ratings[self.id] = rating["success"]

    async def take_turn(self, number):
        receipts, luck = self.crowd.receipts, self.random.random()
        turn = {"turn": number, "text": self.random.choice(SENTENCES)}
        receipts.sent[self.id, number] = turn["text"]
        ways = [lambda: self.by_socket(turn)] if luck < 0.8 else []
        ways += [lambda: self.post("turns", turn)] * (luck > 0.7)
        answers = await asyncio.gather(*map(self.crowd.persist, ways))
        replies = {answer["reply"]["text"] for answer in answers}
        assert len(replies) == 1, f"Two replies to turn {number} of {self.id}: {replies}"
        receipts.replies[self.id, number] = replies.pop()
        return answers[0]

    async def post(self, what, body):
        path = f"/api/dialogues/{self.id}/{what}"
        return await self.crowd.call(self.random, "POST", path, body, self.token)

    async def by_socket(self, turn):
        try:
            if self.link is None:
                path, hello = f"/ws/dialogues/{self.id}", {"after": turn["turn"] - 1}
                self.link = await self.crowd.connect(
                    self.socket, self.random, path, token=self.token, **hello
                )
                await expect(self.link, "ready")
            await self.link.send("turn", **turn)
            return await expect(self.link, "reply")
        except Exception:
            await self.hang_up()
            raise

    async def hang_up(self):
        self.link = None
        await self.socket.aclose()


class Teacher:
    """Answers live requests, and between shifts teaches from the review queue."""

    def __init__(self, crowd, token, seed):
        self.crowd, self.token, self.random = crowd, token, Random(seed)
        self.seat = None

    async def visit(self):
        with suppress(TimeoutError, TryAgain, *LOST_CONTACT):
            async with asyncio.timeout(5), AsyncExitStack() as stack:
                hello = {"token": self.token, "seat": self.seat}
                await self.answer(
                    await self.crowd.connect(stack, self.random, "/ws/teach", **hello)
                )
        with suppress(TryAgain, *LOST_CONTACT):
            await self.review()
        await asyncio.sleep(0.1)

    async def answer(self, link):
        answered = {}
        while True:
            refusals = ("stale", "budget_spent", "already_taught")
            frame = await expect(link, "status", "request", "accepted", tolerated=refusals)
            if frame["type"] == "status":
                self.seat = frame["seat"]
            elif frame["type"] == "request":
                await asyncio.sleep(self.random.uniform(0, 0.1))
                turn, action = answered[frame["id"]] = self.choose(frame)
                await link.send("example", request=frame["id"], action=action)
            elif frame["type"] == "accepted":
                turn, action = answered[frame["request"]]
                self.crowd.receipts.lessons[turn] = action

    async def review(self):
        async def call(method, path, body=None):
            return await self.crowd.call(self.random, method, path, body, self.token, [409])

        if request := (await call("GET", "/api/teach/review"))["request"]:
            turn, action = self.choose(request)
            lesson = {"dialogue": turn[0], "turn": turn[1], "action": action, "source": "review"}
            if "error" not in await call("POST", "/api/teach/lessons", lesson):
                self.crowd.receipts.lessons[turn] = action

    def choose(self, request):
        sensible = [option["action"] for option in request["options"] if option["sensible"]]
        turn, action = (request["dialogue"], request["turn"]), self.random.choice(sensible)
        self.crowd.receipts.offered[turn].add(action)
        return turn, action
