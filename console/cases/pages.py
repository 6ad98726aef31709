from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_http_methods, require_POST

from console.cases import briefing, forms, outages, queue
from console.frame import words
from console.frame.base import ConsoleAdmin, button, view
from console.frame.navigation import Entry, Section
from console.frame.responses import person_of, refusal_as_message, show
from console.frame.scope import allowed
from console.operations import details
from foundation import clock
from operations.transitions import can_be_read
from recovery.cases import actions, causes, claims, proposals, remedies, results
from recovery.models import Case
from tenants.models import Person
from tenants.roles import Action


@admin.register(Case)
class CaseAdmin(ConsoleAdmin):
    entry = Entry("Cases", "stethoscope", Section.WORK, position=30, count=queue.count_open)
    tool_field = "tool"
    detail_template = "cases/case.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Case]:
        return super().get_queryset(request).select_related("operation")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return show(request, "cases/cases.html", title="Cases", **queue.context_of(request))

    def detail_context(self, request: HttpRequest, obj: Case) -> dict[str, Any]:
        op, now = obj.operation, clock.now()
        options = remedies.options(obj, now)
        proposed = obj.proposal and obj.proposal.remedy
        people = Person.objects.filter(tenant=obj.tenant_id, is_active=True)
        return {
            **details.context_of(request, op),
            "title": words.short(obj.pk),
            "case": obj,
            "now": now,
            "why": causes.why_stopped(obj.cause),
            "briefing": briefing.brief(op, now),
            "holder": obj.holder_at(now),
            "options": [option for option in options if option.legal],
            "ruled_out": [option for option in options if not option.legal],
            "proposed": next((option for option in options if option.remedy == proposed), None),
            "takes_result": results.may_be_given(op),
            "takes_late_result": results.may_be_given_late(obj),
            "needed": results.needed(op) if obj.is_open else [],
            "earlier": obj.proposals.filter(~Q(pk=obj.proposal_id)).select_related("proposed_by"),
            "notes": obj.notes.select_related("author"),
            "names": people.values_list("name", flat=True),
            "can_be_checked": can_be_read(op, op.known),
            "may_operate": allowed(request, Action.OPERATE, obj.tool_id),
        }

    @view
    @method_decorator(require_POST)
    def claim_next(self, request: HttpRequest) -> HttpResponse:
        if case := claims.claim_next(person_of(request), forms.text(request, "tool")):
            return HttpResponseRedirect(self.url("change", case.pk))
        messages.info(request, "No case is free for you to claim.")
        return HttpResponseRedirect(self.url("changelist"))

    @view
    @method_decorator(require_http_methods(["GET", "HEAD", "POST"]))
    def group(self, request: HttpRequest) -> HttpResponse:
        if request.method == "POST":
            back = outages.keep_ticks(request)
            with refusal_as_message(request):
                outages.act(request)
            return HttpResponseRedirect(back)
        return self.show(request, "cases/outage.html", **outages.context_of(request))

    @button
    def claim(self, request: HttpRequest, case: Case) -> str:
        claims.claim(person_of(request), case.pk)
        return f"The case is yours for {words.roughly(settings.ONCELY_CLAIM_LEASE)}."

    @button
    def release(self, request: HttpRequest, case: Case) -> str:
        claims.release(person_of(request), case.pk)
        return "Released. Anyone may claim it now."

    @button
    def take_over(self, request: HttpRequest, case: Case) -> str:
        reason, holder = forms.text(request, "reason"), forms.text(request, "holder")
        claims.take_over(person_of(request), case.pk, reason, holder)
        return "The case is yours. The take-over is in its notes and in the audit trail."

    @button
    def check_again(self, request: HttpRequest, case: Case) -> str:
        actions.check_again(person_of(request), case.pk)
        return "Asking the provider. Its answer will show in the timeline."

    @button
    def propose(self, request: HttpRequest, case: Case) -> str:
        proposals.propose(
            person_of(request),
            case.pk,
            forms.remedy(request),
            forms.version(request),
            forms.text(request, "evidence"),
            policy=forms.policy(request),
            result=forms.result(request),
        )
        return "Proposed. Nothing happens until a second operator confirms it."

    @button
    def confirm(self, request: HttpRequest, case: Case) -> str:
        op = proposals.confirm(person_of(request), case.pk, forms.version(request)).operation
        if not case.is_open:
            return "Confirmed. The operation has its result now."
        return f"Confirmed. The operation's state is now “{words.plain(op.state)}”."

    @button
    def decline(self, request: HttpRequest, case: Case) -> str:
        version, reason = forms.version(request), forms.text(request, "reason")
        proposals.decline(person_of(request), case.pk, version, reason)
        return "The proposal is dropped."

    @button
    def note(self, request: HttpRequest, case: Case) -> str:
        actions.add_note(person_of(request), case.pk, forms.text(request, "text"))
        return "Note added."

    @button
    def assign(self, request: HttpRequest, case: Case) -> str:
        """Only a field that the person changed, so that a stale page undoes nobody's choice."""
        seen = {role: forms.text(request, f"{role}_was") for role in ("owner", "customer_owner")}
        changed = {r: name for r, was in seen.items() if (name := forms.text(request, r)) != was}
        actions.assign(person_of(request), case.pk, **changed, seen=seen)
        return "Saved the owners."

    @button
    def customer_told(self, request: HttpRequest, case: Case) -> str:
        actions.record_customer_told(person_of(request), case.pk)
        return "Recorded that the customer was told."
