from time import monotonic
from typing import Any

from django.db.backends.postgresql import base
from psycopg import IsolationLevel, adapters
from psycopg.pq import Format

from foundation.postgresql.link import Cursor, Link

# A connection that has rested for longer is tried before it is trusted.
_TRUSTED_SECONDS = 2
_TIME = adapters.types["timestamptz"].oid
_LOADER: Any = adapters.get_loader(_TIME, Format.TEXT)


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Link:
        link = Link.connect(**{**conn_params, "cursor_factory": Cursor})
        # After waiting for a lock, a transaction must see what the lock's holder committed.
        link.isolation_level = self.isolation_level = IsolationLevel.READ_COMMITTED
        # Django's loader of times is in Python, and cost a twentieth of a worker's CPU.
        link.adapters.register_loader(_TIME, _LOADER)
        link.introduce()
        return link

    def create_cursor(self, name: str | None = None) -> Any:
        assert name is None, "server-side cursors are off"
        return self.connection.cursor()

    def is_usable(self) -> bool:
        return self.connection is not None and self.connection.is_writable()

    def close_if_health_check_failed(self) -> None:
        """Django calls this before each statement and transaction."""
        link = self.connection
        if link is None or self.in_atomic_block or not self.autocommit:
            return
        is_rested = monotonic() - link.heard_at > _TRUSTED_SECONDS
        if link.closed or (is_rested and link.is_idle and not link.is_writable()):
            self.close()
