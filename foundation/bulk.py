"""Writing many rows in few statements. The ORM's bulk calls cost more than the writes do."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Field, Model
from pydantic_core import to_json

from foundation.fields import JsonText
from foundation.prepared import prepared

Fields = tuple["Field[Any, Any]", ...]


class Writes:
    """Inserts and updates that reach PostgreSQL in one round trip, each table's rows as JSON."""

    def __init__(self) -> None:
        self._statements: list[tuple[str, Fields, Sequence[Model]]] = []

    def insert(self, rows: Sequence[Model]) -> None:
        """The rows are of one model. An automatic primary key is not read back."""
        sql, fields = _insert(type(rows[0]), connection.vendor)
        self._statements.append((sql, fields, rows))
        for row in rows:
            row._state.adding, row._state.db = False, connection.alias

    def update(self, rows: Sequence[Model], attnames: Collection[str]) -> None:
        sql, fields = _update(type(rows[0]), frozenset(attnames), connection.vendor)
        self._statements.append((sql, fields, rows))

    def execute(self) -> None:
        if not self._statements:
            return
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                script = ";".join(prepared(cursor, sql) for sql, _, _ in self._statements)
                cursor.execute(script, [_as_json(f, rows) for _, f, rows in self._statements])
            else:
                for sql, fields, rows in self._statements:
                    cursor.executemany(sql, [_as_parameters(fields, row) for row in rows])


def _as_json(fields: Fields, rows: Iterable[Model]) -> str:
    """A column that is left out is NULL."""
    plain = [(f.column, f.attname) for f in fields if not isinstance(f, JsonText)]
    nested = [f for f in fields if isinstance(f, JsonText)]
    records = []
    for row in rows:
        values = row.__dict__
        record = {column: values[name] for column, name in plain if values[name] is not None}
        for field in nested:
            record[field.column] = field.get_prep_value(values[field.attname])
        records.append(record)
    return to_json(records, fallback=str).decode()


def _as_parameters(fields: Fields, row: Model) -> list[Any]:
    database = connections[DEFAULT_DB_ALIAS]
    return [field.get_db_prep_save(row.__dict__[field.attname], database) for field in fields]


@cache
def _insert(model: type[Model], vendor: str) -> tuple[str, Fields]:
    meta = model._meta
    fields = tuple(field for field in meta.concrete_fields if field is not meta.auto_field)
    columns = ", ".join(f'"{field.column}"' for field in fields)
    if vendor == "postgresql":
        source = f"SELECT {columns} FROM json_populate_recordset(NULL::{meta.db_table}, %s)"
    else:
        source = f"VALUES ({', '.join(['%s'] * len(fields))})"
    return f"INSERT INTO {meta.db_table} ({columns}) {source}", fields


@cache
def _update(model: type[Model], attnames: frozenset[str], vendor: str) -> tuple[str, Fields]:
    meta = model._meta
    table, key = meta.db_table, meta.pk.column
    fields = tuple(field for field in meta.concrete_fields if field.attname in attnames)
    if vendor == "postgresql":
        changes = ", ".join(f'"{field.column}" = new."{field.column}"' for field in fields)
        # The ANY keeps the planner on the primary key, whatever it guesses of the table's size.
        sql = (
            f"WITH new AS (SELECT * FROM json_populate_recordset(NULL::{table}, %s)) "
            f"UPDATE {table} old SET {changes} FROM new "
            f"WHERE old.{key} = new.{key} AND old.{key} = ANY(ARRAY(SELECT {key} FROM new))"
        )
    else:
        changes = ", ".join(f'"{field.column}" = %s' for field in fields)
        sql = f"UPDATE {table} SET {changes} WHERE {key} = %s"
    return sql, (*fields, meta.pk)
