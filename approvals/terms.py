"""What a person agrees to, and the digest that stands for it."""

from contextlib import suppress
from typing import Any

from approvals.models import Approval
from connectors import calls
from contracts.approval_policy import Requirement, policy_of
from contracts.format.environment import NotConfigured
from foundation import exact_json
from foundation.durations import format_duration
from operations import fingerprints, payloads
from operations.models import Operation
from tenants import vault

Terms = dict[str, Any]

NAMES = {
    "request": "the request",
    "destination": "the destination",
    "connection": "the connection settings",
    "target_version": "the target's version",
    "policy": "the approval policy",
}
# Kept with the terms for people to read. The target's version is what stands for it.
TARGET_STATE = "target_state"


def terms_of(op: Operation, needed: Requirement) -> Terms:
    contract = op.contract
    written = {key.lower(): section for key, section in contract.document.items()}
    return {
        "request": payloads.read(op).request,
        "destination": op.destination,
        # As written: it adds headers to the request, and holds credentials by name only.
        "connection": written.get(contract.transport),
        "target_version": op.target_version,
        "policy": {
            "approvers": needed.approvers,
            "groups": sorted(needed.groups),
            "valid_for": format_duration(policy_of(contract).valid_for),
        },
    }


def digest_of(approval: Approval, op: Operation, terms: Terms) -> str:
    """Keyed by tenant, so that it gives no way to guess a sensitive argument."""
    whose = [str(op.id), op.contract.name, op.requester_id, op.on_behalf_of]
    whose += [op.account] if op.account else []
    which = [str(approval.id), approval.expires_at.timestamp()]
    return fingerprints.keyed(
        op.tenant_id, "approval digest", whose, which, terms, environment=op.environment
    )


def covers(approval: Approval, op: Operation, terms: Terms) -> bool:
    if digest_of(approval, op, terms) == approval.digest:
        return True
    # 0.1.0 had people agree to a URL whole, with any secret in it.
    agreed = stored(approval).get("destination", "")
    with suppress(NotConfigured):
        if all(calls.leads_to(op.contract, each) for each in (agreed, op.destination)):
            return digest_of(approval, op, terms | {"destination": agreed}) == approval.digest
    return False


def seal(terms: Terms, target_state: Any) -> str:
    return vault.seal(exact_json.dumps({**terms, TARGET_STATE: target_state}).encode())


def stored(approval: Approval) -> Terms:
    """Whole values, sensitive ones included."""
    terms: Terms = exact_json.loads(vault.unseal(approval.sealed)) if approval.sealed else {}
    return terms


def what_changed(before: Terms, after: Terms) -> str:
    changed = [words for name, words in NAMES.items() if before.get(name) != after.get(name)]
    sentence = " and ".join(changed) or "the request"
    return f"{sentence.capitalize()} changed."
