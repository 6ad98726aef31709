"""Opening and closing incidents: what is wrong with a tool as a whole."""

import logging

from contracts.models import ContractVersion
from operations.models import Incident
from operations.writer import Change

logger = logging.getLogger(__name__)


def open_incident(
    change: Change, version: ContractVersion, kind: Incident.Kind, detail: str, account: str = ""
) -> Incident:
    """Opens one on a version of a tool's contract, or returns the one that is open."""
    incident, is_new = Incident.objects.get_or_create(
        version=version,
        kind=kind,
        account=account,
        closed_at=None,
        defaults={"tool_id": version.tool_id, "detail": detail, "opened_at": change.now},
    )
    if is_new:
        logger.error("Incident %s on %s: %s", kind, version.tool.name, detail)
        for tell in change.on_incident:
            tell(change, incident)
    return incident


def close_incidents(change: Change, tool_id: int, *kinds: Incident.Kind, account: str = "") -> None:
    """Closes the tool's open incidents of these kinds, under every version of its contract."""
    Incident.objects.filter(tool=tool_id, kind__in=kinds, account=account, closed_at=None).update(
        closed_at=change.now
    )
