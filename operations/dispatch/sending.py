"""An attempt: committed, then sent, then recorded."""

from copy import copy
from dataclasses import replace

from connectors import provider
from contracts.answers import Answer, Cause, Outcome
from contracts.format import Guarantee
from contracts.format.contract import Claim
from foundation.ids import new_id
from operations import hooks, planning, standing
from operations.dispatch import circuits, targets
from operations.dispatch.attempts import count_attempt, time_to_send
from operations.dispatch.jobs import Job
from operations.dispatch.rate_limits import Limiter
from operations.evidence import follow, learn, store_evidence
from operations.knowledge import Knowledge, Source, after_answer
from operations.models import Attempt, Evidence, Operation
from operations.states import EffectStatus, Look, State, Work
from operations.transitions import Trigger, key_usable_until
from operations.writer import Change

_WITHOUT_AN_ANSWER = (Cause.NOT_SENT, Cause.UNREACHABLE, Cause.CONNECTION_LOST, Cause.TIMEOUT)
_TURNED_AWAY = (Cause.NOT_SENT, Cause.UNREACHABLE, Cause.RATE_LIMITED, Cause.UNAUTHORIZED)
_WITHOUT_EFFECT = (Outcome.FAILED, Outcome.RETRY)
_REASONS = {
    Outcome.SUCCEEDED: "provider_confirmed",
    Outcome.FAILED: "provider_failed",
    Outcome.RETRY: "provider_asked_to_retry",
    Outcome.UNKNOWN: "unreadable",
}


def begin(change: Change, op: Operation) -> "Send | None":
    limiter = Limiter.of(change, op.tool_id, op.account)
    is_free = op.effect == EffectStatus.NONE or op.resend_granted
    if not is_free and (reason := standing.against_the_key(change, op)):
        op.reconcile_deadline = op.reconcile_deadline or change.now + op.contract.reconcile.deadline
        reason = reason if op.contract.idempotency else "late_evidence"
        change.move(op, State.OUTCOME_UNKNOWN, reason, work=Work.CHECK, due_at=change.now)
        return None
    if not planning.passes(change, op, hooks.installed().send_guards):
        return None
    targets.take(change, op)
    return Send(change, op, tool_is_healthy=limiter.is_healthy)


def _note_what_it_rests_on(change: Change, op: Operation, *, under_key: bool) -> None:
    is_mixed = op.effect != EffectStatus.NONE and standing.credentials_changed(change, op)
    op.credentials = standing.MIXED if is_mixed else standing.credentials_now(change, op)
    op.rests_on_key = under_key and op.in_doubt and not op.resend_granted
    is_a_resend = op.attempt_count and op.contract.lookup
    if is_a_resend and (op.in_doubt or op.attempts.exclude(cause__in=_TURNED_AWAY).exists()):
        op.look = Look.RESEND


