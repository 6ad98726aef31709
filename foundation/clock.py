"""The one clock that every host agrees on, and whether it has run steadily."""

import time
from datetime import UTC, datetime, timedelta
from math import inf
from threading import Lock
from typing import Any, NamedTuple

from django.db import connection

from foundation.rows import Query, fetch_each

# Two clocks that differ by no more than this, in seconds and in rate, both run steadily.
_SLACK_SECONDS = 0.1
_DRIFT = 0.001

monotonic = time.monotonic


def now() -> datetime:
    return now_after()[0]


def now_after(*queries: Query) -> tuple[datetime, list[list[Any]]]:
    """The database's time, in one round trip with some queries. SQLite's clock is this host's."""
    if connection.vendor != "postgresql":
        answers = fetch_each(*queries)
        return datetime.now(UTC), answers
    *answers, [(moment,)] = fetch_each(*queries, ("SELECT clock_timestamp()", []))
    return moment, answers


class Steadiness(NamedTuple):
    """The database's clock against this process's, which cannot be set."""

    # Since the latest step or, if it has seen none, since this process first measured.
    steady_for: timedelta = timedelta()
    # The sum of all steps back.
    set_back: timedelta = timedelta()
    measured_at: float = -inf
    # The bounds on how far the database's clock is ahead.
    least: float = -inf
    most: float = inf


_steadiness = Steadiness()
_measuring = Lock()


def steadiness() -> Steadiness:
    return _steadiness


def measure() -> Steadiness:
    """Any step since the last measurement shows, however long ago that was."""
    return measure_by(monotonic(), now())


def measure_by(before: float, reading: datetime) -> Steadiness:
    """`reading` has just come, and was asked for no earlier than `before`."""
    global _steadiness
    moment, after = reading.timestamp(), monotonic()
    least, most = moment - after - _SLACK_SECONDS, moment - before + _SLACK_SECONDS
    with _measuring:
        last = _steadiness
        # Another thread has measured meanwhile, and may have seen a later clock.
        if before < last.measured_at and not (least <= last.most and most >= last.least):
            return last._replace(steady_for=timedelta())
        passed = max(after - last.measured_at, 0) if last.measured_at > -inf else 0
        was_least, was_most = last.least - passed * _DRIFT, last.most + passed * _DRIFT
        steady_for, set_back = timedelta(), last.set_back
        if most < was_least:
            set_back += timedelta(seconds=was_most - least)
        elif least <= was_most:
            steady_for = last.steady_for + timedelta(seconds=passed)
            least, most = max(least, was_least), min(most, was_most)
        _steadiness = Steadiness(steady_for, set_back, max(after, last.measured_at), least, most)
        return _steadiness
