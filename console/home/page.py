"""The home page: what needs a person, what is stuck, and how things have gone."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, Min, Q
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from console.frame import words
from console.frame.navigation import Entry, Section, page
from console.frame.responses import show
from console.frame.scope import Scope
from console.home import charts, figures
from console.operations import diagram, listing
from console.tools import health
from operations.states import BEFORE_A_SEND, CLOSED, SETTLED, State
from recovery.models import Priority

# How soon work that is due should begin.
WORKERS_TARGET = timedelta(seconds=30)
_OLDEST_SHOWN = 5
_IN_FLIGHT = (State.DISPATCHING, State.ACCEPTED)
_SENT_AND_UNSETTLED = [state for state in State if state not in SETTLED | BEFORE_A_SEND]


@dataclass(frozen=True)
class Queue:
    name: str
    link: str
    target: str
    waiting: int
    late: int
    since: datetime | None


@page("", "index", entry=Entry("Home", "home", Section.WORK, position=0))
def overview(request: HttpRequest) -> HttpResponse:
    scope = Scope.of(request)
    chart, pauses = charts.context_of(request, scope), health.pauses_of(scope)
    open_now = sum(figures.open_counts(scope.operations).values(), Counter[str]())
    tools = health.health_of(scope, pauses)
    in_use = [each for each in tools if not each.tool.retired_at]
    cases, approvals = _case_queues(scope), _approval_queue(scope)
    return show(
        request,
        "home/home.html",
        title="Home",
        **chart,
        has_tools=bool(scope.tools),
        open_cases=sum(queue.waiting for queue in cases),
        late_cases=sum(queue.late for queue in cases),
        approvals=approvals,
        phases=[
            (phase, [_figure(state, open_now, chart["outcomes"]) for state in states])
            for phase, states in diagram.PHASES.items()
        ],
        **_unknown(scope),
        queues=[
            *cases,
            approvals,
            _worker_queue(scope, "Sends"),
            _worker_queue(scope, "Checks"),
        ],
        wide_pauses=[pause for pause in pauses if pause.tool_id is None],
        observations=[tool.observation for tool in tools if tool.observation],
        tools=in_use,
        sending=sum(tool.is_well for tool in in_use),
        troubled=[tool for tool in tools if tool.has_trouble_of_its_own],
    )


def _figure(
    state: State, open_now: Counter[str], outcomes: figures.Outcomes
) -> tuple[State, int, str]:
    """How many operations are in the state, and the address of their list."""
    if state in CLOSED:
        return state, outcomes.totals[state], listing.link(state=state, since=outcomes.since)
    return state, open_now[state], listing.link(state=state)


def _unknown(scope: Scope) -> dict[str, Any]:
    unknown = listing.matching(scope, {"only": "unknown"})
    given_up = Q(state=State.UNRESOLVED)
    counts = unknown.aggregate(
        all=Count("id"),
        in_flight=Count("id", filter=Q(state__in=_IN_FLIGHT)),
        given_up=Count("id", filter=given_up),
    )
    counts["in_doubt"] = counts["all"] - counts["in_flight"] - counts["given_up"]
    # Those that people gave up on would otherwise head the list for ever.
    oldest = unknown.alias(given_up=given_up).order_by("given_up", "first_attempt_at")
    return {
        "unknown": {**counts, "link": listing.link(only="unknown")},
        "oldest_unknown": list(oldest[:_OLDEST_SHOWN]),
        "some_unsettled": scope.operations.filter(state__in=_SENT_AND_UNSETTLED).exists(),
    }


def _case_queues(scope: Scope) -> list[Queue]:
    counted = scope.cases.filter(closed_at=None).values_list("priority")
    late = Count("id", filter=Q(due_at__lt=scope.now))
    rows = {
        row[0]: row[1:]
        for row in counted.annotate(n=Count("id"), late=late, since=Min("opened_at"))
    }
    return [
        Queue(
            f"Cases, {priority.label.lower()}",
            f"{reverse('admin:recovery_case_changelist')}?priority={priority.value}",
            words.roughly(getattr(settings, f"ONCELY_CASE_TARGET_{priority.name}")),
            *rows.get(priority, (0, 0, None)),
        )
        for priority in Priority
    ]


def _approval_queue(scope: Scope) -> Queue:
    waiting = scope.operations.filter(state=State.AWAITING_APPROVAL)
    link = listing.link(state=State.AWAITING_APPROVAL)
    found = waiting.aggregate(waiting=Count("id"), since=Min("state_since"))
    return Queue("Approvals", link, "per tool", late=0, **found)


def _worker_queue(scope: Scope, name: str) -> Queue:
    """Work whose time has come, and that no worker has begun."""
    filters = {"only": name.lower()}
    target = max(WORKERS_TARGET, 2 * settings.ONCELY_SWEEP_INTERVAL)
    found = listing.matching(scope, filters).aggregate(
        waiting=Count("id"),
        late=Count("id", filter=Q(due_at__lt=scope.now - target)),
        since=Min("due_at"),
    )
    return Queue(name, listing.link(**filters), words.roughly(target), **found)
