"""Keeping differences: each is recorded once, announced once, and closed on the record."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Count, Max, QuerySet

from contracts.answers import Outcome
from contracts.models import Tool
from foundation.errors import INVALID_REQUEST, Refusal
from foundation.shapes import timestamp
from notifications.outbox import Topic, notify
from operations.incidents import close_incidents
from operations.models import Incident
from operations.states import State
from operations.writer import Change, changing
from reconciliation.models import Books, Difference
from reconciliation.statements.periods import AT_ONCE
from reconciliation.statements.turns import Turn
from reconciliation.statements.worksheet import Worksheet
from tenants import trail

Kind = Difference.Kind
Status = Difference.Status

LONGEST_EXPLANATION = 2000
FIELDS = (
    *("id", "kind", "object_id", "account", "list", "operation", "case", "detail", "status"),
    *("found_at", "seen_at", "explained_by", "explanation"),
)
# A second effect is still there once its case is closed, so that one needs explaining.
_DECIDED_IN_A_CASE = (Kind.MISSING, Kind.LATE_EFFECT, Kind.CONTRADICTION)


def drafted(
    books: Books,
    seen_at: datetime,
    kind: Kind,
    object_id: str,
    detail: str,
    *,
    place: str = "",
    operation_id: UUID | None = None,
) -> Difference:
    # An object that goes on to yet another state is news. A missing one may learn its id later.
    about = (books.pk, kind.value, operation_id or place, "" if kind is Kind.MISSING else object_id)
    key = ":".join(map(str, (*about, detail if kind is Kind.CONTRADICTION else "")))
    return Difference(
        books=books,
        key=sha256(key.encode()).hexdigest()[:32],
        kind=kind.value,
        place=place,
        object_id=object_id,
        operation_id=operation_id,
        detail=detail,
        found_at=seen_at,
        seen_at=seen_at,
    )


def only_new(drafts: Sequence[Difference]) -> list[Difference]:
    """Notes that the others were seen again, and which of them people have since decided."""
    stored = Difference.objects.filter(key__in=[each.key for each in drafts])
    if known := set(stored.values_list("key", flat=True)):
        stored.update(seen_at=drafts[0].seen_at)
        in_a_case = stored.filter(status=Status.OPEN, kind__in=_DECIDED_IN_A_CASE)
        in_a_case.exclude(operation__state=State.MANUAL_REVIEW).update(
            status=Status.RESOLVED, closed_at=drafts[0].seen_at
        )
    return [each for each in drafts if each.key not in known]


def in_batches(rows: QuerySet[Difference]) -> Iterator[list[Difference]]:
    rows, last = rows.select_related("books", "operation").order_by("id"), 0
    while batch := list(rows.filter(id__gt=last)[:AT_ONCE]):
        yield batch
        last = batch[-1].pk


def review(books: Books, sheet: Worksheet, began: datetime, turn: Turn) -> None:
    """Closes the open ones that this run did not find again, where it shows that they are over."""
    for batch in in_batches(books.differences.filter(status=Status.OPEN, seen_at__lt=began)):
        turn.keep()
        for each in batch:
            row = Difference.objects.filter(pk=each.pk, status=Status.OPEN)
            match _status_now(each, sheet):
                case Status.OPEN:
                    row.update(seen_at=began)
                case Status.CLEARED:
                    row.update(status=Status.CLEARED, closed_at=began, key=None)
                case Status.RESOLVED:
                    row.update(status=Status.RESOLVED, closed_at=began)


def _status_now(difference: Difference, sheet: Worksheet) -> Status | None:
    """None if this statement has nothing to say of it."""
    op, line = difference.operation, sheet.line(difference.place, difference.object_id)
    if op is None:
        return Status.CLEARED if line else None
    if difference.kind == Kind.DUPLICATE:
        return line and (Status.CLEARED if line.outcome == Outcome.FAILED else Status.OPEN)
    if difference.kind == Kind.UNREADABLE:
        return Status.CLEARED if line and line.outcome != Outcome.UNKNOWN else None
    if op.state != State.MANUAL_REVIEW:
        return Status.RESOLVED
    if not sheet.lines_of(op.id):
        return None
    return Status.CLEARED if difference.kind == Kind.MISSING else Status.OPEN


def announce(change: Change, books: Books) -> None:
    """One message for all that nobody has been told of, those of a run that died included."""
    news = books.differences.filter(status=Status.OPEN)
    if books.announced_at:
        news = news.filter(found_at__gt=books.announced_at)
    if not (counts := dict(news.values_list("kind").annotate(Count("id")).order_by("kind"))):
        return
    latest = news.aggregate(at=Max("found_at"))["at"]
    Books.objects.filter(pk=books.pk).update(announced_at=latest)
    tool, total = books.tool, sum(counts.values())
    lines = [f"{Kind(kind).label}: {count:,}" for kind, count in counts.items()]
    lines += [f"Account: {books.account}"] if books.account else []
    title = f"{total:,} new difference{'s' * (total > 1)} in the statement of {tool.name}"
    notify(change, tool, Topic.CASES, title, lines, f"/admin/statements/{tool.pk}/")
    about = {"tool": tool.name, "account": books.account}
    trail.record(tool.tenant_id, change.actor, "differences_found", **about, **counts)


def explain(actor: str, tool: Tool, ids: Iterable[int], explanation: str) -> int:
    """Returns how many of them were still open. It closes no case, and changes no operation."""
    explanation = explanation.strip()
    if not 0 < len(explanation) <= LONGEST_EXPLANATION or "\0" in explanation:
        detail = f"Explain it in 1 to {LONGEST_EXPLANATION:,} characters of text."
        raise Refusal(INVALID_REQUEST, detail, field="explanation")
    with changing(actor) as change:
        still_open = of_tool(tool).filter(pk__in=ids, status=Status.OPEN)
        rows = list(still_open.order_by("id").select_for_update(of=["self"]))
        Difference.objects.filter(pk__in=[each.pk for each in rows]).update(
            status=Status.EXPLAINED,
            closed_at=change.now,
            explained_by=actor,
            explanation=explanation,
        )
        for books in Books.objects.filter(pk__in={each.books_id for each in rows}):
            end_incident(change, books)
        for each in rows:
            about = {"difference": each.pk, "difference_kind": each.kind, "object": each.object_id}
            kind = "difference_explained"
            trail.record(tool.tenant_id, actor, kind, tool=tool.name, **about, why=explanation)
    return len(rows)


def end_incident(change: Change, books: Books) -> None:
    if not books.differences.filter(status=Status.OPEN, kind=Kind.UNKNOWN_TAG).exists():
        close_incidents(change, books.tool_id, Incident.Kind.UNKNOWN_TAG, account=books.account)


def of_tool(tool: Tool) -> QuerySet[Difference]:
    environment = settings.ONCELY_ENVIRONMENT
    return Difference.objects.filter(books__tool=tool, books__environment=environment)


def describe(difference: Difference) -> dict[str, Any]:
    op = difference.operation
    values = vars(difference) | {
        "account": difference.books.account,
        "list": difference.place,
        "operation": op and str(op.id),
        "case": op and op.case_id and str(op.case_id),
        **{name: timestamp(getattr(difference, name)) for name in ("found_at", "seen_at")},
    }
    return {name: values[name] or None for name in FIELDS}
