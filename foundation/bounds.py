"""How long the database and Oncely wait for each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import cache
from math import inf
from typing import NamedTuple

from django.conf import settings


class Bounds(NamedTuple):
    """In seconds."""

    lock: float
    idle_transaction: float
    statement: float
    # The longest, so that the server has ended its side before Oncely gives a connection up.
    silence: float


NONE = Bounds(inf, inf, inf, inf)

_HOUR = 3600
_chosen: ContextVar[Bounds | None] = ContextVar("bounds", default=None)


def for_serving() -> Bounds:
    return _parts_of(settings.ONCELY_DATABASE_TIMEOUT)


@cache
def _parts_of(timeout: timedelta) -> Bounds:
    whole = timeout.total_seconds()
    return Bounds(whole / 3, whole * 2 / 3, whole, whole * 4 / 3)


def for_commands() -> Bounds:
    """A command may read all history and outwait a frozen process, but holds nobody up longer."""
    usual = for_serving()
    return Bounds(usual.statement * 2, usual.idle_transaction, _HOUR, _HOUR + usual.silence)


def current() -> Bounds:
    return _chosen.get() or for_serving()


@contextmanager
def within(bounds: Bounds) -> Iterator[None]:
    """For the transactions that this thread begins inside."""
    token = _chosen.set(bounds)
    try:
        yield
    finally:
        _chosen.reset(token)
