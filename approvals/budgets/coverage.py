"""Which calls a budget covers, and whether their amounts can be added to its own."""

from approvals.models import Budget
from contracts import currencies
from contracts.format import Contract
from contracts.format.contract import EffectKind
from contracts.models import Tool
from contracts.versions import contract_of
from operations.models import Operation
from operations.writer import Change


def tools_under(budget: Budget) -> list[Tool]:
    tools = Tool.objects.filter(tenant=budget.tenant_id).order_by("name")
    return [tool for tool in tools if budget.covers_tool(tool.name)]


def contracts_under(budget: Budget) -> list[Contract]:
    """A retired tool has no say in the budget's currency."""
    in_use = (tool for tool in tools_under(budget) if not tool.retired_at)
    return [contract_of(tool.current_id) for tool in in_use if tool.current_id]


def has_an_amount(contract: Contract) -> bool:
    """A financial tool does, even if its contract fails to name it."""
    return contract.amount is not None or contract.effect is EffectKind.FINANCIAL


def currency_of(op: Operation) -> str:
    return op.currency or currencies.stated_in(op.contract, op.arguments)


def covers(budget: Budget, op: Operation) -> bool:
    """A call whose currency is not known may be in the budget's."""
    contract = op.contract
    if budget.agent_id not in (None, op.requester_id) or not budget.covers_tool(contract.name):
        return False
    if budget.only_currency and (currency := currency_of(op)):
        return currency == budget.currency
    return has_an_amount(contract) or (budget.max_count is not None and not budget.only_currency)


def may_have_spent(budget: Budget, op: Operation) -> bool:
    """For a call that was sent before the budget was set."""
    is_foreign = budget.max_amount is not None and currency_of(op) not in ("", budget.currency)
    return covers(budget, op) and not is_foreign


def why_not_addable(budget: Budget, op: Operation) -> str:
    if budget.max_amount is None or not has_an_amount(op.contract):
        return ""
    if op.amount is None:
        return "the contract gives no `amount` for this call"
    currency = op.currency if budget.only_currency else currency_of(op)
    if currency and currency != budget.currency:
        return f"cannot add {currency} to that; it needs `--currency`, and a budget for each"
    if not currency and (budget.currency or currencies.varies(op.contract)):
        giver = "this call states" if op.contract.currency else "its contract gives"
        return f"{giver} no known `currency`"
    return ""


def learn_currency(change: Change, budget: Budget, op: Operation) -> bool:
    """An amount limit that has no currency takes the first that it meets, if its tools agree.

    It was set before their contracts named one.
    """
    if budget.currency or budget.max_amount is None or op.amount is None:
        return False
    if not (currency := currency_of(op)):
        return False
    for contract in change.cached(contracts_under, budget):
        fixed = contract.currency.fixed if contract.currency else ""
        if contract.amount and fixed != currency and not currencies.varies(contract):
            return False
    budget.currency = currency
    budget.currency_from = Budget.Source.CONTRACT if op.currency else Budget.Source.ARGUMENT
    change.update(budget, "currency", "currency_from")
    return True


def drop_other_currencies(budget: Budget) -> None:
    """Lock the budget first."""
    fields = "id", "operation__version", "operation__currency", "operation__arguments"
    others = [
        spend_id
        for spend_id, version_id, currency, arguments in budget.spends.values_list(*fields)
        if (currency or currencies.stated_in(contract_of(version_id), arguments))
        not in ("", budget.currency)
    ]
    for start in range(0, len(others), 1000):
        budget.spends.filter(id__in=others[start : start + 1000]).delete()
    budget.tallies.all().delete()
