"""Events and checkpoints as lines of text, streamed."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.db.models import Model, QuerySet

from audit.models import Checkpoint, Event

Row = TypeVar("Row", bound=Model)
# The number of the contract's version that an event names. `data` is always given as it is stored.
VersionOf = Callable[[Event], int | None]

COLUMNS = ("chain", "seq", "tenant_id", "at", "kind", "actor", "data", "digest")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def in_pages(rows: QuerySet[Row], size: int = 2000) -> Iterator[Row]:
    """In key order and bounded memory. `iterator()` would need a server-side cursor for that."""
    rows = rows.order_by("pk")
    page = list(rows[:size])
    while page:
        yield from page
        page = list(rows.filter(pk__gt=page[-1].pk)[:size])


def json_lines(events: QuerySet[Event], version_of: VersionOf) -> Iterator[str]:
    for event in in_pages(events):
        yield json.dumps(_record(event, version_of)) + "\n"


def csv_lines(events: QuerySet[Event], version_of: VersionOf) -> Iterator[str]:
    yield csv_line([*COLUMNS, "contract_version"])
    for event in in_pages(events):
        yield csv_line((_record(event, version_of) | {"data": json.dumps(event.data)}).values())


FORMATS = {"jsonl": json_lines, "csv": csv_lines}


def checkpoint_lines(checkpoints: QuerySet[Checkpoint], key: Ed25519PrivateKey) -> Iterator[str]:
    """Each line can be checked alone: an Ed25519 signature over the statement's text."""
    public_key = key.public_key().public_bytes_raw().hex()
    for checkpoint in in_pages(checkpoints, size=20):
        signed = {"statement": checkpoint.statement, "signature": checkpoint.signature}
        yield json.dumps({**signed, "public_key": public_key}) + "\n"


def read_checkpoint(line: bytes) -> Checkpoint:
    """The unsaved, unchecked checkpoint on an exported line."""
    signed = json.loads(line)
    stated = json.loads(signed["statement"])
    return Checkpoint(
        tenant_id=int(stated["tenant_id"]),
        number=int(stated["number"]),
        statement=signed["statement"],
        signature=str(signed["signature"]),
    )


def _record(event: Event, version_of: VersionOf) -> dict[str, Any]:
    record = {column: getattr(event, column) for column in COLUMNS}
    record |= {"chain": str(event.chain), "at": event.at.isoformat()}
    return record | {"contract_version": version_of(event)}


def csv_line(values: Iterable[Any]) -> str:
    line = io.StringIO()
    # An apostrophe keeps a spreadsheet from running the cell as a formula.
    csv.writer(line).writerow(
        f"'{value}" if str(value).startswith(_FORMULA_STARTS) else value for value in values
    )
    return line.getvalue()
