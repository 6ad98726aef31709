"""An answer's fields, declared once for both its JSON and the OpenAPI schema."""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin
from uuid import UUID

from pydantic import BaseModel, ConfigDict
from pydantic.fields import FieldInfo

View = dict[str, Any]
Reader = Callable[[Any], Any]

# For `create_model`. Pydantic would search every module for the source of a class that has none.
NO_SOURCE = {"use_attribute_docstrings": False}


class From:
    """A dotted path or a function, for a field that is not the row's attribute of that name."""

    def __init__(self, source: str | Reader) -> None:
        self.read: Reader = attrgetter(source) if isinstance(source, str) else source


class Shape(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)

    @classmethod
    def of(cls, row: Any, /, **given: Any) -> View:
        """Fields that are not given are read from the row. Every submission waits for this, so
        nothing is validated."""
        return {name: given[name] if name in given else read(row) for name, read in _readers(cls)}


def timestamp(moment: datetime | None) -> str | None:
    return moment.isoformat().replace("+00:00", "Z") if moment else None


@cache
def _readers(shape: type[Shape]) -> list[tuple[str, Reader]]:
    return [(name, _reader(name, field)) for name, field in shape.model_fields.items()]


def _reader(name: str, field: FieldInfo) -> Reader:
    """Times and ids become text. Where a field may be null, empty text is."""
    read = next((each for each in field.metadata if isinstance(each, From)), From(name)).read
    is_union = get_origin(field.annotation) in (Union, UnionType)
    kinds = get_args(field.annotation) if is_union else [field.annotation]
    if datetime in kinds:
        return lambda row: timestamp(read(row))
    if UUID in kinds:
        return lambda row: (value := read(row)) and str(value)
    if NoneType in kinds:
        return lambda row: None if (value := read(row)) == "" else value
    return read
