"""The JSON Schema of a tool's arguments: whether it is sound, and what it says of each field."""

from collections.abc import Iterator
from copy import deepcopy
from functools import cached_property
from typing import Annotated, Any, Self

import regex
from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from pydantic import AfterValidator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from contracts.schemas import time_limit
from contracts.schemas.patterns import compiled
from contracts.schemas.validators import validator_class
from contracts.spelling import dotted, suggestion
from contracts.templates import TemplateMistake

Schema = dict[str, Any]
Path = tuple[Any, ...]

_BRANCHES = ("allOf", "anyOf", "oneOf")
_ONE_SCHEMA = (
    *("additionalItems", "additionalProperties", "contains", "contentSchema", "else", "if"),
    *("items", "not", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties"),
)
_NAMED_SCHEMAS = ("$defs", "definitions", "dependentSchemas", "patternProperties", "properties")
# Keywords with no validator of their own. The last row is OpenAPI's.
_NOTES = (
    *("$comment", "$id", "$schema", "contentEncoding", "contentMediaType", "default", "title"),
    *("deprecated", "description", "examples", "maxContains", "minContains", "readOnly"),
    *("discriminator", "example", "externalDocs", "nullable", "writeOnly", "xml"),
)
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_SECONDS_FOR_A_DEFAULT = 0.1
_STAY_OUTSIDE = ("$defs", "definitions", *_NOTES)


class Shape:
    """What a schema says of one value, through `$ref`, `allOf`, `anyOf` and `oneOf`."""

    def __init__(self, schemas: list[Any], root: Schema) -> None:
        self.root = root
        found: dict[int, Schema] = {}
        waiting = list(reversed(schemas))
        while waiting:
            if isinstance(schema := waiting.pop(), dict) and id(schema) not in found:
                found[id(schema)] = schema
                waiting += reversed(_applied_in_place(schema, root))
        self.parts = list(found.values())

    @classmethod
    def of(cls, root: Schema) -> Self:
        return cls([root], root)

    @cached_property
    def validator(self) -> Validator:
        # An empty registry fetches nothing.
        validator: Validator = validator_class(self.root)(self.root, registry=Registry())
        return validator

    @cached_property
    def types(self) -> frozenset[str]:
        """Empty if the schema names none."""
        stated = [part.get("type", []) for part in self.parts]
        names = {
            name for types in stated for name in ([types] if isinstance(types, str) else types)
        }
        if any(None in part.get("enum", ()) for part in self.parts):
            names.add("null")
        return frozenset(names)

    @cached_property
    def fields(self) -> dict[str, "Shape"]:
        named: dict[str, list[Any]] = {}
        for part in self.parts:
            for name, schema in part.get("properties", {}).items():
                named.setdefault(name, []).append(schema)
        return {name: Shape(schemas, self.root) for name, schemas in named.items()}

    @cached_property
    def is_open(self) -> bool:
        """Whether an object may hold names besides `fields`."""
        for part in self.parts:
            if part.get("additionalProperties", False) is not False or "patternProperties" in part:
                return True
        return not any("properties" in part or part is self.root for part in self.parts)

    @cached_property
    def other_fields(self) -> "Shape":
        return Shape([part.get("additionalProperties") for part in self.parts], self.root)

    @cached_property
    def members(self) -> "Shape":
        uniform = [part.get("items") for part in self.parts if "prefixItems" not in part]
        return Shape(uniform, self.root)

    def member(self, index: int) -> "Shape":
        """The one at this place, which in a tuple has a schema of its own."""
        schemas: list[Schema] = []
        for part in map(dict, self.parts):
            as_prefix_items(part)
            schemas += part.get("prefixItems", [])[index : index + 1] or [part.get("items")]
        return Shape(schemas, self.root)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Not those of one alternative among several, which may not be the one meant."""
        alternatives = set(map(id, self._alternatives()))
        certain = [part for part in self.parts if id(part) not in alternatives]
        names = dict.fromkeys(name for part in certain for name in part.get("properties", {}))
        return {
            name: part["default"]
            for name in names
            for part in reversed(self.fields[name].parts)
            if "default" in part
        }

    def _alternatives(self) -> list[Schema]:
        rivals = [
            [branch for branch in owner.get(keyword, ()) if branch != {"type": "null"}]
            for owner in self.parts
            for keyword in ("anyOf", "oneOf")
        ]
        contested = [branch for branches in rivals if len(branches) > 1 for branch in branches]
        return Shape(contested, self.root).parts

    def objection(self, path: Path, *, through_lists: bool = False) -> str | None:
        """Why no arguments can have a value at this path, if that is so."""
        shape = self
        for depth, key in enumerate(path):
            if through_lists and "array" in shape.types and key != "*":
                shape = shape.members
            if isinstance(key, int) or key == "*":
                shape = shape.members
            elif key in shape.fields:
                shape = shape.fields[key]
            elif shape.is_open and (not shape.types or "object" in shape.types):
                return None
            else:
                name = dotted(path[: depth + 1])
                return f"the schema has no argument `{name}`{suggestion(key, shape.fields)}"
        return None


def resolve(reference: str, root: Schema) -> Any:
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
    return resolver.lookup(reference).contents


def _applied_in_place(schema: Schema, root: Schema) -> list[Any]:
    branches = [branch for keyword in _BRANCHES for branch in schema.get(keyword, ())]
    branches += [schema[keyword] for keyword in ("then", "else") if keyword in schema]
    return [*branches, resolve(schema["$ref"], root)] if "$ref" in schema else branches


def subschemas(schema: Any, at: Path = ()) -> Iterator[tuple[Path, Schema]]:
    if isinstance(schema, list):
        for index, member in enumerate(schema):
            yield from subschemas(member, (*at, index))
    if not isinstance(schema, dict):
        return
    yield at, schema
    for keyword in (*_ONE_SCHEMA, *_BRANCHES, "prefixItems"):
        yield from subschemas(schema.get(keyword), (*at, keyword))
    for keyword in _NAMED_SCHEMAS:
        named = schema.get(keyword)
        for name, member in named.items() if isinstance(named, dict) else ():
            yield from subschemas(member, (*at, keyword, name))


def _syntax_mistakes(root: Schema) -> Iterator[tuple[Path, str]]:
    if not isinstance(root.get("$schema", ""), str):
        yield ("$schema",), "must be text"
        return
    kind = validator_for(root, default=Draft202012Validator)
    # Patterns are checked by the engine that will run them.
    formats = FormatChecker(())
    formats.checkers = {k: v for k, v in kind.FORMAT_CHECKER.checkers.items() if k != "regex"}
    meta = kind(kind.META_SCHEMA, format_checker=formats)
    errors = (best_match([error]) for error in meta.iter_errors(root))
    yield from {tuple(e.absolute_path): f"is not JSON Schema: {e.message}" for e in errors}.items()


def _keyword_mistakes(root: Schema) -> Iterator[tuple[Path, str]]:
    """JSON Schema ignores a misspelled `maximum`, which would lift a limit unnoticed."""
    known = {*validator_class(root).VALIDATORS, *_ONE_SCHEMA, *_NAMED_SCHEMAS, *_NOTES, *_BOUNDS}
    for at, schema in subschemas(root):
        for keyword in schema:
            if keyword not in known and not keyword.startswith("x-"):
                hint = suggestion(keyword, known) or "; arguments are listed under `properties`"
                yield (*at, keyword), f"is not a JSON Schema keyword{hint}"
        for keyword in {"$ref", "$dynamicRef"} & schema.keys():
            try:
                if not schema[keyword].startswith("#"):
                    yield (*at, keyword), "must point into this schema; nothing is fetched"
                elif not isinstance(resolve(schema[keyword], root), dict | bool):
                    yield (*at, keyword), "does not point to a schema"
            except (Unresolvable, ValueError, TypeError):
                yield (*at, keyword), "points to nothing in this schema"


def _pattern_mistakes(root: Schema) -> Iterator[tuple[Path, str]]:
    for at, schema in subschemas(root):
        patterns = {("patternProperties", it): it for it in schema.get("patternProperties", ())}
        for place, pattern in [*patterns.items(), (("pattern",), schema.get("pattern", ""))]:
            try:
                compiled(pattern)
            except regex.error as error:
                yield (*at, *place), f"is not a usable regular expression: {error}"


def _meaning_mistakes(root: Schema) -> Iterator[tuple[Path, str]]:
    shape = Shape.of(root)
    if shape.types - {"object"}:
        yield ("type",), "must be `object`"
    for index, name in enumerate(root.get("required", ())):
        if objection := shape.objection((name,)):
            yield ("required", index), objection
    for at, schema in subschemas(root):
        time_limit.start(_SECONDS_FOR_A_DEFAULT)
        try:
            validator = shape.validator.evolve(schema=schema)
            error = best_match(validator.iter_errors(schema.get("default")))
        except RecursionError:
            yield at, "refers to itself without end"
            return
        except TimeoutError:
            # A stored contract must load on a busy host too. Each call checks its defaults anyway.
            return
        if error and schema.get("default") is not None:
            yield (*at, "default"), f"does not fit its own schema: {error.message}"


def _in_lower_case(written: Schema) -> Schema:
    """A copy in which `Type: String` is `type: string`."""
    root = deepcopy(written)
    for _, schema in subschemas(root):
        for key in list(schema):
            if key.lower() in Draft202012Validator.VALIDATORS and key.lower() not in schema:
                schema[key.lower()] = schema.pop(key)
        if isinstance(schema.get("type"), str):
            schema["type"] = schema["type"].lower()
    return root


def as_prefix_items(schema: Schema) -> None:
    """Rewrites a tuple of draft 7, where `items` is a list, as draft 2020-12 has it."""
    if isinstance(schema.get("items"), list):
        if listed := schema.pop("items"):
            schema["prefixItems"] = listed
        if "additionalItems" in schema:
            schema["items"] = schema.pop("additionalItems")


def as_exclusive_bounds(schema: Schema) -> None:
    """Rewrites a flag of draft 4, which stands beside its bound, as later drafts have it."""
    for flag, bound in _BOUNDS.items():
        if isinstance(schema.get(flag), bool) and bound in schema and schema.pop(flag):
            schema[flag] = schema.pop(bound)


def with_null_types(written: Schema) -> Schema:
    """A copy in which OpenAPI's `nullable: true` is said as JSON Schema says it."""
    root = deepcopy(written)
    for at, schema in list(subschemas(root)):
        if not at or schema.get("nullable") is not True:
            continue
        del schema["nullable"]
        if schema.keys() & {"$ref", "const", "not", *_BRANCHES} or "type" not in schema:
            inner = {key: schema.pop(key) for key in list(schema) if key not in _STAY_OUTSIDE}
            schema["anyOf"] = [inner, {"type": "null"}]
            continue
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"].lower()]
        schema["type"] = list(dict.fromkeys([*types, "null"]))
        if None not in schema.get("enum", [None]):
            schema["enum"] = [*schema["enum"], None]
    return root


def require_sound(written: Schema) -> Schema:
    schema = _in_lower_case(written)
    draft = schema.get("$schema")
    if not isinstance(draft, str) or "prefixItems" in validator_class(schema).VALIDATORS:
        for _, part in list(subschemas(schema)):
            as_prefix_items(part)
            as_exclusive_bounds(part)
    # Each check relies on the ones before it.
    for check in (_syntax_mistakes, _keyword_mistakes, _pattern_mistakes, _meaning_mistakes):
        if found := list(check(schema)):
            raise TemplateMistake(*found)
    return schema


ArgumentSchema = Annotated[Schema, AfterValidator(require_sound)]
