"""Reading rows by a hand-written condition, where building a query costs more than running it."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Any, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model
from django.db.models.base import ModelState

from foundation.prepared import prepared

RowT = TypeVar("RowT", bound=Model)
Query = tuple[str, Sequence[Any]]


def select(model: type[RowT], condition: str, values: Sequence[Any], lock: str = "") -> list[RowT]:
    return loaded(model, fetch(*selecting(model, condition, values, lock)))


def selecting(model: type[Model], condition: str, values: Sequence[Any], lock: str = "") -> Query:
    """`condition` is what follows WHERE. `lock` is for PostgreSQL; SQLite has one writer."""
    database = connections[DEFAULT_DB_ALIAS]
    sql, _, _ = _reader(model, database.vendor)
    ending = lock if database.features.has_select_for_update else ""
    return f"{sql} WHERE {condition} {ending}", values


def loaded(model: type[RowT], rows: list[Any]) -> list[RowT]:
    """From the answer to `selecting`."""
    if not rows:
        return []
    _, compiler, converters = _reader(model, connections[DEFAULT_DB_ALIAS].vendor)
    converted = compiler.apply_converters(rows, converters)
    names = [field.attname for field in model._meta.concrete_fields]
    return [_instance(model, zip(names, row, strict=True)) for row in converted]


def _instance(model: type[RowT], values: Iterable[tuple[str, Any]]) -> RowT:
    """What `from_db` makes, without setting each of a wide row's fields by itself."""
    row = model.__new__(model)
    row.__dict__.update(values)
    row._state = ModelState()
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return row


def unsaved(model: type[RowT], /, **values: Any) -> RowT:
    """What `model(**values)` makes, several times as fast. A foreign key is given by its id."""
    plain, made = _defaults(model)
    row = model.__new__(model)
    row.__dict__.update(plain, **{name: make() for name, make in made.items()})
    row.__dict__.update(values)
    assert len(row.__dict__) == len(plain) + len(made), "a value is for no field"
    row._state = ModelState()
    return row


@cache
def _defaults(model: type[Model]) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    fields = model._meta.concrete_fields
    made = {f.attname: f.default for f in fields if f.has_default() and callable(f.default)}
    return {f.attname: f.get_default() for f in fields if f.attname not in made}, made


def fetch(sql: str, values: Sequence[Any]) -> list[Any]:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(prepared(cursor, sql), [_parameter(cursor.db, each) for each in values])
        return list(cursor.fetchall())


def fetch_each(*queries: Query) -> list[list[Any]]:
    """In one round trip. Each still sees what was committed before it began."""
    database = connections[DEFAULT_DB_ALIAS]
    if database.vendor != "postgresql":
        return [fetch(*query) for query in queries]
    with database.cursor() as cursor:
        script = ";".join(prepared(cursor, sql) for sql, _ in queries)
        cursor.execute(script, [_parameter(database, each) for _, own in queries for each in own])
        answers = [cursor.fetchall()]
        while cursor.nextset():
            answers.append(cursor.fetchall())
        return answers


def one_of(column: str) -> str:
    """A condition whose one parameter is a list."""
    if connections[DEFAULT_DB_ALIAS].vendor == "postgresql":
        return f"{column} = ANY(%s)"
    return f"{column} IN (SELECT value FROM json_each(%s))"


def each_of(name: str) -> str:
    """A query whose one parameter is a list of texts, which it gives as the column `name`."""
    if connections[DEFAULT_DB_ALIAS].vendor == "postgresql":
        return f"SELECT unnest(CAST(%s AS text[])) AS {name}"
    return f"SELECT value AS {name} FROM json_each(%s)"


def _parameter(database: Any, value: Any) -> Any:
    """A value in the form that the ORM stores."""
    if isinstance(value, datetime):
        return database.ops.adapt_datetimefield_value(value)
    if isinstance(value, list):
        members = [_parameter(database, member) for member in value]
        return members if database.vendor == "postgresql" else json.dumps(members)
    return value.hex if isinstance(value, UUID) else value


@cache
def _reader(model: type[Model], _vendor: str) -> tuple[str, Any, Any]:
    compiler = model._base_manager.order_by().query.get_compiler(DEFAULT_DB_ALIAS)
    sql, _ = compiler.as_sql()
    return sql, compiler, compiler.get_converters([column for column, _, _ in compiler.select])
