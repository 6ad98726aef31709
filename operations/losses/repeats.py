"""Recognising a call whose attempt the database has lost, when its key comes again."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db import transaction

from contracts import versions
from contracts.format import Guarantee
from foundation.locks import lock_name, sharing
from foundation.rows import select
from operations import fingerprints, payloads
from operations.dispatch.sending import Send
from operations.eras import LATEST_LOSS
from operations.evidence import escalate, request_check
from operations.knowledge import LOST_IN_RESTORE
from operations.losses.memory import Sent
from operations.losses.unrecorded import RESTORED, note_loss, presume_sent
from operations.models import LostCall, Operation
from operations.states import CLOSED, OFFSETTING, State
from operations.writer import Change, changing
from tenants import vault

_AT_ONCE = 200
_SUBMITTING = "submitting"
_latest_loss = 0


def sent(job: Send, loss: int) -> Sent:
    attempt, op = job.attempt, job.attempt.operation
    return Sent(
        attempt_id=str(attempt.id),
        loss=loss,
        key_hash=op.key_hash,
        tenant_id=op.tenant_id,
        tool=op.contract.name,
        operation_id=str(op.id),
        created_at=op.created_at.isoformat(),
        number=attempt.number,
        sent_at=attempt.started_at.isoformat(),
        destination=op.destination,
        digest=_digest(op, job.call.request),
        credentials=op.credentials,
        # A workflow starts its offsets again by itself.
        parent_key_hash=op.parent.key_hash if op.parent and not op.managed_workflow_id else "",
    )


def put_on_record(actor: str, attempts: Sequence[Sent]) -> None:
    """Safe to repeat. Of one key's lost attempts, the first is kept."""
    names = [name for name in Sent._fields if name not in ("attempt_id", "loss")]
    calls = [LostCall(**{name: getattr(each, name) for name in names}) for each in attempts]
    # In one order, since several workers may have read the same file.
    LostCall.objects.bulk_create(sorted(calls, key=lambda call: call.pk), ignore_conflicts=True)
    # A submission under way may have looked too early, and be stored too late to be matched.
    with transaction.atomic():
        lock_name(_SUBMITTING)
    match_stored(actor, [call.pk for call in calls])


def match_stored(actor: str, key_hashes: Sequence[str] | None = None) -> None:
    """For operations that were stored before their lost attempts were on record."""
    calls = LostCall.objects.filter(is_matched=False)
    calls = calls if key_hashes is None else calls.filter(pk__in=key_hashes)
    stored = Operation.objects.filter(key_hash__in=calls.values("pk")).order_by("id")
    while ids := list(stored.values_list("id", flat=True)[:_AT_ONCE]):
        with changing(actor) as change:
            for op in change.lock_all(Operation.objects.filter(pk__in=ids).order_by("id")):
                if lost := calls.filter(pk=op.key_hash).first():
                    take_up(change, op, lost)


def lost_under(change: Change, key_hash: str) -> LostCall | None:
    """Costs one query a transaction, until the database has lost something."""
    if not change.cached(_any_loss, change):
        return None
    return next(iter(select(LostCall, "key_hash = %s", [key_hash])), None)


def _any_loss(change: Change) -> bool:
    _, [(number,)] = change.read(sharing(_SUBMITTING), (LATEST_LOSS, []))
    notice_loss(number)
    return bool(number)


def has_noticed_a_loss() -> bool:
    return bool(_latest_loss)


def notice_loss(number: int) -> None:
    """This process may have cached contracts and keys that are lost, under ids that are reused."""
    global _latest_loss
    if number != _latest_loss:
        versions.forget()
        vault.forget()
        _latest_loss = number


def take_up(change: Change, op: Operation, lost: LostCall) -> None:
    """Puts the operation in doubt over a lost attempt under its key."""
    change.flush()
    LostCall.objects.filter(pk=lost.pk).update(is_matched=True)
    same_request = _digest(op, payloads.read(op).request) == lost.digest
    attempts = op.attempts.filter(number__gte=lost.number if op.id == lost.operation_id else 0)
    next_cause = attempts.order_by("number").values_list("cause", flat=True).first()
    was_sent_again = next_cause not in (None, RESTORED)
    may_be_doubled = was_sent_again and op.contract.guarantee is not Guarantee.KEYED
    # Otherwise neither the provider's key nor a lookup can be relied on to cover both.
    is_covered = same_request and not may_be_doubled
    detail = (
        f"It may have been sent at {lost.sent_at:%Y-%m-%d %H:%M:%S} UTC, as operation "
        f"{lost.operation_id}{'' if same_request else ' and with another request'}."
    )
    if op.state in OFFSETTING | {State.SUCCEEDED}:
        if not is_covered:
            escalate(change, op, LOST_IN_RESTORE, detail)
    elif not (is_covered and next_cause == RESTORED and op.id == lost.operation_id):
        op.destination, op.credentials = lost.destination, lost.credentials
        doubt(change, op, lost.created_at, detail, can_be_found=is_covered)


def doubt(
    change: Change, op: Operation, since: datetime, detail: str, *, can_be_found: bool
) -> None:
    """The same call may have been sent at any time from `since`."""
    if op.state in CLOSED:
        change.move(op, State.MANUAL_REVIEW, LOST_IN_RESTORE, detail=detail)
    # Lookups search from the one, and a key's window runs from the other.
    op.created_at = min(op.created_at, since)
    note_loss(change, op)
    presume_sent(change, op, detail)
    op.first_attempt_at = min(op.first_attempt_at or since, since)
    if not can_be_found:
        escalate(change, op, LOST_IN_RESTORE, detail)
    request_check(change, op)


def _digest(op: Operation, request: Any) -> str:
    parts = (op.contract.name, op.provider_key, request)
    return fingerprints.keyed(op.tenant_id, "request", *parts, environment=op.environment)[:32]
