"""Keeping the reads of a job that is under way within its tool's limits.

A job's first read is counted when the job is claimed. Each later one, such as a lookup's next page,
is booked as it comes up, in a short transaction of its own.
"""

import threading
import time
from dataclasses import dataclass, field
from datetime import timedelta
from uuid import UUID

from django.db import connection

from connectors.calls import Unreadable
from foundation.database import TRANSIENT
from foundation.locks import Busy
from operations.dispatch import circuits
from operations.dispatch.rate_limits import LONG_WINDOW, Limiter
from operations.models import Operation
from operations.writer import Change, changing

NO_ROOM = "The provider's limits leave no room for this read."

_LONGEST_WAIT = LONG_WINDOW * 2
# A job that is throttled half-way waits that out, if it is short. Starting again would never
# get further, with a provider that takes fewer requests in a row than a lookup has pages.
_SHORT_SLOWDOWN, _MOST_SLOWDOWNS = timedelta(seconds=5), 50
_LEAST_SLOWDOWN = timedelta(milliseconds=100)
# With no rate to count against, this is how stale the news of a slowdown may be.
_ASK_AGAIN_SECONDS = 0.5
_WHILE_BUSY_SECONDS = 0.02
# However many jobs run, they take one more connection between them.
_booking = threading.Lock()


@dataclass
class Brake:
    """Stops a worker's reads of one tool and account at once, before the database has heard why."""

    # A `time.monotonic()`.
    until: float = 0
    stopping: threading.Event = field(default_factory=threading.Event)

    @property
    def is_on(self) -> bool:
        return time.monotonic() < self.until

    def wait(self, seconds: float) -> None:
        if self.stopping.wait(seconds):
            raise Unreadable("The worker stopped while the read waited for its turn.")


class ReadLimiter:
    def __init__(self, lease_id: UUID, op: Operation) -> None:
        # The worker that claims the job sets these two.
        self.brake, self.has_a_rate = Brake(), False
        self.feedback: circuits.Feedback | None = None
        self.seconds_waited = 0.0
        self._lease_id, self._op = lease_id, op
        self._reads, self._slowdowns, self._asked_at = 0, 0, time.monotonic()
        self._is_booked = False

    def wait_for_room(self, deadline: float) -> None:
        is_stale = time.monotonic() - self._asked_at > _ASK_AGAIN_SECONDS
        self._is_booked = False
        if self._reads and (self.has_a_rate or is_stale or self._slowdowns):
            # Asked again after each wait: the provider may have throttled another job meanwhile.
            while wait := self._book(deadline):
                self.brake.wait(wait)
                self.seconds_waited, deadline = self.seconds_waited + wait, deadline + wait
        self._reads += 1
        if self.brake.is_on:
            raise Unreadable(NO_ROOM)

    def slow_down(self, retry_after: float | None) -> bool:
        slowdown = max(circuits.slowdown(retry_after), _LEAST_SLOWDOWN)
        self.brake.until = max(self.brake.until, time.monotonic() + slowdown.total_seconds())
        self.feedback = circuits.Feedback(self._op, slowdown=slowdown)
        self._slowdowns += 1
        return self._reads > 1 and self._may_wait_out(slowdown)

    def _may_wait_out(self, slowdown: timedelta) -> bool:
        return 0 < self._slowdowns <= _MOST_SLOWDOWNS and slowdown <= _SHORT_SLOWDOWN

    def _book(self, deadline: float) -> float:
        while time.monotonic() < deadline:
            with _booking:
                was_connected = connection.connection is not None
                try:
                    return self._try_to_book()
                except Busy:
                    pass
                except TRANSIENT:
                    raise Unreadable("The tool's limits could not be read.") from None
                finally:
                    if not was_connected:
                        connection.close()
            time.sleep(_WHILE_BUSY_SECONDS)
        raise Unreadable(NO_ROOM)

    def _try_to_book(self) -> float:
        with changing("system:limits", wakes_workers=False) as change:
            if self.feedback:
                circuits.apply(change, [self.feedback])
                change.flush()
            limiter = Limiter.of(change, self._op.tool_id, self._op.account)
            self._asked_at = time.monotonic()
            slowdown = max(limiter.slowed_for, timedelta(seconds=self.brake.until - self._asked_at))
            if slowdown and not self._may_wait_out(slowdown):
                raise Unreadable(NO_ROOM)
            wait = slowdown or (timedelta() if self._is_booked else limiter.book_read())
            if wait > _LONGEST_WAIT:
                raise Unreadable(NO_ROOM)
            if wait:
                self._extend_lease(change, wait)
        self.feedback, self._is_booked = None, not slowdown
        self._slowdowns += bool(slowdown)
        return wait.total_seconds()

    def _extend_lease(self, change: Change, wait: timedelta) -> None:
        if not (locked := change.lock_free("id = %s", [self._op.id])):
            raise Busy
        [op] = locked
        if op.lease_id != self._lease_id or op.due_at is None:
            raise Unreadable("The lease ended while the read waited for its turn.")
        op.due_at += wait
