"""A provider that costs next to nothing per call, and keeps the ledger that judges every system."""

import asyncio
import json
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast
from urllib.parse import parse_qs, urlsplit

import httptools
import uvloop

from benchmarks.work import REFUSED_ACCOUNT, SLOW_SECONDS, THROTTLED_ACCOUNT, Route

Effect = dict[str, Any]

_REFUSALS = {f"Bearer {REFUSED_ACCOUNT}".encode(): 401, f"Bearer {THROTTLED_ACCOUNT}".encode(): 429}


class Ledger:
    def __init__(self) -> None:
        self.effects: Counter[str] = Counter()
        self.first_call_at: dict[str, float] = {}
        self._by_key: dict[bytes, Effect] = {}
        self._by_tag: dict[str, list[Effect]] = {}

    def apply(self, call: dict[str, Any], key: bytes | None) -> Effect:
        if key in self._by_key:
            return self._by_key[key]
        reference = call["reference"]
        self.effects[reference] += 1
        self.first_call_at.setdefault(reference, time.perf_counter())
        effect = {"id": f"{reference}-{self.effects[reference]}", "tag": call["tag"]}
        self._by_tag.setdefault(call["tag"], []).append(effect)
        if key:
            self._by_key[key] = effect
        return effect

    def tagged(self, tag: str) -> list[Effect]:
        return self._by_tag.get(tag, [])


class _Connection(asyncio.Protocol):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._parser = httptools.HttpRequestParser(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_begin(self) -> None:
        self._url = self._body = self._token = b""
        self._key: bytes | None = None

    def on_url(self, part: bytes) -> None:
        self._url += part

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"idempotency-key":
            self._key = value
        elif name.lower() == b"authorization":
            self._token = value

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        url = urlsplit(self._url.decode())
        route = Route(url.path.removeprefix("/"))
        if route is Route.SILENT:
            return
        if status := _REFUSALS.get(self._token):
            self._answer({}, status)
        elif self._parser.get_method() == b"GET":
            self._answer({"data": self._ledger.tagged(parse_qs(url.query)["tag"][0])})
        else:
            self._take_call(route, json.loads(self._body))

    def _take_call(self, route: Route, call: dict[str, Any]) -> None:
        is_first = call["reference"] not in self._ledger.effects
        effect = self._ledger.apply(call, self._key)
        if route is Route.SLOW:
            asyncio.get_running_loop().call_later(SLOW_SECONDS, self._answer, effect)
        elif route is Route.LOST and is_first:
            self._transport.abort()
        elif not (route is Route.HELD and is_first):
            self._answer(effect)

    def _answer(self, content: dict[str, Any], status: int = 200) -> None:
        body = json.dumps(content).encode()
        head = b"HTTP/1.1 %d -\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        if not self._transport.is_closing():
            self._transport.write(head % (status, len(body)) + body)


class Provider:
    def __init__(self, port: int, refusing_port: int) -> None:
        self.ledger = Ledger()
        self.url = f"http://127.0.0.1:{port}"
        self.refusing_url = f"http://127.0.0.1:{refusing_port}"


@contextmanager
def running_provider() -> Iterator[Provider]:
    """Serves from a thread, so that scenarios read the ledger at no cost."""
    with socket.create_server(("127.0.0.1", 0)) as listening, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        provider = Provider(listening.getsockname()[1], refusing.getsockname()[1])
        loop = uvloop.new_event_loop()
        server = loop.run_until_complete(
            loop.create_server(lambda: _Connection(provider.ledger), sock=listening, backlog=1024)
        )
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield provider
        finally:
            loop.call_soon_threadsafe(server.close)
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
