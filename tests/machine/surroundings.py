"""Time, the network and the database's commits, under a test's control."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from types import SimpleNamespace

from django.db import OperationalError, connection
from django.db.transaction import Atomic

from connectors.http.replies import Reply
from connectors.transport import NoAnswer, NothingWritten
from contracts.answers import Cause
from foundation.clock import Steadiness
from sandbox.messages import Request
from sandbox.provider import Provider
from tests.machine.tools import KEY_WINDOW, LOOKUP_LAG, REFUSED
from tests.support.world import reading

_TIMED_BY_THE_HOST = (
    "operations.writer",
    "connectors.calls",
    "connectors.provider",
    "operations.dispatch.read_limits",
    "connectors.transport",
)
# Each reading moves the clock a little, so that no two rows tie.
_TICK = 1e-5


class Death(BaseException):
    """The process is gone, so none of its handlers get to run."""


@dataclass(frozen=True)
class Crash:
    """What goes wrong at one of the commits that a step makes."""

    commit: int
    stored: bool
    # Otherwise the process lives on, and sees only that its connection broke.
    dies: bool


@dataclass(frozen=True)
class Weather:
    """The fault that each write and each read meets, and how long its delay is."""

    write: str | None
    read: str | None
    seconds: float


class Surroundings:
    """One example runs in one transaction, in which the product's own become savepoints."""

    def __init__(self, patch, start: datetime):
        self.seconds = start.timestamp()
        self.provider = Provider(
            clock=lambda: self.seconds, key_window=KEY_WINDOW, lag=LOOKUP_LAG, page_size=1
        )
        self.called_in_a_transaction = False
        self._refusing = set()
        self._depth = len(connection.atomic_blocks)
        self._crash, self._commits = None, 0

        host_time = SimpleNamespace(monotonic=lambda: self.seconds, time=lambda: self.seconds)
        for module in _TIMED_BY_THE_HOST:
            patch.setattr(f"{module}.time", host_time)
        patch.setattr("foundation.clock.now_after", reading(self.now))
        patch.setattr("foundation.clock.monotonic", host_time.monotonic)
        patch.setattr("foundation.clock._steadiness", Steadiness())
        patch.setattr("connectors.http.client.round_trip", self._round_trip)
        enter, leave = Atomic.__enter__, Atomic.__exit__
        patch.setattr(Atomic, "__enter__", lambda block: self._enter(enter, block))
        patch.setattr(Atomic, "__exit__", lambda *given: self._leave(leave, *given))

    def now(self) -> datetime:
        self.seconds += _TICK
        return datetime.fromtimestamp(self.seconds, UTC)

    @contextmanager
    def crashing(self, crash: Crash | None) -> Iterator[SimpleNamespace]:
        """Swallows the crash, and says afterwards whether the process died."""
        process = SimpleNamespace(died=False)
        self._crash, self._commits = crash, 0
        try:
            with suppress(_BrokenConnection):
                yield process
        except Death:
            process.died = True
        finally:
            self._crash = None

    @contextmanager
    def provider_having(self, weather: Weather) -> Iterator[None]:
        for fault, method in ((weather.write, "POST"), (weather.read, "GET")):
            if fault == REFUSED:
                self._refusing.add(method)
            elif fault:
                self.provider.faults.add(fault, times=None, seconds=weather.seconds)
        try:
            yield
        finally:
            self._refusing.clear()
            self.provider.faults.clear()

    def _enter(self, enter, block):
        """A block that would have been a transaction must be able to fail by itself."""
        block.savepoint |= len(connection.atomic_blocks) == self._depth
        return enter(block)

    def _leave(self, leave, block, kind, error, traceback):
        crash = self._crash
        if kind or not crash or len(connection.atomic_blocks) != self._depth + 1:
            return leave(block, kind, error, traceback)
        self._commits += 1
        if self._commits != crash.commit:
            return leave(block, None, None, None)
        failure = Death() if crash.dies else _BrokenConnection()
        leave(block, *((None, None) if crash.stored else (type(failure), failure)), None)
        raise failure

    def _round_trip(self, url, ca_file, message, terms):
        self.called_in_a_transaction |= len(connection.atomic_blocks) > self._depth
        if message.method in self._refusing:
            raise NothingWritten("The connection was refused.")
        terms.require_in_time()
        request = Request.parse(message.method, message.target, message.headers, message.body)
        reply = self.provider.handle(request)
        if reply.delay > terms.seconds_left():
            raise NoAnswer("No answer came in time.", Cause.TIMEOUT)
        if reply.dropped:
            raise NoAnswer("The connection was lost.")
        headers = {name.lower(): value for name, value in reply.headers.items()}
        return Reply(reply.status, headers, reply.body)


class _BrokenConnection(OperationalError):
    pass
