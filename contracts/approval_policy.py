"""What approval a contract asks for one call."""

from contextlib import suppress
from dataclasses import dataclass
from decimal import ROUND_UP, Decimal, InvalidOperation

from contracts import currencies
from contracts.format import Contract
from contracts.format.approval import Approval, Tier
from contracts.templates import Scope, TemplateFailure
from foundation import money

NEED_APPROVAL_BY_DEFAULT = ("financial", "destructive", "permission")
_LARGEST_AMOUNT = Decimal(10) ** 20
_AMOUNT_STEP = Decimal("1e-8")
_DEFAULT_POLICY = Approval()


@dataclass(frozen=True)
class Requirement:
    approvers: int
    groups: tuple[str, ...]
    why: str


def policy_of(contract: Contract) -> Approval:
    return contract.approval or _DEFAULT_POLICY


def amount_of(contract: Contract, scope: Scope) -> Decimal | None:
    """None where there is no amount to be had; tiers and budgets then take the safe side."""
    if contract.amount is None:
        return None
    with suppress(TemplateFailure, InvalidOperation):
        amount = Decimal(str(contract.amount.evaluate(scope)))
        if abs(amount) < _LARGEST_AMOUNT:
            # Up, so that no amount above a limit is rounded down to it.
            return amount.quantize(_AMOUNT_STEP, ROUND_UP)
    return None


def requirement(contract: Contract, scope: Scope, *, is_twin: bool = False) -> Requirement | None:
    """What the contract asks for this call, or None if it may go without approval."""
    tier, why = _tier(contract, scope)
    why = why or _by_condition(contract, scope)
    if is_twin:
        why = f"The same thing was already asked for under another key. {why}".strip()
    return Requirement(*policy_of(contract).asks(tier), why) if why else None


def _tier(contract: Contract, scope: Scope) -> tuple[Tier | None, str]:
    tiers = policy_of(contract).tiers
    if not tiers:
        return None, ""
    amount, varies = amount_of(contract, scope), currencies.varies(contract)
    currency = contract.currency.code(scope) if contract.currency else ""
    own = [tier for tier in tiers if tier.currency == currency or not (tier.currency or varies)]
    if not own:
        cause = f"No tier is in {currency}" if currency else "The amount's currency is not known"
        return strictest_tier(policy_of(contract)), f"{cause}, so the highest tier applies."
    if amount is None:
        return own[-1], "The amount could not be worked out, so the highest tier applies."
    for tier in reversed(own):
        if abs(amount) > tier.above:
            above = money.show(tier.above, currency) if currency else f"{tier.above:f}"
            return tier, f"The amount is above {above}."
    return None, ""


def strictest_tier(policy: Approval) -> Tier:
    """Of each currency's highest tier, the one that needs most people, of the fewest groups."""

    def demands(tier: Tier) -> tuple[int, bool, int]:
        approvers, groups = policy.asks(tier)
        return approvers, bool(groups), -len(groups)

    return max({tier.currency: tier for tier in policy.tiers}.values(), key=demands)


def _by_condition(contract: Contract, scope: Scope) -> str:
    if contract.approval is None:
        by_default = contract.effect in NEED_APPROVAL_BY_DEFAULT
        return f"A {contract.effect} tool needs approval by default." if by_default else ""
    when = contract.approval.when
    if when.source is True:
        return "Every call of this tool needs approval."
    try:
        return f"This tool needs approval when {when}." if when.evaluate(scope) else ""
    except TemplateFailure:
        return f"The approval condition could not be evaluated: {when}."
