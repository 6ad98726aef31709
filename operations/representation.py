"""Operations and tools as callers see them."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from uuid import UUID

from django.db.models import QuerySet

from connectors import runner
from contracts.access import permitted_tools, require
from contracts.format import EffectKind, Guarantee
from contracts.model_form import for_models
from contracts.models import Tool
from contracts.versions import contract_of
from foundation.errors import NOT_FOUND, Refusal
from foundation.shapes import From, Shape, View
from operations import access, hooks, pauses, payloads, standing
from operations.dispatch import targets
from operations.guidance import PROMISES, guidance_for
from operations.models import Gate, Operation, Standing
from operations.runners import presence
from operations.states import EffectStatus, State, Work
from operations.writer import changing
from tenants.models import Principal
from tenants.roles import Action

# A send that is this late is worth a query to say why.
_OVERDUE = timedelta(milliseconds=500)
_LEFT_TO_HOOKS = dict.fromkeys(["amendment", "approval", "case", "compensation", "workflow"])


class Reference(Shape):
    id: UUID


class ApprovalReference(Reference):
    digest: str
    status: str
    expires_at: datetime
    valid_until: datetime | None


class AmendmentShape(Shape):
    asked: dict[str, Any]
    """The changed arguments as the agent gave them. A null stands for an absent one."""
    changed_to: dict[str, Any]
    comment: str


class CaseReference(Reference):
    open: bool


class CompensationReference(Reference):
    tool: Annotated[str, From("contract.name")]
    state: State
    reason: str
    expires_at: datetime
    residual: str


class OperationShape(Shape):
    id: UUID
    tag: str
    """What the provider's object is marked with, where the contract uses `operation.tag`."""
    tool: Annotated[str, From("contract.name")]
    state: State
    reason: str
    """A stable code for why it is in this state."""
    detail: str
    effect: EffectStatus
    settled: bool
    guarantee: Annotated[Guarantee, From("contract.guarantee.value")]
    lookup_standing: Standing.Status | None
    """Only a `confirmed` lookup proves that an effect is absent."""
    guidance: Annotated[str, From(guidance_for)]
    """One sentence that tells a model what to do, and not to do, next."""
    result: Any
    """The provider's answer, with sensitive values masked."""
    parts: dict[str, Any] | None
    """Of a partial effect: what was `done` and `not_done`."""
    object_ids: Annotated[list[str], From(lambda op: op.known.object_ids)]
    amendment: AmendmentShape | None
    """Set if a person has changed the arguments. `arguments` are then the new ones."""
    approval: ApprovalReference | None
    case: CaseReference | None
    compensation: CompensationReference | None
    workflow: Reference | None
    summary: str
    arguments: dict[str, Any] | None
    intent: str
    run_id: str
    workflow_id: str
    on_behalf_of: str
    account: str
    """Whose credentials it is sent with. Empty if its contract names no account."""
    attempts: Annotated[int, From("attempt_count")]
    waiting_for: Annotated[UUID | None, From("waiting_for_id")]
    duplicate_of: Annotated[UUID | None, From("twin_id")]
    compensates: Annotated[UUID | None, From("parent_id")]
    cancel_requested: Annotated[bool, From(lambda op: op.cancelled_at is not None)]
    purged: Annotated[bool, From(lambda op: op.purged_at is not None)]
    created_at: datetime
    state_since: datetime
    not_before: datetime | None
    expires_at: datetime


class ToolShape(Shape):
    name: str
    description: str
    effect: Annotated[EffectKind, From("effect.value")]
    guarantee: Annotated[Guarantee, From("guarantee.value")]
    lookup_standing: Standing.Status | None
    """Only a `confirmed` lookup proves that an effect is absent."""
    promise: Annotated[str, From(lambda contract: PROMISES[contract.guarantee])]
    input_schema: Annotated[dict[str, Any], From("arguments")]
    model_schema: Annotated[dict[str, Any], From(lambda contract: for_models(contract.arguments))]
    """The schema in a form that model APIs accept. Calls made to it need a `conversation`."""
    version: int
    compensable: Annotated[bool, From(lambda contract: contract.compensation is not None)]


def visible_to(principal: Principal) -> QuerySet[Operation]:
    tools = permitted_tools(principal, Action.VIEW).values_list("pk", flat=True)
    own = Operation.objects.filter(access.within_pin(principal), tenant_id=principal.tenant_id)
    return own.filter(access.within_accounts(principal), tool_id__in=list(tools))


def find(principal: Principal, operation_id: UUID | str) -> Operation:
    """One that the caller may not see does not exist. Another account's is forbidden."""
    try:
        op = Operation.objects.get(pk=UUID(str(operation_id).strip()))
    except (ValueError, Operation.DoesNotExist):
        op = None
    if op and access.sees_its_kind(principal, op):
        access.require_accounts(principal, op.account)
        return op
    raise Refusal(NOT_FOUND, "There is no such operation.")


def reveal(person: Principal, op: Operation) -> payloads.Payload:
    """With its sensitive values. Each look is audited."""
    require(person, Action.REVEAL, op.tool_id)
    with changing(person.label) as change:
        change.event(change.lock(op.pk), "revealed")
    return payloads.read(op)


def read(principal: Principal, operation_id: UUID | str) -> View:
    return represent(find(principal, operation_id))


def represent(op: Operation) -> View:
    return represent_all([op])[0]


def represent_all(ops: Sequence[Operation]) -> list[View]:
    targets.name_the_waits(ops)
    statuses = standing.lookup_statuses((op.tool_id, op.version_id) for op in ops)
    views = [
        OperationShape.of(op, lookup_standing=statuses[op.version_id], **_LEFT_TO_HOOKS)
        for op in ops
    ]
    _explain_delays(ops, views)
    for describe in hooks.installed().describers:
        describe(ops, views)
    return views


def represent_tools(principal: Principal) -> list[View]:
    action = Action.CALL if principal.is_agent else Action.VIEW
    tools = permitted_tools(principal, action).filter(retired_at=None).order_by("name")
    listed = list(tools.select_related("current").defer("current__document"))
    statuses = standing.lookup_statuses((tool.pk, tool.current_id) for tool in listed)
    return [_tool_view(tool, statuses.get(tool.current_id or 0)) for tool in listed]


def _explain_delays(ops: Sequence[Operation], views: Sequence[View]) -> None:
    """A shut gate holds back its queue without touching the rows, so they cannot say why."""
    now = datetime.now(UTC)
    reasons: dict[tuple[int, str], str] = {}
    for op, view in zip(ops, views, strict=True):
        if op.work == Work.SEND and op.due_at and now - op.due_at > _OVERDUE:
            if (gate := (op.tool_id, op.account)) not in reasons:
                reasons[gate] = _why_shut(op, now)
            view["reason"] = reasons[gate] or op.reason


def _why_shut(op: Operation, now: datetime) -> str:
    if pauses.covering(op.tenant_id, op.tool_id).exists():
        return "paused"
    if op.contract.transport == runner.NAME and op.tool_id not in presence.served_tools():
        return "no_runner"
    gate = Gate.objects.filter(tool=op.tool_id, account=op.account).first() or Gate()
    if gate.open_until:
        return "circuit_open"
    return "rate_limited" if gate.slowed_until and gate.slowed_until > now else ""


def _tool_view(tool: Tool, lookup_standing: str | None) -> View:
    assert tool.current
    contract = contract_of(tool.current.pk)
    return ToolShape.of(contract, lookup_standing=lookup_standing, version=tool.current.number)
