"""Starting an offset."""

from datetime import datetime
from uuid import UUID

from contracts.access import may
from foundation.errors import FORBIDDEN, Refusal
from operations import fingerprints, representation, submission
from operations.evidence import escalate
from operations.models import Operation
from operations.states import OFFSETTING, WITHOUT_EFFECT, State, Work
from operations.writer import Change, changing
from recovery.compensation.drafting import draft, rule_of
from recovery.errors import NOT_COMPENSABLE
from recovery.models import Workflow
from recovery.restores import doubt_if_restored
from tenants.models import Principal
from tenants.roles import Action

REFUSED = "compensation_refused"


def compensate(principal: Principal, operation_id: UUID | str) -> Operation:
    """Compensates this operation and no other, even in a workflow. Safe to repeat."""
    found = representation.find(principal, operation_id)
    require_authority(principal, found.tool_id, found.contract.name)
    rule_of(found)
    with changing(principal.label) as change:
        op = change.lock(found.id)
        if op.state in OFFSETTING or (op.state == State.MANUAL_REVIEW and op.compensation_id):
            return op
        locked = Workflow.objects.select_for_update(no_key=True)
        workflow = locked.get(pk=op.managed_workflow_id) if op.managed_workflow_id else None
        _require_a_standing_effect(op, workflow)
        start(change, op, principal, "compensation_requested")
        if workflow and workflow.stop_reason:
            # Or its unwinding, which had stopped, would go on.
            workflow.steps.filter(operation__state=State.SUCCEEDED).update(offset_asked=True)
    return op


def why_not(op: Operation, now: datetime) -> str:
    """What `compensate` would be refused with."""
    try:
        rule_of(op)
        _require_a_standing_effect(op, Workflow.of(op))
        _require_no_doubt(op)
        draft(op, now)
    except Refusal as refusal:
        return refusal.detail
    return ""


def require_authority(principal: Principal, tool_id: int, name: str) -> None:
    if not may(principal.pk, Action.CALL if principal.is_agent else Action.OPERATE, tool_id):
        raise Refusal(FORBIDDEN, f"{principal.label} may not compensate calls of `{name}`.")


def standing(op: Operation) -> list[Operation]:
    """Its offsets that are not proven empty. Only late evidence makes that more than one."""
    if not op.compensation_id:
        return []
    return list(op.compensations.exclude(state__in=WITHOUT_EFFECT).order_by("id"))


def next_key_hash(op: Operation) -> str:
    """The key's unique constraint allows each offset one successor."""
    previous = Operation.objects.get(pk=op.compensation_id) if op.compensation_id else op
    return fingerprints.keyed(
        op.tenant_id, "offset", op.key_hash, previous.key_hash, environment=op.environment
    )


def start(change: Change, op: Operation, requester: Principal, reason: str) -> Operation:
    """The effect must be known to be applied. A Refusal leaves `change` as it was."""
    change.flush()
    _require_no_doubt(op)
    tool, request = draft(op, change.now)
    drafted = submission.draft(
        change,
        requester,
        tool,
        next_key_hash(op),
        request,
        traceparent=op.traceparent,
        parent=op,
        managed_workflow_id=op.managed_workflow_id,
        environment=op.environment,
    )
    offset = submission.admit(change, drafted)
    op.compensation_id = offset.id
    if op.state != State.COMPENSATION_PENDING:
        change.move(op, State.COMPENSATION_PENDING, reason)
    change.event(op, "compensation_started", compensation=str(offset.id))
    change.schedule(op, Work.TIMER, change.now + rule_of(op).deadline)
    return offset


def start_or_escalate(
    change: Change, op: Operation, reason: str, requester: Principal | None = None
) -> None:
    """For when nobody is there to hear a refusal."""
    try:
        offset = start(change, op, requester or op.requester, reason)
    except Refusal as refusal:
        change.event(op, REFUSED, code=refusal.code.name)
        escalate(change, op, REFUSED, refusal.detail)
    else:
        doubt_if_restored(change, offset, op)


def _require_no_doubt(op: Operation) -> None:
    if op.known.disputed:
        detail = "The provider has since disputed the effect. Ask again once that is checked."
        raise Refusal(NOT_COMPENSABLE, detail)
    if others := standing(op):
        raise Refusal(NOT_COMPENSABLE, f"Operation {others[0].id} already compensates it, or may.")


def _require_a_standing_effect(op: Operation, workflow: Workflow | None) -> None:
    if op.state in WITHOUT_EFFECT:
        raise Refusal(NOT_COMPENSABLE, "It had no effect, so there is nothing to compensate.")
    if op.state in (State.MANUAL_REVIEW, State.UNRESOLVED):
        raise Refusal(NOT_COMPENSABLE, f"It is {op.state}: only its case can compensate it.")
    if op.state != State.SUCCEEDED:
        detail = f"It is {op.state}, and nothing is compensated on a guess. Cancel it, or wait."
        raise Refusal(NOT_COMPENSABLE, detail)
    if workflow and not (workflow.is_at_rest if workflow.stop_reason else workflow.completed_at):
        how = "has not finished" if workflow.is_at_rest else "is under way"
        detail = f"It is a step of workflow {workflow.id}, which {how}. Compensate that."
        raise Refusal(NOT_COMPENSABLE, detail)
