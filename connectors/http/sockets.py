"""A network backend for httpx: it knows whether a byte was written, and keeps one deadline."""

import select
import socket
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from httpcore2 import NetworkBackend, NetworkStream

from connectors.transport import MAX_ANSWER_BYTES, Exchange

ADDRESS_SECONDS = 10
_LONGEST_POLL = 2**31 - 1
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_addresses: dict[tuple[str, int], tuple[float, Future[Any]]] = {}


@dataclass
class Progress:
    terms: Exchange
    is_tls: bool
    admits: Callable[[str], bool] | None
    has_written: bool = False
    received: int = 0

    def seconds(self) -> float:
        if not (seconds := self.terms.seconds_left()):
            raise TimeoutError
        return seconds


current: ContextVar[Progress] = ContextVar("progress")


class Stream(NetworkStream):
    """Each system call hands the interpreter to another thread, so it makes few."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._unsent = connection, b""

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        """A request's head and body leave together, when its answer is asked for."""
        self._unsent += buffer

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        progress = current.get()
        # What a server said as it closed is still worth reading.
        with suppress(ConnectionError, ssl.SSLError):
            self._send(progress)
        if progress.received > 2 * MAX_ANSWER_BYTES:
            raise ConnectionError("the answer does not end")
        if progress.received and hasattr(socket, "TCP_QUICKACK"):
            # Else a server that writes its head and body apart waits 40 ms for our acknowledgment.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        # A process that was frozen wakes past its deadline, with the answer already here.
        while (isinstance(self._socket, ssl.SSLSocket) and self._socket.pending()) or self._waits(
            select.POLLIN, progress
        ):
            with suppress(*_WOULD_BLOCK):
                data = self._socket.recv(max_bytes)
                progress.received += len(data)
                return data
        raise TimeoutError

    def _send(self, progress: Progress) -> None:
        rest, self._unsent = memoryview(self._unsent), b""
        while rest:
            progress.seconds()
            # What is written before the handshake only asks a proxy for a tunnel.
            if not progress.has_written and progress.is_tls == hasattr(self._socket, "cipher"):
                progress.terms.require_in_time()
                progress.has_written, progress.received = True, 0
            try:
                rest = rest[self._socket.send(rest) :]
            except _WOULD_BLOCK:
                self._waits(select.POLLOUT, progress)

    def _waits(self, event: int, progress: Progress) -> bool:
        """False if the deadline came first."""
        poll = select.poll()
        poll.register(self._socket, event)
        return bool(poll.poll(min(progress.terms.seconds_left() * 1000, _LONGEST_POLL)))

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: Any = None
    ) -> NetworkStream:
        with self._socket as plain:
            plain.settimeout(current.get().seconds())
            secured = ssl_context.wrap_socket(plain, server_hostname=server_hostname)
        secured.setblocking(False)
        return Stream(secured)

    def get_extra_info(self, info: str) -> Any:
        """An idle connection with anything to read has been closed, or is out of step."""
        if info != "is_readable" or current.get().has_written:
            return None  # The pool also asks after a request, when nothing depends on it.
        try:
            self._socket.recv(1)
        except OSError as error:
            return not isinstance(error, _WOULD_BLOCK)
        return True

    def close(self) -> None:
        self._socket.close()

    __del__ = close


class Backend(NetworkBackend):
    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> NetworkStream:
        progress = current.get()
        found = _resolve(host, port).result(progress.seconds())
        found = [each for each in found if not progress.admits or progress.admits(each[4][0])]
        failure = OSError("none of its addresses is allowed")
        for tried, (family, kind, protocol, _name, address) in enumerate(found):
            try:
                stream = Stream(connection := socket.socket(family, kind, protocol))
                # An address that swallows packets gets only its share of the time.
                connection.settimeout(progress.seconds() / (len(found) - tried))
                connection.connect(address)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.setblocking(False)
                return stream
            except OSError as error:
                failure = type(error)(*error.args)  # Its traceback would keep the socket open.
        raise failure


def _resolve(host: str, port: int) -> Future[Any]:
    """getaddrinfo has no timeout, so it runs in a thread that callers share and can abandon."""
    since, known = _addresses.get((host, port), (0.0, None))
    is_recent = time.monotonic() - since < ADDRESS_SECONDS
    if known and (not known.done() or (is_recent and not known.exception())):
        return known
    lookup: Future[Any] = Future()

    def look_up() -> None:
        try:
            lookup.set_result(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except OSError as error:
            lookup.set_exception(error)

    threading.Thread(target=look_up, daemon=True).start()
    _addresses[host, port] = (time.monotonic(), lookup)
    return lookup
