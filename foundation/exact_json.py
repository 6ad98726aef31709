"""`json.loads` and `json.dumps`, with the same options, but no number loses a digit."""

import json
import secrets
from typing import Any

from foundation.numbers import (
    LongNumber,
    exact,
    holds_long_number,
    with_floats,
    with_integers,
)

_DECODER = json.JSONDecoder(parse_float=exact)
_compact = json.JSONEncoder(separators=(",", ":")).encode
_in_order = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode


def loads(text: str | bytes, **options: Any) -> Any:
    if isinstance(text, str) and not options:
        return _DECODER.decode(text)
    return json.loads(text, parse_float=exact, **options)


def dumps(value: Any, **options: Any) -> str:
    if not holds_long_number(value):
        return json.dumps(value, **options)
    mark = secrets.token_hex(16)
    return unmarked(json.dumps(marked(value, mark), **options), mark)


def marked(value: Any, mark: str) -> Any:
    """An encoder has no hook for numbers, so long ones pass through it as marked text."""
    return with_floats(value, lambda n: f"{mark}{n!r}" if isinstance(n, LongNumber) else n)


def unmarked(encoded: str, mark: str) -> str:
    first, *rest = encoded.split(f'"{mark}')
    return first + "".join(piece.replace('"', "", 1) for piece in rest)


def compact(value: Any) -> str:
    return dumps(value, separators=(",", ":")) if holds_long_number(value) else _compact(value)


def in_order(value: Any) -> str:
    """Compact, with sorted keys."""
    if holds_long_number(value):
        return dumps(value, sort_keys=True, separators=(",", ":"))
    return _in_order(value)


def canonical(value: Any) -> str:
    """One text for equal values: the order of keys and `25` against `25.0` make no difference."""
    return in_order(with_integers(value))
