"""Amounts as people read them. A currency or a unit shows only where the call makes it plain."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from contracts.format import Contract
from foundation import money

# "In dollars, not cents" and "in tenths of cents" name no unit that can be relied on.
_UNCLEAR = re.compile(r"\b(not|never|rather|instead|than|\w+ths?|per|major|dollars|euros)\b", re.I)
_MINOR = re.compile(r"\b(smallest|minor|lowest) (currency )?(units?|denomination)\b", re.I)
_CENTS = re.compile(r"\bin (?:(\w+) )?cents\b|\(cents\)|^cents\b", re.I)
_OF_CENTS = {"us": "USD", "euro": "EUR"}


@dataclass(frozen=True)
class Unit:
    # "cents", "minor units", or empty.
    word: str = ""
    currency: str = ""

    def show(self, number: Decimal | float) -> str:
        """The number that is sent is always among what is shown."""
        amount = Decimal(str(number))
        word = self.word.removesuffix("s") if abs(amount) == 1 else self.word
        counted = f"{money.grouped(amount)} {word}".strip()
        if self.word == "cents" and not self.currency:
            return f"{counted} ({money.grouped(amount, 2)})"
        digits = money.digits_of(code) if (code := money.code_of(self.currency)) else None
        if digits is None or not self.word or (self.word == "cents" and digits != 2):
            return counted
        return money.show(amount, code) + (f" ({counted})" if digits else "")


def unit_of(contract: Contract, name: str, arguments: Mapping[str, Any]) -> Unit | None:
    """None for an argument that is not known to be an amount, such as a numeric id."""
    words = description_of(contract, name)
    if contract.currency and name == amount_argument(contract):
        code = contract.currency.code({"args": arguments})
        return Unit("cents" if code in ("USD", "EUR") else "minor units", code)
    stated = arguments.get("currency") or arguments.get("currency_code")
    currency = stated.upper() if isinstance(stated, str) else ""
    if not _UNCLEAR.search(words):
        if _MINOR.search(words):
            return Unit("minor units", currency)
        if (cents := _CENTS.search(words)) or name.endswith("_cents"):
            whose = cents[1] or "" if cents else ""
            named = _OF_CENTS.get(whose.lower(), whose.upper())
            return Unit("cents", currency or money.code_of(named))
    return Unit() if name == amount_argument(contract) else None


def unit_of_amount(contract: Contract, arguments: Mapping[str, Any]) -> Unit:
    """Of the contract's `amount`, which has its argument's unit only if it is just that."""
    name = amount_argument(contract)
    return (unit_of(contract, name, arguments) if name else None) or Unit()


def amount_argument(contract: Contract) -> str:
    match contract.amount and contract.amount.path:
        case ("args", str(name)):
            return name
    return ""


def shown(contract: Contract, name: str, value: Any, arguments: Mapping[str, Any]) -> Any:
    """An argument's value, or one that it is compared with."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    unit = unit_of(contract, name, arguments) if is_number else None
    return unit.show(value) if unit else value


def description_of(contract: Contract, name: str) -> str:
    schema = contract.arguments.get("properties", {}).get(name)
    return str(schema.get("description", "")) if isinstance(schema, dict) else ""
