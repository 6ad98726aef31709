"""The time that checking arguments may take."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

MAX_SECONDS = 2
# Of this thread's own work. So little is never refused, however late it comes or busy the host is.
ALWAYS_SECONDS = 0.02
_TURN_SECONDS = 0.0005


@dataclass
class _Check:
    deadline: float
    own_deadline: float
    give_way_at: float


_shared_deadline: ContextVar[float | None] = ContextVar("shared_deadline", default=None)
_current: ContextVar[_Check] = ContextVar("current")


@contextmanager
def shared(seconds: float = MAX_SECONDS) -> Iterator[None]:
    """The checks inside have this long between them, as those of a batch do."""
    token = _shared_deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _shared_deadline.reset(token)


def start(seconds: float = MAX_SECONDS) -> None:
    """Begins one check."""
    now = time.monotonic()
    # The thread's own clock costs a system call, and cannot run out before this one has.
    deadline = max(_shared_deadline.get() or now + seconds, now + ALWAYS_SECONDS)
    _current.set(_Check(deadline, time.thread_time() + ALWAYS_SECONDS, now + ALWAYS_SECONDS))


def seconds_left() -> float:
    """Raises TimeoutError if there are none."""
    check, now = _current.get(), time.monotonic()
    if now > check.deadline and time.thread_time() > check.own_deadline:
        raise TimeoutError
    if now > check.give_way_at:
        # Otherwise each query of each other request waits 5 ms for the interpreter's lock.
        time.sleep(0)
        check.give_way_at = time.monotonic() + _TURN_SECONDS
    return max(check.deadline - now, ALWAYS_SECONDS)
