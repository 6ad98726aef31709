"""One operation at a time on a target, oldest first.

A target is held from an operation's first attempt until it is closed or being offset. The others
that are `ready` stand in line, and their rows are not touched until the first of them is woken.
"""

from collections.abc import Sequence
from uuid import UUID

from foundation import clock
from foundation.rows import each_of, fetch, one_of
from operations.models import Operation
from operations.states import State, Work
from operations.verdicts import Hold, Verdict
from operations.writer import Change, Moved, changing

TARGET_BUSY = "target_busy"

_HOLDER = "SELECT id FROM operations_operation WHERE target_hash = {0} AND holds_target"
# One that waits for another operation's case holds up nobody, or the two could wait for each other.
_FIRST = """SELECT id FROM operations_operation
    WHERE target_hash = {0} AND target_hash > '' AND state = 'ready'
        AND (waiting_for_id IS NULL OR line > '') {1}
    ORDER BY created_at, id LIMIT 1"""
_AHEAD = f"""SELECT id, target_hash, COALESCE(({_HOLDER.format("o.target_hash")}),
    ({_FIRST.format("o.target_hash", "AND (created_at, id) < (o.created_at, o.id)")}))
    FROM operations_operation o WHERE """
# IS TRUE keeps the planner off the queue's index, which it may believe to be empty.
_ASLEEP = "(line = target_hash AND work = 'send' AND due_at > %s) IS TRUE"
# The first in line for each of some targets that nobody holds.
_NEXT = f"""id IN (SELECT ({_FIRST.format("lines.name", "")}) FROM ({{0}}) lines
    WHERE ({_HOLDER.format("lines.name")}) IS NULL)"""
_NEXT_LINE = "SELECT MIN(line) FROM operations_operation WHERE line > ''"
# Budgets' too. It steps from line to line in the index, however long each is.
LINES = f"""WITH RECURSIVE steps (name) AS ({_NEXT_LINE} UNION ALL
        SELECT ({_NEXT_LINE} AND line > steps.name) FROM steps WHERE name IS NOT NULL)
    SELECT name FROM steps WHERE name IS NOT NULL"""
_FORGOTTEN = f"SELECT id FROM operations_operation WHERE {_ASLEEP} AND {_NEXT.format(LINES)}"


def target_is_free(change: Change, op: Operation) -> Verdict | None:
    """Two workers may both see it free. The unique constraint then fails one's transaction."""
    if not op.target_hash or op.holds_target:
        return None
    if other := change.cached(_taken).get(op.target_hash) or _ahead_in(change, op):
        return Hold(TARGET_BUSY, op.expires_at, _waits_for(other), Work.SEND, other, op.target_hash)
    return None


def name_the_waits(ops: Sequence[Operation]) -> None:
    """For showing waiters, whose rows are not touched while their line moves up."""
    waiters = [op for op in ops if op.reason == TARGET_BUSY and op.line]
    ahead = _ahead_of(waiters)
    for op in waiters:
        if other := ahead.get((op.id, op.target_hash)):
            op.waiting_for_id, op.detail = other, _waits_for(other)


def _ahead_in(change: Change, op: Operation) -> UUID | None:
    """Asked once for all that a transaction holds, and again for one that has a new target."""
    ahead = change.cached(_ahead_of_held, change)
    if (op.id, op.target_hash) not in ahead:
        change.flush()
        ahead.update(_ahead_of([op]))
    return ahead[op.id, op.target_hash]


def _ahead_of_held(change: Change) -> dict[tuple[UUID, str], UUID | None]:
    return _ahead_of([op for op in change.held if op.target_hash])


def _ahead_of(ops: Sequence[Operation]) -> dict[tuple[UUID, str], UUID | None]:
    """The operation that holds the target or, if none does, an older one that is first in line."""
    rows = fetch(_AHEAD + one_of("id"), [[op.id for op in ops]]) if ops else []
    return {(UUID(str(pk)), target): other and UUID(str(other)) for pk, target, other in rows}


def _waits_for(other: UUID) -> str:
    return f"Operation {other} on the same target has no outcome yet."


def take(change: Change, op: Operation) -> None:
    if op.target_hash:
        op.holds_target = True
        change.cached(_taken)[op.target_hash] = op.id


def wake_next_waiters(change: Change, moves: Sequence[Moved]) -> None:
    left = (move.operation for move in moves if move.target != State.READY)
    if freed := {op.target_hash for op in left if op.target_hash and not op.holds_target}:
        _wake(change, _NEXT.format(each_of("name")), [list(freed)])


def wake_forgotten_waiters() -> int:
    """One that joined a line just as its target was freed has missed its wake-up."""
    if not (ids := [UUID(str(each)) for (each,) in fetch(_FORGOTTEN, [clock.now()])]):
        return 0
    with changing("system:sweep") as change:
        return _wake(change, one_of("id"), [ids])


def _wake(change: Change, condition: str, values: Sequence[object]) -> int:
    waiters = change.lock_free(f"{_ASLEEP} AND {condition}", [change.now, *values])
    for waiter in waiters:
        change.schedule(waiter, Work.SEND, waiter.created_at)
    return len(waiters)


def _taken() -> dict[str, UUID]:
    """The targets that a transaction has taken and not yet written, and their holders."""
    return {}
