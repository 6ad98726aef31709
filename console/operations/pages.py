from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from console.frame import words
from console.frame.base import ConsoleAdmin, button, view
from console.frame.navigation import Entry, Section
from console.frame.responses import person_of
from console.frame.scope import allowed
from console.operations import details, listing
from foundation import clock
from foundation.errors import INVALID_REQUEST, Refusal
from operations import planning, representation
from operations.dispatch import targets
from operations.models import Operation
from operations.states import CLOSED, OFFSETTING, WITHOUT_EFFECT, State
from recovery.compensation import offsets
from recovery.workflows import preview
from tenants.roles import Action


@admin.register(Operation)
class OperationAdmin(ConsoleAdmin):
    entry = Entry("Operations", "bolt", Section.RECORDS, position=10)
    tool_field = "tool"
    search_fields = ["id"]
    detail_template = "operations/operation.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Operation]:
        return super().get_queryset(request).select_related("requester", "tool", "version")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return listing.page(request)

    def detail_context(self, request: HttpRequest, obj: Operation) -> dict[str, Any]:
        targets.name_the_waits([obj])
        may_operate, now = allowed(request, Action.OPERATE, obj.tool_id), clock.now()
        may_cancel = may_operate and not (obj.cancelled_at or obj.state in CLOSED | OFFSETTING)
        return {
            **details.context_of(request, obj),
            "title": words.short(obj.pk),
            "may_cancel": may_cancel,
            "if_cancelled": may_cancel and preview.after(obj, State.CANCELLED_BEFORE_DISPATCH, now),
            "may_compensate": may_operate and obj.state == State.SUCCEEDED,
            "why_no_offset": offsets.why_not(obj, now) if obj.state == State.SUCCEEDED else "",
        }

    @view
    def pulse(self, request: HttpRequest) -> HttpResponse:
        """So that an open page can tell when it is stale."""
        return HttpResponse(details.pulse_of(self._find(request, request.GET.get("id", ""))))

    @button
    def compensate(self, request: HttpRequest, op: Operation) -> str:
        if offsets.compensate(person_of(request), op.pk).compensation_id == op.compensation_id:
            raise Refusal(INVALID_REQUEST, "Its compensation had been asked for already.")
        return "Its compensation is asked for, and counts once the provider confirms it."

    @button
    def cancel(self, request: HttpRequest, op: Operation) -> str:
        op = planning.cancel_as(person_of(request), op)
        if op.cancelled_at is None:
            raise Refusal(
                INVALID_REQUEST, "Too late to cancel: it is no longer waiting to be sent."
            )
        if op.state in WITHOUT_EFFECT:
            return "Cancelled. Nothing has changed at the provider."
        return "It will not be sent again. What was already sent may still have taken effect."

    @button
    def reveal(self, request: HttpRequest, op: Operation) -> HttpResponse:
        """Shown in the response itself, so that every look is a request that was audited."""
        whole = representation.reveal(person_of(request), op)
        return self.show(
            request, "operations/revealed.html", title="Sensitive values", op=op, whole=whole
        )
