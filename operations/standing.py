"""How far a contract's claims are trusted: that its lookup sees effects, and that its key holds.

A standing belongs to the sections that make the claim, so an edit elsewhere changes nothing.
"""

from collections.abc import Iterable
from datetime import timedelta

from connectors import provider
from contracts.format.contract import Claim
from contracts.models import ContractVersion, Tool
from contracts.versions import contract_of
from foundation.rows import fetch, one_of, select
from operations import credentials, fingerprints
from operations.incidents import close_incidents, open_incident
from operations.models import Incident, Operation, Standing
from operations.transitions import key_is_usable
from operations.writer import Change
from tenants import trail

Status = Standing.Status

INCIDENTS = {Claim.LOOKUP: Incident.Kind.LOOKUP_WITHDRAWN, Claim.KEY: Incident.Kind.KEY_WITHDRAWN}
# Attempts in doubt went out under several sets of credentials, so no one account can clear them.
MIXED = "mixed"
# A lookup is run after its first successes, then after one in so many, and one in any interval.
FIRST_SAMPLES, ONE_SAMPLE_IN, SAMPLE_INTERVAL = 10, 50, timedelta(minutes=1)
_STATUSES = "SELECT tool_id, digest, status FROM operations_standing"


def read(tool_id: int, version_id: int, claim: Claim = Claim.LOOKUP) -> Standing | None:
    """None if the contract makes no such claim."""
    return _read(tool_id, claim, contract_of(version_id).claims.get(claim))


def lookup_statuses(versions: Iterable[tuple[int, int | None]]) -> dict[int, str | None]:
    """By version, for pairs of a tool's id and a version's. None where it can prove no absence."""
    claims = {
        pk: (tool_id, contract_of(pk).claims.get(Claim.LOOKUP)) for tool_id, pk in versions if pk
    }
    tool_ids = [tool_id for tool_id, digest in claims.values() if digest]
    rows = fetch(f"{_STATUSES} WHERE {one_of('tool_id')}", [tool_ids]) if tool_ids else []
    stored = {(tool_id, digest): status for tool_id, digest, status in rows}
    return {pk: key[1] and stored.get(key, Status.DECLARED.value) for pk, key in claims.items()}


def lookup_status(tool_id: int, version_id: int) -> str | None:
    return lookup_statuses([(tool_id, version_id)])[version_id]


def of(change: Change, op: Operation, claim: Claim = Claim.LOOKUP) -> Standing | None:
    return _held(change, op.tool_id, op.version_id, claim)


def has(change: Change, op: Operation, status: Status, claim: Claim = Claim.LOOKUP) -> bool:
    row = of(change, op, claim)
    return row is not None and row.status == status


def confirm(change: Change, version: ContractVersion, detail: str) -> None:
    """The lookup found an effect that is known to exist. That lifts no withdrawal."""
    changed = _change(change, version, Claim.LOOKUP, [Status.DECLARED], Status.CONFIRMED, detail)
    if changed and version.pk == version.tool.current_id:
        close_incidents(change, version.tool_id, INCIDENTS[Claim.LOOKUP])


def withdraw(change: Change, version: ContractVersion, claim: Claim, detail: str) -> None:
    """Stops its use at once. The next sweep reopens what rested on it."""
    trusted = [Status.DECLARED, Status.CONFIRMED]
    if changed := _change(change, version, claim, trusted, Status.WITHDRAWN, detail):
        changed.incident = open_incident(change, version, INCIDENTS[claim], detail)
        changed.save(update_fields=["incident"])


def reinstate(change: Change, tool: Tool, claim: Claim, detail: str) -> bool:
    """Someone has mended the cause outside the contract. A lookup must be confirmed again."""
    assert tool.current
    if changed := _change(change, tool.current, claim, [Status.WITHDRAWN], Status.DECLARED, detail):
        close_incidents(change, tool.pk, INCIDENTS[claim])
    return bool(changed)


def takes_as_sample(change: Change, op: Operation) -> bool:
    """Whether to test the lookup on this success."""
    row = of(change, op)
    if row is None or row.status == Status.WITHDRAWN:
        return False
    is_overdue = not row.sampled_at or change.now >= row.sampled_at + SAMPLE_INTERVAL
    is_drawn = int(op.key_hash[:8], 16) % ONE_SAMPLE_IN == 0
    if row.samples < FIRST_SAMPLES or is_overdue:
        _note(change, row, samples=row.samples + 1, sampled_at=change.now)
        return True
    return is_drawn


def note_page(change: Change, op: Operation, length: int) -> None:
    if (row := of(change, op)) and length > row.longest_page:
        _note(change, row, longest_page=length)


def credentials_now(change: Change, op: Operation) -> str:
    """A keyed hash of what this process would send the operation under."""
    return change.cached(_hash_credentials, change, op.tenant_id, op.version_id, op.account)


def credentials_changed(change: Change, op: Operation) -> bool:
    """New ones may be another account's, whose lists and keys know nothing of the call."""
    return op.credentials not in ("", credentials_now(change, op))


def against_the_key(change: Change, op: Operation) -> str:
    """Why the provider's key would not make a resend safe now, if it would not."""
    if not op.contract.idempotency:
        return "unverifiable"
    if not key_is_usable(op, change.now):
        return "key_expired"
    if credentials_changed(change, op):
        return "credentials_changed"
    return "key_withdrawn" if has(change, op, Status.WITHDRAWN, Claim.KEY) else ""


def _hash_credentials(change: Change, tenant_id: int, version_id: int, account: str) -> str:
    contract = change.cached(credentials.in_transaction, change, tenant_id, version_id, account)
    values = provider.credentials(contract)
    return fingerprints.keyed(tenant_id, "credentials", values, environment="*")[:32]


def _read(tool_id: int, claim: Claim, digest: str | None) -> Standing | None:
    if not digest:
        return None
    stored = select(Standing, "tool_id = %s AND digest = %s", [tool_id, digest])
    return stored[0] if stored else Standing(tool_id=tool_id, claim=claim.value, digest=digest)


def _held(change: Change, tool_id: int, version_id: int, claim: Claim) -> Standing | None:
    return change.cached(_read, tool_id, claim, contract_of(version_id).claims.get(claim))


def _change(
    change: Change,
    version: ContractVersion,
    claim: Claim,
    sources: list[Status],
    target: Status,
    detail: str,
) -> Standing | None:
    row = _held(change, version.tool_id, version.pk, claim)
    if row is None or row.status not in sources:
        return None
    values = {"status": target.value, "since": change.now, "detail": detail, "samples": 0}
    if target is Status.CONFIRMED:
        del values["samples"]
    if not Standing.objects.filter(pk=_stored(row), status__in=sources).update(**values):
        return None
    vars(row).update(values)
    kind = f"{claim}_{'reinstated' if target is Status.DECLARED else target}"
    tool = version.tool
    trail.record(
        tool.tenant_id, change.actor, kind, tool=tool.name, version=version.number, why=detail
    )
    return row


def _note(change: Change, row: Standing, **values: object) -> None:
    """Bookkeeping, which is not worth a wait for the row."""
    vars(row).update(values)
    if change.cached(_try_lock, _stored(row)):
        change.update(row, *values)


def _try_lock(standing_id: int) -> bool:
    return bool(Standing.objects.select_for_update(skip_locked=True).filter(pk=standing_id))


def _stored(row: Standing) -> int:
    if row.pk is None:
        identity = {"tool_id": row.tool_id, "claim": row.claim, "digest": row.digest}
        row.pk = Standing.objects.get_or_create(**identity)[0].pk
    return int(row.pk)
