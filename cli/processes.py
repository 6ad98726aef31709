"""The web server, the worker and beat: each alone, or together in one process."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from celery import beat as celery_beat
from celery.beat import SchedulingError
from celery.worker import state as worker_state
from django.conf import settings

from api.runners.waiting import release_runners, watching_for_losses
from api.waiting import release_everyone
from cli.connections import Connection
from config.broadcast import wake_everyone
from config.celery import app, load_tasks
from operations import waking
from operations.dispatch import engines
from operations.dispatch.engine import Engine
from reconciliation.statements import schedule

logger = logging.getLogger(__name__)

Part = AbstractContextManager[None]

_TASK_THREADS = 4
_SECONDS_TO_STOP = 10
_stopping = threading.Event()
_failed = threading.Event()


def run(*parts: Part) -> bool:
    """Runs until a signal comes, then stops the parts, last first. False if one of them died."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _on_signal)
    load_tasks()
    waking.relay(wake_everyone if settings.ONCELY_REDIS_URL else engines.wake)
    with ExitStack() as running:
        for part in parts:
            running.enter_context(part)
        _stopping.wait()
    return not _failed.is_set()


@contextmanager
def web(listener: socket.socket) -> Iterator[None]:
    from django.urls import get_resolver

    from config.asgi import application

    get_resolver().check()  # Loads every view now, so that the first request does not wait.
    server = _Server(
        uvicorn.Config(
            application,
            http=Connection,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_SECONDS_TO_STOP,
        )
    )
    with _thread("web", lambda: server.run([listener])):
        yield
        server.should_exit = True


@contextmanager
def worker(tools: str = "*", heartbeat: Path | None = None) -> Iterator[None]:
    name = f"worker:{socket.gethostname()}:{os.getpid()}"
    controller = app.WorkController(
        hostname=name,
        pool_cls="threads",
        concurrency=_TASK_THREADS,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    engine = Engine(name, tools, partial(_touch, heartbeat))
    with _thread("celery", controller.start), engines.running(engine), schedule.running(tools):
        yield
        worker_state.should_stop = True  # type: ignore[assignment]


@contextmanager
def beat(heartbeat: Path | None = None) -> Iterator[None]:
    class Scheduler(celery_beat.Scheduler):
        _is_failing = False

        def apply_entry(self, entry: Any, producer: Any = None) -> None:
            # Celery would log a traceback for every task on every tick of an outage.
            try:
                self.apply_async(entry, producer=producer, advance=False)
            except SchedulingError:
                if not self._is_failing:
                    logger.error("Beat cannot reach the broker; notifications wait for it.")
                self._is_failing = True
            else:
                self._is_failing = False

        def tick(self, *args: Any, **kwargs: Any) -> Any:
            _touch(heartbeat)
            return super().tick(*args, **kwargs)

    # It keeps no state, so any number may run, and stopping one at any moment loses nothing.
    service = celery_beat.Service(app, max_interval=1, scheduler_cls=Scheduler)
    with _thread("beat", service.start, patience=1):
        yield
        service.stop()


class _Server(uvicorn.Server):
    async def main_loop(self) -> None:
        async with watching_for_losses():
            await super().main_loop()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        release_everyone()
        release_runners()
        await super().shutdown(sockets)


@contextmanager
def _thread(
    name: str, work: Callable[[], object], patience: float = _SECONDS_TO_STOP
) -> Iterator[None]:
    """If the work ends by itself, the whole process stops, so that a supervisor restarts it."""

    def guarded() -> None:
        try:
            work()
        finally:
            if not _stopping.is_set():
                logger.error("The %s thread has ended, so this process stops.", name)
                _failed.set()
                _stopping.set()

    thread = threading.Thread(target=guarded, name=name, daemon=True)
    thread.start()
    yield
    thread.join(patience)


def _touch(heartbeat: Path | None) -> None:
    if heartbeat:
        heartbeat.touch()


def _on_signal(number: int, _frame: object) -> None:
    _stopping.set()
    # A second signal does not wait for the calls in flight; they are reconciled later.
    signal.signal(number, signal.SIG_DFL)
