"""Runners wait for work in the event loop, with no thread or connection held.

One look at the database serves them all. Work that this process adds brings it on at once, and
for that of other processes it is repeated, less often as the quiet lasts.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from django.conf import settings

from api.threads import in_thread
from foundation.database import TRANSIENT
from foundation.errors import Refusal
from operations import waking
from operations.runners import collecting
from operations.runners.collecting import Interest

logger = logging.getLogger(__name__)

_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_PER_QUIET_SECOND = 0.01, 0.25, 0.15


class _Waiters:
    def __init__(self) -> None:
        self._news: dict[Interest, asyncio.Event] = {}
        self._task: asyncio.Task[None] | None = None
        self._news_at = 0.0

    async def wait(self, interest: Interest) -> None:
        self._news[interest] = news = asyncio.Event()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._poll())
        try:
            await _until(news, interest.seconds)
        finally:
            del self._news[interest]

    def release(self) -> None:
        for news in self._news.values():
            news.set()

    async def _poll(self) -> None:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        with waking.listening(partial(loop.call_soon_threadsafe, woken.set)):
            while waiting := {it: news for it, news in self._news.items() if not news.is_set()}:
                woken.clear()
                with suppress(*TRANSIENT):
                    for interest in await in_thread(collecting.with_news, list(waiting)):
                        waiting[interest].set()
                        self._news_at = loop.time()
                if all(news.is_set() for news in self._news.values()):
                    return
                # A stream of other tools' calls must not keep it looking without a break.
                await asyncio.sleep(_SHORTEST_PAUSE)
                quiet = loop.time() - self._news_at
                await _until(woken, min(quiet * _PAUSE_PER_QUIET_SECOND, _LONGEST_PAUSE))


_waiters = _Waiters()
until_work = _waiters.wait
release_runners = _waiters.release


@asynccontextmanager
async def watching_for_losses() -> AsyncIterator[None]:
    """A web process commits runners' attempts, and so keeps a worker's watch over them."""
    task = asyncio.create_task(_keep_watch())
    try:
        yield
    finally:
        task.cancel()
        with suppress(Refusal, *TRANSIENT):
            await in_thread(collecting.collector.leave)


async def _keep_watch() -> None:
    while True:
        await asyncio.sleep(settings.ONCELY_SWEEP_INTERVAL.total_seconds())
        try:
            with suppress(Refusal, *TRANSIENT):
                await in_thread(collecting.collector.keep_watch)
        except Exception:
            logger.exception("The watch over runners' attempts failed.")


async def _until(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
