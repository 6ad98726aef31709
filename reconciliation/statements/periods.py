"""Which effects a statement must show, and which of the provider's lists show them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from math import ceil
from typing import Any
from uuid import UUID

from django.db.models import Exists, Min, OuterRef, Q, QuerySet

from contracts.answers import Outcome
from contracts.format import Contract
from contracts.format.base import walk
from contracts.format.reads import Statement
from contracts.templates import Compiled, TemplateFailure, as_text
from foundation import clock
from operations.models import Effect, Operation
from operations.states import EffectStatus
from reconciliation.models import Books

AT_ONCE = 500
# An effect that was confirmed within the period may have been made before it, up to so long.
_LONGEST_LOOK_BACK = timedelta(days=1)
# A call may wait so long, by default, before it is sent.
LONGEST_WAIT = timedelta(days=7)


def settle_of(contract: Contract) -> timedelta:
    assert contract.statement
    if contract.statement.settle is not None:
        return contract.statement.settle
    assert contract.lookup
    return contract.lookup.settle


def interval_of(contract: Contract) -> timedelta | None:
    """How often workers read its statement: twice at least while an object is listed."""
    if not (every := contract.statement and contract.statement.every):
        return None
    return min(every, listed_for / 2) if (listed_for := _listed_for(contract)) else every


def _listed_for(contract: Contract) -> timedelta | None:
    """How long an object stays in the list once it has settled, if not for ever."""
    assert contract.statement
    max_age = contract.statement.max_age or (contract.lookup.max_age if contract.lookup else None)
    return max_age - settle_of(contract) if max_age else None


def submitted_since(moment: datetime) -> Q:
    """By id, which begins with the time and has an index. It errs towards more."""
    on_this_host = datetime.now(UTC) - (clock.now() - moment) - timedelta(hours=1)
    return Q(id__gte=UUID(int=max(int(on_this_host.timestamp() * 1000), 0) << 80))


@dataclass(frozen=True)
class Period:
    """Effects that Oncely confirmed after `start`, and no later than `end`, must be listed."""

    books: Books
    contract: Contract
    start: datetime
    end: datetime

    @property
    def statement(self) -> Statement:
        assert self.contract.statement
        return self.contract.statement

    @property
    def covered_from(self) -> datetime:
        """Its start, unless the provider no longer lists what was made then."""
        return max(self.start, self._listed_from or self.start)

    def asked(self) -> dict[str, int]:
        """`period`, as the contract sees it."""
        first = self._effects().aggregate(at=Min("operation__first_attempt_at"))["at"]
        start, padding = min(self.start, first or self.start), self.statement.padding
        return {
            "start": max(int((start - padding).timestamp()), 0),
            "end": ceil((self.end + padding).timestamp()),
        }

    def middle(self) -> int | None:
        """A second at which about half of the effects had been made."""
        times = self._effects().order_by("seen_at").values_list("seen_at", flat=True)
        at = times[times.count() // 2 :].first()
        return int(at.timestamp()) if at else None

    def expected(self) -> Iterator[list[tuple[UUID, str]]]:
        """The operation and the object's id of each effect, in batches."""
        rest = self._effects()
        fields = ("seen_at", "id", "operation", "object_id")
        while batch := list(rest.order_by("seen_at", "id").values_list(*fields)[:AT_ONCE]):
            yield [row[2:] for row in batch]
            at, last = batch[-1][:2]
            rest = self._effects(at).exclude(seen_at=at, id__lte=last)

    def places(self) -> dict[str, bool]:
        """A statement that reads arguments has a list for each value of recent calls.

        With each, whether it must exist. Where no call had an effect, it may not.
        """
        if not self.arguments:
            return {"": True}
        since = self.start - _LONGEST_LOOK_BACK
        is_recent = submitted_since(since - LONGEST_WAIT)
        recent = self._sent_since(since).filter(is_recent)
        long_held = Operation.objects.filter(~is_recent, pk__in=self._effects().values("operation"))
        places: dict[str, bool] = {}
        for sent in (recent, long_held):
            rest = rows = sent.order_by("id").values_list("id", "arguments", "effect")
            while batch := list(rest[:AT_ONCE]):
                for _, arguments, effect in batch:
                    if place := self.place_of(arguments):
                        places[place] = places.get(place) or effect != EffectStatus.NONE
                rest = rows.filter(id__gt=batch[-1][0])
        return places

    def place_of(self, arguments: dict[str, Any] | None) -> str | None:
        """None if no list shows a call with these arguments, or they were purged."""
        covers = self.statement.covers
        if arguments is None:
            return None if self.arguments or covers else ""
        try:
            if covers and not covers.evaluate({"args": arguments}):
                return None
        except TemplateFailure:
            return None
        named = {name: arguments[name] for name in self.arguments if name in arguments}
        return as_text(named) if self.arguments else ""

    @cached_property
    def arguments(self) -> list[str]:
        """Those that choose the list."""
        parts = (part for at, part in walk(self.statement) if at[:1] != ("covers",))
        reads = (path for part in parts if isinstance(part, Compiled) for path, _ in part.reads)
        return sorted({str(path[1]) for path in reads if path[0] == "args"})

    @property
    def _listed_from(self) -> datetime | None:
        """With a margin, since objects drop out of the list while it is read."""
        if listed_for := _listed_for(self.contract):
            return self.end - listed_for + min(self.statement.padding, listed_for / 4)
        return None

    def _effects(self, first_at: datetime | None = None) -> QuerySet[Effect]:
        """With a join, or two lower bounds, SQLite would read them all again for each batch."""
        earliest = self.start - _LONGEST_LOOK_BACK
        earliest = max(earliest, self._listed_from or earliest)
        return Effect.objects.filter(
            Q(seen_at__gte=first_at) if first_at else Q(seen_at__gt=self.start),
            Exists(self._sent_since(earliest).filter(pk=OuterRef("operation"))),
            seen_at__lte=self.end,
            outcome__in=(Outcome.SUCCEEDED, Outcome.PARTIAL),
        )

    def _sent_since(self, moment: datetime) -> QuerySet[Operation]:
        books = self.books
        sent = Operation.objects.filter(
            tool=books.tool_id, environment=books.environment, first_attempt_at__gte=moment
        )
        return sent.filter(account=books.account) if books.account else sent
