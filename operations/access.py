"""Whose operations a caller reaches: an agent may be held to one person, and to some accounts."""

from django.db.models import Q

from contracts.access import may
from foundation.errors import FORBIDDEN, Refusal
from operations.models import Operation
from tenants import names
from tenants.models import Principal
from tenants.roles import Action


def within_pin(principal: Principal, path: str = "") -> Q:
    """Matched to the letter, since customers' ids may differ only in case.

    `path` leads to the operation, as `operation__` does from a step.
    """
    return Q(**{f"{path}on_behalf_of": principal.acts_for}) if principal.acts_for else Q()


def within_accounts(principal: Principal) -> Q:
    """For rows that have an `account`."""
    if principal.accounts == "*":
        return Q()
    return Q(account="") | Q(account__regex=names.as_regex(principal.accounts.split(",")))


def require_accounts(principal: Principal, *accounts: str) -> None:
    if not all(covers_account(principal.accounts, account) for account in accounts):
        raise Refusal(FORBIDDEN, f"That is for an account that {principal.label} may not act for.")


def covers_account(globs: str, account: str) -> bool:
    return not account or globs == "*" or names.covers(globs.split(","), account)


def may_see(principal: Principal, op: Operation) -> bool:
    return covers_account(principal.accounts, op.account) and sees_its_kind(principal, op)


def sees_its_kind(principal: Principal, op: Operation) -> bool:
    """Whether the caller could see it but for its account."""
    if principal.acts_for not in ("", op.on_behalf_of):
        return False
    # Whoever asked for a compensation may follow it, though its tool is another.
    follows = bool(op.parent_id) and op.requester_id == principal.pk
    return follows or may(principal.pk, Action.VIEW, op.tool_id)
