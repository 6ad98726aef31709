"""Whether each tool is sending, and if not, why."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from approvals.models import Observation
from approvals.observing.services import running
from console.frame.scope import Scope
from contracts.models import Tool
from operations.models import Gate, Incident, Pause
from operations.runners import presence
from operations.standing import lookup_statuses


@dataclass(frozen=True)
class Health:
    tool: Tool
    pauses: list[Pause]
    incidents: list[Incident]
    circuit_is_open: bool
    slowed_until: datetime | None
    lookup_standing: str | None
    observation: Observation | None
    lacks_a_runner: bool

    @property
    def status(self) -> tuple[str, str]:
        """In a word, and its tone."""
        if self.pauses:
            return "Paused", "bad"
        if self.lacks_a_runner:
            return "No runner", "bad"
        if self.circuit_is_open:
            return "Circuit open", "bad"
        if self.slowed_until:
            return "Slowed", "warn"
        if any(each.kind == Incident.Kind.PROCESSING_FAILED for each in self.incidents):
            return "A call is stuck", "bad"
        if self.incidents:
            return (self.incidents[0].get_kind_display().capitalize(), "warn")
        return ("Retired", "neutral") if self.tool.retired_at else ("Sending", "good")

    @property
    def is_well(self) -> bool:
        return self.status[1] in ("good", "neutral")

    @property
    def has_trouble_of_its_own(self) -> bool:
        is_paused = any(pause.tool_id for pause in self.pauses)
        is_held = is_paused or self.lacks_a_runner or self.circuit_is_open
        return bool(is_held or self.slowed_until or self.incidents)


def pauses_of(scope: Scope) -> list[Pause]:
    wide = Q(tenant=None) | Q(tenant=scope.person.tenant_id, tool=None)
    return list(Pause.objects.filter(wide | Q(tool__in=scope.tools)).order_by("pk"))


def health_of(scope: Scope, pauses: list[Pause]) -> list[Health]:
    # One account's trouble is not the tool's. It shows as an incident.
    gates = {gate.tool_id: gate for gate in Gate.objects.filter(tool__in=scope.tools, account="")}
    incidents = list(Incident.objects.filter(tool__in=scope.tools, closed_at=None))
    statuses = lookup_statuses((pk, tool.current_id) for pk, tool in scope.tools.items())
    observed = {each.tool_id: each for each in running(scope.now).filter(tool__in=scope.tools)}
    unserved = presence.without_a_runner(scope.tools.values())

    def one(tool: Tool) -> Health:
        gate = gates.get(tool.pk) or Gate()
        is_slowed = gate.slowed_until and gate.slowed_until > scope.now
        return Health(
            tool,
            [pause for pause in pauses if pause.tool_id in (None, tool.pk)],
            [incident for incident in incidents if incident.tool_id == tool.pk],
            circuit_is_open=gate.open_until is not None,
            slowed_until=gate.slowed_until if is_slowed else None,
            lookup_standing=statuses.get(tool.current_id or 0),
            observation=observed.get(tool.pk),
            lacks_a_runner=tool.pk in unserved,
        )

    return [one(tool) for tool in scope.tools.values()]
