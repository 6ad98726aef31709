"""What a budget's window holds. Only a call proven empty gives its share back."""

import unicodedata
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Protocol

from django.db.models import Count, Sum

from approvals.models import Budget
from operations.models import Operation
from operations.states import State

# It must fit in an index, however far normalising stretches it.
_LONGEST_HOLDER = 400


@dataclass(frozen=True)
class Usage:
    count: int = 0
    amount: Decimal = Decimal()

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.count + other.count, self.amount + other.amount)

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(self.count - other.count, self.amount - other.amount)


class HasAmount(Protocol):
    @property
    def amount(self) -> Decimal | None: ...


def size_of(call: HasAmount) -> Usage:
    """A negative amount must not make room for more."""
    return Usage(1, abs(call.amount or Decimal()))


def holder_of(budget: Budget, op: Operation) -> str:
    """Calls that name nobody share one limit. A new spelling of a name gets no new one."""
    if budget.by == Budget.By.ON_BEHALF_OF:
        folded = unicodedata.normalize("NFKC", op.on_behalf_of).casefold()
        visible = "".join(each for each in folded if unicodedata.category(each) != "Cf")
        return " ".join(visible.split())[:_LONGEST_HOLDER]
    return op.account if budget.by else ""


def fits(budget: Budget, total: Usage) -> bool:
    return (budget.max_count is None or total.count <= budget.max_count) and (
        budget.max_amount is None or total.amount <= budget.max_amount
    )


def by_holder(budget: Budget, now: datetime) -> list[tuple[str, Usage]]:
    """Nearest the limit first. It reads the whole window, so it is for people and not for sends."""
    spends = budget.spends.filter(at__gt=now - budget.window)
    spends = spends.exclude(operation__state=State.FAILED_WITHOUT_EFFECT)
    sums = spends.values_list("holder").annotate(Count("id"), Sum("amount")).order_by("holder")
    found = [(holder, Usage(count, amount)) for holder, count, amount in sums]
    return sorted(found, key=lambda pair: -_part_used(budget, pair[1]))


def _part_used(budget: Budget, spent: Usage) -> Decimal:
    pairs = (spent.count, budget.max_count), (spent.amount, budget.max_amount)
    return max(Decimal(used) / (limit or 1) for used, limit in pairs if limit is not None)
