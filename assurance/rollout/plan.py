"""What applying contracts would do. Nothing here writes or locks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast
from uuid import UUID

from django.db.models import QuerySet

from approvals import guard, preconditions, terms
from approvals.models import Approval
from contracts import versions
from contracts.arguments import prepare
from contracts.changes import Difference, differences, make_the_same_call
from contracts.format import Contract
from contracts.models import Tool
from contracts.settings import require_within_reach
from foundation.errors import Refusal
from operations import payloads, rendering
from operations.models import Operation
from operations.states import BEFORE_A_SEND
from tenants.models import Tenant


@dataclass(frozen=True)
class Voided:
    approval_id: UUID
    summary: str
    why: str


@dataclass(frozen=True)
class ToolPlan:
    contract: Contract
    # None for a new tool.
    tool: Tool | None
    makes_a_version: bool
    differences: list[Difference]
    # Live approvals that a new version could void, and those of them that it would.
    waiting: int = 0
    voided: Sequence[Voided] = ()

    @property
    def weakenings(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.risk]


def plan(
    tenant: Tenant, contracts: Sequence[Contract], *, can_unseal: bool, retiring: Sequence[Tool]
) -> list[ToolPlan]:
    """Without the master secret approvals are only counted, since their terms are sealed."""
    for contract in contracts:
        require_within_reach(contract, tenant.name)
    stored = Tool.objects.filter(tenant=tenant).select_related("current").defer("current__document")
    tools = {tool.name: tool for tool in stored}
    gone = [versions.contract_of(tool.current_id) for tool in retiring if tool.current_id]
    return [_plan_one(tools.get(new.name), new, gone, can_unseal) for new in contracts]


def _plan_one(tool: Tool | None, new: Contract, gone: list[Contract], can_unseal: bool) -> ToolPlan:
    if tool is None or tool.current is None:
        # A new name must not hide a weakening.
        earlier = [differences(old, new) for old in gone if make_the_same_call(old, new)]
        return ToolPlan(new, None, True, min(earlier, key=len, default=[]))
    if tool.current.digest == versions.digest_of(new):
        return ToolPlan(new, tool, False, [])
    found = differences(versions.contract_of(tool.current.pk), new)
    # A call that was sent once keeps its version, and so its approval.
    waiting = Approval.objects.filter(
        tenant=tool.tenant_id,
        status__in=[Approval.Status.PENDING, Approval.Status.APPROVED],
        tool=tool,
        operation__state__in=sorted(BEFORE_A_SEND),
        operation__attempt_count=0,
    )
    voided = list(_voided(waiting, new)) if can_unseal else []
    return ToolPlan(new, tool, True, found, waiting.count(), voided)


def _voided(waiting: QuerySet[Approval], new: Contract) -> Iterator[Voided]:
    for approval in waiting.select_related("operation").order_by("pk").iterator():
        if why := _why_void(approval, approval.operation, new):
            yield Voided(approval.id, approval.operation.summary, why)


def _why_void(approval: Approval, op: Operation, new: Contract) -> str:
    """By the steps that a worker would take."""
    trial = cast(Operation, _Trial(op, new))
    try:
        rendering.bind(trial, prepare(new, payloads.read(op).arguments))
    except Refusal as refusal:
        return f"The call is cancelled: {refusal.detail}"
    # This host's variables may not be the workers'. The connection is compared as written.
    trial.destination = op.destination
    present = terms.terms_of(trial, guard.needed_of(trial, approval))
    if not terms.covers(approval, trial, present):
        return f"{terms.what_changed(terms.stored(approval), present)} It is asked for again."
    was, now = (it and it.version for it in map(preconditions.of, (op, trial)))
    return "The target's version is read differently. It is asked for again." * (was != now)


class _Trial:
    """An operation under a contract that is not stored. What is set on it stays on it."""

    def __init__(self, op: Operation, contract: Contract) -> None:
        self._op, self.contract = op, contract

    def __getattr__(self, name: str) -> Any:
        return getattr(self._op, name)
