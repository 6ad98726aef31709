"""Listing and calling tools."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from uuid import UUID

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from starlette.requests import Request

from api.mcp import catalogue, digits, replies
from api.reading import preferred_wait
from api.threads import in_thread
from api.throttle import admit
from api.waiting import until_news
from contracts.arguments import as_object
from contracts.errors import INVALID_ARGUMENTS
from contracts.format import EffectKind
from contracts.versions import contract_of
from foundation.errors import Refusal
from operations import conversations, submission
from operations.errors import DUPLICATE_INTENT, INVALID_KEY, KEY_REQUIRED
from operations.representation import find
from operations.requests import MAX_KEY_LENGTH, Submission, checked_key, parse
from tenants.models import Principal

logger = logging.getLogger(__name__)

Context = ServerRequestContext[Any, Request]

INSTRUCTIONS = (
    "These tools run through Oncely, which stores each call, has a person approve it where "
    "needed, and finds out what happened. Follow the `guidance` in every result. A call that is "
    "held or in doubt has not failed: never repeat it under a new key, with other arguments or "
    f"through another tool. Ask `{catalogue.STATUS_TOOL.name}` about it instead."
)
# Well inside the minute after which many clients give up on a call.
DEFAULT_WAIT = "wait=20"
# Set by the host in `_meta`, so that a model cannot choose whom it acts for.
_ORIGIN = ("intent", "run_id", "workflow_id", "on_behalf_of")


async def _list_tools(context: Context, _: object) -> types.ListToolsResult:
    assert context.request
    agent = context.request.user
    try:
        await in_thread(admit, agent)
    except Refusal as refusal:
        raise MCPError(types.INTERNAL_ERROR, refusal.detail) from None
    return types.ListToolsResult(tools=await in_thread(catalogue.tools_for, agent))


async def _call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
    assert context.request
    try:
        return await _answer(context.request, call)
    except Exception:
        # The call may be stored, and a bare error would send the model off to make a new key.
        logger.exception("An MCP call could not be answered.")
        return replies.unconfirmed()


async def _answer(request: Request, call: types.CallToolRequestParams) -> types.CallToolResult:
    agent: Principal = request.user
    seconds = preferred_wait(request.headers.get("Prefer", DEFAULT_WAIT))
    asks_status = call.name == catalogue.STATUS_TOOL.name
    try:
        if asks_status:
            operation_id = await in_thread(_asked_after, agent, call.arguments or {})
        else:
            taken = await in_thread(_submit, request, await request.body(), call)
            operation_id = taken.operation.id
    except Refusal as refusal:
        return await in_thread(_explain, agent, refusal)

    # From here on the operation exists, so nothing may be reported as a refusal.
    await until_news(operation_id, seconds)
    op = await in_thread(find, agent, operation_id)
    if asks_status:
        return await in_thread(replies.status, op)
    if taken.repeated:
        return await in_thread(lambda: replies.asked_before(taken.as_refusal(), op))
    return await in_thread(lambda: replies.outcome(op, replayed=taken.replayed))


def _asked_after(agent: Principal, arguments: Mapping[str, Any]) -> UUID:
    admit(agent)
    if not arguments.get("operation_id"):
        detail = "Pass the `operation_id` that an earlier call returned."
        raise Refusal(INVALID_ARGUMENTS, detail, field="operation_id")
    return find(agent, arguments["operation_id"]).id


def submit_call(
    request: Request, body: bytes, tool: str, meta: Mapping[str, Any]
) -> conversations.Taken:
    """A call whose arguments are all the tool's own, so that it has no key."""
    admit(request.user)
    return _take(request, None, _asked(tool, digits.arguments_in(body), meta), meta)


def _submit(
    request: Request, body: bytes, call: types.CallToolRequestParams
) -> conversations.Taken:
    admit(agent := request.user)
    arguments, meta = digits.arguments_in(body), dict(call.meta or {})
    asked = _asked(catalogue.own_name(agent, call.name.strip()), {}, meta)
    contract = contract_of(submission.callable_tool(agent, asked.tool)[0].version_id)

    name = catalogue.key_argument(contract)
    key = arguments.pop(name, None)
    key = None if key in (None, "") and contract.effect is EffectKind.READ else _checked(key, name)
    return _take(request, key, asked.model_copy(update={"arguments": arguments}), meta)


def _asked(tool: str, arguments: dict[str, Any], meta: Mapping[str, Any]) -> Submission:
    origin = {field: meta.get(f"oncely/{field}") for field in _ORIGIN}
    return parse(Submission, {"tool": tool, "arguments": arguments, **origin})


def _take(
    request: Request, key: str | None, asked: Submission, meta: Mapping[str, Any]
) -> conversations.Taken:
    traceparent = str(meta.get("traceparent", request.headers.get("traceparent", "")))
    return conversations.submit(request.user, key, asked, traceparent)


def _checked(key: Any, name: str) -> str:
    """REST's complaints name a header, which a model cannot see."""
    try:
        return checked_key(key)
    except Refusal as refusal:
        complaint = {
            KEY_REQUIRED: "is required: any text that is new for each thing that you mean to do",
            INVALID_KEY: f"must be printable text of up to {MAX_KEY_LENGTH} characters",
        }[refusal.code]
        raise Refusal(refusal.code, f"`{name}` {complaint}.", field=name) from None


def _explain(agent: Principal, refusal: Refusal) -> types.CallToolResult:
    if refusal.code is DUPLICATE_INTENT and "operation_id" in refusal.extra:
        return replies.asked_before(refusal, find(agent, refusal.extra["operation_id"]))
    return replies.refused(refusal)


async def decode_arguments(
    ctx: ServerRequestContext[Any, Any], call_next: CallNext
) -> HandlerResult:
    """Some hosts pass on the JSON text that their model wrote, which the SDK would turn away."""
    params = ctx.params or {}
    if ctx.method != "tools/call" or not isinstance(params.get("arguments"), str):
        return await call_next(ctx)
    try:
        arguments = as_object(params["arguments"])
    except Refusal as refusal:
        raise MCPError(types.INVALID_PARAMS, refusal.detail) from None
    return await call_next(replace(ctx, params={**params, "arguments": arguments}))


server: Server[Any] = Server(
    "oncely",
    instructions=INSTRUCTIONS,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
    # No argument is mirrored in a header. Otherwise the SDK lists every tool on each call.
    get_tool_input_schema=lambda _: None,
)
server.middleware.append(decode_arguments)
