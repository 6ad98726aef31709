"""What an HTTP answer means before a contract says otherwise."""

import json
import re
import time
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx2 as httpx

from connectors.transport import MAX_ANSWER_BYTES
from contracts.answers import Cause, Outcome
from contracts.classification import as_number
from contracts.responses import NO_JSON, Response
from foundation.numbers import exact

_IDS = ("request-id", "x-request-id", "x-github-request-id", "x-slack-req-id", "x-amzn-requestid")
# httpx's own parser loses a link with a ; in its URL, or with two names in its `rel`.
_LINK = re.compile(r'<([^<>]*)>[^<]*?;\s*rel\s*=\s*(?:"([^"]*)"|([^\s,;]+))', re.IGNORECASE)
# Neither a raw NUL in a string nor a number too long for Python should hide the id beside it.
_DECODER = json.JSONDecoder(
    strict=False,
    parse_float=exact,
    parse_int=lambda digits: int(digits) if len(digits) < 4000 else digits[:4000],
)
_BY_STATUS = {
    # Gateways make these up, also when the provider behind them has the request.
    **dict.fromkeys((444, *range(460, 500)), (Outcome.UNKNOWN, Cause.CONNECTION_LOST)),
    202: (Outcome.ACCEPTED, Cause.ANSWERED),
    401: (Outcome.FAILED, Cause.UNAUTHORIZED),
    403: (Outcome.FAILED, Cause.UNAUTHORIZED),
    408: (Outcome.UNKNOWN, Cause.TIMEOUT),
    409: (Outcome.UNKNOWN, Cause.IN_PROGRESS),
    429: (Outcome.RETRY, Cause.RATE_LIMITED),
}
_BY_CLASS = {
    2: (Outcome.SUCCEEDED, Cause.ANSWERED),
    4: (Outcome.FAILED, Cause.REJECTED),
    5: (Outcome.UNKNOWN, Cause.SERVER_ERROR),
}
_CHARSET = re.compile(r'charset\s*=\s*"?([\w.:-]+)', re.IGNORECASE)
_TOO_LARGE = f"the answer is over {MAX_ANSWER_BYTES >> 20} MiB"
_SECONDS_IN_2001 = 1e9


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes
    is_cut_short: bool = False


def as_response(reply: Reply) -> Response:
    by_class = _BY_CLASS.get(reply.status // 100, (Outcome.UNKNOWN, Cause.UNREADABLE))
    outcome, cause = _BY_STATUS.get(reply.status, by_class)
    headers = reply.headers
    try:
        text, flaw = _text(reply)
    except (EOFError, httpx.DecodingError, zlib.error):
        text, flaw = "", "the answer is cut short or damaged"
        outcome, cause = Outcome.UNKNOWN, Cause.CONNECTION_LOST
    links = _LINK.findall(headers.get("link", ""))
    return Response(
        outcome=outcome,
        cause=cause,
        status=reply.status,
        json=NO_JSON if flaw == _TOO_LARGE else _parsed(text),
        text=text,
        headers=headers,
        request_id=next((headers[name] for name in _IDS if name in headers), ""),
        detail=flaw,
        is_whole=not flaw,
        is_forbidden=reply.status == 403,
        has_no_length=headers.keys().isdisjoint(("content-length", "transfer-encoding")),
        retry_after=seconds_to_wait(headers, time.time()),
        extra={"links": {rel: url for url, a, b in links for rel in (a or b).lower().split()}},
    )


def _text(reply: Reply) -> tuple[str, str]:
    """The body, and why it cannot be relied on, if so."""
    if reply.is_cut_short:
        raise EOFError
    coding = reply.headers.get("content-encoding", "").lower().replace("identity", "")
    body = _unpacked(reply.body, coding) if coding and reply.body else reply.body
    if max(len(body), len(reply.body)) > MAX_ANSWER_BYTES:
        return body.decode(errors="replace"), _TOO_LARGE
    charset = next(iter(_CHARSET.findall(reply.headers.get("content-type", ""))), "utf-8")
    as_utf8 = body.decode("utf-8-sig", "replace")
    try:
        text = body.decode(charset).removeprefix("\ufeff")
    except (ValueError, LookupError):
        return as_utf8, f"the answer is not valid {charset}"
    if text != as_utf8 and not body.isascii() and "\ufffd" not in as_utf8:
        return text, f"the answer says that it is {charset}, but looks like UTF-8"
    return text, ""


def _unpacked(packed: bytes, coding: str) -> bytes:
    """Stops soon after the limit, however much is packed."""
    if coding not in ("gzip", "deflate") and _parsed(packed.decode("latin-1")) is NO_JSON:
        raise httpx.DecodingError(coding)
    answer = httpx.Response(200, headers={"content-encoding": coding}, content=iter([packed]))
    body = bytearray()
    for part in answer.iter_bytes():
        body += part
        if len(body) > MAX_ANSWER_BYTES:
            return bytes(body)
    if coding == "deflate":
        # httpx notices a gzip that is cut short, but not this. It comes wrapped or bare.
        zlib.decompress(packed, 15 if packed[0] & 15 == zlib.DEFLATED else -15)
    return bytes(body)


def seconds_to_wait(headers: dict[str, str], now: float) -> float | None:
    """Retry-After as seconds, a date, or seconds or milliseconds since 1970."""
    if not (advice := headers.get("retry-after")):
        return None
    if (number := as_number(advice)) is not None:
        if number < _SECONDS_IN_2001:
            return number if number >= 0 else None
        return max(number / (1000 if number > 1000 * _SECONDS_IN_2001 else 1) - now, 0.0)
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, OverflowError):
            moment = parse(advice)
            return max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now, 0.0)
    return None


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return _DECODER.decode(text)
    return NO_JSON
