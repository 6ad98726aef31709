"""What falls due without a provider's part in it: dead leases, deadlines and expiry."""

from collections.abc import Callable
from functools import partial

from django.conf import settings

from operations import hooks, planning
from operations.dispatch import queue
from operations.models import Operation
from operations.states import State, Work
from operations.writer import Change

ACTOR = "system:sweep"
_AT_ONCE = 100
# A sweep ends, so that one tool's backlog cannot keep it from the others.
_MOST_PASSES = 20


def sweep() -> int:
    """Returns how many operations it dealt with."""
    now, heads = queue.heads([Work.TIMER])
    due = [head for head in heads if head.due_at <= now]
    timed_out = sum(_pass_over(partial(queue.take_due, head), _run_timer) for head in due)
    expired = _pass_over(_take_expired, partial(planning.stop, reason="expired"))
    return timed_out + expired + sum(chore() for chore in hooks.installed().on_sweep)


def _take_expired(change: Change, limit: int) -> list[Operation]:
    """No worker looks at a paused tool's queue, so its rows would otherwise never expire."""
    return change.lock_free(
        "work = 'send' AND expires_at <= %s AND environment = %s ORDER BY expires_at LIMIT %s",
        [change.now, settings.ONCELY_ENVIRONMENT, limit],
    )


def _pass_over(
    take: Callable[[Change, int], list[Operation]], step: Callable[[Change, Operation], None]
) -> int:
    total = 0
    for _ in range(_MOST_PASSES):
        total += (done := len(queue.work_through(ACTOR, take, step, _AT_ONCE)))
        if not done:
            break
    return total


def _run_timer(change: Change, op: Operation) -> None:
    hooks.installed().timers[State(op.state)](change, op)
