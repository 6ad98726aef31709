from datetime import UTC, datetime

from approvals.models import Approval
from audit.models import Event
from operations.models import Operation
from recovery.models import Case, Proposal


class Record:
    """Everything stored about one operation, oldest first."""

    def __init__(self, op: Operation) -> None:
        self.op = op
        self.known = op.known
        self.attempts = list(op.attempts.order_by("number"))
        self.evidence = list(op.evidence.defer("body").order_by("at", "id"))
        self.compensations = list(op.compensations.order_by("id"))
        self.approvals = list(
            Approval.objects.filter(operation=op)
            .prefetch_related("decisions__person")
            .order_by("id")
        )
        self.case = Case.objects.filter(operation=op).first()
        self.proposals = list(
            Proposal.objects.filter(case__operation=op).select_related("proposed_by", "decided_by")
        )
        self._events = list(Event.objects.filter(chain=op.id).order_by("seq"))

    def events(self, *kinds: str) -> list[Event]:
        return [event for event in self._events if event.kind in kinds]


def when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def words(code: str) -> str:
    return code.replace("_", " ")
