"""Telling workers that there is work. A lost call costs time and nothing else."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)

# After a message, each operation that it stood for adds this much to the pause before the next.
# So a lone one wakes the workers at once, and a stream, which keeps them awake, costs little.
_PAUSE_PER_CALL_SECONDS = 0.015
LONGEST_PAUSE_SECONDS = 0.25
_AFTER_A_FAILURE_SECONDS = 1.0

_wanted = threading.Event()
_calls = itertools.count()
_listeners: list[Callable[[], object]] = []


def wake_workers(operations: int = 1) -> None:
    """Never waits for the broker."""
    for _ in range(operations):
        next(_calls)
    _wanted.set()
    wake_listeners()


def wake_listeners() -> None:
    for listener in tuple(_listeners):
        listener()


@contextmanager
def listening(listener: Callable[[], object]) -> Iterator[None]:
    """It hears at once of work that this process adds, in the adder's thread."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def relay(deliver: Callable[[], object]) -> None:
    """From now on, this process passes its wake-ups to `deliver`."""
    threading.Thread(target=_relay, args=[deliver], name="waker", daemon=True).start()


def _relay(deliver: Callable[[], object]) -> None:
    failing, counted = False, 0
    while _wanted.wait():
        _wanted.clear()
        earlier, counted = counted, next(_calls) + 1
        pause = min((counted - earlier - 1) * _PAUSE_PER_CALL_SECONDS, LONGEST_PAUSE_SECONDS)
        try:
            deliver()
        except Exception as error:
            if not failing:
                logger.warning(
                    "Workers cannot be woken (%s); they will poll.", type(error).__name__
                )
            failing = True
        else:
            failing = False
        time.sleep(_AFTER_A_FAILURE_SECONDS if failing else pause)
