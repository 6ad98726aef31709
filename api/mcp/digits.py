"""The SDK reads and writes numbers as floats. These carry longer ones past it."""

import secrets
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.types import Message, Send

from contracts.arguments import as_object
from foundation import exact_json

_MARK = secrets.token_hex(16)


def arguments_in(body: bytes) -> dict[str, Any]:
    """Of a `tools/call` that the SDK has accepted."""
    return as_object(exact_json.loads(body)["params"].get("arguments") or {})


def marked(value: Any) -> Any:
    return exact_json.marked(value, _MARK)


def unmarking(send: Send) -> Send:
    start: Message | None = None

    async def send_unmarked(message: Message) -> None:
        nonlocal start
        if message["type"] == "http.response.start":
            start = message
            return
        if _MARK.encode() in message.get("body", b""):
            message["body"] = exact_json.unmarked(message["body"].decode(), _MARK).encode()
            if start and not message.get("more_body"):
                MutableHeaders(scope=start)["Content-Length"] = str(len(message["body"]))
        if start:
            await send(start)
            start = None
        await send(message)

    return send_unmarked
