"""Whose operations a caller reaches. An agent that is pinned to a person reaches only theirs."""

from django.db.models import Q

from contracts.access import may
from operations.models import Operation
from tenants import names
from tenants.models import Principal
from tenants.roles import Action


def within_pin(principal: Principal, path: str = "") -> Q:
    """Matched to the letter, since customers' ids may differ only in case.

    `path` leads to the operation, as `operation__` does from a step.
    """
    return Q(**{f"{path}on_behalf_of": principal.acts_for}) if principal.acts_for else Q()


def covers_account(globs: str, account: str) -> bool:
    return not account or globs == "*" or names.covers(globs.split(","), account)


def may_see(principal: Principal, op: Operation) -> bool:
    if principal.acts_for not in ("", op.on_behalf_of):
        return False
    # Whoever asked for a compensation may follow it, though its tool is another.
    follows = bool(op.parent_id) and op.requester_id == principal.pk
    return follows or may(principal.pk, Action.VIEW, op.tool_id)
