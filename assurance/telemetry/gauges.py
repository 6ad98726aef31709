"""How things stand now. Each query follows an index to open work, past all settled history."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from django.conf import settings
from django.db.models import Count, Min, Q
from prometheus_client.core import GaugeMetricFamily, Metric

from assurance.telemetry import heartbeats
from assurance.telemetry.counters import TOOL_LABELS, Tools
from assurance.telemetry.models import TallyPosition
from audit.models import Event, Position, Progress
from contracts.models import Tool
from notifications.callbacks.models import Endpoint
from notifications.models import Channel
from operations.dispatch import queue
from operations.models import Incident, Operation, Pause
from operations.states import SETTLED, State, Work
from reconciliation.statements import progress
from recovery.models import Case, Priority
from tenants.models import Tenant

Samples = Iterable[tuple[Sequence[str], float]]


def collect(tools: Tools, now: datetime) -> Iterator[Metric]:
    yield from _unsettled(tools, now)
    yield from _controls(tools, now)
    yield from _cases(tools, now)
    yield from _statements(tools, now)
    yield from _health(now)


def _gauge(name: str, meaning: str, labels: Sequence[str], samples: Samples) -> Metric:
    family = GaugeMetricFamily(f"oncely_{name}", meaning, labels=labels)
    for values, number in samples:
        family.add_metric(values, number)
    return family


def _unsettled(tools: Tools, now: datetime) -> Iterator[Metric]:
    groups = (
        Operation.objects.filter(
            tenant__in=list(Tenant.objects.values_list("pk", flat=True)),
            state__in=sorted(set(State) - SETTLED),
            environment=settings.ONCELY_ENVIRONMENT,
        )
        .values_list("tool_id", "state", "reason")
        .annotate(count=Count("*"), since=Min("state_since"))
    )
    found = [((*tools[tool], state, why), n, since) for tool, state, why, n, since in groups]
    labels = (*TOOL_LABELS, "state", "reason")
    yield _gauge(
        "operations",
        "Operations that are not settled.",
        labels,
        ((values, count) for values, count, _ in found),
    )
    yield _gauge(
        "oldest_operation_seconds",
        "The longest that one of them has been in its state.",
        labels,
        ((values, _since(since, now)) for values, _, since in found),
    )


def _controls(tools: Tools, now: datetime) -> Iterator[Metric]:
    _, heads = queue.heads(list(Work))
    # Of a tool's accounts, the earliest comes last and stands.
    earliest = {(h.tool_id, h.work): h.due_at for h in reversed(heads)}
    yield _gauge(
        "queue_lag_seconds",
        "How long the earliest due work has waited.",
        (*TOOL_LABELS, "work"),
        (((*tools[pk], work), _since(due_at, now)) for (pk, work), due_at in earliest.items()),
    )
    incidents = Incident.objects.filter(closed_at=None).values_list("tool_id", "kind")
    yield _gauge(
        "incident_open",
        "1 while a tool has an open incident of this kind.",
        (*TOOL_LABELS, "kind"),
        (((*tools[tool_id], kind), 1) for tool_id, kind in incidents.distinct()),
    )
    pauses = set(Pause.objects.values_list("tenant_id", "tool_id"))
    yield _gauge(
        "paused",
        "1 while the kill switch holds back a tool's sends.",
        TOOL_LABELS,
        (
            (tools[tool], not pauses.isdisjoint([(None, None), (tenant, None), (tenant, tool)]))
            for tool, tenant in Tool.objects.values_list("pk", "tenant_id")
        ),
    )


def _cases(tools: Tools, now: datetime) -> Iterator[Metric]:
    groups = (
        Case.objects.filter(closed_at=None, operation__environment=settings.ONCELY_ENVIRONMENT)
        .values_list("tool_id", "priority")
        .annotate(count=Count("*"), overdue=Count("pk", filter=Q(due_at__lt=now)))
    )
    found = [((*tools[t], Priority(p).name.lower()), n, overdue) for t, p, n, overdue in groups]
    labels = (*TOOL_LABELS, "priority")
    yield _gauge("cases_open", "Open cases.", labels, ((values, n) for values, n, _ in found))
    yield _gauge(
        "cases_overdue",
        "Open cases that are past their service target.",
        labels,
        ((values, overdue) for values, _, overdue in found),
    )


def _statements(tools: Tools, now: datetime) -> Iterator[Metric]:
    counts = progress.open_differences().values_list("books__tool", "kind").annotate(n=Count("*"))
    yield _gauge(
        "statement_differences",
        "Differences from the provider's statement that are open.",
        (*TOOL_LABELS, "kind"),
        (((*tools[tool_id], kind), count) for tool_id, kind, count in counts),
    )
    due = ((each.tool.pk, each.due_at) for each in progress.of_tools(Tool.objects.all()))
    yield _gauge(
        "statement_overdue_seconds",
        "How long ago the books should have been closed further, for the account most behind.",
        TOOL_LABELS,
        ((tools[tool_id], _since(at, now)) for tool_id, at in due if at),
    )


def _health(now: datetime) -> Iterator[Metric]:
    yield _gauge(
        "alive",
        "1 if this part was heard from lately, on any host.",
        ["part"],
        (([part], heartbeats.is_alive(gap)) for part, gap in heartbeats.silences(now).items()),
    )
    failing = {
        "notifications": Channel.objects.exclude(failing_since=None),
        "callbacks": Endpoint.objects.filter(removed_at=None).exclude(last_failure=""),
    }
    yield _gauge(
        "destinations_failing",
        "Notification channels and callback addresses whose latest delivery failed.",
        ["kind"],
        (([kind], rows.count()) for kind, rows in failing.items()),
    )
    readers = {"checkpoints": Progress.objects.first(), "counters": TallyPosition.objects.first()}
    yield _gauge(
        "audit_lag_seconds",
        "The age of the first audit event that this reader has not reached.",
        ["reader"],
        (([name], _since(_first_unread(position), now)) for name, position in readers.items()),
    )


def _first_unread(position: Position | None) -> datetime | None:
    unread = Event.objects.filter(pk__gt=position.last_event_id if position else 0)
    return unread.order_by("pk").values_list("at", flat=True).first()


def _since(moment: datetime | None, now: datetime) -> float:
    return max(0, (now - (moment or now)).total_seconds())
