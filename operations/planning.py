"""An operation before it is sent: waiting, being let through, being stopped."""

from collections.abc import Iterable
from uuid import UUID

from django.conf import settings

from contracts.access import may
from foundation.errors import FORBIDDEN, Refusal
from operations import hooks
from operations.eras import all_attempts_are_on_record
from operations.evidence import escalate, follow
from operations.models import Operation
from operations.states import BEFORE_A_SEND, CLOSED, OFFSETTING, EffectStatus, State, Work
from operations.transitions import Trigger
from operations.verdicts import Ask, Guard, Hold, Stop, Verdict
from operations.writer import Change, changing
from tenants.models import Principal
from tenants.roles import Action

CANCELLED = "cancelled"


def advance(change: Change, op: Operation) -> None:
    """Asks the planning guards again. Does nothing unless the operation awaits a send."""
    if op.state not in BEFORE_A_SEND:
        return
    if not passes(change, op, [_is_not_stopped, *hooks.installed().planning_guards]):
        return
    if op.state != State.READY:
        reason = "approved" if op.state == State.AWAITING_APPROVAL else "planned"
        change.move(op, State.READY, reason, work=Work.SEND, due_at=change.now)
    elif op.work != Work.SEND:
        change.schedule(op, Work.SEND, change.now)


def passes(change: Change, op: Operation, guards: Iterable[Guard]) -> bool:
    """Carries out the first verdict, if there is one."""
    for guard in guards:
        if verdict := guard(change, op):
            obey(change, op, verdict)
            return False
    return True


def obey(change: Change, op: Operation, verdict: Verdict) -> None:
    if isinstance(verdict, Stop):
        stop(change, op, verdict.reason, verdict.detail)
        return
    until = min(verdict.until, op.expires_at)
    if isinstance(verdict, Ask) and op.state != State.AWAITING_APPROVAL:
        change.move(op, State.AWAITING_APPROVAL, verdict.reason)
    elif op.reason != verdict.reason:
        change.event(op, "held", reason=verdict.reason)
    op.reason, op.detail = verdict.reason, verdict.detail
    hold = verdict if isinstance(verdict, Hold) else Hold(verdict.reason, until)
    if hold.work != Work.TIMER:
        until = min(until, op.retry_deadline or until)
    op.waiting_for_id = hold.waiting_for
    # A step that is taken at once, such as reading the target, costs no place in line.
    if hold.line or until > change.now:
        op.line = hold.line
    change.schedule(op, hold.work, until)


def stop(change: Change, op: Operation, reason: str, detail: str = "") -> None:
    """Forbids any further send. It reports "no effect" only where that is established."""
    op.stop_reason, op.resend_granted = reason, False
    if op.state not in BEFORE_A_SEND:
        return
    if op.effect == EffectStatus.NONE and not change.cached(all_attempts_are_on_record):
        # A worker may remember sending it. Its timer runs once they have all looked.
        obey(change, op, Hold(reason, change.now + settings.ONCELY_SWEEP_INTERVAL, detail))
    elif not op.attempt_count:
        change.move(op, State.CANCELLED_BEFORE_DISPATCH, reason, detail=detail)
    elif op.known.effect in (EffectStatus.APPLIED, EffectStatus.PARTIAL):
        escalate(change, op, reason, detail)
    else:
        follow(change, op, Trigger(reason, detail), news=True)


def cancel(change: Change, op: Operation) -> None:
    """Safe to repeat. A call that may have arrived is still reconciled, and the truth reported."""
    if op.cancelled_at or op.state in CLOSED | OFFSETTING:
        return
    op.cancelled_at = change.now
    change.event(op, "cancel_requested")
    stop(change, op, CANCELLED)


def cancel_operation(actor: str, operation_id: UUID) -> Operation:
    with changing(actor) as change:
        op = change.lock(operation_id)
        cancel(change, op)
    return op


def cancel_as(principal: Principal, op: Operation) -> Operation:
    """An agent that may call the tool may cancel, and so may an operator."""
    action = Action.CALL if principal.is_agent else Action.OPERATE
    if not may(principal.pk, action, op.tool_id):
        raise Refusal(FORBIDDEN, f"{principal.label} may not cancel `{op.contract.name}`.")
    return cancel_operation(principal.label, op.id)


def _is_not_stopped(_change: Change, op: Operation) -> Verdict | None:
    return Stop(op.stop_reason, op.detail) if op.stop_reason else None


def is_in_its_time(change: Change, op: Operation) -> Verdict | None:
    if change.now >= op.expires_at:
        return Stop("expired")
    if op.not_before and change.now < op.not_before:
        return Hold("not_before", op.not_before)
    return None
