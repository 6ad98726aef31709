"""Running totals, so that a send reads only the spends that have left the window since the last."""

import json
from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import BooleanField, Count, QuerySet, Sum
from django.db.models.expressions import RawSQL

from approvals.budgets.usage import Usage, fits, size_of
from approvals.models import Budget, Spend, Tally
from foundation import clock
from foundation.rows import RowT, fetch, one_of
from operations.writer import Change

# A send reads its clock before it locks its budgets.
_MARGIN = timedelta(minutes=5)
_FIELDS = "since", "count", "amount", "kept_for"
_FIRST_READ = 8

_GONE = """FROM approvals_spend s WHERE s.budget_id = t.budget_id AND s.holder = t.holder
    AND s.counts AND s.at > t.since AND s.at <= %s"""
# One statement, so that even a reader without the lock sees the totals and their spends agree.
_READ = f"""SELECT t.holder, t.since, t.kept_for, t.count, t.amount,
    (SELECT COUNT(*) {_GONE}), (SELECT SUM(s.amount) {_GONE}) FROM approvals_tally t"""
_OLDEST = """SELECT id FROM approvals_spend
    WHERE budget_id = %s AND holder = each.value AND counts AND at > %s ORDER BY at LIMIT %s"""


def read(budget: Budget, holders: Collection[str], now: datetime) -> dict[str, Tally]:
    """As they stand now. Nothing is written."""
    start, found = now - budget.window, {}

    def keep(holder: str, since: datetime, spent: Usage, kept_for: UUID | None = None) -> Tally:
        amount = spent.amount if spent.count else Decimal()
        found[holder] = Tally(
            line=budget.line(holder),
            budget=budget,
            holder=holder,
            since=since,
            count=spent.count,
            amount=amount,
            kept_for=kept_for,
        )
        return found[holder]

    values = [start, start, [budget.line(holder) for holder in holders]]
    for holder, since, kept_for, *sums in fetch(f"{_READ} WHERE {one_of('t.line')}", values):
        spent = _usage(*sums[:2]) - _usage(*sums[2:])
        since = max(since.replace(tzinfo=since.tzinfo or UTC), start)
        tally = keep(holder, since, spent, kept_for and UUID(str(kept_for)))
        tally._state.adding, tally.spends_read = False, sums[2]
    if missing := set(holders) - found.keys():
        spends = budget.spends.filter(holder__in=missing, counts=True, at__gt=start)
        rows = spends.values_list("holder").annotate(Count("id"), Sum("amount"))
        summed = {holder: Usage(count, amount) for holder, count, amount in rows}
        for holder in missing:
            tally = keep(holder, start, summed.get(holder, Usage()))
            tally.spends_read = tally.count
    return found


def save(change: Change, tally: Tally) -> None:
    if tally._state.adding:
        tally._state.adding = False
        change.add(tally)
    else:
        change.update(tally, *_FIELDS)


def total(tally: Tally) -> Usage:
    return Usage(tally.count, tally.amount)


def part_of(tally: Tally, spend: Spend | None) -> Usage:
    """What the tally holds of this spend."""
    return size_of(spend) if spend and spend.counts and spend.at > tally.since else Usage()


def add(tally: Tally, usage: Usage) -> None:
    tally.count += usage.count
    tally.amount += usage.amount


class Forecast:
    """When holders will have room. It reads their oldest spends together, and as few as it can."""

    def __init__(self, budget: Budget, holders: Collection[str], now: datetime) -> None:
        self._budget, self.holders, self._now = budget, list(holders), now
        self._oldest: dict[str, list[tuple[datetime, Decimal]]] = defaultdict(list)
        self._limit = 0

    def room_at(self, holder: str, total: Usage) -> datetime:
        """When enough will have left the window for `total`, which counts what is in it, to fit."""
        budget, left = self._budget, total
        for at, amount in self._oldest[holder]:
            if fits(budget, left := left - Usage(1, amount)):
                return at + budget.window
        if len(self._oldest[holder]) < self._limit:
            return self._now + budget.window
        self._read(self._limit * 16 or _FIRST_READ)
        return self.room_at(holder, total)

    def _read(self, limit: int) -> None:
        start = connection.ops.adapt_datetimefield_value(self._now - self._budget.window)
        values = [self._budget.pk, start, limit]
        rows = for_each(Spend, self.holders, _OLDEST, values).order_by("at")
        self._oldest.clear()
        self._limit = limit
        for holder, at, amount in rows.values_list("holder", "at", "amount"):
            self._oldest[holder].append((at, amount))


def for_each(model: type[RowT], keys: list[str], ids: str, values: list[Any]) -> QuerySet[RowT]:
    """The rows whose ids a query finds for each key, which it reads as `each.value`."""
    if connection.vendor == "postgresql":
        # The array keeps the planner on the primary key, whatever it guesses of the table's size.
        found = f"SELECT found.id FROM unnest(%s::text[]) each (value), LATERAL ({ids}) found"
        condition = RawSQL(f"id = ANY(ARRAY({found}))", [keys, *values], BooleanField())
    else:
        tables = f"json_each(%s) each CROSS JOIN {model._meta.db_table} found"
        found = f"SELECT found.id FROM {tables} ON found.id IN ({ids})"
        condition = RawSQL(f"id IN ({found})", [json.dumps(keys), *values], BooleanField())
    return model._default_manager.filter(condition)


def forget_what_left_the_window() -> None:
    for budget_id in Budget.objects.values_list("pk", flat=True):
        with transaction.atomic():
            # Under the lock, since the window may just have been lengthened.
            for budget in Budget.objects.select_for_update(skip_locked=True).filter(pk=budget_id):
                long_ago = clock.now() - budget.window - _MARGIN
                budget.tallies.filter(since__lt=long_ago).delete()
                budget.spends.filter(at__lt=long_ago).delete()


def _usage(count: int, amount: Decimal | float | None) -> Usage:
    """SQLite keeps an amount as a float, which is good for 15 digits."""
    exact = Decimal(f"{amount:.15g}") if isinstance(amount, float) else Decimal(amount or 0)
    return Usage(count, exact)
