"""Telling operators of an incident."""

from notifications.outbox import Topic, notify
from operations.models import Incident
from operations.writer import Change


def announce_incident(change: Change, incident: Incident) -> None:
    """A circuit closes by itself, and may do so all day. The other kinds need a person."""
    if incident.kind != Incident.Kind.CIRCUIT_OPEN:
        tool = incident.tool
        title = f"{incident.get_kind_display().capitalize()}: {tool.name}"
        path = f"/admin/contracts/tool/{tool.pk}/change/"
        notify(change, tool, Topic.CASES, title, [incident.detail], path)
