"""What the provider really did. Tests and the demo judge by this, never by Oncely's state."""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

_ID = attrgetter("id")


@dataclass
class Entry:
    id: str
    # refund, charge, payout or account_change
    kind: str
    tag: str
    fields: dict[str, Any]
    # succeeded, pending, partial or failed
    status: str
    created: float
    # Rises with each change of status.
    sequence: int = 1

    def document(self) -> dict[str, Any]:
        return {
            **self.fields,
            "id": self.id,
            "object": self.kind,
            "status": self.status,
            "created": int(self.created),
            "sequence": self.sequence,
            "metadata": {"operation": self.tag} if self.tag else {},
        }


class Ledger:
    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._by_subject: dict[str, list[Entry]] = defaultdict(list)
        self._by_kind: dict[str, list[Entry]] = defaultdict(list)

    def record(self, entry: Entry) -> None:
        texts = [value for value in entry.fields.values() if isinstance(value, str)]
        self._entries.append(entry)
        insort(self._by_kind[entry.kind], entry, key=_ID)
        for subject in {entry.id, entry.tag, *texts} - {""}:
            self._by_subject[subject].append(entry)

    def erase(self, entry: Entry) -> None:
        for entries in (self._entries, *self._by_subject.values(), *self._by_kind.values()):
            entries[:] = [each for each in entries if each is not entry]

    def entries(self, subject: str | None = None, *, kind: str = "") -> list[Entry]:
        """Oldest first. `subject` is an id, a tag, or a text field's value such as a charge."""
        found = self._entries if subject is None else self._by_subject.get(subject, [])
        return [entry for entry in found if kind in ("", entry.kind)]

    def after(self, object_id: str, subject: str | None, kind: str) -> Iterator[Entry]:
        """In the order of their ids, as a list pages through them."""
        listed = self._by_kind[kind]
        if subject is not None:
            listed = sorted(self.entries(subject, kind=kind), key=_ID)
        return (listed[at] for at in range(bisect(listed, object_id, key=_ID), len(listed)))

    def effects(self, subject: str | None = None, *, kind: str = "") -> list[Entry]:
        """The entries that moved money, or still may."""
        return [entry for entry in self.entries(subject, kind=kind) if entry.status != "failed"]

    def offsets(self, subject: str) -> list[Entry]:
        """The charges that reverse the subject's refunds, or still may."""
        refunds = self.entries(subject, kind="refund")
        return [charge for refund in refunds for charge in self.effects(refund.id, kind="charge")]