class Send(Job):
    work = Work.SEND
    answer: Answer

    def __init__(self, change: Change, op: Operation, *, tool_is_healthy: bool) -> None:
        super().__init__(change, op)
        contract, now = op.contract, change.now
        send_by = now + time_to_send(contract)
        key_ends = key_usable_until(op)
        # Whether the provider takes this attempt and all earlier ones for the same call.
        self._under_key = True
        if contract.guarantee is not Guarantee.READ:
            self._under_key = not standing.against_the_key(change, op)
            _note_what_it_rests_on(change, op, under_key=self._under_key)
        if key_ends and self._under_key:
            send_by = min(send_by, key_ends)
        self._op, self._tool_was_healthy = op, tool_is_healthy
        self._credentials = standing.credentials_now(change, op)
        self._send_by = change.monotonic_at(send_by)

        count_attempt(change, op, now, send_by + contract.timeout)
        change.move(op, State.DISPATCHING, "sending", attempt=op.attempt_count, id=str(self.id))
        self.lease(change, op, provider.time_to_connect(contract) + contract.timeout)
        assert op.attempt_deadline and op.due_at
        self.attempt = Attempt(
            id=self.id,
            operation=op,
            number=op.attempt_count,
            worker=change.actor,
            started_at=now,
            send_by=send_by,
            deadline=op.attempt_deadline,
            lease_until=op.due_at,
        )
        change.add(self.attempt)

    def run(self) -> None:
        if self.id == self.attempt.id:
            self.answer = provider.send(self.call, self._send_by)

    @property
    def is_still_running(self) -> bool:
        return self.answer.late is not None

    def ending(self) -> "Send | None":
        if not (self.answer.late and self.answer.late.done()):
            return None
        ending = copy(self)
        ending.id, ending.answer = new_id(), self.answer.late.result()
        return ending

    def feedback(self) -> circuits.Feedback | None:
        return circuits.feedback_of(
            self._op, self.answer, self._credentials, was_healthy=self._tool_was_healthy
        )

    def record(self, change: Change, op: Operation) -> None:
        answer, attempt = self.answer, self.attempt
        is_late = not self.release(op)
        if is_late and Evidence.objects.filter(pk=self.id).exists():
            return
        # The database may have lost this attempt, and have given its number to another.
        is_lost = is_late and not Attempt.objects.filter(pk=attempt.id).exists()
        if is_lost and answer.outcome is not Outcome.SUCCEEDED:
            return
        if self._awaits_new_credentials(change, op):
            # It costs no attempt, and the circuit paces the tries until the call expires.
            answer = replace(answer, outcome=Outcome.RETRY, retry_after=answer.retry_after or 1)
            op.attempt_limit, op.retry_deadline = op.attempt_limit + 1, op.expires_at
        attempt.ended_at, attempt.outcome, attempt.cause = change.now, answer.outcome, answer.cause
        change.update(attempt, "ended_at", "outcome", "cause")
        if self.id != attempt.id:
            op.attempt_deadline = max(op.attempt_deadline or change.now, change.now)

        # A late answer's key does not speak for attempts that were made after it.
        under_key = self._under_key and attempt.number == op.attempt_count
        known = op.known
        known = after_answer(known, attempt.number, answer, under_key=under_key)
        reason = (
            _REASONS.get(answer.outcome, "") if answer.cause is Cause.ANSWERED else answer.cause
        )
        if answer.outcome is Outcome.FAILED and not _is_worth_one_more_resend(op, known):
            op.stop_reason = op.stop_reason or str(reason)
        if answer.outcome is Outcome.RETRY and answer.cause is Cause.RATE_LIMITED:
            op.attempt_limit += 1  # Being throttled costs time, which the retry deadline bounds.
        news = learn(change, op, known)
        store_evidence(
            change,
            op,
            _source_of(answer),
            answer.outcome,
            news=news,
            observation=answer,
            detail=answer.detail,
            evidence_id=self.id,
            attempt_number=attempt.number,
            status=answer.status,
            request_id=answer.request_id,
        )
        if answer.findable is False:
            detail = (
                f"Operation {op.id} succeeded, but the lookup's `match` would not have found it."
            )
            standing.withdraw(change, op.version, Claim.LOOKUP, detail)
        if news or not is_late:
            trigger = Trigger(str(reason), answer.detail, retry_after=answer.retry_after or 0)
            follow(change, op, trigger, news=True)

    def _awaits_new_credentials(self, change: Change, op: Operation) -> bool:
        """Whether it was turned away for credentials that can be replaced while Oncely runs."""
        answer = self.answer
        if answer.lacks_credentials:
            return provider.can_be_rotated(op.contract)
        # A 403 is about this one call, unless the credentials were on their way out.
        is_forbidden = answer.cause is Cause.UNAUTHORIZED and answer.outcome in _WITHOUT_EFFECT
        return is_forbidden and self._credentials != standing.credentials_now(change, op)


def _is_worth_one_more_resend(op: Operation, known: Knowledge) -> bool:
    """A refused resend leaves the doubt, which without a lookup only the key's replay can clear."""
    if op.contract.guarantee is not Guarantee.KEYED or op.contract.lookup or not known.doubts:
        return False
    return not Attempt.objects.filter(operation=op, outcome=Outcome.FAILED).exists()


def _source_of(answer: Answer) -> Source:
    if answer.cause in _WITHOUT_AN_ANSWER:
        return Source.LOCAL
    is_final = answer.outcome not in (Outcome.ACCEPTED, Outcome.UNKNOWN)
    return Source.ANSWER if is_final else Source.ACKNOWLEDGMENT
