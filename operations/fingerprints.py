"""Keyed hashes that say whether two requests, targets or keys are the same."""

from typing import Any

from django.conf import settings
from django.db.models import Q

from contracts.format import Contract
from foundation import exact_json
from foundation.numbers import EXACT_INTEGERS, with_floats, with_integers
from operations.environments.services import first_name
from operations.models import Operation
from tenants import vault

FORMAT = 1


def keyed(tenant_id: int, purpose: str, *values: Any, environment: str = "") -> str:
    """Of the values' canonical JSON. Nothing is the same across tenants or environments.

    For a stored operation, pass its `environment`: a console may serve another's.
    """
    whole = [FORMAT, first_name(environment or settings.ONCELY_ENVIRONMENT), *values]
    return vault.keyed_hash(tenant_id, purpose, exact_json.in_order(whole).encode())


def key_hash(tenant_id: int, key: str) -> str:
    return keyed(tenant_id, "idempotency key", key)


def fingerprint(
    tenant_id: int,
    contract: Contract,
    arguments: dict[str, Any],
    on_behalf_of: str,
    *,
    rounded: bool = False,
    environment: str = "",
) -> str:
    """Of tidied arguments. `rounded` gives the one that 0.1.0 stored for them."""
    material = _rounded(arguments) if rounded else with_integers(arguments)
    for path in contract.immaterial:
        material = _without(material, path.split("."))
    values = contract.name, material, on_behalf_of
    return keyed(tenant_id, "fingerprint", *values, environment=environment)


def like(fingerprint: str, path: str = "") -> Q:
    """Operations that were asked for as this, or amended to it. `path` leads to the operation."""
    amended = {f"{path}amended_fingerprint": fingerprint, f"{path}amended_fingerprint__gt": ""}
    return Q(**{f"{path}fingerprint": fingerprint}) | Q(**amended)


def is_rounded(op: Operation) -> bool:
    """Whether 0.1.0 stored it, as it did all those whose tag is their id."""
    return op.tag == str(op.id)


def twin_hash(
    tenant_id: int,
    contract: Contract,
    arguments: dict[str, Any],
    environment: str,
    account: str = "",
) -> str:
    if not (rule := contract.duplicates):
        return ""
    same = {name: rule.compared(name, _at(arguments, name.split("."))) for name in rule.names}
    values = contract.name, with_integers(same), *_if_any(account)
    return keyed(tenant_id, "twin", *values, environment=environment)


def earlier_twin_hash(
    tenant_id: int,
    contract: Contract,
    arguments: dict[str, Any],
    environment: str,
    account: str = "",
) -> str:
    """What a twin has that was stored by 0.1.0, or before the rule had its filters."""
    assert contract.duplicates
    same = {name: _at(arguments, name.split(".")) for name in contract.duplicates.names}
    values = contract.name, _rounded(same), *_if_any(account)
    return keyed(tenant_id, "twin", *values, environment=environment)


def target_hash(op: Operation, target: str) -> str:
    if not target:
        return ""
    return keyed(op.tenant_id, "target", target, *_if_any(op.account), environment=op.environment)


def _if_any(account: str) -> tuple[str, ...]:
    """With no account, a hash is the one that 0.1.0 stored."""
    return (account,) if account else ()


def _rounded(value: Any) -> Any:
    def nearest(number: float) -> float:
        near = float(number)
        return int(near) if near.is_integer() and abs(near) < EXACT_INTEGERS else near

    return with_floats(value, nearest)


def _without(value: Any, path: list[str]) -> Any:
    if isinstance(value, list):
        return [_without(member, path[1:] or path if path[0] == "*" else path) for member in value]
    if not isinstance(value, dict) or path[0] not in value:
        return value
    rest = {name: member for name, member in value.items() if name != path[0]}
    return {**rest, path[0]: _without(value[path[0]], path[1:])} if path[1:] else rest


def _at(value: Any, path: list[str]) -> Any:
    if not path:
        return value
    if isinstance(value, list):
        return [_at(member, path[1:] if path[0] == "*" else path) for member in value]
    return _at(value.get(path[0]), path[1:]) if isinstance(value, dict) else None
