"""A function that may still be running is not absent.

Nothing can stop a runner's function. So a call that outlasts its lease counts as running until it
is answered, until every runner has said that it does not have it, or until those that have not are
gone. A lookup's `settle` is counted from then.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from django.conf import settings

from connectors import runner
from contracts.answers import Outcome
from contracts.format import Guarantee
from foundation import clock
from foundation.rows import select
from operations.dispatch.attempts import LEASE_EXPIRED
from operations.evidence import follow, learn, request_check, store_evidence
from operations.knowledge import Source, after_dispatch
from operations.models import Attempt, Evidence, Operation, RunnerProcess, RunningCall
from operations.runners.messages import Ticket
from operations.states import EffectStatus, State, Work
from operations.transitions import Trigger
from operations.writer import Change, changing

_ACTOR = "system:runners"
_AT_ONCE = 100


def presume_running(change: Change, evidence: Sequence[Evidence]) -> None:
    """Of each attempt that has come into doubt with no word from its runner."""
    for each in evidence:
        if each.source != Source.LOCAL or each.outcome != Outcome.UNKNOWN:
            continue
        op, number = each.operation, each.attempt_number
        is_a_write = op.contract.guarantee is not Guarantee.READ
        if number and is_a_write and op.contract.transport == runner.NAME:
            change.know(op, replace(op.known, running=op.known.running | {number}))
            RunningCall.objects.get_or_create(operation_id=op.id)


def hear_of(actor: str, tickets: Sequence[Ticket]) -> None:
    """A runner that was silent still has these calls, which may have been taken for ended."""
    unanswered = Attempt.objects.filter(pk__in=[each.id for each in tickets], cause=LEASE_EXPIRED)
    with changing(actor) as change:
        for attempt in unanswered.order_by("operation_id"):
            op = change.lock(attempt.operation_id)
            known, is_read = op.known, op.contract.guarantee is Guarantee.READ
            if is_read or attempt.number in known.running or not unanswered.contains(attempt):
                continue
            if known.effect != EffectStatus.APPLIED:
                known = after_dispatch(known, attempt.number)
            news = learn(change, op, replace(known, running=known.running | {attempt.number}))
            detail = "Its runner is heard again, and still has the call."
            _store(change, op, detail, news=news, attempt_number=attempt.number)
            follow(change, op, Trigger("still_running", detail), news=news)


def end_those_that_no_runner_has() -> int:
    here = {"environment": settings.ONCELY_ENVIRONMENT}
    if not select(RunningCall, "TRUE LIMIT 1", []):
        return 0
    now, processes = clock.now(), list(RunnerProcess.objects.filter(**here))
    running = Operation.objects.filter(pk__in=RunningCall.objects.values("pk"), **here)
    ids = [op.id for op in running if not _may_run(op, processes, now)][:_AT_ONCE]
    if not ids:
        return 0
    with changing(_ACTOR) as change:
        ops = change.lock_all(running.filter(pk__in=ids), skip_locked=True)
        processes = list(RunnerProcess.objects.filter(**here))
        ended = [op for op in ops if not _may_run(op, processes, change.now)]
        RunningCall.objects.filter(pk__in=[op.id for op in ended]).delete()
        for op in ended:
            if op.known.running:
                _end(change, op)
    return len(ended)


def _may_run(op: Operation, processes: Sequence[RunnerProcess], now: datetime) -> bool:
    deadline = op.attempt_deadline
    if not (op.known.running and deadline):
        return False
    if op.contract.guarantee is Guarantee.UNVERIFIABLE:
        # Only people can resend it, so they need not wait until a silence is known to be a death.
        processes = [it for it in processes if now - it.heard_at < settings.ONCELY_LEASE_MARGIN]
    return now <= deadline or any(
        op.tag in it.holding or (op.tool_id in it.tool_ids and it.heard_at <= deadline)
        for it in processes
    )


def _end(change: Change, op: Operation) -> None:
    change.know(op, replace(op.known, running=frozenset()))
    op.attempt_deadline = change.now
    if op.settled:
        return
    _store(change, op, "No runner that can be heard has the call any more.", news=False)
    if op.state == State.OUTCOME_UNKNOWN:
        change.schedule(op, Work.CHECK, change.now)
    elif op.state == State.MANUAL_REVIEW and not op.lease_id:
        request_check(change, op)


def _store(
    change: Change, op: Operation, detail: str, *, news: bool, attempt_number: int | None = None
) -> None:
    store_evidence(
        change,
        op,
        Source.LOCAL,
        Outcome.UNKNOWN,
        news=news,
        detail=detail,
        attempt_number=attempt_number,
    )
