"""Approving, rejecting and revoking. The operation's row lock puts racing decisions in order."""

from uuid import UUID

from django.db.models import QuerySet

from approvals import guard
from approvals.eligibility import objection
from approvals.errors import ALREADY_SENT, APPROVAL_CLOSED, STALE_DIGEST
from approvals.models import Approval, Decision
from contracts.access import permitted_tools
from foundation.errors import FORBIDDEN, INVALID_REQUEST, NOT_FOUND, Refusal
from operations import payloads, planning
from operations.dispatch import guards
from operations.models import Operation
from operations.states import BEFORE_A_SEND, State
from operations.writer import Change, changing
from tenants.models import Principal
from tenants.roles import Action

MAX_COMMENT_LENGTH = 2000

Choice = Decision.Choice
Status = Approval.Status
# A send may still follow, and none is known to be under way.
REVOCABLE = BEFORE_A_SEND | {State.OUTCOME_UNKNOWN, State.RECONCILING, State.MANUAL_REVIEW}


def visible_to(person: Principal) -> QuerySet[Approval]:
    if person.is_agent:
        raise Refusal(FORBIDDEN, "Approvals are for people; an agent reads its operation instead.")
    tools = permitted_tools(person, Action.VIEW)
    return Approval.objects.filter(tenant=person.tenant_id, tool__in=tools)


def find(person: Principal, approval_id: UUID | str) -> Approval:
    approvals = visible_to(person)
    try:
        return approvals.get(pk=UUID(str(approval_id).strip()))
    except (ValueError, Approval.DoesNotExist):
        raise Refusal(NOT_FOUND, "There is no such approval.") from None


def decide(
    person: Principal, approval_id: UUID | str, choice: Choice, digest: str, comment: str = ""
) -> Approval:
    """`digest` is the one that the person saw. Repeating a decision that stands changes nothing."""
    check_comment(comment)
    approval = find(person, approval_id)
    with changing(person.label) as change:
        op = change.lock(approval.operation_id)
        if why_not := objection(person, approval, op, to_approve=choice == Choice.APPROVE):
            raise Refusal(FORBIDDEN, why_not)
        # Whatever has overtaken the approval is committed, even if the decision is refused.
        _bring_up_to_date(change, op, choice)
        approval.refresh_from_db()
        if digest == approval.digest and _still_stands(person, approval, choice):
            return approval
        refusal = _refusal(change, op, approval, choice, digest)
        if refusal is None:
            _record(change, op, approval, person, choice, payloads.masked(op, comment.strip()))
    if refusal:
        raise refusal
    return approval


def check_comment(comment: str) -> None:
    if len(comment) > MAX_COMMENT_LENGTH:
        detail = f"`comment` is longer than {MAX_COMMENT_LENGTH} characters."
        raise Refusal(INVALID_REQUEST, detail, field="comment")


def _bring_up_to_date(change: Change, op: Operation, choice: Choice) -> None:
    """Nobody approves a request that a new contract has replaced. A "no" need not wait for that."""
    if op.state != State.AWAITING_APPROVAL:
        return
    if choice != Choice.APPROVE or planning.passes(change, op, [guards.follows_its_contract]):
        planning.advance(change, op)


def _still_stands(person: Principal, approval: Approval, choice: Choice) -> bool:
    made = approval.decisions.filter(person=person, choice=choice).exists()
    return made and (approval.is_live or choice != Choice.APPROVE)


def staleness(op: Operation, approval: Approval, digest: str) -> Refusal | None:
    if op.approval_id != approval.id:
        detail = f"{approval.ending} A new approval has taken this one's place; review that."
        return Refusal(STALE_DIGEST, detail, approval_id=str(op.approval_id))
    if digest != approval.digest:
        detail = "This digest is not that of the request as it stands. Read the approval again."
        return Refusal(STALE_DIGEST, detail, field="digest")
    return None


def _refusal(
    change: Change, op: Operation, approval: Approval, choice: Choice, digest: str
) -> Refusal | None:
    if stale := staleness(op, approval, digest):
        return stale
    if not approval.is_live:
        return Refusal(APPROVAL_CLOSED, f"This approval has ended. {approval.ending}")
    if choice == Choice.REVOKE:
        return _refusal_to_revoke(op, approval)
    if not approval.is_pending:
        return Refusal(APPROVAL_CLOSED, "This is already approved. Until sent, it can be revoked.")
    if change.now >= approval.expires_at:
        return Refusal(APPROVAL_CLOSED, "The time to decide has run out.")
    return None


def _refusal_to_revoke(op: Operation, approval: Approval) -> Refusal | None:
    if not approval.decisions.exists():
        return Refusal(APPROVAL_CLOSED, "Nobody has approved this yet; reject it instead.")
    if op.state in REVOCABLE:
        return None
    if op.attempt_count:
        return Refusal(ALREADY_SENT, f"The call was already sent, and is now {op.state}.")
    return Refusal(APPROVAL_CLOSED, "The operation was stopped, and will never be sent.")


def _record(
    change: Change,
    op: Operation,
    approval: Approval,
    person: Principal,
    choice: Choice,
    comment: str,
) -> None:
    approval.decisions.create(person=person, choice=choice, comment=comment, at=change.now)
    change.event(
        op,
        "approval_decided",
        approval=str(approval.id),
        digest=approval.digest,
        decision=choice.value,
    )
    ending = f"{choice.label.capitalize()} by {person.name}{f': {comment}' if comment else '.'}"
    if choice == Choice.REJECT:
        guard.end(change, op, approval, Status.REJECTED, ending)
        planning.stop(change, op, "rejected", ending)
        return
    if choice == Choice.REVOKE:
        guard.end(change, op, approval, Status.REVOKED, ending)
    else:
        guard.grant_if_enough(approval, op)
    planning.advance(change, op)
