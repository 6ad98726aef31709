"""This process's sessions. They live in one event loop, in a thread of its own."""

import asyncio
import atexit
import threading
from collections import Counter
from collections.abc import Coroutine, Hashable, Iterator
from contextlib import contextmanager
from contextvars import Context
from typing import Any, TypeVar

from connectors.mcp.session import Resolved, Session

T = TypeVar("T")

IDLE_SECONDS = 3600
MOST_IDLE_SESSIONS = 32

_loop = asyncio.new_event_loop()
_current: dict[Hashable, Session] = {}
_living: set[Session] = set()
_users: Counter[Session] = Counter()
# Longest idle first.
_idle: dict[Session, asyncio.TimerHandle] = {}


def run(work: Coroutine[Any, Any, T]) -> T:
    """From any other thread."""
    return asyncio.run_coroutine_threadsafe(work, _loop).result()


@contextmanager
def using(key: Hashable, resolved: Resolved) -> Iterator[Session]:
    """The key's session: a new one if it has ended, or its credentials have changed."""
    session = _current.get(key)
    if session is None or session.is_over or session.resolved != resolved:
        if session:
            retire(session)
        session = _current[key] = _start(resolved)
    if timer := _idle.pop(session, None):
        timer.cancel()
    _users[session] += 1
    try:
        yield session
    finally:
        _users[session] -= 1
        if not _users[session]:
            del _users[session]
            _leave(session)


def retire(session: Session) -> None:
    """It gets no more calls, and ends when those that it has do."""
    for key in [key for key, current in _current.items() if current is session]:
        del _current[key]
    if timer := _idle.pop(session, None):
        timer.cancel()
    if not _users[session]:
        session.end()


@atexit.register
def close() -> None:
    """Ends every session, and returns when their programs have stopped."""

    async def end_all() -> None:
        for session in _living:
            session.end()
        await asyncio.gather(*(session.life for session in _living), return_exceptions=True)

    run(end_all())


def _start(resolved: Resolved) -> Session:
    def forget(_: object) -> None:
        _living.remove(session)
        retire(session)

    # It outlives the call that starts it, and must keep nothing of that call's trace.
    _living.add(session := Context().run(Session, resolved))
    session.life.add_done_callback(forget)
    return session


def _leave(session: Session) -> None:
    if session.is_over or session not in _current.values():
        retire(session)
        return
    _idle[session] = _loop.call_later(IDLE_SECONDS, retire, session)
    if len(_idle) > MOST_IDLE_SESSIONS:
        retire(next(iter(_idle)))


threading.Thread(target=_loop.run_forever, name="mcp", daemon=True).start()
