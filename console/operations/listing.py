"""The list of operations. Home counts with the same filters, so that its figures are the lists'."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from assurance.overview import counting, search
from console.frame import paging
from console.frame.responses import show
from console.frame.scope import Scope
from operations.models import Operation
from operations.states import SETTLED, EffectStatus, State, Work

_PAYLOADS = ("arguments", "request", "result", "parts", "sealed", "knowledge")
_UNSETTLED = [state for state in State if state not in SETTLED]
_ONLY = {
    "unknown": "Only those whose effect is unknown",
    "sends": "Only those that are due to be sent",
    "checks": "Only those that are due to be checked",
}


def link(**filters: Any) -> str:
    return reverse("admin:operations_operation_changelist", query=filters)


def matching(scope: Scope, filters: Mapping[str, Any]) -> QuerySet[Operation]:
    return scope.narrowed_to(filters.get("tool", "")).operations.filter(
        *_conditions(filters, scope.now)
    )


def page(request: HttpRequest) -> HttpResponse:
    scope, asked = Scope.of(request), request.GET
    rows = matching(scope, asked)
    matches = {}
    if term := asked.get("q", "").strip():
        matches = search.find(scope.person.tenant_id, term)
        rows = rows.filter(pk__in=matches)
    found = paging.newest_first(request, rows.defer(*_PAYLOADS).prefetch_related("requester"))
    if term and len(found.rows) == 1 and not asked.get("before"):
        return _go_to(request, found.rows[0], matches[found.rows[0].pk])
    return show(
        request,
        "operations/operations.html",
        title="Operations",
        page=found,
        rows=[(op, scope.tools[op.tool_id], matches.get(op.pk)) for op in found.rows],
        tools=scope.tools.values(),
        has_accounts=any(op.account for op in found.rows),
        states=State.values,
        only=_ONLY.get(asked.get("only", "")),
        since=_since(asked),
        matches_were_cut=len(matches) >= search.MOST_MATCHES,
    )


def _conditions(filters: Mapping[str, Any], now: datetime) -> Iterator[Q]:
    if state := filters.get("state"):
        yield Q(state=state)
    if account := filters.get("account", "").strip():
        yield Q(account=account)
    if since := _since(filters):
        yield Q(pk__gte=counting.id_at(int(since.timestamp())))
    match filters.get("only", ""):
        case "unknown":
            # No settled one's is, and the states have an index.
            yield Q(state__in=_UNSETTLED, effect=EffectStatus.UNKNOWN)
        case "sends":
            yield Q(work=Work.SEND, due_at__lte=now)
        case "checks":
            yield Q(work=Work.CHECK, due_at__lte=now)
        case other if other:
            raise BadRequest(f"`only` must be one of {', '.join(_ONLY)}.")


def _since(filters: Mapping[str, Any]) -> datetime | None:
    if not (seconds := filters.get("since")):
        return None
    if not (seconds.isdecimal() and len(seconds) <= 10):
        raise BadRequest("`since` must be a number of seconds since 1970.")
    return datetime.fromtimestamp(int(seconds), UTC)


def _go_to(request: HttpRequest, op: Operation, kind: str) -> HttpResponse:
    if kind == search.CASE_ID:
        return redirect("admin:recovery_case_change", op.case_id)
    messages.info(request, f"Found by its {kind}.")
    return redirect("admin:operations_operation_change", op.pk)
