"""Who may do what with a tool. Being a superuser counts for nothing here."""

from django.db.models import QuerySet
from django.utils import timezone

from contracts.models import Tool
from foundation.errors import FORBIDDEN, Refusal
from foundation.rows import fetch
from tenants import permissions
from tenants.authentication import KEY_IS_LIVE
from tenants.models import Principal
from tenants.roles import Action

# A condition on the tool `t`; it takes the principal's id, the action and the time.
# Subqueries instead of joins: PostgreSQL spends longer planning a join than running it.
MAY_WITH_TOOL = f"""(
    SELECT TRUE FROM tenants_principal p
    WHERE p.id = %s AND p.is_active AND p.tenant_id = t.tenant_id
      AND (SELECT TRUE FROM guardian_userobjectpermission
           WHERE user_id = p.id AND object_pk = CAST(t.id AS text)
             AND permission_id = (SELECT id FROM auth_permission WHERE codename = %s))
      AND (p.kind = 'person' OR (SELECT TRUE FROM tenants_apikey k
                                 WHERE k.principal_id = p.id AND {KEY_IS_LIVE} LIMIT 1))
)"""
_MAY = f"SELECT 1 FROM contracts_tool t WHERE t.id = %s AND {MAY_WITH_TOOL}"


def may(principal_id: int, action: Action, tool_id: int) -> bool:
    """Asked of the database afresh. An agent with no live key may do nothing."""
    return bool(fetch(_MAY, [tool_id, principal_id, action.value, timezone.now()]))


def require(principal: Principal, action: Action, tool_id: int) -> None:
    if not may(principal.pk, action, tool_id):
        raise Refusal(FORBIDDEN, f"You lack the permission `{action}` on this tool.")


def permitted_tools(principal: Principal, action: Action) -> QuerySet[Tool]:
    """A retired tool is not offered for calling. `may` still lets its calls replay and finish."""
    ids = permissions.tool_ids(principal, action)
    tools = Tool.objects.filter(tenant_id=principal.tenant_id, pk__in=ids)
    return tools.filter(retired_at=None) if action is Action.CALL else tools


def grant_tool(tool: Tool) -> None:
    """Gives a new tool to everyone whose globs cover it. Call it in the tool's transaction."""
    permissions.refresh(tool.tenant_id, tool_id=tool.pk)
