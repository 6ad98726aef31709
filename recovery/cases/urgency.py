"""A case's priority, from its effect, amount and cause, and the service target that follows."""

from datetime import timedelta

from django.conf import settings

from contracts import currencies
from contracts.format import Contract
from contracts.format.contract import EffectKind
from operations.knowledge import DUPLICATE_EFFECT
from operations.models import Operation
from recovery.models import Priority

_BY_EFFECT = {
    EffectKind.FINANCIAL: Priority.HIGH,
    EffectKind.DESTRUCTIVE: Priority.HIGH,
    EffectKind.PERMISSION: Priority.HIGH,
    EffectKind.WRITE: Priority.NORMAL,
    EffectKind.COMMUNICATION: Priority.NORMAL,
    EffectKind.READ: Priority.LOW,
}
# Someone was told something that turned out to be wrong, and may have acted on it.
_HARM_IS_KNOWN = (
    DUPLICATE_EFFECT,
    "late_effect",
    "unexpected_object",
    "effect_reversed",
    "effect_missing",
    "effect_grew",
    "lookup_withdrawn",
    "key_withdrawn",
    "compensation_contradicted",
)


def priority_of(op: Operation, cause: str) -> Priority:
    rule = op.contract.recovery
    usual = Priority[rule.priority.upper()] if rule.priority else _BY_EFFECT[op.contract.effect]
    return raised(usual, _is_large(op) + (cause in _HARM_IS_KNOWN))


def _is_large(op: Operation) -> bool:
    """Where calls may be in any currency, a lone number is in US cents."""
    contract, large = op.contract, op.contract.recovery.large_amount
    currency = op.currency or currencies.stated_in(contract, op.arguments)
    if not isinstance(large, dict):
        large = {"USD" if currencies.varies(contract) else currency: large}
    return op.amount is not None and currency in large and abs(op.amount) >= large[currency]


def raised(priority: int, steps: int = 1) -> Priority:
    return Priority(max(priority - steps, Priority.URGENT))


def target_of(contract: Contract, priority: int) -> timedelta:
    usual: timedelta = getattr(settings, f"ONCELY_CASE_TARGET_{Priority(priority).name}")
    return contract.recovery.target or usual
