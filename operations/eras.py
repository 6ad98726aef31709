"""Which server the database is on and what it has lost, as each worker last saw it."""

from typing import NamedTuple

from django.db import connection

from foundation.rows import fetch

LATEST_LOSS = "SELECT COALESCE(MAX(number), 0) FROM operations_loss"


class Era(NamedTuple):
    # When the PostgreSQL server started: another time means a restart, or another server.
    server: str
    loss: int

    def __str__(self) -> str:
        return f"{self.server}/{self.loss}"


def era_columns() -> str:
    server = "pg_postmaster_start_time()" if connection.vendor == "postgresql" else "''"
    return f"{server}, ({LATEST_LOSS})"


def all_attempts_are_on_record() -> bool:
    """False from a change of era until each worker has compared it with what it remembers."""
    rows = fetch(f"SELECT {era_columns()}, era FROM operations_checkin", [])
    return all(str(Era(str(server), loss)) == era for server, loss, era in rows)
