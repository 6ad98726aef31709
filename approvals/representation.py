"""Approvals as callers see them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from django.db.models import prefetch_related_objects

from approvals import amending, terms
from approvals.eligibility import objection
from approvals.models import Approval
from foundation.shapes import From, Shape, View
from operations import payloads
from operations.models import Operation
from operations.representation import AmendmentShape, ApprovalReference
from operations.states import State
from tenants.models import Principal

_SHOWN_WITH_IT = (
    "operation__requester",
    "operation__tool",
    "decisions__person",
    "operation__amendments__person",
)


class DecisionShape(Shape):
    person: Annotated[str, From("person.name")]
    decision: Annotated[Literal["approve", "reject", "revoke"], From("choice")]
    comment: str
    at: datetime


class AmendmentMade(Shape):
    person: Annotated[str, From("person.name")]
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    comment: str
    at: datetime


class ApprovalShape(ApprovalReference):
    operation_id: UUID
    operation_state: Annotated[State, From("operation.state")]
    tool: Annotated[str, From("operation.contract.name")]
    summary: Annotated[str, From("operation.summary")]
    arguments: Annotated[dict[str, Any] | None, From("operation.arguments")]
    requester: Annotated[str, From("operation.requester.label")]
    on_behalf_of: Annotated[str, From("operation.on_behalf_of")]
    account: Annotated[str, From("operation.account")]
    intent: Annotated[str, From("operation.intent")]
    """The requester's own words, unverified."""
    duplicate_of: Annotated[UUID | None, From("operation.twin_id")]
    why: str
    approvers_needed: Annotated[int, From("needed")]
    groups: list[str]
    decisions: Annotated[
        list[DecisionShape],
        From(lambda approval: [DecisionShape.of(each) for each in approval.decisions.all()]),
    ]
    editable: Annotated[list[str], From(lambda it: list(amending.editable(it.operation)))]
    """The arguments that `amend` may change."""
    amendments: Annotated[
        list[AmendmentMade],
        From(lambda it: [AmendmentMade.of(each) for each in it.operation.amendments.all()]),
    ]
    """The changes made to its operation, oldest first."""
    ending: str
    requested_at: datetime


class ApprovalInFull(ApprovalShape):
    request: dict[str, Any] | None
    """What will be sent, less credentials. Null if the caller may not see all of it."""
    destination: str | None
    target_version: str | None
    target_state: Any
    objection: str | None
    """Why the caller may not decide on it."""


def describe(ops: Sequence[Operation], views: Sequence[View]) -> None:
    """Fills in each operation's `approval`."""
    ids = [op.approval_id for op in ops if op.approval_id]
    approvals = Approval.objects.defer("sealed").in_bulk(ids) if ids else {}
    for op, view in zip(ops, views, strict=True):
        if op.approval_id:
            view["approval"] = ApprovalReference.of(approvals[op.approval_id])
        if op.amended_fingerprint:
            view["amendment"] = _all_in_one(op)


def _all_in_one(op: Operation) -> View:
    amendments = list(op.amendments.all())
    asked = {name: was for each in reversed(amendments) for name, was, _ in each.changes}
    changed_to = {name: now for each in amendments for name, _, now in each.changes}
    return AmendmentShape.of(amendments[-1], asked=asked, changed_to=changed_to)


def represent_all(approvals: Sequence[Approval]) -> list[View]:
    prefetch_related_objects(approvals, *_SHOWN_WITH_IT)
    return [ApprovalShape.of(approval) for approval in approvals]


def represent_for(person: Principal, approval: Approval) -> View:
    """With what will be sent. Sensitive values are whole only for someone who is to decide."""
    prefetch_related_objects([approval], *_SHOWN_WITH_IT)
    op, agreed = approval.operation, terms.stored(approval)
    why_not = objection(person, approval, op)
    is_whole = sees_whole_values(approval, why_not)
    return ApprovalInFull.of(
        approval,
        arguments=payloads.read(op).arguments if is_whole else op.arguments,
        request=agreed.get("request") if is_whole else None,
        destination=agreed.get("destination"),
        target_version=agreed.get("target_version") or None,
        target_state=agreed.get(terms.TARGET_STATE),
        objection=why_not or None,
    )


def sees_whole_values(approval: Approval, objection: str) -> bool:
    op = approval.operation
    return op.request is not None or (approval.is_pending and not objection)
