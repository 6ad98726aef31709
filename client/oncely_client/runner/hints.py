"""From a function's type hints to a JSON Schema, and from JSON to what the hints ask for."""

import dataclasses
import inspect
import math
from collections import abc
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from types import NoneType, SimpleNamespace, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)
from uuid import UUID

Schema = dict[str, Any]

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
_WRITTEN_AS_TEXT: dict[Any, tuple[str, Callable[[str], Any]]] = {
    UUID: ("uuid", UUID),
    datetime: ("date-time", datetime.fromisoformat),
    date: ("date", date.fromisoformat),
    time: ("time", time.fromisoformat),
}
_LISTS: dict[Any, Callable[[Iterable[Any]], Any]] = {
    **{kind: kind for kind in (list, set, frozenset, tuple)},
    **dict.fromkeys((abc.Sequence, abc.Collection, abc.Iterable), list),
}


class _NeedsPydantic(Exception):
    pass


class _Reading(NamedTuple):
    schema: Schema
    convert: Callable[[Any], Any] = lambda value: value


class Parameters:
    def __init__(self, function: Callable[..., Any], local_names: dict[str, Any]) -> None:
        name = getattr(function, "__name__", "the function")
        self._signature = inspect.signature(function)
        try:
            hints = _hints_of(function, local_names)
        except NameError as error:
            raise TypeError(f"The hints of {name} cannot be read: {error}.") from None
        self._converters: dict[str, Callable[[Any], Any]] = {}
        self._factories: dict[str, Callable[[], Any]] = {}
        properties: dict[str, Schema] = {}
        required, for_pydantic = [], {}
        for each in self._signature.parameters.values():
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD, each.POSITIONAL_ONLY):
                raise TypeError(f"{name} must take each argument by its name, and not `{each}`.")
            hint, default = hints.get(each.name, Any), each.default
            if type(default).__name__ == "FieldInfo":
                hint, default = self._without_field(each.name, hint, default)
            if default is None:
                hint = Union[hint, None] if hint is not Any else Any  # noqa: UP007
            properties[each.name] = {}
            if default is each.empty and each.name not in self._factories:
                required.append(each.name)
            elif isinstance(default, str | int | float | Enum | None):
                properties[each.name]["default"] = plain(default)
            try:
                schema, self._converters[each.name] = _read(hint)
                properties[each.name] = schema | properties[each.name]
            except _NeedsPydantic:
                for_pydantic[each.name] = hint
        self.schema: Schema = {"type": "object", "properties": properties, "required": required}
        if for_pydantic:
            self._ask_pydantic(name, for_pydantic)

    def convert(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Raises ValueError, which quotes no value."""
        converted = {name: make() for name, make in self._factories.items()}
        for name, value in arguments.items():
            try:
                converted[name] = self._converters.get(name, lambda same: same)(value)
            except Exception as error:
                raise ValueError(f"`{name}` does not fit its type{_why(error)}") from None
        try:
            bound = self._signature.bind(**converted)
        except TypeError as error:
            raise ValueError(str(error)) from None
        bound.apply_defaults()  # A lookup need not repeat them.
        return dict(bound.arguments)

    def _without_field(self, name: str, hint: Any, field: Any) -> tuple[Any, Any]:
        """`amount: int = Field(gt=0)`: the function must never get the Field itself."""
        if not field.is_required():
            self._factories[name] = lambda: field.get_default(call_default_factory=True)
        is_stated = not (field.is_required() or field.default_factory)
        described = type(field)(description=field.description)
        hint = Annotated[(hint, *field.metadata, described)]
        return hint, field.default if is_stated else inspect.Parameter.empty

    def _ask_pydantic(self, function: str, hints: Mapping[str, Any]) -> None:
        """It is imported only for a hint that this module cannot read."""
        try:
            from pydantic import PydanticUserError, TypeAdapter
        except ImportError:
            name, hint = next(iter(hints.items()))
            detail = f"`{name}: {hint}` of {function} has no JSON Schema without pydantic."
            raise TypeError(detail) from None
        try:
            adapters = {name: TypeAdapter(hint) for name, hint in hints.items()}
            schemas, shared = TypeAdapter.json_schemas(
                [(name, "validation", adapter) for name, adapter in adapters.items()]
            )
        except PydanticUserError as error:
            detail = f"A hint of {function} has no JSON Schema: {error.message}"
            raise TypeError(detail) from None
        self.schema |= shared
        for name, adapter in adapters.items():
            properties = self.schema["properties"]
            properties[name] = schemas[name, "validation"] | properties[name]
            self._converters[name] = lambda value, it=adapter: it.validate_python(  # type: ignore[misc]
                value, strict=False
            )


def plain(value: Any) -> Any:
    """As JSON. What has no form there becomes text, so that no result is lost over its type."""
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, float | Decimal):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, str | int | None):
        return value
    if hasattr(value, "model_dump"):
        return plain(value.model_dump())
    if dataclasses.is_dataclass(value):
        return {it.name: plain(getattr(value, it.name)) for it in dataclasses.fields(value)}
    # A database's rows have `keys`, and need not be mappings.
    if hasattr(value, "keys"):
        return {str(plain(name)): plain(member) for name, member in dict(value).items()}
    if isinstance(value, abc.Collection) and not isinstance(value, bytes | bytearray):
        return [plain(member) for member in value]
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _hints_of(function: Callable[..., Any], local_names: dict[str, Any]) -> dict[str, Any]:
    """Not that of its result, whose type may be imported only for a type checker."""
    parameters = inspect.signature(function).parameters.values()
    written = {it.name: it.annotation for it in parameters if it.annotation is not it.empty}
    original = inspect.unwrap(getattr(function, "func", function))
    holder: Any = SimpleNamespace(__annotations__=written)
    global_names = getattr(original, "__globals__", {})
    return get_type_hints(holder, global_names, local_names, include_extras=True)


def _why(error: Exception) -> str:
    if not hasattr(error, "errors"):
        return ""
    first = error.errors(include_input=False)[0]
    return ": " + ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"])))


def _read(hint: Any, within: tuple[Any, ...] = ()) -> _Reading:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if hint is Any or hint is object:
        return _Reading({})
    if hint is float:
        return _Reading({"type": "number"}, _as_float)
    if hint is None or hint in _JSON_TYPES:
        return _Reading({"type": _JSON_TYPES[hint or NoneType]})
    if hint is Decimal:
        return _Reading({"type": "number"}, lambda number: Decimal(str(number)))
    if hint in _WRITTEN_AS_TEXT:
        form, parse = _WRITTEN_AS_TEXT[hint]
        return _Reading({"type": "string", "format": form}, parse)
    if kind is Literal or (isinstance(hint, type) and issubclass(hint, Enum)):
        return _choice(list(parts or hint))
    if kind in (Required, NotRequired) or hasattr(hint, "__supertype__"):
        return _read(parts[0] if parts else hint.__supertype__, within)
    if kind is Annotated and all(isinstance(note, str) for note in parts[1:]):
        inner = _read(parts[0], within)
        return _Reading({**inner.schema, "description": " ".join(parts[1:])}, inner.convert)
    if kind in (Union, UnionType):
        return _either([_read(part, within) for part in parts], parts)
    if kind in _LISTS and (kind is not tuple or not parts or parts[-1] is ...):
        item = _read(parts[0] if parts else Any, within)
        schema: dict[str, Any] = {"type": "array", "items": item.schema}
        return _Reading(schema, lambda items: _LISTS[kind](map(item.convert, items)))
    if kind in (dict, abc.Mapping) and parts[:1] in ((), (str,)):
        item = _read(parts[1] if parts else Any, within)
        schema = {"type": "object", "additionalProperties": item.schema or True}
        return _Reading(schema, lambda it: {name: item.convert(it[name]) for name in it})
    is_a_record = is_typeddict(hint) or dataclasses.is_dataclass(hint)
    if is_a_record and hint not in within and not hasattr(hint, "__pydantic_fields__"):
        return _record(hint, (*within, hint))
    raise _NeedsPydantic


def _as_float(number: float) -> float:
    """5.0 arrives as 5. A whole number that no float holds stays as it is."""
    return float(number) if type(number) is int and abs(number) <= 2**53 else number


def _choice(choices: list[Any]) -> _Reading:
    values = list(map(plain, choices))
    types = list(dict.fromkeys(_JSON_TYPES.get(type(value)) for value in values))
    if None in types:
        raise _NeedsPydantic
    schema = {"type": types if types[1:] else types[0], "enum": values}
    return _Reading(schema, lambda value: choices[values.index(value)])


def _either(readings: list[_Reading], hints: tuple[Any, ...]) -> _Reading:
    schema = {"anyOf": [reading.schema for reading in readings]}
    if all(hint in _JSON_TYPES for hint in hints):
        return _Reading(schema)
    if len(hints) == 2 and NoneType in hints:
        convert = readings[1 - hints.index(NoneType)].convert
        return _Reading(schema, lambda value: None if value is None else convert(value))
    # Where each has a JSON type of its own, that tells them apart.
    by_type = {str(reading.schema.get("type")): reading.convert for reading in readings}
    names = {**_JSON_TYPES, list: "array", dict: "object"}
    if len(by_type) < len(readings) or by_type.keys() - names.values():
        raise _NeedsPydantic

    def by_its_type(value: Any) -> Any:
        return (by_type.get(names.get(type(value), "")) or by_type["number"])(value)

    return _Reading(schema, by_its_type)


def _record(kind: Any, within: tuple[Any, ...]) -> _Reading:
    hints = get_type_hints(kind, include_extras=True)
    if is_typeddict(kind):
        optional = {name for name, hint in hints.items() if get_origin(hint) is NotRequired}
        required = [name for name in hints if name in kind.__required_keys__ - optional]
    else:
        taken = inspect.signature(kind).parameters
        hints = {name: hints[name] for name in taken}
        required = [name for name, each in taken.items() if each.default is each.empty]
    fields = {name: _read(hint, within) for name, hint in hints.items()}
    properties = {name: reading.schema for name, reading in fields.items()}
    schema = {"type": "object", "properties": properties, "required": required}
    return _Reading(schema, lambda it: kind(**{key: fields[key].convert(it[key]) for key in it}))
