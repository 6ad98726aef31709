"""The values that an operation's contract reads: one snapshot for each transaction."""

from functools import partial

from contracts import settings
from contracts.format import Contract
from contracts.format.sources import AccountValues, Snapshot
from contracts.versions import contract_of
from operations.models import Operation
from operations.writer import Change
from tenants import accounts, oauth_tokens, vault


def contract_for(op: Operation, change: Change | None = None) -> Contract:
    """Its contract, with the values that its tenant and its account have now."""
    if change is None:
        stored = accounts.read(op.tenant_id, op.account) if op.account else None
        return snapshot(op.contract, op.tenant_id, op.account, stored)
    return change.cached(in_transaction, change, op.tenant_id, op.version_id, op.account)


def snapshot(
    contract: Contract, tenant_id: int, name: str, stored: accounts.Stored | None
) -> Contract:
    account = values_of(tenant_id, name, stored) if stored else None
    return settings.reading(contract, Snapshot(contract.source.tenant, account))


def values_of(tenant_id: int, name: str, stored: accounts.Stored) -> AccountValues:
    others = (*stored.retired, *oauth_tokens.tokens_in(stored.issued))
    tokens = oauth_tokens.Store(tenant_id, name)
    return AccountValues(name, stored.given, others, partial(_digest, tenant_id), tokens)


def in_transaction(change: Change, tenant_id: int, version_id: int, name: str) -> Contract:
    stored = account_in(change, tenant_id, name) if name else None
    return snapshot(contract_of(version_id), tenant_id, name, stored)


def account_in(change: Change, tenant_id: int, name: str) -> accounts.Stored | None:
    """One query reads the accounts of all the operations that the transaction holds."""
    read = change.cached(_accounts_read, tenant_id)
    if name not in read:
        held = {op.account for op in change.held if op.tenant_id == tenant_id}
        wanted = {name, *held} - {"", *read}
        read |= dict.fromkeys(wanted) | accounts.read_many(tenant_id, wanted)
    return read[name]


def _accounts_read(_tenant_id: int) -> dict[str, accounts.Stored | None]:
    return {}


def _digest(tenant_id: int, text: str) -> str:
    return vault.keyed_hash(tenant_id, "destination", text.encode())
