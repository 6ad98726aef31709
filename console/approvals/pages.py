"""The inbox, one approval's page, and deciding on several at once."""

import time
from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from approvals import amending, decisions, preconditions
from approvals.eligibility import objection, waiting_for
from approvals.models import Approval, Decision
from console.approvals import amendments
from console.approvals.briefing import Briefing
from console.approvals.likeness import Search
from console.approvals.search import matching
from console.frame.base import ConsoleAdmin, button, view
from console.frame.navigation import Entry, Section
from console.frame.responses import person_of, refusal_as_message, show
from foundation import clock
from foundation.errors import INVALID_REQUEST, Refusal
from foundation.text import spelled_out
from tenants.roles import Role

PER_PAGE = 50
# No further target is read after this, so that a slow provider cannot hold up the page.
_SECONDS_FOR_READING = 10
_UNREAD = (
    " Its target could not be read just now. It is read before the send,"
    " and you are asked again if its version has changed."
)

Choice = Decision.Choice


def _count_waiting(request: HttpRequest) -> int:
    person = person_of(request)
    return waiting_for(person).count() if Role.APPROVER in person.roles else 0


@admin.register(Approval)
class ApprovalAdmin(ConsoleAdmin):
    entry = Entry("Approvals", "approval", Section.WORK, position=10, count=_count_waiting)
    tool_field = "tool"
    detail_template = "approvals/approval.html"

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        tabs = self._tabs(request)
        if search := request.GET.get("q", "").strip():
            sought = matching(person_of(request).tenant_id, search)
            tabs = {name: (title, rows.filter(sought)) for name, (title, rows) in tabs.items()}
        counts = {name: tabs[name][1].count() for name in tabs if search or name != "history"}
        if (chosen := request.GET.get("show", "")) not in tabs:
            chosen = next((name for name in tabs if search and counts[name]), next(iter(tabs)))
        rows = tabs[chosen][1]
        rows = rows.select_related("operation__requester").prefetch_related("decisions__person")
        page, now = Paginator(rows, PER_PAGE).get_page(request.GET.get("page")), clock.now()
        context = {
            "tabs": [(name, title, counts.get(name)) for name, (title, _) in tabs.items()],
            "chosen": chosen,
            "search": search,
            "page": page,
            "briefings": [Briefing(person_of(request), approval, now) for approval in page],
        }
        if "live" in request.GET:
            return render(request, "approvals/inbox_rows.html", context)
        return show(request, "approvals/inbox.html", title="Approvals", **context)

    def detail_context(self, request: HttpRequest, obj: Approval) -> dict[str, Any]:
        return {"title": "Approval", "briefing": Briefing(person_of(request), obj, clock.now())}

    @view
    def progress(self, request: HttpRequest) -> HttpResponse:
        """The two parts of an approval's page that refresh themselves."""
        approval = self._find(request, request.GET.get("id", ""))
        part = "decision" if "decision" in request.GET else "progress"
        return render(request, f"approvals/{part}.html", self.detail_context(request, approval))

    @button
    def approve(self, request: HttpRequest, approval: Approval) -> HttpResponse:
        return self._decide(request, approval, Choice.APPROVE)

    @button
    def reject(self, request: HttpRequest, approval: Approval) -> HttpResponse:
        return self._decide(request, approval, Choice.REJECT)

    @button
    def revoke(self, request: HttpRequest, approval: Approval) -> HttpResponse:
        return self._decide(request, approval, Choice.REVOKE)

    @button
    def amend(self, request: HttpRequest, approval: Approval) -> HttpResponse:
        form = request.POST
        changed = amendments.changed_in(form, approval.operation)
        digest, comment = form.get("digest", ""), form.get("why", "")
        latest = amending.amend(person_of(request), approval.pk, digest, changed, comment)
        op = latest.operation
        if op.settled:
            messages.warning(
                request, spelled_out(f"You changed it. {op.get_state_display()}: {op.detail}")
            )
        else:
            messages.success(
                request, spelled_out(f"It is now “{op}”. Someone else must approve it.")
            )
        return HttpResponseRedirect(self.url("change", latest.pk))

    @view
    def several(self, request: HttpRequest) -> HttpResponse:
        """Shows the ticked approvals in full, then decides each against the digest that it had."""
        with refusal_as_message(request):
            ticked = _ticked(request)
            if request.POST.get("choice") not in (Choice.APPROVE, Choice.REJECT):
                return self._review(request, ticked)
            _decide_each(request, ticked, Choice(request.POST["choice"]))
        return HttpResponseRedirect(self.url("changelist"))

    def _tabs(self, request: HttpRequest) -> dict[str, tuple[str, QuerySet[Approval]]]:
        person, visible = person_of(request), self.get_queryset(request)
        pending = visible.filter(status=Approval.Status.PENDING).order_by("expires_at", "id")
        history = ("History", visible.exclude(status=Approval.Status.PENDING).order_by("-id"))
        if Role.APPROVER not in person.roles:
            return {"others": ("Waiting", pending), "history": history}
        mine = waiting_for(person)
        return {
            "mine": ("Needs you", mine.order_by("expires_at", "id")),
            "others": ("With others", pending.exclude(pk__in=mine)),
            "history": history,
        }

    def _decide(self, request: HttpRequest, approval: Approval, choice: Choice) -> HttpResponse:
        note = _Deciding(request, choice).on(approval, request.POST.get("digest", ""))
        approval.refresh_from_db()
        after = {
            Approval.Status.PENDING.value: " It now waits for another approver.",
            Approval.Status.REVOKED.value: " It will not be sent unless it is approved again.",
        }.get(approval.status, "")
        messages.success(request, spelled_out(f"You {choice.label} “{approval}”.{after}{note}"))
        return HttpResponseRedirect(self.url("changelist"))

    def _review(self, request: HttpRequest, ticked: list[tuple[Approval, str]]) -> HttpResponse:
        person, now = person_of(request), clock.now()
        search = Search(person, now)
        briefings = [(Briefing(person, each, now, search), digest) for each, digest in ticked]
        return self.show(request, "approvals/several.html", title="Review", briefings=briefings)


