"""One run at a time for each tool and account, and each of its reads within the tool's limits."""

import threading
import time
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q, QuerySet

from connectors.calls import Unreadable
from foundation import clock
from foundation.ids import new_id
from foundation.locks import Busy
from operations.dispatch import circuits
from operations.dispatch.rate_limits import LONG_WINDOW, Limiter
from operations.dispatch.read_limits import NO_ROOM
from operations.models import Gate
from operations.states import Work
from operations.writer import Change, changing
from reconciliation.models import Books
from tenants import accounts

ACTOR = "system:statement"

_LONGEST_WAIT = LONG_WINDOW * 2
_MOST_SLOWDOWNS = 10
_WHILE_BUSY = timedelta(milliseconds=20)
_LEAST_SLOWDOWN = timedelta(milliseconds=100)
_RENEW_SECONDS = 1.0
# It leaves a free turn to a send for so long. There may be no worker to take it.
_YIELD_SECONDS, _SHORT_WAIT = 1.0, timedelta(milliseconds=100)


class Interrupted(BaseException):
    """The run must end now. No reader may take this for the provider's failure, and go on."""


class Turn:
    """The lease on the books, and the `ReadLimiter` of every read that is made under it."""

    def __init__(self, books: Books, longest_read: timedelta, stopping: threading.Event) -> None:
        self.seconds_waited = 0.0
        self._books, self._stopping, self._id = books, stopping, new_id()
        self._lease = longest_read + settings.ONCELY_LEASE_MARGIN + timedelta(seconds=5)
        self._renewed_at = self._yielding_since = time.monotonic()
        self._slowdown: timedelta | None = None
        self._slowdowns, self._holds_a_slot = 0, False

    @property
    def held(self) -> QuerySet[Books]:
        return Books.objects.filter(pk=self._books.pk, lease_id=self._id)

    def begin(self, *conditions: Q) -> bool:
        now = clock.now()
        is_free = Q(lease_until=None) | Q(lease_until__lte=now)
        books = Books.objects.filter(is_free, *conditions, pk=self._books.pk)
        return bool(books.update(lease_id=self._id, lease_until=now + self._lease))

    def keep(self) -> None:
        if self._stopping.is_set():
            raise Interrupted("The worker stopped.")
        if time.monotonic() - self._renewed_at > _RENEW_SECONDS:
            if not self.held.update(lease_until=clock.now() + self._lease):
                raise Interrupted("It stood still for too long, and another run has taken over.")
            books = self._books
            if books.account and not accounts.read(books.tool.tenant_id, books.account):
                raise Interrupted("The account has been removed.")
            self._renewed_at = time.monotonic()

    def end(self) -> None:
        self.rest()
        self.held.update(lease_id=None, lease_until=None)

    def wait_for_room(self, deadline: float) -> None:
        began = self._yielding_since = time.monotonic()
        if self._slowdown is None:
            self._slowdowns = 0
        try:
            while wait := self._ask(wants_to_read=True):
                if timedelta(seconds=time.monotonic() - began) + wait > _LONGEST_WAIT:
                    raise Unreadable(NO_ROOM)
                self._stopping.wait(min(wait.total_seconds(), _RENEW_SECONDS))
                if wait > _SHORT_WAIT:
                    self._yielding_since = time.monotonic()
        finally:
            self.seconds_waited += time.monotonic() - began

    def slow_down(self, retry_after: float | None) -> bool:
        self._slowdown = max(circuits.slowdown(retry_after), _LEAST_SLOWDOWN)
        self._slowdowns += 1
        return self._slowdowns <= _MOST_SLOWDOWNS and self._slowdown <= _LONGEST_WAIT

    def rest(self) -> None:
        """After a read: frees its place among the calls in flight, and passes a slowdown on."""
        for _ in range(50):
            if not (self._holds_a_slot or self._slowdown) or not self._ask(wants_to_read=False):
                return
            time.sleep(_WHILE_BUSY.total_seconds())

    def _ask(self, *, wants_to_read: bool) -> timedelta:
        """How long to wait before asking again; no time if the read may go."""
        if wants_to_read:
            self.keep()
        try:
            with changing(ACTOR, wakes_workers=False) as change:
                self._report(change)
                wait, takes_a_slot = self._book(change) if wants_to_read else (timedelta(), False)
        except Busy:
            return _WHILE_BUSY
        self._slowdown, self._holds_a_slot = None, takes_a_slot
        return wait

    def _report(self, change: Change) -> None:
        if self._slowdown:
            circuits.slow_down(change, self._gate(change), self._slowdown)
        if self._holds_a_slot:
            self._note_reading(change, None)
        change.flush()

    def _book(self, change: Change) -> tuple[timedelta, bool]:
        """As a check would, so that it takes turns with sends."""
        limiter = Limiter.of(change, self._books.tool_id, self._books.account)
        if time.monotonic() - self._yielding_since > _YIELD_SECONDS:
            self._gate(change).last_work = ""
        if isinstance(room := limiter.allowance(Work.CHECK, 1), datetime):
            return max(room - change.now, _WHILE_BUSY), False
        limiter.count(Work.CHECK, None)
        if takes_a_slot := bool(limiter.contract.limits.concurrency):
            self._note_reading(change, change.now + self._lease)
        return timedelta(), takes_a_slot

    def _note_reading(self, change: Change, until: datetime | None) -> None:
        gate = self._gate(change)
        gate.reading_until = until
        change.update(gate, "reading_until")

    def _gate(self, change: Change) -> Gate:
        return circuits.locked_gate(change, self._books.tool_id, self._books.account)
