"""The database as the queue: a row's due time says what to do next."""

from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.conf import settings
from django.db import connection

from foundation import clock
from foundation.database import TRANSIENT, violates
from foundation.locks import Busy
from foundation.rows import fetch
from operations.dispatch import failures
from operations.models import Operation
from operations.models.operation import ONE_HOLDER
from operations.states import Work
from operations.writer import Change, DamagedRow, changing

T = TypeVar("T")

_PLACE = "o.work, o.tool_id, o.account, o.environment, o.due_at"
# The first row of the next queue that has any. An empty queue has no entry in the index.
_NEXT = """FROM operations_operation o WHERE work = h.work AND due_at IS NOT NULL {after}
    ORDER BY tool_id, account, environment, due_at LIMIT 1"""
# SQLite jumps over a queue only if the bound has a time, and texts that are not plain columns.
_AFTER = """AND (tool_id, account, environment, due_at)
    > (h.tool_id, h.account || '', h.environment || '', '9999-12-31')"""
_AND_NEXT = {
    "postgresql": f", LATERAL (SELECT {_PLACE} {_NEXT}) o",
    "sqlite": f"JOIN operations_operation o ON o.rowid = (SELECT rowid {_NEXT})",
}
_HEADS = f"""WITH RECURSIVE heads AS (
    SELECT {_PLACE} FROM ({{kinds}}) h {{first}} UNION ALL SELECT {_PLACE} FROM heads h {{rest}})
    SELECT due_at, tool_id, account, work,
        (SELECT name FROM contracts_tool WHERE id = tool_id),
        (SELECT current_id FROM contracts_tool WHERE id = tool_id)
    FROM heads WHERE environment = %s"""
_DUE = "work = %s AND tool_id = %s AND account = %s AND environment = %s AND due_at <= %s"


class Head(NamedTuple):
    """The earliest row of a queue: one kind of work, for one tool and one account."""

    due_at: datetime
    tool_id: int
    account: str
    work: Work
    tool_name: str
    # The tool's current one.
    version_id: int


def heads(kinds: Collection[Work]) -> tuple[datetime, list[Head]]:
    """The time, and the heads, earliest first: one index probe for each, however long its queue."""
    names = " UNION ALL ".join(f"SELECT CAST('{work.value}' AS text) AS work" for work in kinds)
    first, rest = (_AND_NEXT[connection.vendor].format(after=after) for after in ("", _AFTER))
    sql = _HEADS.format(kinds=names, first=first, rest=rest)
    now, [rows] = clock.now_after((sql, [settings.ONCELY_ENVIRONMENT]))
    # SQLite gives the time without its zone.
    return now, sorted(
        Head(due_at.replace(tzinfo=due_at.tzinfo or UTC), tool_id, account, Work(work), *tool)
        for due_at, tool_id, account, work, *tool in rows
    )


def take_due(
    head: Head, change: Change, limit: int, only: str = "TRUE", values: Sequence[Any] = ()
) -> list[Operation]:
    due = _due(head.work, head.tool_id, head.account, change.now)
    return change.lock_free(f"{_DUE} AND {only} ORDER BY due_at LIMIT %s", [*due, *values, limit])


def due_counts(tool_id: int, account: str, now: datetime, most: int) -> dict[Work, int]:
    """How many rows of each kind wait for a worker, up to `most`."""
    kinds = Work.SEND, Work.CHECK, Work.PROBE
    count = f"(SELECT COUNT(*) FROM (SELECT 1 FROM operations_operation WHERE {_DUE} LIMIT %s) due)"
    values = [value for work in kinds for value in (*_due(work, tool_id, account, now), most)]
    [counts] = fetch(f"SELECT {', '.join([count] * len(kinds))}", values)
    return dict(zip(kinds, counts, strict=True))


def work_through(
    actor: str,
    take: Callable[[Change, int], Sequence[Operation]],
    step: Callable[[Change, Operation], T],
    limit: int,
    *,
    wakes_workers: bool = True,
) -> list[T]:
    """Takes up to `limit` rows through `step` in one commit.

    If that fails, half as many are tried, and a row that fails alone is postponed. So no one
    row can block a queue.
    """
    taken: list[UUID] = []
    try:
        with changing(actor, wakes_workers=wakes_workers) as change:
            ops = take(change, limit)
            taken = [op.id for op in ops]
            results = [step(change, op) for op in ops]
            for op in ops:
                if op.failure_count and not op.lease_id:
                    failures.note_success(change, op)
            return results
    except (Busy, *TRANSIENT):
        raise
    except Exception as error:
        if isinstance(error, DamagedRow) and not taken:
            taken = [error.operation_id]
        if not taken:
            raise
        if len(taken) > 1:
            return work_through(actor, take, step, len(taken) // 2, wakes_workers=wakes_workers)
        # It is no failure that another worker took its target first.
        if not violates(error, ONE_HOLDER):
            failures.postpone(actor, taken[0], error, "taking its next step")
        return []


def _due(work: Work, tool_id: int, account: str, now: datetime) -> list[Any]:
    return [work.value, tool_id, account, settings.ONCELY_ENVIRONMENT, now]
