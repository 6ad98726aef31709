"""Before each send: the account is still there, and the requester may still use it."""

from operations import access, credentials
from operations.models import Operation
from operations.verdicts import Stop, Verdict
from operations.writer import Change
from tenants import accounts

REMOVED = "account_removed"


def account_stands(change: Change, op: Operation) -> Verdict | None:
    if not op.account:
        return None
    if not access.covers_account(change.cached(accounts.globs_of, op.requester_id), op.account):
        return Stop("authority_revoked", "The requester may no longer act for this account.")
    if not credentials.account_in(change, op.tenant_id, op.account):
        return Stop(REMOVED, why_removed(op))
    return None


def why_removed(op: Operation) -> str:
    return f"The account {op.account} was removed."
