"""How far each tool's books are closed, and the differences from its provider's statement."""

from collections.abc import Iterator

from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_safe

from audit.exports import csv_line
from console.frame.navigation import Entry, Section, page
from console.frame.paging import PAGE_SIZE
from console.frame.responses import person_of, refusal_as_message, show
from console.frame.scope import Scope, allowed
from contracts.models import Tool
from foundation.durations import format_duration
from foundation.errors import INVALID_REQUEST, Refusal
from reconciliation.models import Difference
from reconciliation.statements import differences, progress
from reconciliation.statements.progress import Progress
from tenants import trail
from tenants.roles import Action

_ACCOUNTS_SHOWN = 20
_OPEN = Difference.Status.OPEN


@page("statements/", "statements", entry=Entry("Statements", "balance", Section.ASSURANCE, 10))
@require_safe
def statements(request: HttpRequest) -> HttpResponse:
    scope = Scope.of(request)
    rows = [(each, _status(each, scope)) for each in progress.of_tools(scope.tools.values())]
    return show(request, "statements/statements.html", title="Statements", rows=rows)


@page("statements/<int:tool_id>/", "statement")
@require_http_methods(["GET", "HEAD", "POST"])
def statement(request: HttpRequest, tool_id: int) -> HttpResponse:
    scope = Scope.of(request)
    tool = _tool(scope, tool_id)
    if request.method == "POST":
        return _explain(request, tool)
    if not (found := progress.of_tools([tool])):
        raise Http404
    [books], is_closed = found, request.GET.get("show") == "closed"
    rows = differences.of_tool(tool)
    rows = rows.exclude(status=_OPEN) if is_closed else rows.filter(status=_OPEN)
    if before := request.GET.get("before"):
        rows = rows.filter(pk__lt=_number(before))
    shown = list(rows.select_related("books", "operation").order_by("-pk")[: PAGE_SIZE + 1])
    return show(
        request,
        "statements/statement.html",
        title="Statement",
        progress=books,
        status=_status(books, scope),
        every=format_duration(books.every) if books.every else "",
        accounts=sorted(books.books, key=lambda each: not each.incomplete)[:_ACCOUNTS_SHOWN],
        more_accounts=max(len(books.books) - _ACCOUNTS_SHOWN, 0),
        is_closed=is_closed,
        differences=shown[:PAGE_SIZE],
        page={"older": shown[PAGE_SIZE - 1].pk if len(shown) > PAGE_SIZE else None},
        may_explain=not is_closed and allowed(request, Action.OPERATE, tool_id),
        longest=differences.LONGEST_EXPLANATION,
    )


def _explain(request: HttpRequest, tool: Tool) -> HttpResponse:
    if not allowed(request, Action.OPERATE, tool.pk):
        raise PermissionDenied
    ids, text = set(map(_number, request.POST.getlist("id"))), request.POST.get("explanation", "")
    with refusal_as_message(request):
        if not ids:
            raise Refusal(INVALID_REQUEST, "Tick the differences that this explains.")
        if not (done := differences.explain(person_of(request).label, tool, ids, text)):
            raise Refusal(
                INVALID_REQUEST, "What you ticked is no longer open, so nothing was done."
            )
        rest = f" {len(ids) - done} had been closed meanwhile." if done < len(ids) else ""
        messages.success(request, f"Explained {done} difference{'s' * (done > 1)}.{rest}")
    return redirect("admin:statement", tool.pk)


@page("statements/<int:tool_id>/csv/", "statement_csv")
@require_safe
def export(request: HttpRequest, tool_id: int) -> StreamingHttpResponse:
    tool, person = _tool(Scope.of(request), tool_id), person_of(request)
    trail.record(person.tenant_id, person.label, "differences_exported", tool=tool.name)
    headers = {"Content-Disposition": f'attachment; filename="{tool.name}-differences.csv"'}
    lines = _csv(differences.of_tool(tool))
    return StreamingHttpResponse(lines, "text/csv; charset=utf-8", headers=headers)


def _csv(rows: QuerySet[Difference]) -> Iterator[str]:
    # The mark tells a spreadsheet that it is UTF-8.
    yield "\ufeff" + csv_line(differences.FIELDS)
    for batch in differences.in_batches(rows):
        yield "".join(csv_line(differences.describe(each).values()) for each in batch)


def _status(books: Progress, scope: Scope) -> tuple[str, str]:
    """In a word, and its tone."""
    if books.differences:
        return "Differs", "bad"
    if books.incomplete:
        return "Incomplete", "warn"
    if not books.statement:
        return "No longer read", "neutral"
    if (due_at := books.due_at) and books.every and scope.now > due_at + books.every:
        return "Overdue", "warn"
    return ("Agrees", "good") if books.closed_until else ("Not closed yet", "neutral")


def _tool(scope: Scope, tool_id: int) -> Tool:
    if tool_id not in scope.tools:
        raise Http404
    return scope.tools[tool_id]


def _number(written: str) -> int:
    if not (written.isascii() and written.isdecimal() and len(written) < 19):
        raise BadRequest("That is not a difference's id.")
    return int(written)
