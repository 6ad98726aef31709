"""Stored, immutable versions of contracts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256

from django.db import transaction

from contracts import access, settings
from contracts.format import Contract
from contracts.format.sources import Source
from contracts.loading.validation import build
from contracts.models import ContractVersion, Tool
from contracts.spelling import suggestion
from foundation import clock, exact_json
from foundation.errors import NOT_FOUND, Refusal
from foundation.locks import lock_name
from tenants import trail
from tenants.models import Tenant


@dataclass(frozen=True)
class Applied:
    contract: Contract
    tool: Tool
    version: ContractVersion
    changed: bool
    # It had been retired.
    is_back: bool = False


@lru_cache(maxsize=4096)
def contract_of(version_id: int) -> Contract:
    stored = ContractVersion.objects.values_list("document", "tool__tenant__name")
    document, tenant = stored.get(pk=version_id)
    return settings.reading(build(document), Source(tenant))


@lru_cache(maxsize=4096)
def identity_of(version_id: int) -> tuple[int, str]:
    """Its number and its digest."""
    return ContractVersion.objects.values_list("number", "digest").get(pk=version_id)


def forget() -> None:
    identity_of.cache_clear()
    contract_of.cache_clear()


def digest_of(contract: Contract) -> str:
    return sha256(exact_json.dumps(contract.document).encode()).hexdigest()


def apply(
    tenant: Tenant,
    contracts: Iterable[Contract],
    actor: str,
    *,
    origin: Tool.Origin = Tool.Origin.FILES,
) -> list[Applied]:
    """Makes each contract its tool's current version, all or none. An unchanged one adds none.

    A retired tool comes back, unless it is only a runner that has started again.
    """
    with transaction.atomic():
        lock_contracts(tenant)
        return [_apply_one(tenant, contract, actor, origin) for contract in contracts]


def apply_and_prune(
    tenant: Tenant, contracts: Sequence[Contract], actor: str
) -> tuple[list[Applied], list[str]]:
    """Also retires the tools that came from files and are not among these, and names them."""
    with transaction.atomic():
        applied = apply(tenant, contracts, actor)
        gone = [tool.name for tool in left_out(tenant, contracts) if is_from_files(tool)]
        return applied, retire(tenant, gone, actor)


def left_out(tenant: Tenant, contracts: Iterable[Contract]) -> list[Tool]:
    in_use = Tool.objects.filter(tenant=tenant, retired_at=None).order_by("name")
    names = {contract.name for contract in contracts}
    return [tool for tool in in_use if tool.name not in names]


def is_from_files(tool: Tool) -> bool:
    return tool.origin == Tool.Origin.FILES


def retire(tenant: Tenant, names: Iterable[str], actor: str) -> list[str]:
    """All or none, and safe to repeat. Returns those that were not retired already."""
    with transaction.atomic():
        lock_contracts(tenant)
        tools = {tool.name: tool for tool in Tool.objects.filter(tenant=tenant)}
        retired = []
        for name in names:
            if (tool := tools.get(name)) is None:
                detail = f"There is no tool named `{name}`{suggestion(name, tools) or '.'}"
                raise Refusal(NOT_FOUND, detail)
            if tool.retired_at is None:
                tool.retired_at = clock.now()
                tool.save(update_fields=["retired_at"])
                trail.record(tenant.pk, actor, "tool_retired", tool=name)
                retired.append(name)
        return retired


def lock_contracts(tenant: Tenant) -> None:
    lock_name(f"contracts:{tenant.pk}")


def _apply_one(tenant: Tenant, contract: Contract, actor: str, origin: Tool.Origin) -> Applied:
    settings.require_within_reach(contract, tenant.name)
    digest = digest_of(contract)
    tool, is_new = Tool.objects.get_or_create(tenant=tenant, name=contract.name)
    if origin not in (Tool.Origin.FILES, tool.origin):
        tool.origin = origin.value
        tool.save(update_fields=["origin"])
    if is_back := tool.retired_at is not None and origin != Tool.Origin.RUNNER:
        tool.retired_at = None
        tool.save(update_fields=["retired_at"])
        trail.record(tenant.pk, actor, "tool_brought_back", tool=tool.name)
    if tool.current and tool.current.digest == digest:
        return Applied(contract, tool, tool.current, changed=False, is_back=is_back)
    number = tool.current.number + 1 if tool.current else 1
    version = tool.versions.create(number=number, digest=digest, document=contract.document)
    tool.current = version
    tool.save(update_fields=["current"])
    if is_new:
        access.grant_tool(tool)
    trail.record(
        tenant.pk, actor, "contract_applied", tool=tool.name, version=number, digest=digest
    )
    return Applied(contract, tool, version, changed=True, is_back=is_back)
