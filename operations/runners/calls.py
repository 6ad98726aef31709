"""A runner's call: claimed as a worker claims, handed over, and recorded by whoever hears of it."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from django.conf import settings
from django.db import transaction

from connectors import provider
from connectors import runner as runner_transport
from contracts.responses import Response
from foundation.errors import UNAVAILABLE, Refusal
from foundation.rows import select
from operations import waking
from operations.dispatch.jobs import Job
from operations.dispatch.queue import Head
from operations.dispatch.sending import Send
from operations.dispatch.worker import Worker
from operations.models import Attempt, Operation, Runner
from operations.runners.messages import Reply, Task, Ticket, about
from operations.states import Work
from operations.writer import Change

_PAUSES_WHILE_LOCKED = (0, 0.01, 0.03, 0.1)


@dataclass
class Claimed:
    tasks: list[Task] = field(default_factory=list)
    # The heads of the queues that were looked at, and when to look at those again.
    seen: set[Head] = field(default_factory=set)
    idle_for: timedelta = timedelta.max
    # False while nothing may be claimed, because the database may have gone back in time.
    is_clear: bool = True


class Collector(Worker):
    """Claims for all the runners that ask one web process, and remembers their attempts."""

    def __init__(self) -> None:
        super().__init__("system:runners", 0)
        self._lock = threading.Lock()
        self._tool_ids: set[int] = set()
        self._seen: set[Head] = set()
        self._is_watching = False

    def takes(self, heads: Sequence[Head]) -> bool:
        if is_wanted := heads[0].work == Work.SEND and heads[0].tool_id in self._tool_ids:
            self._seen.update(heads)
        return is_wanted

    def collect(self, runner: Runner, name: str, tools: Mapping[int, str], room: int) -> Claimed:
        claimed = Claimed()
        with self._turn():
            self.name, self.slots, self._is_watching = name, room, True
            self._tool_ids, self._seen = set(tools), claimed.seen
            sends = []
            try:
                for job in self.claim():
                    assert isinstance(job, Send)
                    sends.append(job)
            finally:
                for job in sends:
                    self.hand_over(job)
            claimed.idle_for, claimed.is_clear = self.idle_for, self.watch.is_clear()
        if claimed.idle_for <= timedelta():
            waking.wake_workers()  # A guard has sent a call elsewhere, as to have its target read.
        for send in sends:
            ticket = Collected.ticket_for(runner, send)
            if send.call.contract.transport == runner_transport.NAME:
                claimed.tasks.append(_task(send, ticket, tools[send.tool_id]))
            else:
                detail = "It was first sent before the tool became a runner's."
                self.answer(runner, ticket, Reply(ticket="", outcome="not_started", detail=detail))
        return claimed

    def answer(self, runner: Runner, ticket: Ticket, reply: Reply) -> None:
        """Any number of times."""
        if not select(Attempt, "id = %s", [ticket.id]):
            with self._turn():
                self.watch.look()  # The loss must be on record before what was lost is heard of.
        if not (found := select(Operation, "id = %s", [ticket.operation_id])):
            return
        recorder = Worker(runner.label, 0)
        unrecorded: list[Job] = [Collected(found[0], ticket, reply.as_response())]
        for pause in _PAUSES_WHILE_LOCKED:
            time.sleep(pause)
            recorder.record(unrecorded)
            if not unrecorded:
                return
        raise Refusal(UNAVAILABLE, "The operation is busy; send the answer again.")

    def keep_watch(self) -> None:
        """What this process remembers must be checked even if no runner asks it again."""
        if self._is_watching or Runner.objects.exists():
            with self._turn():
                self._is_watching = True
                self.watch.is_clear()

    def leave(self) -> None:
        if self._is_watching:
            with self._turn():
                self.watch.leave()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._lock.acquire(timeout=settings.ONCELY_SWEEP_INTERVAL.total_seconds()):
            raise Refusal(UNAVAILABLE, "Other runners are being served; ask again.")
        try:
            yield
        finally:
            self._lock.release()


class Collected(Send):
    """A send as its ticket describes it, with its answer."""

    def __init__(self, op: Operation, ticket: Ticket, response: Response) -> None:
        Job.__init__(self, None, op)
        self.id, self.attempt = ticket.id, Attempt(id=ticket.id, number=ticket.number)
        self._op, self._credentials = op, op.credentials
        self._under_key, self._tool_was_healthy = ticket.under_key, ticket.tool_was_healthy
        self.answer = provider.answer_to(self.call, response)

    @staticmethod
    def ticket_for(runner: Runner, send: Send) -> Ticket:
        return Ticket(
            runner_id=runner.pk,
            id=send.id,
            operation_id=send.operation_id,
            tag=send.attempt.operation.tag,
            number=send.attempt.number,
            under_key=send._under_key,
            tool_was_healthy=send._tool_was_healthy,
        )

    def record(self, change: Change, op: Operation) -> None:
        # A function may end long after its deadline, and its effect takes time to show from then.
        op.attempt_deadline = max(op.attempt_deadline or change.now, change.now)
        super().record(change, op)
        # A worker does not wake itself, but what follows from this may be another's work.
        transaction.on_commit(lambda: waking.wake_workers() if change.work_made else None)


def _task(send: Send, ticket: Ticket, tool: str) -> Task:
    attempt = send.attempt
    return Task(
        ticket.sealed(),
        tool,
        runner_transport.CALL,
        send.call.request["arguments"],
        about(attempt.operation),
        start_within=(attempt.send_by - attempt.started_at).total_seconds(),
        timeout=send.call.contract.timeout.total_seconds(),
    )
