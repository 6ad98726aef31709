"""Setting and removing budgets. Each change is audited."""

import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import Max

from approvals.budgets import coverage, lines
from approvals.budgets.usage import holder_of, size_of
from approvals.budgets.words import limit_in_words
from approvals.models import Budget, Spend
from contracts import currencies
from contracts.format import Contract
from foundation import clock, money
from foundation.durations import parse_duration
from foundation.errors import INVALID_REQUEST, NOT_FOUND, Refusal
from operations.models import Operation
from operations.states import State
from tenants import names, trail
from tenants.models import Tenant
from tenants.services import get_agent

LONGEST_WINDOW = timedelta(days=366)

_COUNT = re.compile(r"[0-9]{1,15}")
_AMOUNT = re.compile(r"[0-9]{1,20}(\.[0-9]{1,8})?")


@dataclass(frozen=True)
class Wish:
    """A budget as someone typed it."""

    name: str
    per: str
    count: str = ""
    amount: str = ""
    agent: str = ""
    tools: str = "*"
    then: str = Budget.Then.STOP
    by: str = ""
    currency: str = ""


@transaction.atomic
def set_budget(tenant: Tenant, wish: Wish, *, actor: str = trail.COMMAND_LINE) -> Budget:
    """Makes the budget, or replaces the one of that name. Calls already in its window count."""
    count = _number(wish.count, _COUNT, "count", "100")
    amount = _number(wish.amount, _AMOUNT, "amount", "50000 or 499.99")
    if count is None and amount is None:
        raise Refusal(INVALID_REQUEST, "A budget needs a count, an amount or both.")
    if (currency := _currency(wish.currency)) and "." in wish.amount:
        # Whoever writes 250.00 does not mean $2.50.
        detail = "With a currency, the amount is in its minor unit: write 25000 for $250.00."
        raise Refusal(INVALID_REQUEST, detail)
    values = {
        "agent": get_agent(tenant, wish.agent) if wish.agent.strip() else None,
        "tools": names.globs(wish.tools.strip() or "*"),
        "max_count": None if count is None else int(count),
        "max_amount": amount,
        "window": _window(wish.per),
        "then": wish.then,
        "by": _by(wish.by),
        "currency": currency,
        "currency_from": Budget.Source.PERSON if currency else "",
        "announced_at": None,
    }
    budget, _ = Budget.objects.update_or_create(
        tenant=tenant, name=names.slug(wish.name, "a budget"), defaults=values
    )
    if amount is not None and not currency and (sole := _sole_currency(budget)):
        budget.currency, budget.currency_from = sole, Budget.Source.CONTRACT
        budget.save(update_fields=["currency", "currency_from"])
    _count_what_was_sent(budget)
    lines.wake_everyone(budget, actor)
    trail.record(
        tenant.pk,
        actor,
        "budget.set",
        budget=budget.name,
        limit=limit_in_words(budget),
        agent=budget.agent.name if budget.agent else "*",
        tools=budget.tools,
        then=str(budget.then),
    )
    return budget


@transaction.atomic
def add_budget(tenant: Tenant, wish: Wish, *, actor: str) -> Budget:
    _require_unused(tenant, names.slug(wish.name, "a budget"))
    return set_budget(tenant, wish, actor=actor)


@transaction.atomic
def change_budget(budget: Budget, wish: Wish, *, actor: str) -> Budget:
    """Its name too. Lock the budget first."""
    if (name := names.slug(wish.name, "a budget")) != budget.name:
        _require_unused(budget.tenant, name)
        Budget.objects.filter(pk=budget.pk).update(name=name)
    changed = set_budget(budget.tenant, wish, actor=actor)
    if name != budget.name:
        trail.record(budget.tenant_id, actor, "budget.renamed", budget=name, was=budget.name)
    return changed


@transaction.atomic
def remove_budget(tenant: Tenant, name: str, *, actor: str = trail.COMMAND_LINE) -> None:
    name = names.slug(name, "a budget")
    budget = Budget.objects.select_for_update().filter(tenant=tenant, name=name).first()
    if budget is None:
        raise Refusal(NOT_FOUND, f"There is no budget named {name}.")
    lines.wake_everyone(budget, actor)
    budget.delete()
    trail.record(tenant.pk, actor, "budget.removed", budget=name)


def warnings_about(budget: Budget) -> list[str]:
    """Ways in which the budget will not do what its author probably meant."""
    if not (contracts := coverage.contracts_under(budget)):
        return ["It covers no tool yet."]
    warnings = []
    if budget.by == Budget.By.ACCOUNT and not any(contract.account for contract in contracts):
        warnings.append("None of its tools names an `account`, so all calls share one limit.")
    with_amounts = list(filter(coverage.has_an_amount, contracts))
    fixed = {each.name: each.currency.fixed for each in with_amounts if each.currency}
    if budget.only_currency and all(
        fixed.get(each.name) not in (None, "", budget.currency) for each in with_amounts
    ):
        return [*warnings, f"None of its tools is in {budget.currency}, so it limits nothing."]
    if budget.max_amount is None:
        return warnings
    if not with_amounts:
        warnings.append("None of its tools names an `amount`, so its amount limit limits nothing.")
    return warnings + [
        f"{contract.name} {lack}." for contract in with_amounts if (lack := _lack(budget, contract))
    ]


