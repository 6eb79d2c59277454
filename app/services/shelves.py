"""What a web process keeps in memory. Anything dropped is read from the store again."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from math import inf
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """The most recently used, up to a number. Adding one drops those that have lain unused."""

    def __init__(self, size: int, seconds: float = inf) -> None:
        self._size = size
        self._seconds = seconds
        self._kept: OrderedDict[Hashable, tuple[Value, float]] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        if key not in self._kept:
            return None
        value, _ = self._kept.pop(key)
        self._kept[key] = value, time.monotonic()
        return value

    def put(self, key: Hashable, value: Value) -> None:
        now, kept = time.monotonic(), self._kept
        kept.pop(key, None)
        kept[key] = value, now
        while len(kept) > self._size or now - next(iter(kept.values()))[1] > self._seconds:
            kept.popitem(last=False)

    def drop(self, key: Hashable) -> None:
        self._kept.pop(key, None)

    def trim(self, among: Callable[[Any], bool], most: int) -> None:
        """Of the things with these keys, keep only the most recently used."""
        for key in list(filter(among, self._kept))[:-most]:
            del self._kept[key]


class Shelf(Recent[asyncio.Task[Value]]):
    """Costly things, each loaded once however many ask."""

    async def fetch(self, key: Hashable, load: Callable[[], Coroutine[Any, Any, Value]]) -> Value:
        if (loading := self.get(key)) is None:
            self.put(key, loading := asyncio.create_task(load()))
        try:
            return await asyncio.shield(loading)
        except Exception:
            self.drop(key)
            raise
