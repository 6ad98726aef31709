"""The guard that asks for approval, and holds every send to what was approved."""

from collections.abc import Sequence
from contextlib import suppress

from django.conf import settings

from approvals import preconditions, terms
from approvals.eligibility import standing_approvers
from approvals.messages import announce_approval
from approvals.models import Approval
from approvals.observing.waivers import waives_approval
from connectors import calls
from contracts.approval_policy import Requirement, policy_of, requirement
from contracts.format.environment import NotConfigured
from foundation.ids import new_id
from foundation.rows import select
from operations import credentials, payloads, planning
from operations.models import Operation
from operations.states import State
from operations.verdicts import Ask, Stop, Verdict
from operations.writer import Change, Moved, changing

Status = Approval.Status

REASONS_FOR_ASKING_AGAIN: dict[str, str] = {
    Status.EXPIRED: "approval_lapsed",
    Status.REVOKED: "approval_revoked",
    Status.VOID: "approval_void",
}

# Naming the tenants is only there to match the index `approval_by_status`.
_DECIDED_OFTEN_ENOUGH = """tenant_id IN (SELECT id FROM tenants_tenant)
    AND status = 'pending' AND needed > 1
    AND needed <= (SELECT COUNT(*) FROM approvals_decision
        WHERE approval_id = approvals_approval.id)
    AND %s = (SELECT environment FROM operations_operation
        WHERE id = approvals_approval.operation_id)"""


def is_approved(change: Change, op: Operation) -> Verdict | None:
    """Asked at planning, and again in the transaction that commits each attempt."""
    if op.approval_id is None:
        needed = _required(op)
        if needed is None or waives_approval(change, op, needed):
            return None
        return _ask(change, op, needed, None)

    approval = latest(change, op)
    needed = needed_of(op, approval)
    if approval.is_pending and change.now >= approval.expires_at:
        end(change, op, approval, Status.EXPIRED, "Nobody decided in time.")
        return Stop("approval_expired", approval.ending)
    if approval.is_pending:
        grant_if_enough(approval, op)
    if approval.is_live:
        _end_if_stale(change, op, approval, needed)
    if approval.status == Status.APPROVED:
        return None
    if approval.is_pending:
        return Ask(op.reason, approval.expires_at, op.detail)
    return _ask(change, op, needed, approval)


def needed_of(op: Operation, approval: Approval) -> Requirement:
    """Once a person was asked, no later contract lets the call go without one."""
    why = "A person changed this call." if op.amended_fingerprint else approval.why
    return _required(op) or Requirement(approval.needed, tuple(approval.groups), why)


def _required(op: Operation) -> Requirement | None:
    return requirement(op.contract, payloads.scope_of(op), is_twin=op.twin_id is not None)


def grant_if_enough(approval: Approval, op: Operation) -> None:
    if len(standing_approvers(approval, op)) >= approval.needed:
        approval.status = Status.APPROVED.value
        last = approval.decisions.latest("at")
        approval.valid_until = last.at + policy_of(op.contract).valid_for
        approval.save(update_fields=["status", "valid_until"])


def grant_those_with_enough() -> int:
    """An approver who regains the right to approve completes a count, and presses nothing."""
    granted = 0
    for approval in select(Approval, _DECIDED_OFTEN_ENOUGH, [settings.ONCELY_ENVIRONMENT]):
        if len(standing_approvers(approval, approval.operation)) >= approval.needed:
            with changing("system:sweep") as change:
                for op in change.lock_free("id = %s", [approval.operation_id]):
                    planning.advance(change, op)
                    granted += 1
    return granted


def latest(change: Change, op: Operation) -> Approval:
    change.flush()
    return Approval.objects.get(pk=str(op.approval_id))


def end(change: Change, op: Operation, approval: Approval, status: Status, ending: str) -> None:
    approval.status, approval.ending = status.value, ending
    approval.save(update_fields=["status", "ending"])
    change.event(op, "approval_ended", approval=str(approval.id), status=status.value)


def withdraw_unneeded(change: Change, moves: Sequence[Moved]) -> None:
    """An operation that was cancelled, or settled by late evidence, leaves the inbox."""
    for move in moves:
        op = move.operation
        left = move.source == State.AWAITING_APPROVAL and move.target != State.READY
        if left and op.approval_id and (approval := latest(change, op)).is_pending:
            if move.reason == "expired":
                end(change, op, approval, Status.EXPIRED, "Nobody decided in time.")
            else:
                why = move.reason.replace("_", " ")
                end(change, op, approval, Status.WITHDRAWN, f"It is no longer needed: {why}.")


def _end_if_stale(change: Change, op: Operation, approval: Approval, needed: Requirement) -> None:
    present = terms.terms_of(op, needed)
    if not terms.covers(approval, op, present):
        end(change, op, approval, Status.VOID, terms.what_changed(terms.stored(approval), present))
    elif approval.valid_until is None:
        return
    elif change.now >= approval.valid_until:
        end(change, op, approval, Status.EXPIRED, "The approval ran out before the call was sent.")
    elif len(standing_approvers(approval, op)) < approval.needed:
        end(change, op, approval, Status.VOID, "An approver has lost the right to approve this.")


def _ask(change: Change, op: Operation, needed: Requirement, earlier: Approval | None) -> Verdict:
    if op.account and not op.attempt_count:
        # A submission reads no account's values, and the worker's destination may rest on them.
        with suppress(NotConfigured):
            op.destination = calls.destination(credentials.contract_for(op, change))
    reading = preconditions.reading_of(op)
    if not op.destination or (reading is None and preconditions.of(op)):
        return preconditions.probe(change)

    decide_by = change.now + policy_of(op.contract).decide_within
    approval = Approval(
        id=new_id(),
        operation_id=op.id,
        tenant_id=op.tenant_id,
        tool_id=op.tool_id,
        needed=needed.approvers,
        groups=list(needed.groups),
        why=needed.why,
        requested_at=change.now,
        expires_at=min(decide_by, op.expires_at, op.retry_deadline or decide_by),
    )
    present = terms.terms_of(op, needed)
    approval.digest = terms.digest_of(approval, op, present)
    approval.sealed = terms.seal(present, reading.shown if reading else None)
    change.add(approval)
    op.approval_id = approval.id
    change.event(
        op,
        "approval_requested",
        approval=str(approval.id),
        digest=approval.digest,
        approvers=approval.needed,
        groups=approval.groups,
    )
    announce_approval(change, op, approval)
    if earlier is None:
        # The agent is not told the rule, which would show it how to stay just below.
        return Ask("approval_required", approval.expires_at)
    reason = REASONS_FOR_ASKING_AGAIN.get(earlier.status, "approval_required")
    return Ask(reason, approval.expires_at, earlier.ending)
