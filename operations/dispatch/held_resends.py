"""Doubt keeps its checks and its deadline, whatever holds back a resend or a read."""

from datetime import timedelta

from django.conf import settings

from contracts.versions import contract_of
from foundation import clock
from foundation.rows import select
from operations import hooks, planning
from operations.dispatch import queue
from operations.dispatch.read_limits import NO_ROOM
from operations.evidence import follow
from operations.models import Operation
from operations.states import BEFORE_A_SEND, State, Work
from operations.transitions import Checked, Trigger, backoff, can_be_read, why_not_again
from operations.writer import SOONEST_HELD_CHECK, Change

# A check that would come later than this is not waited for at the deadline.
LONG_WAIT = timedelta(seconds=5)
_AT_ONCE = 200
_DUE = "check_at <= %s AND environment = %s ORDER BY check_at LIMIT %s"
_PAST_ITS_DEADLINE = """(state = 'outcome_unknown' AND reconcile_deadline <= %s
    OR state = 'accepted' AND pending_deadline <= %s)"""


def check_held_resends() -> int:
    """A resend may wait for a pause, an approval or a budget. It is checked where it stands."""
    if not select(Operation, _DUE, [clock.now(), settings.ONCELY_ENVIRONMENT, 1]):
        return 0
    return len(queue.work_through("system:sweep", _take_held, _check_held, _AT_ONCE))


def wait_again(change: Change, op: Operation) -> None:
    """After a check that settled nothing, a held resend goes back to its place."""
    if op.state in BEFORE_A_SEND and op.work in (Work.CHECK, "") and not op.lease_id:
        planning.advance(change, op)
        if op.work == Work.SEND:
            change.schedule(op, Work.SEND, op.state_since)


def go_on_without_reading(actor: str, head: queue.Head) -> None:
    """While a tool may not be read, deadlines still pass, and some checks need no request."""

    def take(change: Change, limit: int) -> list[Operation]:
        contract = contract_of(head.version_id)
        if contract.lookup or contract.status:
            return queue.take_due(head, change, limit, _PAST_ITS_DEADLINE, [change.now] * 2)
        return queue.take_due(head, change, limit, "version_id = %s", [head.version_id])

    queue.work_through(actor, take, _skip_the_read, _AT_ONCE)


def _take_held(change: Change, limit: int) -> list[Operation]:
    return change.lock_free(_DUE, [change.now, settings.ONCELY_ENVIRONMENT, limit])


def _check_held(change: Change, op: Operation) -> None:
    now, policy = change.now, op.contract.reconcile
    op.check_at = op.reconcile_deadline = op.reconcile_deadline or now + policy.deadline
    if bound := why_not_again(op, now) or (op.check_at <= now and "reconcile_deadline"):
        planning.stop(change, op, bound, f"Its resend was held back: {op.reason}.")
        if op.state == State.OUTCOME_UNKNOWN:
            change.schedule(op, Work.CHECK, now)
    elif can_be_read(op, op.known):
        wait = max(backoff(policy, op.check_count), SOONEST_HELD_CHECK)
        op.check_at = min(op.check_at, now + wait)
        if not op.lease_id and op.work != Work.CHECK:
            change.schedule(op, Work.CHECK, now)


def _skip_the_read(change: Change, op: Operation) -> None:
    if can_be_read(op, op.known):
        follow(change, op, Trigger(op.reason, NO_ROOM, Checked.INCONCLUSIVE), news=False)
    else:
        hooks.installed().jobs[Work.CHECK](change, op)
