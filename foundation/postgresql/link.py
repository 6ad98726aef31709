"""One connection to PostgreSQL: the settings that Oncely relies on, and when to give it up."""

from math import inf
from time import monotonic
from typing import Any, Self, TypeVar

import psycopg
from psycopg import errors
from psycopg.abc import PQGen
from psycopg.pq import TransactionStatus

from foundation import bounds
from foundation.bounds import Bounds

T = TypeVar("T")

_PING_SECONDS = 2
# The driver files a read-only or ended session with mistakes, though a new one may work, and a
# value past a limit with passing faults, though it stays too large.
_READ_ONLY = "25006"
_ENDED_BY_TIMEOUT = ("25P03", "25P04")
_PAST_A_LIMIT = "54"


class Link(psycopg.Connection[Any]):
    heard_at = -inf
    # In all, in seconds.
    waited = 0.0
    is_direct = False
    _commits_lazily = False
    _session_bounds: Bounds | None = None
    # Set while the link asks a question of its own, which needs no settings.
    _patience: float | None = None

    def introduce(self) -> None:
        """A pooler gives a process id of its own, and may change sessions between transactions."""
        question = "SELECT pg_backend_pid(), current_setting('synchronous_commit')"
        process, commits = self._ask(question, bounds.for_serving().silence)
        self.is_direct = process == self.info.backend_pid
        self._commits_lazily = commits == "off"

    def is_writable(self) -> bool:
        """False too if it does not say so promptly."""
        try:
            return "off" in self._ask("SHOW transaction_read_only", _PING_SECONDS)
        except psycopg.Error:
            return False

    @property
    def is_idle(self) -> bool:
        return self.pgconn.transaction_status == TransactionStatus.IDLE

    def preamble(self) -> list[str]:
        """What must run before the next statement, in the same transaction."""
        if self._patience or not self.is_idle:
            return []
        wanted = bounds.current()
        if self.is_direct and wanted == self._session_bounds:
            return []
        if not self.is_direct and wanted == bounds.NONE and self.autocommit:
            return []  # Some statements of a migration must stand alone.
        scope = "SESSION" if self.is_direct else "LOCAL"
        values = {
            "lock_timeout": _milliseconds(wanted.lock),
            "statement_timeout": _milliseconds(wanted.statement),
            "idle_in_transaction_session_timeout": _milliseconds(wanted.idle_transaction),
            # A process that freezes while it is sent a long result is neither idle nor cancelled.
            "tcp_user_timeout": _milliseconds(wanted.idle_transaction),
            # Statistics lag behind a burst, and a bitmap scan reads a whole queue for its front.
            "random_page_cost": 1,
            **({"synchronous_commit": "on"} if self._commits_lazily else {}),
        }
        statements = [f"SET {scope} {name} = {value}" for name, value in values.items()]
        if not self.is_direct:
            return ["SET TRANSACTION ISOLATION LEVEL READ COMMITTED", *statements]
        isolation = "SET default_transaction_isolation = 'read committed'"
        self._ask(";".join([isolation, *statements]), bounds.for_serving().silence)
        self._session_bounds = wanted
        return []

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        """Every exchange with the server passes through here."""
        patience = self._patience or bounds.current().silence
        try:
            return super().wait(self._unless_silent(gen, patience), *args, **kwargs)
        except psycopg.Error as error:
            if error.sqlstate in (_READ_ONLY, *_ENDED_BY_TIMEOUT):
                self.close()  # The address may lead to a new primary by now.
            if self.closed and not isinstance(error, errors.OperationalError):
                raise errors.OperationalError(error.diag.message_primary or str(error)) from error
            if (error.sqlstate or "").startswith(_PAST_A_LIMIT):
                raise errors.DataError(error.diag.message_primary or "") from error
            raise

    def _unless_silent(self, exchange: PQGen[T], patience: float) -> PQGen[T]:
        """TCP's own timers are not enough: a proxy acknowledges what it never passes on."""
        since = monotonic()
        try:
            awaited = next(exchange)
            while True:
                if ready := (yield awaited):
                    self.heard_at = monotonic()
                    self.waited, since = self.waited + self.heard_at - since, self.heard_at
                elif monotonic() - since > patience:
                    self.close()
                    raise errors.OperationalError(f"the database was silent for {patience:g}s")
                awaited = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _ask(self, sql: str, patience: float) -> Any:
        """Outside any transaction, where no rollback can undo a setting."""
        autocommit, self._patience = self.autocommit, patience
        try:
            self.autocommit = True
            cursor = self.execute(sql)
            return cursor.fetchone() if cursor.description else None
        finally:
            self._patience = None
            if not self.closed:
                self.autocommit = autocommit


class Cursor(psycopg.ClientCursor[Any]):
    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        """A preamble travels with the statement, so it costs no round trip."""
        link: Any = self.connection
        if preamble := link.preamble():
            query = ";".join([*preamble, query])
        super().execute(query, params, **options)
        for _ in preamble:
            self.nextset()
        return self


def _milliseconds(seconds: float) -> int:
    return 0 if seconds == inf else round(seconds * 1000)
