"""What is checked afresh in the transaction that commits an attempt."""

import time
from datetime import timedelta

from connectors import calls, provider
from contracts.access import may
from contracts.arguments import prepare
from contracts.events import version_fields
from contracts.format.environment import NotConfigured
from contracts.schemas import time_limit
from foundation.errors import Refusal
from operations import credentials, payloads, rendering
from operations.dispatch.rate_limits import current_version
from operations.models import Operation
from operations.planning import is_in_its_time
from operations.states import Work
from operations.transitions import why_not_again
from operations.verdicts import Hold, Stop, Verdict
from operations.writer import Change
from tenants.roles import Action

_UNTIL_CONFIGURED = timedelta(seconds=5)


def within_bounds(change: Change, op: Operation) -> Verdict | None:
    if bound := why_not_again(op, change.now):
        return Stop(bound, op.detail if op.attempt_count else "")
    return is_in_its_time(change, op)


def requester_has_authority(change: Change, op: Operation) -> Verdict | None:
    """An offset rests on authority over the operation that it offsets."""
    tool_id = op.parent.tool_id if op.parent else op.tool_id
    actions = (Action.CALL, Action.OPERATE) if op.parent else (Action.CALL,)
    allowed = any(change.cached(may, op.requester_id, action, tool_id) for action in actions)
    return None if allowed else Stop("authority_revoked", "The requester may no longer do this.")


def follows_its_contract(change: Change, op: Operation) -> Verdict | None:
    """Until its first attempt an operation is rendered under its tool's newest contract."""
    if not op.attempt_count and (refusal := _rebind(change, op)):
        return Stop("contract_changed", refusal.detail)
    return None


def bound_to_the_present(change: Change, op: Operation) -> Verdict | None:
    """The destination, too, may change only before the first attempt."""
    is_stale = not op.attempt_count and current_version(change, op.tool_id) != op.version_id
    # Checking arguments anew can be slow, and this transaction has other calls to send.
    if is_stale and change.cached(_end_of_rebinding) < time.monotonic():
        return Hold("contract_changed", change.now, work=Work.SEND)
    if verdict := follows_its_contract(change, op):
        return verdict
    destination, missing = change.cached(_setup, change, op.tenant_id, op.version_id, op.account)
    if missing:
        return Hold("not_configured", change.now + _UNTIL_CONFIGURED, missing, Work.SEND)
    is_pinned = op.attempt_count and op.destination
    if is_pinned and not calls.leads_to(credentials.contract_for(op, change), op.destination):
        detail = f"The tool now leads to {destination}, which is not where this was first sent."
        return Hold("destination_changed", change.now + _UNTIL_CONFIGURED, detail, Work.SEND)
    op.destination = destination
    return None


def _end_of_rebinding() -> float:
    return time.monotonic() + time_limit.MAX_SECONDS


def _rebind(change: Change, op: Operation) -> Refusal | None:
    current_id = current_version(change, op.tool_id)
    if current_id is None or current_id == op.version_id:
        return None
    arguments, earlier_id, op.version_id = payloads.read(op).arguments, op.version_id, current_id
    try:
        rendering.bind(op, prepare(op.contract, arguments))
    except Refusal as refusal:
        op.version_id = earlier_id
        return refusal
    change.event(op, "contract_changed", **version_fields(current_id))
    return None


def _setup(change: Change, tenant_id: int, version_id: int, account: str) -> tuple[str, str]:
    """This process's destination for the tool, or what it lacks."""
    contract = change.cached(credentials.in_transaction, change, tenant_id, version_id, account)
    try:
        provider.require_credentials(contract)
        return calls.destination(contract), ""
    except NotConfigured as missing:
        return "", str(missing)
