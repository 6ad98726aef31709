"""Locks on names, held until the transaction ends. SQLite's one writer needs no further lock."""

from collections.abc import Iterable
from hashlib import blake2b

from django.db import connection

from foundation.rows import Query, fetch


class Busy(Exception):
    """Another transaction holds what this one needs.

    Nobody waits for a gate or a budget, since its holder may be frozen. The transaction is rolled
    back, and tried again after other work.
    """


def lock_name(name: str) -> None:
    if connection.vendor == "postgresql":
        fetch("SELECT pg_advisory_xact_lock(CAST(%s AS bigint))", [_number(name)])


def sharing(name: str) -> Query:
    """Any number may share a name. `lock_name` waits until they have all ended."""
    if connection.vendor != "postgresql":
        return "SELECT TRUE", []
    return "SELECT pg_advisory_xact_lock_shared(CAST(%s AS bigint))", [_number(name)]


def try_lock_name(name: str) -> bool:
    """False, at once, if another transaction holds it."""
    return bool(fetch(*attempt_to_lock([name]))[0][0])


def attempt_to_lock(names: Iterable[str]) -> Query:
    """It never waits. Its rows are all true unless another transaction holds one of the names."""
    if connection.vendor != "postgresql":
        return "SELECT TRUE", []
    sql = "SELECT pg_try_advisory_xact_lock(unnest(CAST(%s AS bigint[])))"
    return sql, [[_number(name) for name in names]]


def _number(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), signed=True)
