"""Setting and removing an account, with what follows for its operations."""

from collections.abc import Callable, Mapping

from django.db.models import Count, Q, QuerySet

from foundation.errors import Refusal
from operations import planning
from operations.accounts.guard import REMOVED, why_removed
from operations.dispatch import circuits
from operations.errors import ACCOUNT_IN_USE
from operations.evidence import request_check
from operations.models import Incident, Operation
from operations.states import CLOSED, State, Work
from operations.writer import Change, changing
from tenants import accounts
from tenants.models import Account

_AT_ONCE, _MOST_NAMED = 200, 10
_OPEN = [state for state in State if state not in CLOSED]
_AWAITS_A_READ = (State.ACCEPTED, State.OUTCOME_UNKNOWN, State.RECONCILING)


def set_account(tenant_id: int, name: str, values: Mapping[str, str | None], actor: str) -> Account:
    account = accounts.set_account(tenant_id, name, values, actor=actor)
    take_up_new_values(account, actor)
    return account


def take_up_new_values(account: Account, actor: str) -> None:
    """Held calls go, and cases are looked at again. Call it once the values are committed."""
    with changing(actor) as change:
        circuits.reopen_account(change, account.tenant_id, account.name)
    waiting = Q(state=State.MANUAL_REVIEW) | Q(work=Work.PROBE)
    _for_each(unsettled(account).filter(waiting, lease_id=None), actor, _read_again)


def remove_account(
    tenant_id: int, name: str, actor: str, *, force: bool = False
) -> list[Operation]:
    """Returns the operations that were unsettled, as they now stand."""
    account = accounts.get_account(tenant_id, name)
    if not force:
        _require_none_unsettled(account)
    # First, so that nothing more is accepted. A call that slips in is stopped before its send.
    accounts.remove_account(tenant_id, account.name, actor=actor)
    stopped = _for_each(unsettled(account), actor, _stop)
    with changing(actor) as change:
        circuits.reopen_account(change, tenant_id, account.name)
        _incidents(tenant_id).filter(account=account.name).update(closed_at=change.now)
    return stopped


def unsettled(account: Account) -> QuerySet[Operation]:
    rows = Operation.objects.filter(tenant=account.tenant_id, state__in=_OPEN)
    return rows.filter(account=account.name).order_by("id")


def unsettled_counts(tenant_id: int) -> dict[str, int]:
    rows = Operation.objects.filter(tenant=tenant_id, state__in=_OPEN)
    return dict(rows.values_list("account").annotate(Count("id")))


def holds(tenant_id: int) -> dict[str, str]:
    """Why calls are held, for each account that has an open circuit."""
    why: dict[str, str] = {}
    incidents = _incidents(tenant_id).filter(kind__in=circuits.KINDS)
    for incident in incidents.select_related("tool").order_by("pk"):
        is_refused = incident.kind == Incident.Kind.CREDENTIALS_REFUSED
        what = "its credentials are refused" if is_refused else "its calls keep failing"
        earlier = why.get(incident.account, "")
        why[incident.account] = f"{earlier} {incident.tool.name}: {what}.".strip()
    return why


def _incidents(tenant_id: int) -> QuerySet[Incident]:
    return Incident.objects.filter(tool__tenant=tenant_id, closed_at=None).exclude(account="")


def _require_none_unsettled(account: Account) -> None:
    if not (count := unsettled(account).count()):
        return
    first = unsettled(account)[:_MOST_NAMED]
    listed = ", ".join(f"{op.id} ({op.state})" for op in first)
    more = f" and {count - len(first)} more" if count > len(first) else ""
    raise Refusal(
        ACCOUNT_IN_USE,
        f"The account {account.name} was not removed: it has {count} unsettled "
        f"operation{'s' * (count > 1)}, {listed}{more}. Wait for that, or remove it by force, "
        "which stops what is unsent and opens a case for what is in doubt.",
        unsettled=count,
        operation_ids=[str(op.id) for op in first],
    )


def _for_each(
    rows: QuerySet[Operation], actor: str, act: Callable[[Change, Operation], None]
) -> list[Operation]:
    ids, done = list(rows.values_list("id", flat=True)), []
    for start in range(0, len(ids), _AT_ONCE):
        with changing(actor) as change:
            for op in change.lock_all(rows.filter(pk__in=ids[start : start + _AT_ONCE])):
                act(change, op)
                done.append(op)
    return done


def _read_again(change: Change, op: Operation) -> None:
    if op.work == Work.PROBE:
        change.schedule(op, Work.PROBE, change.now)
    else:
        request_check(change, op)


def _stop(change: Change, op: Operation) -> None:
    """No lookup can be made without the values, so a doubt goes to a person at once."""
    change.event(op, REMOVED, account=op.account)
    planning.stop(change, op, op.stop_reason or REMOVED, why_removed(op))
    if op.state in _AWAITS_A_READ:
        change.move(op, State.MANUAL_REVIEW, REMOVED, detail=why_removed(op))
