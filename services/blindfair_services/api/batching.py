"""Handing the event loop's requests to one thread, all that wait at a time."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from blindfair.errors import UnavailableError

MAX_WAITING = 1024
_MAX_BATCH = 64  # keeps each turn short, and below the size at which polars would be loaded
_TURNS_TO_READ = 4  # of the loop, from a reply to the handler of its connection's next request

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """Nothing waits for a batch to fill: a batch is what arrived during the one before."""

    def __init__(self, work: Callable[[list[Item]], Sequence[Result]]) -> None:
        self._work = work
        self._thread = ThreadPoolExecutor(1, "decisions")
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._working: asyncio.Task[None] | None = None

    def submit(self, item: Item) -> asyncio.Future[Result]:
        if len(self._waiting) >= MAX_WAITING:
            raise UnavailableError(f"{MAX_WAITING:,} decisions are waiting already. Try again.")
        loop = asyncio.get_running_loop()
        result: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((item, result))
        self._working = self._working or loop.create_task(self._drain(loop))
        return result

    async def _gathered(self) -> list[tuple[Item, asyncio.Future[Result]]]:
        """What waits, once the loop has read the requests that are here already."""
        seen = 0
        while seen < len(self._waiting) < _MAX_BATCH:
            seen = len(self._waiting)
            for _ in range(_TURNS_TO_READ):
                await asyncio.sleep(0)
        return self._waiting[:_MAX_BATCH]

    async def _drain(self, loop: asyncio.AbstractEventLoop) -> None:
        while batch := await self._gathered():
            del self._waiting[:_MAX_BATCH]
            items = [item for item, _ in batch]
            try:
                results = await loop.run_in_executor(self._thread, self._work, items)
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
        self._working = None
