"""Whose event it is: those accounts' whose secret signed it, or that its address names."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from connectors import webhooks
from contracts import settings
from contracts.format import Contract
from contracts.format.environment import NotConfigured
from contracts.format.sources import Kind, Snapshot
from foundation.errors import INVALID_REQUEST, Refusal
from operations import credentials
from tenants import accounts

# Anyone can post an event, and one whose address names no account is tried with every secret.
MOST_ACCOUNTS, MOST_BYTES_HASHED = 5000, 64 * 1024 * 1024


def read_event(
    tenant_id: int, contract: Contract, account: str, headers: Mapping[str, str], body: bytes
) -> webhooks.Heard:
    """`account` is the one that the address names, if it names one."""
    assert contract.webhook
    secret, tenant = contract.webhook.secret, contract.source.tenant
    if not secret.reads(Kind.ACCOUNT):
        heard = webhooks.read_webhook(settings.reading(contract, Snapshot(tenant)), headers, body)
        return _speaking_for([account], heard) if account and contract.account else heard
    stored = accounts.read_many(tenant_id, [account] if account else _every_name(tenant_id, body))
    holders = defaultdict(list)
    for name, values in stored.items():
        source = Snapshot(tenant, credentials.values_of(tenant_id, name, values))
        with suppress(NotConfigured):
            for each in secret.reading(source).resolve().split():
                holders[each].append(name)
    signing = webhooks.signed_with(contract.webhook, list(holders), headers, body)
    names = sorted({name for each in signing for name in holders[each]})
    signer = credentials.snapshot(contract, tenant_id, names[0], stored[names[0]])
    return _speaking_for(names, webhooks.read_webhook(signer, headers, body))


def _speaking_for(names: list[str], heard: webhooks.Heard) -> webhooks.Heard:
    return replace(heard, events=[replace(event, accounts=names) for event in heard.events])


def _every_name(tenant_id: int, body: bytes) -> list[str]:
    most = min(MOST_ACCOUNTS, MOST_BYTES_HASHED // (len(body) + 1))
    names = list(accounts.list_accounts(tenant_id).values_list("name", flat=True)[: most + 1])
    if len(names) > most:
        detail = "There are too many accounts to try. End the webhook's address in ?account=NAME."
        raise Refusal(INVALID_REQUEST, detail)
    return names
