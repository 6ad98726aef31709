"""What the SDK cannot carry: long numbers, half a character, and messages past the size limit."""

import re
import secrets
from typing import Any

from connectors.transport import MAX_ANSWER_BYTES
from foundation import exact_json
from foundation.numbers import LongNumber, exact

_MARK = secrets.token_hex(16)
_TEXT_OR_FRACTION = re.compile(rb'"(?:[^"\\]++|\\.)*+"|(-?\d++[.eE][\d.eE+-]*+)|\d++')
# JavaScript leaves half a character where it cuts a text inside an emoji.
_ESCAPE = re.compile(rb"(?i)\\(?:ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w)|\\)")
# Outside the range that JSON-RPC reserves.
TOO_LARGE = -31413


def marked(value: Any) -> Any:
    """For the SDK, with each long number as marked text."""
    return exact_json.marked(value, _MARK)


def restored(value: Any) -> Any:
    """A value from the SDK, with its long numbers."""
    if isinstance(value, dict):
        return {name: restored(member) for name, member in value.items()}
    if isinstance(value, list):
        return [restored(member) for member in value]
    is_marked = isinstance(value, str) and value.startswith(_MARK)
    return exact(value.removeprefix(_MARK)) if is_marked else value


def outgoing(encoded: bytes) -> bytes:
    return exact_json.unmarked(encoded.decode(), _MARK).encode()


def incoming(encoded: bytes) -> bytes:
    """Takes any whole lines of JSON."""

    def mark(found: re.Match[bytes]) -> bytes:
        try:
            is_long = found[1] and isinstance(exact(found[1].decode()), LongNumber)
        except ValueError:
            return found[0]
        return b'"%s%s"' % (_MARK.encode(), found[1]) if is_long else found[0]

    encoded = _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], encoded)
    return _TEXT_OR_FRACTION.sub(mark, encoded)


def too_large(request_id: int = 0) -> bytes:
    """Stands in for an answer that is not read."""
    message = f"The server's answer is larger than the {MAX_ANSWER_BYTES >> 20} MiB that can pass."
    error = {"code": TOO_LARGE, "message": message}
    return exact_json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}).encode()