def stoppages(tenant: Tenant) -> list[str]:
    """Calls that an amount limit cannot add, as when a contract came after its budget."""
    return [
        f"Budget {budget}: {contract.name} {lack}."
        for budget in Budget.objects.filter(tenant=tenant, max_amount__isnull=False)
        for contract in filter(coverage.has_an_amount, coverage.contracts_under(budget))
        if (lack := _lack(budget, contract))
    ]


def _lack(budget: Budget, contract: Contract) -> str:
    stops = "so this budget stops every call of it"
    fixed = contract.currency.fixed if contract.currency else ""
    if fixed and budget.only_currency not in ("", fixed):
        return ""
    if contract.amount is None:
        return f"names no `amount`, {stops}"
    if currencies.varies(contract) and not budget.only_currency:
        own = budget.currency or "the first that it meets"
        return f"takes any currency, and this budget stops all but {own}; name its currency"
    if budget.currency and not contract.currency:
        return f"names no `currency`, {stops}"
    if fixed and fixed != budget.currency and (budget.currency or len(_units(budget)) > 1):
        return f"is in {fixed}, {stops}"
    return ""


def _units(budget: Budget) -> dict[str, str]:
    """Each currency of its tools' amounts, with one tool that has it. Empty is none named."""
    contracts = (each for each in coverage.contracts_under(budget) if each.amount)
    return {each.currency.fixed if each.currency else "": each.name for each in contracts}


def _sole_currency(budget: Budget) -> str:
    """Refuses an amount limit that would add one currency to another."""
    refused = "An amount limit cannot add one currency to another"
    for contract in coverage.contracts_under(budget):
        if contract.amount and currencies.varies(contract):
            advice = "Name the budget's currency, as in `--currency usd`"
            if name := currencies.argument_of(contract):
                advice += f", and add `currency: args.{name}` to that contract"
            detail = f"{refused}, and {contract.name} takes any currency. {advice}."
            raise Refusal(INVALID_REQUEST, detail)
    if len(units := _units(budget)) > 1:
        mix = ", ".join(f"{tool} is in {code or 'none named'}" for code, tool in units.items())
        advice = "Name the budget's currency, as in `--currency usd`, or cover fewer tools"
        raise Refusal(INVALID_REQUEST, f"{refused}: {mix}. {advice}.")
    return next(iter(units), "")


def _require_unused(tenant: Tenant, name: str) -> None:
    if Budget.objects.filter(tenant=tenant, name=name).exists():
        raise Refusal(INVALID_REQUEST, f"There is already a budget named {name}.")


def _count_what_was_sent(budget: Budget) -> None:
    sent = Operation.objects.filter(
        tool__in=coverage.tools_under(budget), attempts__started_at__gt=clock.now() - budget.window
    )
    read = "version", "requester", "state", "amount", "currency", "arguments"
    dated = sent.only(*read, *Budget.By.values).annotate(at=Max("attempts__started_at"))
    budget.spends.all().delete()
    budget.tallies.all().delete()
    Spend.objects.bulk_create(
        (
            Spend(
                budget=budget,
                operation_id=op.id,
                holder=holder_of(budget, op),
                at=op.at,
                amount=size_of(op).amount,
                counts=op.state != State.FAILED_WITHOUT_EFFECT,
            )
            for op in dated
            if coverage.may_have_spent(budget, op)
        ),
        batch_size=1000,
    )


def _by(text: str) -> str:
    if (by := text.strip().lower().replace("-", "_")) not in ("", *Budget.By.values):
        detail = f"A budget can be by {' or '.join(Budget.By.values)}, and not by {text[:40]!r}."
        raise Refusal(INVALID_REQUEST, detail)
    return by


def _currency(text: str) -> str:
    if text.strip() and not money.code_of(text):
        detail = f"{text[:40]!r} cannot be the currency: write its three-letter code, like usd."
        raise Refusal(INVALID_REQUEST, detail)
    return money.code_of(text)


def _number(text: str, form: re.Pattern[str], what: str, example: str) -> Decimal | None:
    digits = text.strip().replace("_", "")
    if digits and not form.fullmatch(digits):
        detail = f"{text[:40]!r} cannot be the {what}: write it like {example}, with no separators."
        raise Refusal(INVALID_REQUEST, detail)
    return Decimal(digits) if digits else None


def _window(text: str) -> timedelta:
    word = text.strip()
    try:
        # "per day" is as natural as "per 1d".
        window = parse_duration(f"1{word}" if word.isalpha() else word)
    except ValueError:
        detail = f"{word[:40]!r} cannot be the window: write it like 30s, 1h, day or 7d."
        raise Refusal(INVALID_REQUEST, detail) from None
    if not timedelta() < window <= LONGEST_WINDOW:
        raise Refusal(INVALID_REQUEST, "The window must be longer than 0, and 366 days at most.")
    return window
