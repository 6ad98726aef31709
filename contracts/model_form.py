"""Tools in a form that model APIs accept, and the way back from it.

One tool that an API refuses fails the whole request. The form may allow more than the contract
does, since each call is checked against the contract's own schema.
"""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from hashlib import sha256
from typing import Any

from contracts.arguments import MAX_DEPTH, as_object, decoded
from contracts.errors import INVALID_ARGUMENTS
from contracts.format import Contract
from contracts.schemas import (
    Schema,
    Shape,
    as_exclusive_bounds,
    as_prefix_items,
    resolve,
    subschemas,
)
from foundation import exact_json
from foundation.errors import Refusal

LONGEST_NAME = 64
_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_DEFINITION = re.compile(r"#/(\$defs|definitions)/[^/]+")
_DEFINITIONS = ("$defs", "definitions")
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf", "if", "then", "else")
_NOT_AT_THE_TOP = (*_COMBINING, "not", "enum", "const")


def tool_names(names: Collection[str], taken: Collection[str] = ()) -> dict[str, str]:
    """Each name's listed form. One that is acceptable stays as it is."""
    return _plain_names(names, _TOOL_NAME, taken)


def suffixed(name: str) -> str:
    """The form of a name that would otherwise clash."""
    suffix = "_" + sha256(name.encode()).hexdigest()[:8]
    return _plain(name)[: LONGEST_NAME - len(suffix)] + suffix


def for_models(written: Schema) -> Schema:
    root = _with_refs_to_definitions(written)
    if root.keys() & _NOT_AT_THE_TOP:
        root = _copy(_as_one_object(root))
    names = _property_names(written)
    for _, schema in list(subschemas(root)):
        schema.pop("$schema", None)
        as_prefix_items(schema)
        as_exclusive_bounds(schema)
        if "array" in Shape([{"type": schema.get("type", [])}], root).types:
            schema.setdefault("items", {})
        if "pattern" in schema and not _is_portable(schema["pattern"]):
            _describe(schema, f"Must match {schema.pop('pattern')}")
        if not all(map(_is_portable, schema.get("patternProperties", ()))):
            del schema["patternProperties"]
            schema["additionalProperties"] = True
        for name in names.keys() & schema.get("properties", {}).keys():
            if isinstance(schema["properties"][name], dict):
                _describe(schema["properties"][name], f"Also called `{name}`.")
        if "properties" in schema:
            schema["properties"] = {names.get(n, n): it for n, it in schema["properties"].items()}
        if isinstance(schema.get("required"), list):
            schema["required"] = [names.get(name, name) for name in schema["required"]]
    return {"properties": {}, **root, "type": "object"}


def with_own_names(contract: Contract, arguments: Any) -> Any:
    """Arguments under the contract's names, whichever they came under."""
    own = {plain: name for name, plain in _property_names(contract.arguments).items()}
    return _renamed(as_object(arguments), contract.shape, own, MAX_DEPTH) if own else arguments


def _renamed(value: Any, shape: Shape, own: dict[str, str], depth: int) -> Any:
    if depth < 0 or not shape.parts:
        return value
    if isinstance(value, str) and shape.types & {"object", "array"} and "string" not in shape.types:
        value = decoded(value) if value.lstrip().startswith(("{", "[")) else value
    if isinstance(value, list):
        return [_renamed(it, shape.member(at), own, depth - 1) for at, it in enumerate(value)]
    if not isinstance(value, dict):
        return value
    by_pattern = [it for part in shape.parts for it in part.get("patternProperties", {}).values()]
    others = Shape([*shape.other_fields.parts, *by_pattern], shape.root)
    renamed = {}
    for written, member in value.items():
        name = own[written] if own.get(written) in shape.fields else written
        if name in renamed:
            raise Refusal(INVALID_ARGUMENTS, f"`{name}` is given under two names.", field=name)
        renamed[name] = _renamed(member, shape.fields.get(name, others), own, depth - 1)
    return renamed


