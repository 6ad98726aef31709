"""Locks on names, held until the transaction ends. SQLite's one writer needs no further lock."""

from collections.abc import Iterable
from hashlib import blake2b

from django.db import connection

from foundation.rows import fetch


class Busy(Exception):
    """Another transaction holds what this one needs.

    Nobody waits for a gate or a budget, since its holder may be frozen. The transaction is rolled
    back, and tried again after other work.
    """


def lock_name(name: str) -> None:
    if connection.vendor == "postgresql":
        fetch("SELECT pg_advisory_xact_lock(CAST(%s AS bigint))", [_number(name)])


def try_lock_name(name: str) -> bool:
    """False, at once, if another transaction holds it."""
    return try_lock_names([name])


def try_lock_names(names: Iterable[str]) -> bool:
    if connection.vendor != "postgresql":
        return True
    sql = "SELECT pg_try_advisory_xact_lock(unnest(CAST(%s AS bigint[])))"
    return all(is_taken for (is_taken,) in fetch(sql, [[_number(name) for name in names]]))


def _number(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), signed=True)
