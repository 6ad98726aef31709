"""Having PostgreSQL plan a frequent statement once. Planning one costs more than running it."""

from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any
from weakref import WeakKeyDictionary

_MOST_PER_SESSION = 200
# A plan that was made for an empty table must not outlive a burst that fills it.
# Such a plan shows as waiting. A quiet connection seldom pays for planning everything again.
_WAITING_SECONDS = 2


@dataclass
class _Session:
    calls: dict[str, str] = field(default_factory=dict)
    # By how long its connection had waited.
    planned_at: float = 0


_sessions: WeakKeyDictionary[Any, _Session] = WeakKeyDictionary()


def prepared(cursor: Any, sql: str) -> str:
    """What to give this cursor in place of `sql`. It takes the same parameters."""
    link = cursor.db.connection
    if cursor.db.vendor != "postgresql" or not link.is_direct:
        return sql
    with cursor.db.wrap_database_errors:
        session = _sessions.get(link) or _sessions.setdefault(link, _Session())
        if link.waited - session.planned_at > _WAITING_SECONDS:
            link.execute("DISCARD PLANS")
            session.planned_at = link.waited
        if sql not in session.calls and len(session.calls) < _MOST_PER_SESSION:
            session.calls[sql] = _prepare(link, sql)
    return session.calls.get(sql, sql)


def _prepare(link: Any, sql: str) -> str:
    name, count = f"oncely_{sha256(sql.encode()).hexdigest()[:16]}", sql.count("%s")
    link.execute(f"PREPARE {name} AS {sql % tuple(f'${n + 1}' for n in range(count))}")
    return f"EXECUTE {name}({', '.join(['%s'] * count)})" if count else f"EXECUTE {name}"
