"""One process's work, from start to stop: collect, run, answer, and report what it holds."""

import asyncio
import logging
import random
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from math import inf
from typing import Any
from uuid import uuid4

from oncely_client.errors import Refused
from oncely_client.runner.context import Stopwatch
from oncely_client.runner.link import Away, Link
from oncely_client.runner.tasks import Reply, Task
from oncely_client.runner.tools import RunnerTool

logger = logging.getLogger("oncely_client.runner")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_UNAUTHENTICATED = 401


def pauses() -> Iterator[float]:
    pause = _FIRST_PAUSE
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(pause * 2, _LONGEST_PAUSE)


class Process:
    def __init__(
        self,
        link: Link,
        tools: Mapping[str, RunnerTool[..., Any]],
        slots: int,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self.refusal: Refused | None = None
        self.ended = threading.Event()
        self._link, self._tools, self._slots = link, tools, slots
        self._loop, self._own_loop = loop, loop is None
        self._id, self._numbers = str(uuid4()), count()
        self._changed = threading.Condition()
        # Until its answer is taken, so that Oncely never takes it for ended before it knows how.
        self._held: set[Task] = set()
        self._is_stopping = False
        self._report_every, self._reported_at = _LONGEST_PAUSE, -inf
        self._unserved: list[str] = []

    def start(self) -> None:
        """Oncely knows of it once this returns."""
        with suppress(Away):
            self._ask(0, 0, self._report())
        threading.Thread(target=self._work, name="oncely-runner", daemon=True).start()

    def stop(self) -> None:
        with self._changed:
            self._is_stopping = True
            self._changed.notify()

    def _work(self) -> None:
        try:
            self._collect_until_stopped()
            with suppress(Away):
                self._ask(0, 0, {**self._report(), "is_last": True})
        except Refused as refusal:
            logger.error("The runner stops: %s", refusal)
            self.refusal = refusal
            with self._changed:
                self._changed.wait_for(lambda: not self._held)
        finally:
            if self._loop and self._own_loop:
                self._loop.call_soon_threadsafe(self._loop.stop)
            self._link.close()
            self.ended.set()

    def _collect_until_stopped(self) -> None:
        outage: Iterator[float] | None = None
        while True:
            with self._changed:
                self._changed.wait_for(self._has_reason_to_ask, max(self._until_a_report(), 0))
                if self._is_stopping and not self._held:
                    return
                calls, reads = self._room()
            try:
                self._collect(calls, reads)
                outage = None
            except Away as error:
                if outage is None:
                    logger.warning("%s; the runner keeps trying.", error)
                time.sleep(next(outage := outage or pauses()))

    def _has_reason_to_ask(self) -> bool:
        return not self._held if self._is_stopping else bool(self._room()[0])

    def _room(self) -> tuple[int, int]:
        """Reads have slots of their own, so that calls which hang can still be looked up."""
        if self._is_stopping:
            return 0, 0
        calls = sum(task.is_a_call for task in self._held)
        return self._slots - calls, self._slots - (len(self._held) - calls)

    def _until_a_report(self) -> float:
        return self._reported_at + self._report_every - time.monotonic()

    def _collect(self, calls: int, reads: int) -> None:
        report = self._report() if self._until_a_report() <= 0 else None
        # With no room for a call, the wait is kept here, where a slot that frees up ends it.
        wait = (self._report_every if report else self._until_a_report()) if calls else 0
        since_asking = Stopwatch()
        for given in self._ask(calls, reads, report, max(wait, 0)):
            task = Task(given, since_asking)
            with self._changed:
                self._held.add(task)
            try:
                threading.Thread(target=self._run, args=[task], name=task.tool, daemon=True).start()
            except RuntimeError:
                self._finish(task, task.not_started("The runner could start no thread for it."))

    def _report(self) -> dict[str, Any]:
        with self._changed:
            holding = [task.ticket for task in self._held if task.is_a_call]
        return {"number": next(self._numbers), "holding": holding}

    def _ask(
        self, calls: int, reads: int, report: dict[str, Any] | None, wait: float = 0
    ) -> list[Any]:
        offers = {name: tool.offers for name, tool in self._tools.items()}
        asked = {"process": self._id, "tools": offers, "calls": calls, "reads": reads}
        began = time.monotonic()
        answer = self._link.post("collect", {**asked, "report": report}, wait)
        self._report_every = answer["report_every"]
        self._reported_at = began if report else self._reported_at
        if answer["unserved"] and answer["unserved"] != self._unserved:
            names = ", ".join(answer["unserved"])
            logger.warning("This process gets no calls of %s, whose contract has changed.", names)
        self._unserved = answer["unserved"]
        return list(answer["tasks"])

    def _run(self, task: Task) -> None:
        self._finish(task, task.run(self._tools[task.tool], self._event_loop))

    def _finish(self, task: Task, reply: Reply) -> None:
        try:
            try:
                self._answer(reply)
            except Refused as refusal:
                if reply["outcome"] != "returned" or refusal.status == _UNAUTHENTICATED:
                    raise
                self._answer(task.without_result(f"was refused ({refusal.code})"))
        except Refused as refusal:
            logger.error("An answer of %s was not taken: %s", task.tool, refusal)
        finally:
            with self._changed:
                self._held.discard(task)
                self._changed.notify()

    def _answer(self, reply: Reply) -> None:
        for pause in pauses():
            with suppress(Away):
                self._link.post("answer", reply)
                return
            time.sleep(pause)

    def _event_loop(self) -> asyncio.AbstractEventLoop:
        """One for all `async` functions, so that they can share clients and pools."""
        with self._changed:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=_run_loop, args=[self._loop], daemon=True).start()
            return self._loop


def _run_loop(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()
