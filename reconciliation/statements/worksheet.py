"""What one run has read, in a temporary file, so that memory does not grow with the statement."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple
from uuid import UUID

from contracts.answers import Observation, Outcome
from foundation import exact_json
from tenants import vault

# In place of an operation's id: nobody's object, and one that these books need not look into.
STRANGER, ACCOUNTED_FOR = "", "-"

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA temp_store = FILE;
CREATE TABLE seen (reading, hash, PRIMARY KEY (reading, hash)) WITHOUT ROWID;
CREATE TABLE lines (place, object_id, owner, outcome, position, agrees, tag, sealed);
CREATE UNIQUE INDEX lines_by_id ON lines (object_id, place);
CREATE INDEX lines_by_owner ON lines (owner);
CREATE TABLE notes (kind, operation, place, object_id, detail, UNIQUE (kind, operation));
"""
# An object that is listed again is one object, in its latest state. With no `order`, that is the
# one listed last, unless it is pending. A line with no tag takes no object from its operation.
_ADD = f"""
INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (object_id, place) DO UPDATE
SET (owner, outcome, position, agrees, tag, sealed) = (
    excluded.owner, excluded.outcome, excluded.position, excluded.agrees, excluded.tag,
    excluded.sealed
)
WHERE CASE
    WHEN (owner = '{STRANGER}') != (excluded.owner = '{STRANGER}') THEN owner = '{STRANGER}'
    WHEN position != excluded.position THEN position < excluded.position
    ELSE excluded.outcome != '{Outcome.ACCEPTED}'
END
"""


class Row(NamedTuple):
    place: str
    object_id: str
    owner: str
    outcome: str
    # In the provider's `order`.
    position: float | None
    # It says of its object just what its operation knows.
    agrees: bool = True
    # A stranger's, if it is shaped like one of ours.
    tag: str = ""
    # The whole observation, where it may become evidence.
    sealed: str = ""

    @property
    def observation(self) -> Observation:
        shown = Observation(outcome=Outcome(self.outcome), object_id=self.object_id)
        if not self.sealed:
            return shown
        return replace(shown, **exact_json.loads(vault.unseal(self.sealed)))


class Note(NamedTuple):
    """An operation that is to be dealt with, once it is known how many there are."""

    kind: str
    operation: str
    place: str = ""
    object_id: str = ""
    detail: str = ""


def sealed(observation: Observation) -> str:
    rest = {name: getattr(observation, name) for name in ("body", "order", "clock", "parts")}
    return vault.seal(exact_json.dumps(rest).encode())


class Worksheet:
    def __init__(self) -> None:
        # With no name, SQLite keeps it in a cache of fixed size, and a file that is unlinked.
        self._db = sqlite3.connect("")
        self._db.executescript(_TABLES)
        self._readings = count()

    def close(self) -> None:
        self._db.close()

    def new_reading(self) -> int:
        return next(self._readings)

    def remember(self, reading: int, hashes: Iterable[int]) -> int:
        rows = ((reading, each) for each in hashes)
        return self._db.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?)", rows).rowcount

    def add(self, rows: Iterable[Row]) -> None:
        self._db.executemany(_ADD, rows)

    def count_objects(self) -> int:
        return self._number("SELECT count(*) FROM lines")

    def count_operations(self) -> int:
        return self._number(
            "SELECT count(DISTINCT owner) FROM lines WHERE owner > ?", ACCOUNTED_FOR
        )

    def line(self, place: str, object_id: str) -> Row | None:
        return next(self._rows("WHERE object_id = ? AND place = ?", object_id, place), None)

    def lines_of(self, operation_id: UUID | str) -> list[Row]:
        return list(self._rows("WHERE owner = ? ORDER BY rowid", str(operation_id)))

    def strangers(self) -> Iterator[Row]:
        return self._rows("WHERE owner = ? ORDER BY rowid", STRANGER)

    def to_look_into(self) -> Iterator[str]:
        """The operations that have several lines, or one which does not plainly agree."""
        sql = "SELECT owner FROM lines WHERE owner > ? GROUP BY 1 HAVING count(*) > 1 OR NOT agrees"
        return (owner for (owner,) in self._db.execute(sql, [ACCOUNTED_FOR]))

    def note(self, note: Note) -> None:
        self._db.execute("INSERT OR IGNORE INTO notes VALUES (?, ?, ?, ?, ?)", note)

    def notes(self, kind: str) -> Iterator[Note]:
        sql = "SELECT * FROM notes WHERE kind = ? ORDER BY operation"
        return map(Note._make, self._db.execute(sql, [kind]))

    def count_notes(self, kind: str) -> int:
        return self._number("SELECT count(*) FROM notes WHERE kind = ?", kind)

    def _rows(self, condition: str, *values: str) -> Iterator[Row]:
        return map(Row._make, self._db.execute(f"SELECT * FROM lines {condition}", values))

    def _number(self, sql: str, *values: str) -> int:
        return int(self._db.execute(sql, values).fetchone()[0])
