"""One session with a server, from its start to its end."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any, Self

import anyio
import httpx2
from mcp import Client, MCPError, types

from connectors.handover import root_cause
from connectors.mcp import http, messages, omissions
from connectors.mcp.format import McpServer
from connectors.mcp.stdio import Program
from connectors.transport import NothingWritten

_HAS_NO_HANDSHAKE = (types.UNSUPPORTED_PROTOCOL_VERSION, types.METHOD_NOT_FOUND)
_TURNED_AWAY = (401, 403, 429)
_SECONDS_TO_TAKE_LEAVE = 2


@dataclass(frozen=True)
class Resolved:
    """A connection with the values of its settings, and so with credentials."""

    command: list[str] = field(repr=False)
    env: dict[str, str] = field(repr=False)
    cwd: str = field(repr=False)
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def of(cls, server: McpServer) -> Self:
        return cls(
            [word.resolve() for word in server.command],
            {name: setting.resolve() for name, setting in server.env.items()},
            server.cwd.resolve(),
            server.url.resolve(),
            {name: setting.resolve() for name, setting in server.headers.items()},
        )


class TurnedAway(Exception):
    """An HTTP status that says that the request was not acted on."""

    def __init__(self, answer: httpx2.Response) -> None:
        super().__init__(f"{answer.status_code} {answer.reason_phrase}")
        self.answer = answer

    @classmethod
    def among(cls, answers: Sequence[httpx2.Response]) -> Self | None:
        return next((cls(each) for each in answers if each.status_code in _TURNED_AWAY), None)


class Session:
    """It starts at once. Use it only in the event loop that made it."""

    def __init__(self, resolved: Resolved) -> None:
        self.resolved = resolved
        self.is_over = False
        self._client: Client | None = None
        self._failure: Exception = NothingWritten("The MCP server's session has ended.")
        self._has_started, self._ending = asyncio.Event(), asyncio.Event()
        self._scope = anyio.CancelScope()
        self.life = asyncio.create_task(self._live())

    @property
    def is_up(self) -> bool:
        return self._client is not None and not self.is_over

    async def client(self) -> Client:
        await self._has_started.wait()
        if self._client is None or self.is_over:
            raise self._failure
        return self._client

    async def tools(self) -> list[types.Tool]:
        client = await self.client()
        with http.answers() as answers:
            try:
                page = await client.session.list_tools()
                tools = page.tools
                while cursor := page.next_cursor:
                    params = types.PaginatedRequestParams(cursor=cursor)
                    tools += (page := await client.session.list_tools(params=params)).tools
            except MCPError as error:
                # Servers differ in how they say that they have forgotten a session.
                self.is_over |= any(each.status_code in (400, 404) for each in answers)
                raise TurnedAway.among(answers) or error from None
        return tools

    def end(self) -> None:
        self.is_over = True
        self._ending.set()
        patience = _SECONDS_TO_TAKE_LEAVE if self._client else 0
        self._scope.deadline = min(self._scope.deadline, self.life.get_loop().time() + patience)

    async def _live(self) -> None:
        try:
            with self._scope:
                # With a handshake where the server has one, since only that gives a session.
                if await self._connect("legacy") in _HAS_NO_HANDSHAKE:
                    await self._connect("auto")
        finally:
            self.is_over = True
            self._has_started.set()

    async def _connect(self, mode: str) -> int | None:
        """Returns when the session is over, with the code of any error at its start."""
        resolved, program, cause = self.resolved, None, None
        with http.answers() as answers:
            try:
                async with AsyncExitStack() as stack:
                    if resolved.url:
                        streams = http.streams(resolved.url, resolved.headers)
                    else:
                        program = Program(resolved.command, resolved.env, resolved.cwd)
                        streams = program.streams(on_exit=self._on_exit)
                    client = Client(
                        streams,
                        mode=mode,
                        validate_tool_results=False,
                        cache=None,
                        middleware=[omissions.fill_in],
                    )
                    self._client = await stack.enter_async_context(client)
                    self._has_started.set()
                    await self._ending.wait()
            except Exception as error:
                cause = None if self._client else root_cause(error)
            finally:
                if program:
                    with anyio.CancelScope(shield=True):
                        await anyio.to_thread.run_sync(program.stop)
        if cause:
            words = await anyio.to_thread.run_sync(program.last_words) if program else ""
            reason = words or cause
            what = "cannot be reached" if resolved.url else "did not start"
            failure = NothingWritten(f"The MCP server {what}: {reason}")
            self._failure = TurnedAway.among(answers) or failure
        return cause.code if isinstance(cause, MCPError) else None

    def _on_exit(self) -> None:
        if self._client:
            self.is_over = True
            # Its last answers are still on their way to those who asked.
            asyncio.get_running_loop().call_later(_SECONDS_TO_TAKE_LEAVE, self.end)


def definition_of(tool: types.Tool) -> dict[str, Any]:
    dumped = tool.model_dump(by_alias=True, mode="json", exclude_unset=True)
    definition: dict[str, Any] = messages.restored(dumped)
    return definition
