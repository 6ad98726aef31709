"""A budget in words."""

from decimal import Decimal

from approvals.models import Budget
from foundation import money
from foundation.durations import format_duration


def limit_in_words(budget: Budget) -> str:
    limits = []
    if budget.max_count is not None:
        calls = f"{budget.max_count} call{'' if budget.max_count == 1 else 's'}"
        is_narrowed = budget.only_currency and budget.max_amount is None
        limits.append(f"{calls} in {budget.currency}" if is_narrowed else calls)
    if budget.max_amount is not None:
        amount = amount_in_words(budget, budget.max_amount)
        limits.append(amount if shows_money(budget) else f"an amount of {amount}")
    each = f" for each {budget.by}" if budget.by else ""
    return f"{' and '.join(limits)} per {format_duration(budget.window)}{each}"


def shows_money(budget: Budget) -> bool:
    return bool(budget.currency) and budget.currency_from != Budget.Source.ARGUMENT


def amount_in_words(budget: Budget, amount: Decimal) -> str:
    if shows_money(budget):
        return money.show(amount, budget.currency)
    return plain(amount) + (f" in {budget.currency}" if budget.currency else "")


def holder_in_words(budget: Budget, holder: str) -> str:
    return holder or f"calls with no {budget.by}"


def plain(amount: Decimal) -> str:
    return f"{amount.normalize():f}"
