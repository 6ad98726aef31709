"""A tool's page of what would have been held, and the buttons that observe and enforce."""

from typing import Any

from django.http import HttpRequest

from approvals.observing import services
from assurance.rollout.report import report_on
from console.frame.responses import person_of
from console.frame.scope import Scope, allowed
from contracts.models import Tool
from foundation.durations import format_duration, parse_duration
from foundation.errors import INVALID_REQUEST, Refusal
from tenants.roles import Action


def context_of(request: HttpRequest, scope: Scope, tool: Tool) -> dict[str, Any]:
    observation = services.latest(tool)
    return {
        "report": observation and report_on(observation, scope.now),
        "seen_observation": services.version_of(observation),
        "default_length": format_duration(services.DEFAULT_LENGTH),
        "may_observe": services.may_observe(scope.person),
        "may_enforce": allowed(request, Action.PAUSE, tool.pk),
    }


def observe(request: HttpRequest, tool: Tool) -> str:
    try:
        length = parse_duration(request.POST.get("length", "")[:80])
    except ValueError as error:
        raise Refusal(INVALID_REQUEST, f"{error}.") from None
    services.observe_as(person_of(request), tool, length, request.POST.get("observation", ""))
    return (
        f"Observing {tool} for {format_duration(length)}. Its new calls are sent without approval "
        "and past their budgets. Calls that already wait still do."
    )


def enforce(request: HttpRequest, tool: Tool) -> str:
    if services.enforce_as(person_of(request), tool):
        return f"Enforcing {tool}. Approvals and budgets hold again, for calls not yet sent too."
    return f"{tool} was no longer observed."
