from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_POST

from console.frame.base import ConsoleAdmin, button, view
from console.frame.navigation import Entry, Section
from console.frame.responses import person_of, refusal_as_message, show
from console.frame.scope import Scope, allowed
from console.home import charts, figures
from console.tools import health, observing
from contracts.format import Contract
from contracts.models import Tool
from contracts.versions import contract_of
from foundation.durations import format_duration
from operations import pauses
from operations.guidance import PROMISES
from tenants.roles import Action

_LATEST = 10


@admin.register(Tool)
class ToolAdmin(ConsoleAdmin):
    entry = Entry("Tools", "handyman", Section.RECORDS, position=40)
    tool_field = "pk"
    detail_template = "tools/tool.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tool]:
        return super().get_queryset(request).select_related("current", "tenant")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        scope = Scope.of(request)
        paused, open_counts = health.pauses_of(scope), figures.open_counts(scope.operations)
        tools = health.health_of(scope, paused)
        return show(
            request,
            "tools/tools.html",
            title="Tools",
            rows=[
                (each, _contract(each.tool), open_counts[each.tool.pk].total())
                for each in tools
                if not each.tool.retired_at
            ],
            retired=[
                (each, open_counts[each.tool.pk].total()) for each in tools if each.tool.retired_at
            ],
            global_pauses=[pause for pause in paused if pause.tenant_id is None],
            tenant_pauses=[pause for pause in paused if pause.tenant_id and not pause.tool_id],
            may_pause_all=pauses.may_switch_all(scope.person),
        )

    def detail_context(self, request: HttpRequest, obj: Tool) -> dict[str, Any]:
        scope, contract = Scope.of(request).narrowed_to(obj.name), _contract(obj)
        [standing] = health.health_of(scope, health.pauses_of(scope))
        return {
            **charts.context_of(request, scope),
            "contract": contract,
            "promise": PROMISES[contract.guarantee].replace("`", ""),
            "terms": _terms(contract),
            "health": standing,
            "own_pauses": [pause for pause in standing.pauses if pause.tool_id],
            "open_counts": sorted(figures.open_counts(scope.operations)[obj.pk].items()),
            "incidents": obj.incidents.order_by("-pk")[:_LATEST],
            "versions": obj.versions.defer("document").order_by("-number")[:_LATEST],
            "may_pause": allowed(request, Action.PAUSE, obj.pk),
            **observing.context_of(request, scope, obj),
        }

    @button
    def observe(self, request: HttpRequest, tool: Tool) -> str:
        return observing.observe(request, tool)

    @button
    def enforce(self, request: HttpRequest, tool: Tool) -> str:
        return observing.enforce(request, tool)

    @button
    def pause(self, request: HttpRequest, tool: Tool) -> str:
        pauses.pause_as(person_of(request), tool, request.POST.get("reason", ""))
        return f"Paused {tool}. Nothing more is sent; calls in doubt are still checked."

    @button
    def resume(self, request: HttpRequest, tool: Tool) -> str:
        if not pauses.resume_as(person_of(request), tool, request.POST.getlist("seen")):
            return f"{tool} was no longer paused."
        if wider := pauses.covering(tool.tenant_id, tool.pk).first():
            return (
                f"Lifted this tool's pause. Sending is still paused for {pauses.scope_of(wider)}."
            )
        return f"Resumed {tool}."

    @view
    @method_decorator(require_POST)
    def switch(self, request: HttpRequest) -> HttpResponse:
        """The kill switch of the whole tenant."""
        person = person_of(request)
        with refusal_as_message(request):
            if "resume" in request.POST:
                lifted = pauses.resume_as(person, None, request.POST.getlist("seen"))
                done = "Lifted the tenant's pause." if lifted else "The tenant had no pause."
                messages.success(request, f"{done} Any other pause stays.")
            else:
                pauses.pause_as(person, None, request.POST.get("reason", ""))
                messages.success(request, "Paused every tool. Calls in doubt are still checked.")
        return HttpResponseRedirect(self.url("changelist"))


def _contract(tool: Tool) -> Contract:
    assert tool.current_id
    return contract_of(tool.current_id)


def _terms(contract: Contract) -> list[tuple[str, str]]:
    """What the guarantee rests on, in words."""
    key, lookup, twins = contract.idempotency, contract.lookup, contract.duplicates
    retry, offset = contract.retry, contract.compensation
    return [
        (
            "Provider key",
            f"Kept by the provider for {format_duration(key.window)}" if key else "None",
        ),
        (
            "Lookup",
            f"An effect shows within {format_duration(lookup.settle)}" if lookup else "None",
        ),
        ("Status by id", "Yes" if contract.status else "None"),
        ("Webhook", f"Signed ({contract.webhook.style or 'HMAC'})" if contract.webhook else "None"),
        ("Timeout", format_duration(contract.timeout)),
        ("Retries", f"Up to {retry.attempts} attempts within {format_duration(retry.deadline)}"),
        (
            "Asking twice",
            f"The same {' and '.join(twins.same)} within {format_duration(twins.within)} "
            + ("is refused" if twins.then == "refuse" else "needs an approver")
            if twins
            else "Allowed"
            if contract.repeats_are_meant
            else "The same call is refused while the first is in doubt",
        ),
        ("Compensated by", offset.tool if offset else "Nothing: a point of no return"),
    ]
