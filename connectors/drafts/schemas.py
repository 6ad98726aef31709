"""Somebody else's schemas, as JSON Schema 2020-12 that stands alone."""

from typing import Any
from urllib.parse import unquote

from connectors.drafts.draft import MAX_DESCRIPTION, Undraftable, identifier
from contracts.schemas import Shape, as_prefix_items
from foundation import exact_json

_COPIED = (
    *("const", "enum", "format", "maxItems", "maxLength", "maxProperties", "maximum", "minItems"),
    *("minLength", "minProperties", "minimum", "multipleOf", "pattern", "type", "uniqueItems"),
)
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_EITHER = ("anyOf", "oneOf")
_LIMITS_ON_NULL = {"$ref", "allOf", "const", "enum", "not", *_EITHER}
_LONGEST_CHAIN = 20


class Schemas:
    """Converts schemas of one document, and gathers what they refer to in `definitions`."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.definitions: dict[str, Any] = {}
        self._document = document
        self._names: dict[str, str] = {}

    def followed(self, value: Any) -> Any:
        """The value, or what it refers to."""
        for _ in range(_LONGEST_CHAIN):
            if not isinstance(value, dict) or "$ref" not in value:
                return value
            value = self._target(value["$ref"])
        raise Undraftable("its references go round in a circle")

    def standalone(self, converted: dict[str, Any]) -> dict[str, Any]:
        return {**converted, "$defs": self.definitions} if self.definitions else converted

    def convert(self, schema: Any) -> Any:
        if not isinstance(schema, dict):
            return schema
        as_prefix_items(schema := dict(schema))
        made = {key: schema[key] for key in _COPIED if key in schema}
        if "$ref" in schema:
            made["$ref"] = f"#/$defs/{self._define(schema['$ref'])}"
        for key in ("additionalProperties", "items", "not"):
            if key in schema:
                made[key] = self.convert(schema[key])
        for key in ("allOf", "anyOf", "oneOf", "prefixItems"):
            if key in schema:
                made[key] = [self.convert(branch) for branch in schema[key]]
        if "patternProperties" in schema:
            made["patternProperties"] = self._each(schema["patternProperties"])
        made |= self._fields(schema) | _description(schema)
        for exclusive, bound in _BOUNDS.items():
            # OpenAPI 3.0 writes a flag beside the bound.
            if schema.get(exclusive) is True and bound in made:
                made[exclusive] = made.pop(bound)
            elif not isinstance(schema.get(exclusive, False), bool):
                made[exclusive] = schema[exclusive]
        is_nullable = schema.get("nullable") is True or schema.get("x-nullable") is True
        return _or_null(made) if is_nullable else made

    def shape(self, converted: Any) -> Shape:
        return Shape([converted], {"$defs": self.definitions})

    def _fields(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = schema.get("properties", {})
        set_by_provider = {
            name
            for name, field in properties.items()
            if isinstance(target := self.followed(field), dict) and target.get("readOnly")
        }
        fields: dict[str, Any] = {}
        if required := [name for name in schema.get("required", ()) if name not in set_by_provider]:
            fields["required"] = required
        if "properties" in schema:
            writable = {
                name: properties[name] for name in properties if name not in set_by_provider
            }
            fields["properties"] = self._each(writable)
        return fields

    def _each(self, schemas: dict[str, Any]) -> dict[str, Any]:
        return {name: self.convert(schema) for name, schema in schemas.items()}

    def _define(self, reference: str) -> str:
        if reference not in self._names:
            name = identifier(reference.rpartition("/")[2])
            if name in self._names.values():
                name = f"{name}_{len(self._names)}"
            self._names[reference] = name
            self.definitions[name] = self.convert(self._target(reference))
        return self._names[reference]

    def _target(self, reference: str) -> Any:
        if not reference.startswith("#"):
            raise Undraftable(f"it refers to {reference!r}; bundle the document into one file")
        target: Any = self._document
        try:
            for step in unquote(reference).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            raise Undraftable(f"{reference!r} points to nothing") from None
        return target


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(schema.get("type"), str) or schema.keys() & _LIMITS_ON_NULL:
        described = {key: schema.pop(key) for key in ("description",) if key in schema}
        return {"anyOf": [schema, {"type": "null"}], **described}
    return schema | {"type": [schema["type"], "null"]}


def without_null(schema: dict[str, Any]) -> dict[str, Any]:
    """For a parameter, where null is how people write that it is not given."""
    plain = dict(schema)
    for key, null in (("type", "null"), ("enum", None), *((k, {"type": "null"}) for k in _EITHER)):
        if isinstance(plain.get(key), list):
            plain[key] = [each for each in plain[key] if each != null] or plain[key]
    return plain


def _description(schema: dict[str, Any]) -> dict[str, str]:
    """A default is only described. Oncely would send it, and an update would then overwrite."""
    text = str(schema.get("description") or "")[:MAX_DESCRIPTION]
    if schema.get("default") is not None:
        text = f"{text} Default: {exact_json.dumps(schema['default'])}."
    return {"description": text.strip()} if text else {}
