"""An HTTP connection. A full client would take a good share of the cores under test."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from typing import Any

import httptools

from benchmarks.work import BenchmarkFailure


class _Response:
    body = b""
    complete = False

    def on_body(self, part: bytes) -> None:
        self.body += part

    def on_message_complete(self) -> None:
        self.complete = True


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def renew(self) -> None:
        """Goes on as a client does that keeps no connection."""
        address = self._writer.get_extra_info("peername")
        self.close()
        self._reader, self._writer = await asyncio.open_connection(*address)

    def close(self) -> None:
        self._writer.close()

    async def post(self, path: str, content: Any, headers: Mapping[str, str] | None = None) -> Any:
        body = json.dumps(content).encode()
        extra = "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
        head = (
            f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n{extra}\r\n"
        )
        self._writer.write(head.encode() + body)
        response = _Response()
        parser = httptools.HttpResponseParser(response)
        while not response.complete:
            if not (data := await self._reader.read(65536)):
                raise BenchmarkFailure(f"POST {path}: the connection closed before the answer")
            parser.feed_data(data)
        if (status := parser.get_status_code()) >= 300:
            raise BenchmarkFailure(f"POST {path}: {status} {response.body[:300]!r}")
        return json.loads(response.body)


@asynccontextmanager
async def connect(port: int) -> AsyncIterator[Connection]:
    with closing(Connection(*await asyncio.open_connection("127.0.0.1", port))) as connection:
        yield connection
