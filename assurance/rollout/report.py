"""What would have been held while a tool was observed, by which rule, and how often."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count

from approvals.models import Observation, Waiver
from assurance.overview.counting import id_at
from operations.models import Operation

_EXAMPLES = 3
# An id holds its host's time, and `since` the database's.
_SKEW = timedelta(hours=1)


@dataclass(frozen=True)
class Rule:
    fate: str
    words: str
    calls: int
    latest: list[Waiver]


@dataclass(frozen=True)
class Report:
    observation: Observation
    is_running: bool
    sent: int
    # A call that several rules would have held is one here, and one under each rule.
    held: int
    rules: list[Rule]


def report_on(observation: Observation, now: datetime) -> Report:
    waivers = observation.waivers.all()
    counts = waivers.values_list("kind", "rule").annotate(calls=Count("pk"))
    newest_first = waivers.order_by("-at", "-pk").prefetch_related("operation")
    rules = [
        Rule(
            Waiver.Kind(kind).label,
            rule,
            calls,
            list(newest_first.filter(kind=kind, rule=rule)[:_EXAMPLES]),
        )
        for kind, rule, calls in counts.order_by("-calls", "rule")
    ]
    held = waivers.values("operation").distinct().count()
    sent = Operation.objects.filter(
        tool=observation.tool_id,
        pk__gte=id_at(int((observation.since - _SKEW).timestamp())),
        created_at__gte=observation.since,
        first_attempt_at__lt=observation.until,
    )
    is_running = not observation.is_over and now < observation.until
    return Report(observation, is_running, max(sent.count(), held), held, rules)
