"""A server at a URL."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from connectors.mcp import messages
from connectors.transport import MAX_ANSWER_BYTES

# A call follows a listing at once. On a connection that was idle for longer, it could be lost.
_IDLE_SECONDS = 1
_answers: ContextVar[list[httpx2.Response]] = ContextVar("answers")


@contextmanager
def answers() -> Iterator[list[httpx2.Response]]:
    """To the POSTs that this task causes. The SDK reports every HTTP error alike."""
    token = _answers.set(noted := list[httpx2.Response]())
    try:
        yield noted
    finally:
        _answers.reset(token)


@asynccontextmanager
async def streams(url: str, headers: Mapping[str, str]) -> AsyncIterator[Any]:
    limits = httpx2.Limits(keepalive_expiry=_IDLE_SECONDS)
    async with (
        _Client(headers=headers, timeout=None, max_redirects=0, limits=limits) as client,
        streamable_http_client(
            url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
        ) as both,
    ):
        yield both


class _Client(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.content != (content := messages.outgoing(request.content)):
            headers = _without_length(request.headers)
            request = httpx2.Request(request.method, request.url, headers=headers, content=content)
        answer = await super().send(request, **options)
        if request.method == "POST":
            _answers.get([]).append(answer)
        if answer.is_closed or answer.is_redirect:
            return answer
        headers = _without_length(answer.headers)
        return httpx2.Response(
            answer.status_code, headers=headers, stream=_Body(answer), request=request
        )


class _Body(httpx2.AsyncByteStream):
    """A JSON body whole, or a stream of events line by line."""

    def __init__(self, answer: httpx2.Response) -> None:
        self._answer = answer

    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_stream = "text/event-stream" in self._answer.headers.get("content-type", "").lower()
        held, size = bytearray(), 0
        async for chunk in self._answer.aiter_bytes():
            held += chunk
            if (size := size + len(chunk)) > MAX_ANSWER_BYTES:
                yield (b"data: %s\n\n" if is_stream else b"%s") % messages.too_large()
                return
            if is_stream and b"\n" in chunk:
                lines, newline, held = held.rpartition(b"\n")
                yield messages.incoming(bytes(lines + newline))
        yield messages.incoming(bytes(held))

    async def aclose(self) -> None:
        await self._answer.aclose()


def _without_length(headers: httpx2.Headers) -> list[tuple[str, str]]:
    outdated = ("content-length", "content-encoding")
    return [(name, value) for name, value in headers.multi_items() if name not in outdated]
