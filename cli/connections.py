"""A client's connection. Uvicorn alone would wait for ever for headers, or for a client to read."""

import asyncio
from typing import Any, cast

from django.conf import settings
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 64 * 1024


class Connection(HttpToolsProtocol):
    _for_headers: asyncio.TimerHandle | None = None
    _for_reading: asyncio.TimerHandle | None = None
    _is_in_headers = False
    _header_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast("asyncio.Transport", _Pairing(transport)))
        self._for_headers = self._countdown()

    def data_received(self, data: bytes) -> None:
        # A piece that also ends the request before is not counted.
        self._header_bytes += len(data) * self._is_in_headers
        super().data_received(data)
        if self._is_in_headers and self._header_bytes > MAX_HEADER_BYTES:
            self.send_400_response(f"Headers may be {MAX_HEADER_BYTES:,} bytes long at most.")
        elif self.cycle is None or self.cycle.response_complete:
            self._for_headers = self._for_headers or self._countdown()

    def on_message_begin(self) -> None:
        self._is_in_headers, self._header_bytes = True, 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        _cancel(self._for_headers)
        self._is_in_headers, self._for_headers = False, None
        super().on_headers_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._for_reading = self._countdown()

    def resume_writing(self) -> None:
        _cancel(self._for_reading)
        super().resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._for_headers)
        _cancel(self._for_reading)
        super().connection_lost(exc)

    def _countdown(self) -> asyncio.TimerHandle:
        seconds = settings.ONCELY_REQUEST_TIMEOUT.total_seconds()
        return self.loop.call_later(seconds, self.transport.abort)


class _Pairing:
    """A transport that sends an answer's headers with its body, so the client is woken once."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._held: list[bytes] = []

    def write(self, data: bytes) -> None:
        self._held.append(data)
        if len(self._held) > 1:
            self._flush()
        else:
            asyncio.get_running_loop().call_soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held and not self._transport.is_closing():
            self._transport.write(b"".join(held))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
