"""MCP servers that were added whole. One is no more than its tools, whose contracts name it."""

from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from connectors.drafts.mcp_servers import Terms, is_unedited
from connectors.mcp.format import McpServer, Served
from contracts import versions
from contracts.format import Contract
from contracts.format.sources import Source
from contracts.models import Tool
from foundation.errors import INVALID_REQUEST, NOT_FOUND, Refusal
from operations import credentials
from tenants import accounts
from tenants.models import Tenant


@dataclass
class Added:
    # Each with the contract that it replaces.
    applied: list[tuple[Contract, Contract | None]] = field(default_factory=list)
    # Why each was left as it is, by name.
    kept: dict[str, str] = field(default_factory=dict)
    retired: list[str] = field(default_factory=list)


def served_as(contract: Contract) -> Served | None:
    connection = contract.connection
    return connection.served if isinstance(connection, McpServer) else None


def servers_of(tenant: Tenant) -> dict[str, list[Contract]]:
    tools = Tool.objects.filter(tenant=tenant, retired_at=None)
    servers: dict[str, list[Contract]] = {}
    for version_id in tools.order_by("pk").values_list("current_id", flat=True):
        if served := served_as(contract := versions.contract_of(version_id)):
            servers.setdefault(served.server, []).append(contract)
    return servers


def source_for(tenant: Tenant, account: str | None) -> Source:
    """Where the settings get their values while the tools are listed."""
    if not account:
        return Source(tenant.name)
    if not (stored := accounts.read(tenant.pk, account)):
        raise Refusal(NOT_FOUND, f"There is no account named `{account}`.")
    return Source(tenant.name, credentials.values_of(tenant.pk, account, stored))


def add(
    tenant: Tenant,
    terms: Terms,
    definitions: list[dict[str, Any]],
    instructions: str,
    actor: str,
    *,
    accepts_changes: bool = False,
) -> Added:
    """Applies the tools that a server lists, and retires those that it no longer does."""
    listed = {terms.name_of(definition): definition for definition in definitions}
    if not listed or len(listed) < len(definitions):
        raise Refusal(
            INVALID_REQUEST, f"The server lists {'a tool twice' if listed else 'no tools'}."
        )
    # Before the transaction, which on SQLite keeps every other writer waiting.
    wanted = {name: terms.contract(each, instructions) for name, each in listed.items()}
    added = Added()
    with transaction.atomic():
        versions.lock_contracts(tenant)
        before = {each.name: each for each in servers_of(tenant).get(terms.server, [])}
        tools = {tool.name: tool for tool in Tool.objects.filter(tenant=tenant, name__in=listed)}
        for name, contract in wanted.items():
            tool = tools.get(name)
            if tool and not accepts_changes and (why := _why_keep(tool, is_known=bool(before))):
                added.kept[name] = why
                continue
            if before and not accepts_changes and _has_changed(before.get(name), listed[name]):
                contract = terms.contract(listed[name], instructions, is_accepted=False)
            in_use = tool.current_id if tool and not tool.retired_at else None
            added.applied.append((contract, versions.contract_of(in_use) if in_use else None))
        versions.apply(tenant, [new for new, _ in added.applied], actor, origin=Tool.Origin.MCP)
        added.retired = versions.retire(tenant, sorted(before.keys() - listed.keys()), actor)
    return added


def remove(tenant: Tenant, server: str, actor: str) -> list[str]:
    if not (contracts := servers_of(tenant).get(server)):
        raise Refusal(NOT_FOUND, f"There is no MCP server named `{server}`.")
    return versions.retire(tenant, [contract.name for contract in contracts], actor)


def _why_keep(tool: Tool, *, is_known: bool) -> str:
    if tool.retired_at:
        return "it is retired" if is_known else ""
    assert tool.current_id
    is_ours = is_unedited(versions.contract_of(tool.current_id))
    return "" if is_ours else "its contract was edited or applied in another way"


def _has_changed(stored: Contract | None, definition: dict[str, Any]) -> bool:
    served = stored and served_as(stored)
    return not served or served.unaccepted or bool(served.differences(definition))
