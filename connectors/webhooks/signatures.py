"""Checking an event's HMAC as its contract describes it."""

import base64
import hmac
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from connectors.errors import BAD_SIGNATURE
from contracts.classification import as_number, identifier, value_or_none
from contracts.format.environment import NotConfigured
from contracts.format.webhook import Signature
from contracts.templates import Scope, TemplateFailure
from foundation.errors import Refusal

_ENCODINGS: dict[str, Callable[[bytes], bytes]] = {
    "hex": lambda digest: digest.hex().encode(),
    "base64": base64.b64encode,
    "base64url": base64.urlsafe_b64encode,
}
_SECRET_ENCODINGS: dict[str, Callable[[str], bytes]] = {
    "text": str.encode,
    "hex": bytes.fromhex,
    "base64": lambda secret: base64.b64decode(secret.removeprefix("whsec_") + "=="),
}
_MOST_SIGNATURES = 20
# As seconds, this is in the year 5138; as milliseconds, in 1973.
_SURELY_MILLISECONDS = 1e11


def keys_of(signature: Signature, secrets: list[str]) -> list[bytes]:
    try:
        keys = [_SECRET_ENCODINGS[signature.secret_encoding](secret) for secret in secrets]
    except ValueError:
        keys = []
    if not keys or not all(keys):
        raise NotConfigured(f"The webhook's secret must be {signature.secret_encoding}.")
    return keys


def verify(
    signature: Signature, keys: list[bytes], scope: Scope, tolerance: timedelta
) -> list[bytes]:
    """Returns the keys that fit.

    `scope["body"]` is decoded with surrogateescape, so that it gives back the very bytes.
    """
    if signature.header:
        written = scope["headers"].get(signature.header, "")
    else:
        written = identifier(signature.value, scope)
    # A header may hold several signatures, and other things, between spaces, commas or semicolons.
    offered = re.findall(rf"(?:^|[\s,;]){re.escape(signature.prefix)}([^\s,;]+)", written)
    if not offered:
        place = signature.header or signature.value
        raise Refusal(BAD_SIGNATURE, f"There is no signature in {place}.")
    pairs = (word.partition("=") for word in re.split(r"[\s,;]", written))
    scope = {**scope, "parts": {name: value for name, _, value in pairs}}
    try:
        text = signature.text.render(scope).encode(errors="surrogateescape")
    except (TemplateFailure, UnicodeError) as failure:
        cause = failure if isinstance(failure, TemplateFailure) else "it is not Unicode"
        raise Refusal(BAD_SIGNATURE, f"The signed text cannot be made: {cause}.") from None
    digests = {key: hmac.digest(key, text, signature.algorithm) for key in keys}
    offered = offered[:_MOST_SIGNATURES]
    fitting = [k for k in digests if any(_is(w, digests[k], signature.encoding) for w in offered)]
    if not fitting:
        raise Refusal(BAD_SIGNATURE, "No signature matches the event.")
    if signature.timestamp:
        signed_at = _seconds(value_or_none(signature.timestamp, scope))
        if abs(time.time() - signed_at) > tolerance.total_seconds():
            raise Refusal(BAD_SIGNATURE, "The signed time is too far from now.")
    return fitting


def _is(offered: str, digest: bytes, encoding: str) -> bool:
    offered = offered.lower() if encoding == "hex" else offered.rstrip("=")
    expected = _ENCODINGS[encoding](digest).decode().rstrip("=")
    return offered.isascii() and hmac.compare_digest(offered, expected)


def _seconds(moment: Any) -> float:
    """Seconds or milliseconds since 1970, or ISO 8601. Anything else is long ago."""
    if (number := as_number(moment)) is not None:
        return number / 1000 if number > _SURELY_MILLISECONDS else number
    try:
        parsed = datetime.fromisoformat(moment)
    except (TypeError, ValueError):
        return 0
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
