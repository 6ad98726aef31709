"""Which currency a call's amount is in, as far as its contract tells."""

from collections.abc import Mapping
from typing import Any

from contracts.format import Contract
from foundation import money

_ARGUMENTS = ("currency", "currency_code")


def argument_of(contract: Contract) -> str:
    """A contract that has no `currency` may still take one as an argument."""
    if contract.currency or not contract.amount:
        return ""
    names = contract.arguments.get("properties", {})
    return next((name for name in names if name.lower() in _ARGUMENTS), "")


def varies(contract: Contract) -> bool:
    """Whether two calls' amounts may be in different currencies."""
    return not contract.currency.fixed if contract.currency else bool(argument_of(contract))


def stated_in(contract: Contract, arguments: Mapping[str, Any] | None) -> str:
    """It keeps amounts apart, but does not say that they are in minor units."""
    name = argument_of(contract)
    return money.code_of((arguments or {}).get(name)) if name else ""
