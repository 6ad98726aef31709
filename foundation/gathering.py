"""Group commit: callers that arrive while one is at work are all served by the next turn."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import suppress
from time import monotonic
from typing import Generic, TypeVar

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

_MOST_AT_ONCE = 64
# A turn that served fewer is no sign of load.
_CROWD = 3
_LONGEST_PAUSE_SECONDS = 0.025


class _Lane(Generic[ItemT, ResultT]):
    server: asyncio.Task[None]

    def __init__(self) -> None:
        self.waiting: list[tuple[ItemT, asyncio.Future[ResultT]]] = []
        self._expected = 0
        self._is_full = asyncio.Event()

    def join(self, item: ItemT) -> asyncio.Future[ResultT]:
        outcome: asyncio.Future[ResultT] = asyncio.get_running_loop().create_future()
        self.waiting.append((item, outcome))
        if len(self.waiting) >= self._expected:
            self._is_full.set()
        return outcome

    async def wait_for(self, more: int, seconds: float) -> None:
        self._expected = min(len(self.waiting) + more, _MOST_AT_ONCE)
        if len(self.waiting) < self._expected:
            self._is_full.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._is_full.wait()


class Gathering(Generic[ItemT, ResultT]):
    """A caller that finds its lane clear goes at once, alone.

    After a crowded turn, the next waits for as many callers to come again, but no longer than that
    turn took. Otherwise steady callers would split into two halves, each paying for a turn.
    """

    def __init__(self, serve_all: Callable[[list[ItemT]], Awaitable[Sequence[ResultT]]]) -> None:
        self._serve_all = serve_all
        self._lanes: dict[Hashable, _Lane[ItemT, ResultT]] = {}

    async def serve(self, name: Hashable, item: ItemT) -> ResultT:
        if (lane := self._lanes.get(name)) is None:
            lane = self._lanes[name] = _Lane()
            lane.server = asyncio.create_task(self._clear(name, lane))
        return await lane.join(item)

    async def _clear(self, name: Hashable, lane: _Lane[ItemT, ResultT]) -> None:
        try:
            while gathered := lane.waiting[:_MOST_AT_ONCE]:
                del lane.waiting[:_MOST_AT_ONCE]
                began = monotonic()
                await self._take_turn(gathered)
                if len(gathered) >= _CROWD:
                    took = monotonic() - began
                    await lane.wait_for(len(gathered), min(took, _LONGEST_PAUSE_SECONDS))
        finally:
            del self._lanes[name]

    async def _take_turn(self, gathered: list[tuple[ItemT, asyncio.Future[ResultT]]]) -> None:
        """A caller may have been cancelled meanwhile."""
        try:
            results = await self._serve_all([item for item, _ in gathered])
        except Exception as error:
            for _, outcome in gathered:
                if not outcome.done():
                    outcome.set_exception(error)
        else:
            for (_, outcome), result in zip(gathered, results, strict=True):
                if not outcome.done():
                    outcome.set_result(result)