def _ticked(request: HttpRequest) -> list[tuple[Approval, str]]:
    pairs = [value.partition(":") for value in dict.fromkeys(request.POST.getlist("ticked"))]
    if not 0 < len(pairs) <= PER_PAGE:
        raise Refusal(INVALID_REQUEST, f"Tick between 1 and {PER_PAGE} requests first.")
    return [(decisions.find(person_of(request), key), digest) for key, _, digest in pairs]


class _Deciding:
    """One press of a button, for one approval or several."""

    def __init__(self, request: HttpRequest, choice: Choice) -> None:
        self._person, self._choice = person_of(request), choice
        self._comment = request.POST.get("comment", "")
        self._reads_until = time.monotonic() + _SECONDS_FOR_READING

    def on(self, approval: Approval, digest: str) -> str:
        """Returns what the person should know besides. A target that has changed is a Refusal."""
        op = approval.operation
        is_unread = (
            self._choice == Choice.APPROVE
            and preconditions.of(op)
            and approval.is_pending
            and not objection(self._person, approval, op)
            and not (time.monotonic() < self._reads_until and preconditions.read_now(op.pk))
        )
        decisions.decide(self._person, approval.pk, self._choice, digest, self._comment)
        return _UNREAD if is_unread else ""


def _decide_each(request: HttpRequest, ticked: list[tuple[Approval, str]], choice: Choice) -> None:
    done, deciding = 0, _Deciding(request, choice)
    for approval, digest in ticked:
        try:
            if note := deciding.on(approval, digest):
                messages.warning(request, spelled_out(f"You approved “{approval}”.{note}"))
            done += 1
        except Refusal as refusal:
            left = f"“{approval}” was not {choice.label}. {refusal.detail}"
            messages.error(request, spelled_out(left))
    if done:
        messages.success(request, f"You {choice.label} {done} of {len(ticked)}.")
