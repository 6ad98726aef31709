from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from contracts.access import permitted_tools
from foundation.errors import NOT_FOUND, Refusal
from operations.access import require_accounts, within_accounts, within_pin
from recovery.models import Step, Workflow
from tenants.models import Principal
from tenants.roles import Action


def visible_to(principal: Principal) -> QuerySet[Workflow]:
    """Those of which the principal may see every step."""
    rows = _whatever_the_account(principal)
    if not (own := within_accounts(principal)):
        return rows
    return rows.exclude(Exists(Step.objects.filter(~own, workflow=OuterRef("pk"))))


def require_its_accounts(principal: Principal, workflow: Workflow) -> None:
    if within_accounts(principal):
        require_accounts(principal, *workflow.steps.values_list("account", flat=True))


def _whatever_the_account(principal: Principal) -> QuerySet[Workflow]:
    tools = permitted_tools(principal, Action.VIEW).values_list("pk", flat=True)
    steps = Step.objects.filter(workflow=OuterRef("pk"))
    hidden = steps.exclude(tool_id__in=list(tools))
    rows = Workflow.objects.filter(~Exists(hidden), tenant_id=principal.tenant_id)
    pin = within_pin(principal, "operation__")
    return rows.filter(Exists(steps.filter(pin))) if pin else rows


def find(principal: Principal, workflow_id: UUID | str) -> Workflow:
    try:
        workflow = _whatever_the_account(principal).get(pk=UUID(str(workflow_id).strip()))
    except (ValueError, Workflow.DoesNotExist):
        raise Refusal(NOT_FOUND, "There is no such workflow.") from None
    require_its_accounts(principal, workflow)
    return workflow
