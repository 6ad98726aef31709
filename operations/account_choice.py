"""Which account a call is for, and whether its requester may use it."""

from collections.abc import Sequence

from contracts.errors import INVALID_ARGUMENTS
from contracts.format import Contract
from contracts.schemas import Path
from contracts.templates import Scope, TemplateFailure, as_text
from foundation.errors import FORBIDDEN, Refusal
from operations import access
from operations.errors import UNKNOWN_ACCOUNT
from operations.models import Operation
from operations.writer import Change
from tenants import accounts, names
from tenants.models import Principal


def named_by(op: Operation, scope: Scope) -> str:
    """An offset has the account of the effect that it offsets, whatever its own contract says."""
    if op.parent and op.parent.account:
        return op.parent.account
    if not (template := op.contract.account):
        return ""
    try:
        value = template.render(scope)
    except TemplateFailure:
        value = None
    if value is None or not (name := as_text(value).strip()):
        field = _field(op)
        raise Refusal(
            INVALID_ARGUMENTS, f"`{field}` must say which account this is for.", field=field
        )
    return name


def depends_on(contract: Contract, places: Sequence[Path]) -> bool:
    """Whether the account is named from the arguments at any of these places."""
    reads = contract.account.reads if contract.account else []
    return any(
        path[0] == "args" and path[1 : len(place) + 1] == place[: len(path) - 1]
        for path, _ in reads
        for place in places
    )


def require_usable(change: Change, op: Operation) -> None:
    """Permission comes first, so that an agent cannot learn which other accounts exist."""
    if not op.account:
        return
    require_permitted(op.requester, op)
    if not _exists(change, op):
        detail = f"There is no account named {op.account[:80]!r}. Nothing was sent."
        raise Refusal(UNKNOWN_ACCOUNT, detail, field=_field(op))


def _exists(change: Change, op: Operation) -> bool:
    """Costs one query a transaction, for accounts that this process has met."""
    latest = change.cached(accounts.latest_change, op.tenant_id)
    is_a_name = names.can_name_an_account(op.account)
    return is_a_name and accounts.exists(op.tenant_id, op.account, latest)


def require_permitted(principal: Principal, op: Operation) -> None:
    if not access.covers_account(principal.accounts, op.account):
        detail = f"{principal.label} may not act for the account {op.account[:80]!r}."
        raise Refusal(FORBIDDEN, detail, field=_field(op))


def _field(op: Operation) -> str:
    """The part of a request that names the account."""
    reads = op.contract.account.reads if op.contract.account else ()
    return next((".".join(map(str, path[1:])) for path, _ in reads if path[1:]), "arguments")
