"""Handing the event loop's requests to a thread, all that wait in one lane at a time."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from blindfair.errors import UnavailableError

MAX_WAITING = 1024
_MAX_BATCH = 64  # keeps each turn short, and below the size at which polars would be loaded
_THREADS = 8
_TURNS_TO_READ = 4  # of the loop, from a reply to the handler of its connection's next request

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """Nothing waits for a batch to fill: a batch is what arrived during the one before.

    A lane has one batch under way at a time, and a lane that is held up does not hold up others.
    """

    def __init__(self, work: Callable[[list[Item]], Sequence[Result]]) -> None:
        self._work = work
        self._threads = ThreadPoolExecutor(_THREADS, "decisions")
        self._waiting: dict[Hashable, list[tuple[Item, asyncio.Future[Result]]]] = {}
        self._draining: dict[Hashable, asyncio.Task[None]] = {}

    def submit(self, lane: Hashable, item: Item) -> asyncio.Future[Result]:
        if sum(map(len, self._waiting.values())) >= MAX_WAITING:
            raise UnavailableError(f"{MAX_WAITING:,} decisions are waiting already. Try again.")
        loop = asyncio.get_running_loop()
        result: asyncio.Future[Result] = loop.create_future()
        self._waiting.setdefault(lane, []).append((item, result))
        if lane not in self._draining:
            self._draining[lane] = loop.create_task(self._drain(lane))
        return result

    async def _drain(self, lane: Hashable) -> None:
        loop, waiting = asyncio.get_running_loop(), self._waiting[lane]
        while waiting:
            await _gather(waiting)
            items, futures = zip(*waiting[:_MAX_BATCH], strict=True)
            del waiting[:_MAX_BATCH]
            try:
                results = await loop.run_in_executor(self._threads, self._work, list(items))
                for future, result in zip(futures, results, strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
        del self._waiting[lane], self._draining[lane]


async def _gather(waiting: Sequence[object]) -> None:
    """Let the loop read the requests that are here already, since each batch has a fixed cost."""
    seen = 0
    while seen < len(waiting) < _MAX_BATCH:
        seen = len(waiting)
        for _ in range(_TURNS_TO_READ):
            await asyncio.sleep(0)
