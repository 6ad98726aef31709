"""Stateless streamable HTTP, behind the agent's key."""

import logging
from typing import Any

from django.conf import settings
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from api.mcp import added, digits, handlers
from api.threads import in_thread
from foundation.database import TRANSIENT
from foundation.errors import FORBIDDEN, UNAUTHENTICATED, UNAVAILABLE, Refusal
from tenants.authentication import authenticate_key, bearer_key
from tenants.models import Principal

# The SDK announces each manager's start and end, and here there is one for every request.
logging.getLogger("mcp.server").setLevel(logging.WARNING)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        agent, server = await in_thread(_opened, Request(scope))
    except Refusal as refusal:
        await _problem(refusal)(scope, receive, send)
        return
    # A manager runs inside a task group, and nothing that it holds outlives a stateless request.
    manager = StreamableHTTPSessionManager(
        server,
        stateless=True,
        json_response=True,
        json_cancel_on_disconnect=True,
        max_request_body_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        security_settings=TransportSecuritySettings(
            validate_host=False, allowed_origins=list(settings.CSRF_TRUSTED_ORIGINS)
        ),
    )
    async with manager.run():
        await manager.handle_request({**scope, "user": agent}, receive, digits.unmarking(send))


def _opened(request: Request) -> tuple[Principal, Server[Any]]:
    name = request.scope["path"].removeprefix("/mcp").strip("/")
    try:
        agent = _agent_of(request)
        return agent, added.server_for(agent, name) if name else handlers.server
    except TRANSIENT:
        raise Refusal(UNAVAILABLE, f"{UNAVAILABLE.title}.") from None


def _agent_of(request: Request) -> Principal:
    key = bearer_key(request.headers.get("Authorization", ""))
    principal = authenticate_key(key) if key else None
    if principal is None:
        raise Refusal(UNAUTHENTICATED, "Send an agent's key as `Authorization: Bearer KEY`.")
    if not principal.is_agent:
        raise Refusal(FORBIDDEN, "MCP takes an agent's key, not a person's token.")
    return principal


def _problem(refusal: Refusal) -> JSONResponse:
    headers = {"WWW-Authenticate": "Bearer"} if refusal.code is UNAUTHENTICATED else {}
    return JSONResponse(
        refusal.as_problem(), refusal.code.status, headers, "application/problem+json"
    )
