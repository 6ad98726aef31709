"""Reading a request's body and headers as clients really write them."""

import json
import re
from collections import Counter
from typing import Any, NoReturn

from django.conf import settings
from django.http import HttpRequest

from foundation import exact_json
from foundation.errors import INVALID_REQUEST, TOO_LARGE, UNSUPPORTED_MEDIA_TYPE, Refusal
from operations.errors import INVALID_KEY

MAX_BODY_BYTES: int = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
LONGEST_WAIT_SECONDS = 60

_QUOTED = re.compile(r'"((?:[^"\\]|\\["\\])*)"')
_WAIT = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)


def too_large() -> Refusal:
    return Refusal(TOO_LARGE, f"A body may be {MAX_BODY_BYTES:,} bytes long at most.")


def json_body(request: HttpRequest) -> Any:
    """JSON is read whatever the content type says: `curl -d` calls everything a form."""
    raw = request.body
    if not raw.strip():
        return {}
    try:
        text = raw.decode(request.encoding).removeprefix("\ufeff") if request.encoding else raw
        return exact_json.loads(
            text, object_pairs_hook=_without_repeats, parse_constant=_not_a_number
        )
    except RecursionError:
        raise Refusal(INVALID_REQUEST, "The body is nested too deeply.") from None
    except (ValueError, LookupError) as error:
        code = INVALID_REQUEST if "json" in (request.content_type or "") else UNSUPPORTED_MEDIA_TYPE
        raise Refusal(code, f"The body is not JSON: {_cause(error)}.") from None


def idempotency_key(request: HttpRequest) -> str | None:
    """Quoted as a structured field, or bare."""
    written: str = request.META.get("HTTP_IDEMPOTENCY_KEY", "").strip()
    try:
        # A header arrives as Latin-1, and the same key may come in a batch's JSON.
        written = written.encode("latin-1").decode()
    except UnicodeError:
        raise Refusal(INVALID_KEY, "The key is not UTF-8.", field="Idempotency-Key") from None
    if not written.startswith('"'):
        return written or None
    if quoted := _QUOTED.fullmatch(written):
        return re.sub(r"\\(.)", r"\1", quoted[1])
    detail = "The Idempotency-Key must be one value, with both of its quotes or neither."
    raise Refusal(INVALID_KEY, detail, field="Idempotency-Key")


def traceparent(request: HttpRequest) -> str:
    return str(request.META.get("HTTP_TRACEPARENT", "")).strip()


def preferred_wait(prefer: str) -> float:
    """The seconds that a `Prefer` header asks for."""
    asked = _WAIT.search(prefer)
    return min(float(asked[1]), LONGEST_WAIT_SECONDS) if asked else 0


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg} at line {error.lineno}, column {error.colno}"
    if isinstance(error, UnicodeError | LookupError):
        return "its bytes are not text in UTF-8, or in the charset that it names"
    return "a number has too many digits"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise Refusal(INVALID_REQUEST, f"`{name[:100]}` is given twice.", field=name[:100])
    return mapping


def _not_a_number(word: str) -> NoReturn:
    raise Refusal(INVALID_REQUEST, f"The body is not JSON: {word} is not a number.")
