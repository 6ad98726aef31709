"""One round trip through httpx's connection pool, which has no retries, redirects or cookies."""

import os
import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.request import proxy_bypass

import httpcore2 as httpcore
import httpx2 as httpx

from connectors.http import sockets
from connectors.http.format import HttpConnection
from connectors.http.replies import Reply
from connectors.http.urls import Url, parse_url
from connectors.transport import MAX_ANSWER_BYTES, Exchange, NoAnswer, NothingWritten
from contracts.answers import Cause
from contracts.format.environment import NotConfigured

IDLE_SECONDS = 15
_FAILURES = (OSError, httpcore.ProtocolError, httpcore.ProxyError)
_THIS_HOST = re.compile(r"localhost|127(\.\d+){3}|::1")
# Under TLS 1.3 a server judges our certificate only after we have begun to write.
_CERTIFICATE_REFUSED = re.compile(r"ALERT_(\w*CERTIFICATE|UNKNOWN_CA)")


class Route(NamedTuple):
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    proxy: Url | None = None
    # Asked about each IP address before it is connected to.
    admits: Callable[[str], bool] | None = None


class Message(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]
    body: bytes = b""


def route_of(connection: HttpConnection, url: Url) -> Route:
    settings = (connection.ca_file, connection.cert_file, connection.key_file, connection.proxy)
    ca_file, cert_file, key_file, proxy = (each.resolve() if each else "" for each in settings)
    if not proxy and not _THIS_HOST.fullmatch(url.host):
        usual = os.getenv(f"{url.scheme}_proxy") or os.getenv(f"{url.scheme.upper()}_PROXY")
        proxy = usual if usual and not proxy_bypass(url.authority) else ""
    with suppress(NotConfigured):
        through = parse_url(proxy if "://" in proxy else f"http://{proxy}") if proxy else None
        if not through or through.scheme == "http":
            return Route(ca_file, cert_file, key_file, through)
    raise NothingWritten("A proxy's URL must be http://host:port.", Cause.NOT_SENT)


def tls_context(route: Route) -> ssl.SSLContext:
    """A new one whenever a file has changed."""
    files = (Path(name).stat() for name in route[:3] if name)
    return _tls(*route[:3], tuple((file.st_ino, file.st_size, file.st_ctime_ns) for file in files))


@lru_cache(maxsize=256)
def _tls(ca_file: str, cert_file: str, key_file: str, versions: object) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=ca_file or None)
    if cert_file:
        context.load_cert_chain(cert_file, key_file or None, password="")
    return context


def _pool(origin: str, route: Route, tls: ssl.SSLContext | None) -> httpcore.ConnectionPool:
    login = route.proxy and route.proxy.login
    auth = (login[0].encode(), login[1].encode()) if login else None
    return httpcore.ConnectionPool(
        ssl_context=tls,
        proxy=httpcore.Proxy(route.proxy.origin, auth) if route.proxy else None,
        max_connections=None,
        keepalive_expiry=IDLE_SECONDS,
        network_backend=sockets.Backend(),
    )


@lru_cache(maxsize=256)
def _idle_pools(*_way: object) -> list[httpcore.ConnectionPool]:
    return []


os.register_at_fork(after_in_child=_idle_pools.cache_clear)


@contextmanager
def _kept_pool(
    origin: str, route: Route, tls: ssl.SSLContext | None
) -> Iterator[httpcore.ConnectionPool]:
    """One for each request in flight: a shared one goes over all its connections, under a lock."""
    idle = _idle_pools(origin, route, tls)
    try:
        pool = idle.pop()
    except IndexError:
        pool = _pool(origin, route, tls)
    try:
        yield pool
    finally:
        idle.append(pool)


def round_trip(url: Url, route: Route, message: Message, terms: Exchange) -> Reply:
    sockets.current.set(progress := sockets.Progress(terms, url.scheme == "https", route.admits))
    status, headers, body, is_cut_short = 0, dict[str, str](), bytearray(), False
    target = httpcore.URL(scheme=url.scheme, host=url.host, port=url.port, target=message.target)
    asked = _headers(url, message, terms)
    request = httpcore.Request(message.method, target, headers=asked, content=message.body)
    try:
        way = (url.origin, route, tls_context(route) if progress.is_tls else None)
        with (
            (_kept_pool if terms.may_reuse_connection else _pool)(*way) as pool,
            closing(pool.handle_request(request)) as answer,
        ):
            status, headers = answer.status, dict(httpx.Headers(answer.headers, "latin-1"))
            for chunk in answer.iter_stream():
                body += chunk
                if len(body) > MAX_ANSWER_BYTES:
                    break
    except _FAILURES as error:
        if not status or isinstance(error, TimeoutError):
            raise _failure(error, url, progress) from None
        is_cut_short = True
    if route.proxy and not progress.is_tls and status == 407:
        raise NothingWritten("The proxy wants other credentials (407).")
    if route.proxy and not progress.is_tls and status == 403:
        raise NoAnswer("403: the proxy may have blocked the provider's answer.", Cause.UNREADABLE)
    return Reply(status, headers, bytes(body), is_cut_short)


def _headers(url: Url, message: Message, terms: Exchange) -> list[tuple[bytes, bytes]]:
    headers = {"Host": url.authority, "User-Agent": "oncely", "Accept-Encoding": "identity"}
    headers |= message.headers
    if message.body or message.method not in ("GET", "HEAD", "DELETE"):
        headers["Content-Length"] = str(len(message.body))
    if not terms.may_reuse_connection:
        headers["Connection"] = "close"
    latest = {name.lower(): (name, value) for name, value in headers.items()}.values()
    return [(name.encode(), value.encode(errors="replace").strip()) for name, value in latest]


def _failure(error: Exception, url: Url, progress: sockets.Progress) -> Exception:
    # The library's words for a protocol error quote the line, which may hold a credential.
    if isinstance(error, httpcore.LocalProtocolError) and not progress.has_written:
        return NothingWritten("A header holds a line break.", Cause.NOT_SENT)
    words = "no HTTP answer came" if isinstance(error, httpcore.ProtocolError) else str(error)
    if not progress.has_written or (not progress.received and _CERTIFICATE_REFUSED.search(words)):
        who = "the proxy answered " * isinstance(error, httpcore.ProxyError)
        return NothingWritten(f"Could not connect to {url.authority}: {who}{words or 'timed out'}")
    if isinstance(error, TimeoutError):
        return NoAnswer("No whole answer came within the timeout.", Cause.TIMEOUT)
    if isinstance(error, httpcore.ProtocolError) and progress.received:
        return NoAnswer("The answer is not well-formed HTTP.", Cause.UNREADABLE)
    return NoAnswer(f"The connection was lost: {words}")
