"""The loop inside a Celery worker that keeps its slots full.

A message per operation would cost more than the operation does. So one thread claims and records
in batches, a pool talks to providers, and a Celery message only says "look now".
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import timedelta
from queue import SimpleQueue

from django.conf import settings
from django.db import connection

from foundation.database import TRANSIENT, cause_of, reconnecting
from operations import hooks, waking
from operations.dispatch.jobs import Job
from operations.dispatch.worker import Worker
from operations.writer import Change

logger = logging.getLogger(__name__)

# The timers wake it after each sweep. If they are held up, it looks every so many intervals.
_IDLE_SWEEPS = 3
_WHILE_BUSY = timedelta(milliseconds=40)
_WITHOUT_GATHERING = 2
_GATHER_PER_JOB_SECONDS = 0.008
_GATHER_SECONDS = 0.08
# While operations wait for a slot, a slot must not stand empty for long.
_GATHER_BEHIND_SECONDS = 0.01
_AFTER_A_FAILURE_SECONDS = 0.25
# How long a stopping worker keeps trying to record answers while the database is away.
_PATIENCE_SECONDS = 30


class Engine:
    def __init__(self, name: str, tools: str, on_turn: Callable[[], None]) -> None:
        self._on_turn = (on_turn, *hooks.installed().on_turn)
        slots = settings.ONCELY_SEND_SLOTS
        self._worker = Worker(name, slots, tools)
        self._pool = ThreadPoolExecutor(slots, thread_name_prefix="provider")
        self._thread = threading.Thread(target=self._loop, name="engine", daemon=True)
        self._timers = threading.Thread(target=self._run_timers, name="timers", daemon=True)
        self._woken = threading.Event()
        self._arrivals: SimpleQueue[Job] = SimpleQueue()
        self._unrecorded: list[Job] = []
        self._stopping = threading.Event()
        self._claimed_at = -math.inf

    def start(self) -> None:
        self._thread.start()
        self._timers.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """Claims nothing more, and returns when every call in flight is recorded."""
        self._stopping.set()
        self._worker.stop()
        self.wake()
        self._thread.join()
        self._timers.join()
        self._pool.shutdown()

    def _loop(self) -> None:
        failing_since: float | None = None
        logged, is_fault = "", False
        while not self._stopping.is_set() or self._worker.in_flight:
            try:
                with reconnecting():
                    # After a failover, the answers in hand need the loss to be on record first.
                    if failing_since and not is_fault:
                        self._worker.watch.look()
                    self._turn()
                failing_since = None
            except Exception as error:
                is_fault = not isinstance(error, TRANSIENT)
                cause = type(error).__name__ if is_fault else cause_of(error)
                if failing_since is None or cause != logged:
                    logger.warning("Work is held up: %s", logged := cause, exc_info=is_fault)
                failing_since = failing_since or time.monotonic()
                if self._stopping.is_set() and time.monotonic() - failing_since > _PATIENCE_SECONDS:
                    break
                time.sleep(_AFTER_A_FAILURE_SECONDS)
        if failing_since is None:
            with suppress(*TRANSIENT):
                self._worker.watch.leave()
                self._worker.sessions.release()
        connection.close()

    def _run_timers(self) -> None:
        """Leases end and calls expire with neither beat nor Redis."""
        while not self._stopping.wait(settings.ONCELY_SWEEP_INTERVAL.total_seconds()):
            for timer in hooks.installed().periodic:
                try:
                    with reconnecting():
                        # A database that has lost an attempt would expire its call as never sent.
                        if self._worker.watch.holds(Change(self._worker.name)):
                            timer()
                except TRANSIENT as error:
                    logger.debug("Timers wait for the database: %s", cause_of(error))
                except Exception:
                    logger.exception("A timer failed.")
            # Makes up for a lost message, and for work that a command added.
            self.wake()
        connection.close()

    def _turn(self) -> None:
        self._woken.clear()
        while not self._arrivals.empty():
            self._unrecorded.append(self._arrivals.get())
        handled = len(self._unrecorded)
        self._worker.record(self._unrecorded)
        for note in self._on_turn:
            note()
        wait = settings.ONCELY_SWEEP_INTERVAL * _IDLE_SWEEPS
        if not self._stopping.is_set():
            for job in self._worker.claim():
                self._pool.submit(self._run, job)
                self._claimed_at, handled = time.monotonic(), handled + 1
            wait = min(wait, self._worker.idle_for)
            # In a stream of submissions, messages come seldom.
            if time.monotonic() - self._claimed_at < waking.LONGEST_PAUSE_SECONDS:
                wait = min(wait, _WHILE_BUSY)
        if self._worker.in_flight or not self._stopping.is_set():
            self._rest(wait.total_seconds(), handled)

    def _rest(self, seconds: float, handled: int) -> None:
        """A turn costs much the same for one job as for ten, so a busy engine lets them gather."""
        longest = _GATHER_BEHIND_SECONDS if self._worker.is_behind else _GATHER_SECONDS
        gather = min(max(handled - _WITHOUT_GATHERING, 0) * _GATHER_PER_JOB_SECONDS, longest)
        time.sleep(gather)
        self._woken.wait(seconds - gather)

    def _run(self, job: Job) -> None:
        try:
            with ExitStack() as observed:
                for observer in hooks.installed().observers:
                    observed.enter_context(observer(job))
                job.run()
        finally:
            self._arrivals.put(job)
            self.wake()
