"""What a running function can ask, and what it can say besides returning."""

import time
from collections.abc import Mapping
from contextvars import ContextVar


class NothingDone(Exception):
    """Raise it only where it is certain that the function has changed nothing.

    The call fails for this reason. With `retry_after`, in seconds, it is tried again instead.
    """

    def __init__(self, reason: str = "", *, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = None if retry_after is None else min(max(0.0, retry_after), 1e9)


class Stopwatch:
    """Errs long: the monotonic clock stands still while a host sleeps, and the other can be set."""

    def __init__(self) -> None:
        self._monotonic, self._time = time.monotonic(), time.time()

    def seconds(self) -> float:
        return max(time.monotonic() - self._monotonic, time.time() - self._time)


class Current:
    """The operation that a function is running for."""

    def __init__(self, operation: Mapping[str, str], timeout: float) -> None:
        self.on_behalf_of = operation.get("on_behalf_of", "")
        self.account = operation.get("account", "")
        self.traceparent = operation.get("traceparent", "")
        # A lookup that reads neither the tag nor the key can match only by values.
        self.was_identified = False
        self._operation, self._timeout, self._running = operation, timeout, Stopwatch()

    @property
    def tag(self) -> str:
        """Store it with the effect, for the lookup to find. Every attempt has the same."""
        return self._identifier("tag")

    @property
    def provider_key(self) -> str:
        """For a provider that takes an idempotency key. Every attempt has the same."""
        return self._identifier("provider_key")

    @property
    def operation_id(self) -> str:
        return self._identifier("operation_id")

    def seconds_left(self) -> float:
        """Until the deadline. Use it as the timeout of the function's own I/O."""
        return max(self._timeout - self._running.seconds(), 0.0)

    def _identifier(self, name: str) -> str:
        if name not in self._operation:
            raise AttributeError(f"A statement is of no one operation, and so has no {name}.")
        self.was_identified |= name != "operation_id"
        return self._operation[name]


running: ContextVar[Current] = ContextVar("oncely_current")


def current() -> Current:
    try:
        return running.get()
    except LookupError:
        raise RuntimeError(
            "current() works only in a function that a runner has called. For a thread of "
            "your own, call it first and pass the result on."
        ) from None
