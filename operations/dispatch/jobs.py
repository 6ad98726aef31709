from abc import ABC, abstractmethod
from dataclasses import replace
from datetime import timedelta

from django.conf import settings

from foundation.ids import new_id
from operations import payloads
from operations.dispatch.circuits import Feedback
from operations.dispatch.read_limits import ReadLimiter
from operations.models import Operation
from operations.states import Work
from operations.writer import Change


class Job(ABC):
    """One dealing with a provider: begun under a row lock, run with none, then recorded."""

    work: Work

    def __init__(self, change: Change | None, op: Operation) -> None:
        self.id = new_id()
        self.operation_id = op.id
        self.tool_id, self.account = op.tool_id, op.account
        self.reads = ReadLimiter(self.id, op)
        self.call = replace(payloads.call_of(op, change), limiter=self.reads)

    def feedback(self) -> Feedback | None:
        """After `run`: what it heard that bears on the whole tool."""
        return self.reads.feedback

    @property
    def is_still_running(self) -> bool:
        """After `run`: whether what it began goes on past its deadline."""
        return False

    def ending(self) -> "Job | None":
        """Once that has ended, the job that records how."""
        return None

    def lease(self, change: Change, op: Operation, needs: timedelta) -> None:
        """If the worker dies, the operation falls due again when the lease ends."""
        work = Work.TIMER if self.work == Work.SEND else self.work
        change.schedule(op, work, change.now + needs + settings.ONCELY_LEASE_MARGIN)
        op.lease_id = self.id

    def release(self, op: Operation) -> bool:
        """Gives the lease back. False if it was lost, and things have moved on without us."""
        if op.lease_id != self.id:
            return False
        op.lease_id = None
        return True

    @abstractmethod
    def run(self) -> None:
        """Talks to the provider and keeps the result. It holds no lock and never raises."""

    @abstractmethod
    def record(self, change: Change, op: Operation) -> None:
        """May be called again after a failed commit, or one whose acknowledgment was lost."""
