"""`/mcp/NAME`: a server that was added whole, with its own tools and its own answers."""

import logging
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.requests import Request

from api.mcp import added_replies, digits, handlers
from api.mcp.added_replies import Result
from api.reading import preferred_wait
from api.threads import in_thread
from api.throttle import admit
from api.waiting import until_news
from connectors.mcp.format import Served
from contracts.format import Contract, EffectKind
from contracts.models import Tool
from contracts.spelling import suggestion
from contracts.versions import contract_of
from foundation.errors import NOT_FOUND, Refusal
from operations import conversations
from operations.errors import DUPLICATE_INTENT, UNKNOWN_TOOL
from operations.mcp_servers import served_as
from operations.representation import find
from tenants import permissions
from tenants.models import Principal
from tenants.roles import Action

logger = logging.getLogger(__name__)


class Offered(NamedTuple):
    contract: Contract
    served: Served
    # A retired tool is not, but a model may still come back for the result of an earlier call.
    is_listed: bool


Tools = Mapping[str, Offered]

# Inside the minute after which many clients give up on a call.
_SECONDS_FOR_A_WRITE = 50
_SECONDS_PAST_A_READS_TIMEOUT = 10


def server_for(agent: Principal, name: str) -> Server[Any]:
    """With the tools that the agent may call. Without any, it does not exist."""
    ids = permissions.tool_ids(agent, Action.CALL)
    own = Tool.objects.filter(tenant=agent.tenant_id, pk__in=ids, name__startswith=f"{name}.")
    rows = own.order_by("pk").values_list("current_id", "retired_at") if name.isprintable() else []
    tools = {
        served.definition["name"]: Offered(contract, served, is_listed=not retired_at)
        for version_id, retired_at in rows
        if (served := served_as(contract := contract_of(version_id))) and served.server == name
    }
    if not tools:
        raise Refusal(NOT_FOUND, "This key may call no MCP server of that name.")
    in_use = [each.served for each in tools.values() if each.is_listed]
    server: Server[Any] = Server(
        name,
        instructions=next((served.instructions for served in in_use), None) or None,
        on_list_tools=_no_tools,
        on_call_tool=_no_content,
        get_tool_input_schema=lambda _: None,
    )
    server.middleware.extend([handlers.decode_arguments, partial(_fill_in, tools)])
    return server


async def _no_tools(*_: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[])


async def _no_content(*_: object) -> types.CallToolResult:
    return types.CallToolResult(content=[])


async def _fill_in(
    tools: Tools, ctx: ServerRequestContext[Any, Any], call_next: CallNext
) -> HandlerResult:
    """The SDK checks the request and makes the envelope. It would reshape what goes inside."""
    empty: Any = await call_next(ctx)
    if ctx.method not in ("tools/list", "tools/call"):
        return empty  # type: ignore[no-any-return]
    assert ctx.request
    # Earlier versions of the protocol have only objects as structured content.
    takes_any_json = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
    if ctx.method == "tools/list":
        try:
            await in_thread(admit, ctx.request.user)
        except Refusal as refusal:
            raise MCPError(types.INTERNAL_ERROR, refusal.detail) from None
        listed = [_listed(each.served, takes_any_json) for each in tools.values() if each.is_listed]
        return {**empty, "tools": digits.marked(listed)}

    result = await _call(tools, ctx.request, ctx.params or {})
    if error := result.get("error"):
        raise MCPError(error["code"], error["message"], digits.marked(error.get("data")))
    if not (takes_any_json or isinstance(result.get("structuredContent", {}), dict)):
        del result["structuredContent"]
    if "resultType" in empty:
        meta = {**empty.get("_meta", {}), **(result.get("_meta") or {})}
        result |= {"resultType": empty["resultType"], "_meta": meta}
    return dict(digits.marked(result))


def _listed(served: Served, takes_any_json: bool) -> dict[str, Any]:
    tool = {name: part for name, part in served.definition.items() if part is not None}
    # Oncely runs no call as a task.
    if tool.get("execution", {}).get("taskSupport", "forbidden") != "forbidden":
        del tool["execution"]
    if not takes_any_json and tool.get("outputSchema", {}).get("type") != "object":
        tool.pop("outputSchema", None)
    return tool


async def _call(tools: Tools, request: Request, params: Mapping[str, Any]) -> Result:
    if (name := params["name"]) not in tools:
        detail = f"There is no tool named `{name[:200]}`{suggestion(name[:200], tools) or '.'}"
        return added_replies.refused(Refusal(UNKNOWN_TOOL, detail))
    try:
        return await _answer(tools[name].contract, request, params.get("_meta") or {})
    except Exception:
        logger.exception("An MCP call could not be answered.")
        return added_replies.unconfirmed()


async def _answer(contract: Contract, request: Request, meta: Mapping[str, Any]) -> Result:
    agent: Principal = request.user
    body = await request.body()
    try:
        taken = await in_thread(handlers.submit_call, request, body, contract.name, meta)
    except Refusal as refusal:
        if refusal.code is not DUPLICATE_INTENT or "operation_id" not in refusal.extra:
            return added_replies.refused(refusal)
        twin = refusal.extra["operation_id"]
        return await in_thread(lambda: added_replies.outcome(find(agent, twin), is_repeat=True))

    def reply() -> Result:
        op = find(agent, taken.operation.id)
        # A model that comes back after an approval, as it was told to, has repeated nothing.
        comes_back = taken.unanswered and op.settled and op.approval_id
        is_repeat = (taken.repeated or taken.replayed) and not comes_back
        result = added_replies.outcome(op, is_repeat=is_repeat)
        conversations.note_answer(taken, op)
        return result

    await until_news(taken.operation.id, _seconds_to_wait(contract, request))
    return await in_thread(reply)


def _seconds_to_wait(contract: Contract, request: Request) -> float:
    if "wait" in (prefer := request.headers.get("Prefer", "")):
        return preferred_wait(prefer)
    if contract.effect is EffectKind.READ:
        # Each read is a new one, so a model could not come back for this one's result.
        return contract.timeout.total_seconds() + _SECONDS_PAST_A_READS_TIMEOUT
    return _SECONDS_FOR_A_WRITE
