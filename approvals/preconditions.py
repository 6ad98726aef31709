"""Reading the target: before a person is asked, as they approve, and again before each send."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from uuid import UUID

from django.conf import settings

from approvals.models import TargetReading
from connectors import reads
from contracts.answers import Cause, Reading
from contracts.format.reads import Precondition
from contracts.templates import TemplateFailure
from foundation.locks import Busy
from operations import payloads, planning, standing
from operations.dispatch import circuits, guards
from operations.dispatch.jobs import Job
from operations.dispatch.rate_limits import Limiter
from operations.models import Operation
from operations.states import EffectStatus, State, Work
from operations.transitions import key_is_usable
from operations.verdicts import Hold, Verdict
from operations.writer import Change, changing

# A send that waited longer than this behind its reading gets a new one.
FRESH_FOR = timedelta(seconds=5)
_SHORTEST_WAIT = timedelta(milliseconds=100)
_READER = "system:approvals"


def probe(change: Change) -> Hold:
    """Has a worker resolve the destination, and read the target if the contract says how."""
    return Hold("reading_target", change.now, work=Work.PROBE)


def of(op: Operation) -> Precondition | None:
    """None if this call needs no reading. One whose `when` cannot be evaluated does."""
    precondition = op.contract.precondition
    if precondition and precondition.when:
        with suppress(TemplateFailure):
            return precondition if precondition.when.evaluate(payloads.scope_of(op)) else None
    return precondition


def reading_of(op: Operation) -> TargetReading | None:
    if of(op) is None:
        return None
    return TargetReading.objects.filter(operation=op.id, contract_version=op.version_id).first()


def was_just_read(change: Change, op: Operation) -> Verdict | None:
    if of(op) is None:
        return None
    reading = reading_of(op)
    if (
        reading is None
        or reading.began_at < op.state_since
        or change.now - reading.ended_at > _fresh_for(op)
        or _was_overtaken(op, reading)
    ):
        return probe(change)
    return None


def begin(change: Change, op: Operation) -> "Probe | None":
    if not planning.passes(change, op, (guards.within_bounds, _bound_to_the_present)):
        return None
    if of(op) is None:
        planning.advance(change, op)
        return None
    return Probe(change, op)


def read_now(operation_id: UUID) -> bool:
    """For a person who is about to approve. If the target has changed, they are asked anew.

    False if it could not be read just now, here. It is read before the send in any case.
    """
    try:
        with changing(_READER) as change:
            op = change.lock(operation_id)
            if op.state != State.AWAITING_APPROVAL or op.environment != settings.ONCELY_ENVIRONMENT:
                return False
            limiter = Limiter.of(change, op.tool_id, op.account)
            if not of(op) or limiter.allowance(Work.PROBE, 1) != 1:
                return False
            limiter.count(Work.PROBE, op)
            job = Probe(change, op)
    except Busy:
        return False
    job.run()
    # Only a slowdown: this process may have other credentials than the workers.
    if feedback := job.reads.feedback:
        with suppress(Busy), changing(_READER) as change:
            circuits.apply(change, [feedback])
    with changing(_READER) as change:
        op = change.lock(operation_id)
        if was_read := job.reading.holds is not None and op.lease_id == job.id:
            job.record(change, op)
        elif job.release(op):
            planning.advance(change, op)
    return was_read


class Probe(Job):
    work = Work.PROBE
    reading: Reading

    def __init__(self, change: Change, op: Operation) -> None:
        super().__init__(change, op)
        self._began_at = change.now
        credentials = standing.credentials_now(change, op)
        self._refusal = circuits.Feedback(
            op, Cause.UNAUTHORIZED, credentials=credentials, is_a_read=True
        )
        self.lease(change, op, op.contract.timeout_of(op.contract.precondition))

    def run(self) -> None:
        self.reading = reads.read_precondition(self.call)

    def feedback(self) -> circuits.Feedback | None:
        """No send follows a refused read, so nothing else would tell people."""
        return self._refusal if self.reading.is_refused else super().feedback()

    def record(self, change: Change, op: Operation) -> None:
        if not self.release(op):
            return
        reading, detail = self.reading, payloads.masked(op, self.reading.detail)
        if reading.holds is None:
            again = change.now + _wait_after_a_failure(change, op)
            planning.obey(change, op, Hold("target_unreadable", again, detail, Work.PROBE))
            return

        change.event(op, "target_read", holds=reading.holds, version=reading.version)
        if not _provider_will_judge(change, op, reading):
            if not reading.holds:
                planning.stop(change, op, "precondition_failed", detail)
                return
            op.target_version = reading.version
        TargetReading(
            operation_id=op.id,
            contract_version_id=op.version_id,
            began_at=self._began_at,
            ended_at=change.now,
            shown=payloads.masked(op, reading.shown),
        ).save()
        if op.state == State.READY:
            # At the head of the queue, so that it is sent while the reading is fresh.
            change.schedule(op, Work.SEND, op.created_at)
        else:
            planning.advance(change, op)


def _fresh_for(op: Operation) -> timedelta:
    """A rate of one request puts a whole window between the reading and the send."""
    rate = op.contract.limits.rate
    return FRESH_FOR + rate.per if rate and rate.count == 1 else FRESH_FOR


def _bound_to_the_present(change: Change, op: Operation) -> Verdict | None:
    verdict = guards.bound_to_the_present(change, op)
    return replace(verdict, work=Work.PROBE) if isinstance(verdict, Hold) else verdict


def _was_overtaken(op: Operation, reading: TargetReading) -> bool:
    """Whether another operation may have changed the target since the reading began."""
    others = Operation.objects.filter(
        target_hash=op.target_hash,
        target_hash__gt="",
        attempt_count__gt=0,
        state_since__gte=reading.began_at,
    )
    return bool(op.target_hash) and others.exclude(pk=op.id).exists()


def _provider_will_judge(change: Change, op: Operation, reading: Reading) -> bool:
    """The change may be the doubtful attempt's own.

    A resend under the same key and the old If-Match is then either replayed or refused.
    """
    precondition = op.contract.precondition
    return bool(
        precondition
        and precondition.if_match
        and op.effect == EffectStatus.UNKNOWN
        and key_is_usable(op, change.now)
        and reading.version != op.target_version
    )


def _wait_after_a_failure(change: Change, op: Operation) -> timedelta:
    """As long again as it has waited so far, which doubles without a count being kept."""
    retry = op.contract.retry
    wait = min(max(change.now - op.state_since, retry.first_delay), retry.max_delay)
    return max(wait, _SHORTEST_WAIT)