def _property_names(root: Schema) -> dict[str, str]:
    """Only those that change. A name has one listed form throughout the schema."""
    names = {name for _, schema in subschemas(root) for name in schema.get("properties", ())}
    listed = _plain_names(names, _PROPERTY_NAME, ("idempotency_key", "oncely_idempotency_key"))
    return {name: plain for name, plain in listed.items() if name != plain}


def _plain_names(
    names: Collection[str], acceptable: re.Pattern[str], taken: Collection[str]
) -> dict[str, str]:
    plain = {name: name if acceptable.fullmatch(name) else _plain(name) for name in names}
    takers = Counter([*taken, *plain.values()])
    return {
        name: short if short == name or takers[short] == 1 else suffixed(name)
        for name, short in plain.items()
    }


def _plain(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return (plain if re.match(r"[A-Za-z_]", plain) else f"_{plain}")[:LONGEST_NAME]


def _with_refs_to_definitions(written: Schema) -> Schema:
    """A copy in which no reference leads through a part that is to be renamed or merged."""
    root: Schema = _copy(written)
    referring = [
        schema
        for _, schema in subschemas(root)
        if "$ref" in schema and not _DEFINITION.fullmatch(schema["$ref"])
    ]
    names = {schema["$ref"]: suffixed(schema["$ref"]) for schema in referring}
    targets = {name: resolve(reference, root) for reference, name in names.items()}
    for schema in referring:
        schema["$ref"] = f"#/$defs/{names[schema['$ref']]}"
    for name, target in targets.items():
        moved = _without(root, (*_DEFINITIONS, "$id")) if target is root else target
        root.setdefault("$defs", {})[name] = _copy(moved)
    return root


def _as_one_object(root: Schema) -> Schema:
    shape = Shape.of(root)
    properties: dict[str, list[Any]] = {}
    for part in shape.parts:
        for name, schema in part.get("properties", {}).items():
            if schema not in properties.setdefault(name, []):
                properties[name].append(schema)
    merged = _without(root, (*_NOT_AT_THE_TOP, "discriminator", "unevaluatedProperties"))
    merged["properties"] = {
        name: schemas[0] if len(schemas) == 1 else {"anyOf": schemas}
        for name, schemas in properties.items()
    }
    merged["required"] = _always_required(root, root)
    merged["additionalProperties"] = shape.is_open
    rules = {keyword: root[keyword] for keyword in _NOT_AT_THE_TOP if keyword in root}
    if rules.keys() != {"$ref"}:
        _describe(merged, f"The arguments must also fit {exact_json.dumps(rules)}")
    return merged


def _always_required(schema: Any, root: Schema, within: tuple[int, ...] = ()) -> list[str]:
    if not isinstance(schema, dict) or id(schema) in within:
        return []
    within = (*within, id(schema))
    names = list(schema.get("required", ()))
    referred = [resolve(schema["$ref"], root)] if "$ref" in schema else []
    for part in (*schema.get("allOf", ()), *referred):
        names += _always_required(part, root, within)
    for keyword in ("anyOf", "oneOf"):
        first, *rest = [_always_required(it, root, within) for it in schema.get(keyword, [True])]
        names += [name for name in first if all(name in other for other in rest)]
    return list(dict.fromkeys(names))


def _is_portable(pattern: str) -> bool:
    """Schema checkers commonly compile a pattern with `re`, which has no `\\p{L}`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True


def _describe(schema: Schema, sentence: str) -> None:
    schema["description"] = f"{schema.get('description', '')} {sentence}".strip()


def _without(schema: Schema, keywords: Iterable[str]) -> Schema:
    return {keyword: it for keyword, it in schema.items() if keyword not in keywords}


def _copy(value: Any) -> Any:
    """Unlike `deepcopy`, it leaves no part shared between two places."""
    return exact_json.loads(exact_json.dumps(value))
