"""Purging the payloads of operations that settled long ago.

The row stays as a tombstone, with its key's hash, its fingerprint and its outcome, so a replay
is still recognised. Audit events hold no payloads, so the chain only grows by one.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, Model, OuterRef, Q, QuerySet

from approvals.models import Amendment, Approval, Decision, TargetReading
from foundation import clock
from operations.models import Evidence, Operation
from operations.states import SETTLED
from operations.writer import Change, changing
from recovery.models import Note, Proposal, Step, Workflow

ACTOR = "system:retention"
OPERATIONS_PER_COMMIT = 200


class Holder(NamedTuple):
    """A table with payloads, the path from it to their operation, and what replaces them."""

    model: type[Model]
    operation: str
    blanks: dict[str, Any]


OPERATION_BLANKS = {
    **dict.fromkeys(("arguments", "request", "result", "parts")),
    **dict.fromkeys(("sealed", "intent", "detail", "target"), ""),
}
HOLDERS = (
    Holder(Evidence, "operation", {"body": None, "detail": ""}),
    Holder(Approval, "operation", {"sealed": "", "why": "", "ending": ""}),
    Holder(Amendment, "operation", {"before": None, "after": None, "comment": ""}),
    Holder(Decision, "approval__operation", {"comment": ""}),
    Holder(TargetReading, "operation", {"shown": None}),
    Holder(Proposal, "case__operation", {"evidence": "", "result": None}),
    Holder(Note, "case__operation", {"text": ""}),
    Holder(Step, "workflow__steps__operation", {"sealed": ""}),
    Holder(Workflow, "steps__operation", {"detail": ""}),
)


def purge(retention: timedelta) -> int:
    """Returns how many operations it purged."""
    due = _purgeable(clock.now() - retention)
    ids = due.order_by("state_since").values_list("pk", flat=True)
    count = 0
    # Found outside the transaction, which on SQLite holds back every other writer.
    while (found := list(ids[:OPERATIONS_PER_COMMIT])) and (purged := _purge(due, found)):
        count += purged
    return count


def _purgeable(before: datetime) -> QuerySet[Operation]:
    """Settled, with nothing left that would read its payloads."""
    unsettled = Operation.objects.exclude(state__in=sorted(SETTLED))
    running = Workflow.objects.exclude(state__in=Workflow.SETTLED)
    return Operation.objects.filter(
        Q(parent=None) | ~Exists(unsettled.filter(pk=OuterRef("parent_id"))),
        Q(managed_workflow_id=None) | ~Exists(running.filter(pk=OuterRef("managed_workflow_id"))),
        Q(compensation_id=None) | ~Exists(unsettled.filter(pk=OuterRef("compensation_id"))),
        state__in=sorted(SETTLED),
        state_since__lt=before,
        purged_at=None,
        due_at=None,
        environment=settings.ONCELY_ENVIRONMENT,
    )


def _purge(due: QuerySet[Operation], ids: Sequence[UUID]) -> int:
    with changing(ACTOR) as change:
        ops = change.lock_all(due.filter(pk__in=ids), skip_locked=True)
        for op in ops:
            _leave_tombstone(change, op)
        for model, operation, blanks in HOLDERS:
            model._base_manager.filter(**{f"{operation}__in": ops}).update(**blanks)
    return len(ops)


def _leave_tombstone(change: Change, op: Operation) -> None:
    for name, blank in OPERATION_BLANKS.items():
        setattr(op, name, blank)
    op.summary, op.purged_at = op.contract.name, change.now
    change.event(op, "purged")
