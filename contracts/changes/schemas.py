"""Whether a new schema of arguments admits anything that the old one refused.

It knows the common keywords. A change to any other cannot be ordered, and so is a weakening.
"""

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from contracts.schemas import Schema
from foundation import exact_json

# What changed, and the risk in it, if any.
Found = Iterator[tuple[str, str]]

LOOSER = "arguments that were refused may pass"
_DEFAULT = "a call that leaves it out sends something else"
_ROOT = "arguments"
_ABSENT: Any = object()
_NOTES = {"$comment", "title", "description", "examples", "example", "deprecated", "externalDocs"}
_IN_PLACE = {"$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "then", "else"}
_OPENING = {"patternProperties", "unevaluatedProperties", "unevaluatedItems", *_IN_PLACE}
_ANYTHING = (("items", _ABSENT), ("additionalProperties", True))
# Beneath these, a stricter part can make the whole looser.
_INVERTING = ("not", "oneOf", "if", "maxContains")


def _types(written: Any) -> set[str]:
    names = {written} if isinstance(written, str) else set(written)
    return names | {"integer"} if "number" in names else names


def _members(values: list[Any]) -> set[str]:
    return set(map(exact_json.canonical, values))


def _bound(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    """In draft 4 the exclusive ones are switches."""
    return lambda old, new: new is True or (not isinstance(new, bool) and compare(new, old))


# Adding one of these only narrows. Each says whether its new value is as strict as its old.
_AS_STRICT: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(
        ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"),
        _bound(operator.ge),
    ),
    **dict.fromkeys(
        ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"),
        _bound(operator.le),
    ),
    **dict.fromkeys(
        ("const", "pattern", "format", "multipleOf", "not", "dependentRequired", "propertyNames"),
        lambda old, new: False,
    ),
    "type": lambda old, new: _types(new) <= _types(old),
    "enum": lambda old, new: _members(new) <= _members(old),
    "uniqueItems": lambda old, new: new is True,
}


def is_same(old: Any, new: Any) -> bool:
    """As JSON sees it: true is not 1."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(is_same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(is_same, old, new))
    return isinstance(old, bool) == isinstance(new, bool) and bool(old == new)


def differences(old: Schema, new: Schema) -> Found:
    text = exact_json.dumps([old, new])
    may_invert = 'Ref"' in text or '"$ref"' in text
    may_invert = may_invert and any(f'"{keyword}":' in text for keyword in _INVERTING)
    # An `x-` keyword is no mere note once a `$ref` leads into it.
    notes_count = bool(re.search(r'"#[^"]*/x-', text))
    for what, risk, is_note in _in_schema(old, new, _ROOT, is_alone=True):
        yield what, risk or (LOOSER if (notes_count if is_note else may_invert) else "")


def _in_schema(old: Any, new: Any, at: str, *, is_alone: bool) -> Iterator[tuple[str, str, bool]]:
    """`is_alone` is false where another schema may describe the same value."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if not is_same(old, new):
            yield f"`{at}` changes", "" if new is False else LOOSER, False
        return
    is_alone = is_alone and not _OPENING & (old.keys() | new.keys())
    is_closed = is_alone and "properties" in new and not _may_hold_others(new)
    for keyword in old | new:
        was, now = old.get(keyword, _ABSENT), new.get(keyword, _ABSENT)
        here = f"{at}.{keyword}"
        if is_same(was, now):
            continue
        if keyword in _NOTES or keyword.startswith("x-"):
            yield f"`{here}` changes", "", True
        elif keyword in ("properties", "$defs", "definitions"):
            firsts, seconds = old.get(keyword, {}), new.get(keyword, {})
            are_fields = keyword == "properties"
            for name in firsts | seconds:
                place = f"{at}.{name}" if are_fields else f"{here}.{name}"
                if name not in firsts and are_fields and is_alone and _holds_anything(old, at):
                    yield f"`{place}` is described", "", False
                    yield from _in_schema({}, seconds[name], place, is_alone=True)
                elif name not in firsts:
                    yield f"`{place}` is added", LOOSER if are_fields else "", False
                elif name not in seconds:
                    is_safe = is_closed or not are_fields
                    yield f"`{place}` is removed", "" if is_safe else LOOSER, False
                else:
                    inner = is_alone and are_fields
                    yield from _in_schema(firsts[name], seconds[name], place, is_alone=inner)
            if are_fields and not firsts and now is _ABSENT:
                yield f"`{here}` is removed", LOOSER, False
        elif keyword == "required":
            needed, needs = old.get(keyword, []), new.get(keyword, [])
            for name in needs:
                if name not in needed:
                    yield f"`{at}.{name}` becomes required", "", False
            for name in needed:
                if name not in needs and (name in new.get("properties", {}) or not is_closed):
                    yield f"`{at}.{name}` is no longer required", LOOSER, False
        elif keyword in ("items", "additionalProperties") and _are(dict, was, now):
            yield from _in_schema(was, now, here, is_alone=is_alone)
        elif is_alone and (keyword, was) in _ANYTHING and isinstance(now, dict):
            yield from _in_schema({}, now, here, is_alone=True)
        elif keyword in ("allOf", "anyOf") and _are(list, was, now) and len(was) == len(now):
            for index, pair in enumerate(zip(was, now, strict=True)):
                yield from _in_schema(*pair, f"{here}[{index}]", is_alone=False)
        else:
            yield f"`{here}` {_in_words(was, now)}", _risk(keyword, was, now), False


def _holds_anything(schema: Schema, at: str) -> bool:
    is_free_form = at != _ROOT and "properties" not in schema
    return schema.get("additionalProperties", is_free_form) is True


def _may_hold_others(schema: Schema) -> bool:
    return schema.get("additionalProperties", False) is not False


def _are(kind: type, *values: Any) -> bool:
    return all(isinstance(value, kind) for value in values)


def _risk(keyword: str, was: Any, now: Any) -> str:
    if keyword == "default":
        return _DEFAULT
    if keyword == "additionalProperties" and now is False:
        return ""
    if keyword in _AS_STRICT and now is not _ABSENT:
        return "" if was is _ABSENT or _AS_STRICT[keyword](was, now) else LOOSER
    return LOOSER


def _in_words(was: Any, now: Any) -> str:
    if now is _ABSENT:
        return "is removed"
    texts = [exact_json.dumps(value) for value in (was, now) if value is not _ABSENT]
    if max(map(len, texts)) > 100:
        return "is added" if was is _ABSENT else "changes"
    return f"is set to {texts[0]}" if was is _ABSENT else "changes from {} to {}".format(*texts)
