"""Storing evidence, and moving an operation as far as the evidence supports."""

from dataclasses import replace
from datetime import datetime
from typing import Any
from uuid import UUID

from contracts.answers import Observation, Outcome
from contracts.format import Guarantee
from foundation.ids import new_id
from foundation.rows import unsaved
from operations import payloads, standing
from operations.knowledge import LATE_EFFECT, RANK, UNNAMED, Knowledge, Source, after_finding
from operations.models import Effect, Evidence, Operation
from operations.states import CLOSED, OFFSETTING, TRANSITIONS, EffectStatus, State, Work
from operations.transitions import Checked, Move, Trigger, can_be_read, next_move
from operations.writer import Change

ABSENT = "absent"
NOTHING_YET = "nothing_yet"
INCONCLUSIVE = "inconclusive"

_FINAL = (Outcome.SUCCEEDED, Outcome.FAILED, Outcome.RETRY, Outcome.PARTIAL, ABSENT)


def learn(change: Change, op: Operation, known: Knowledge) -> bool:
    """Replaces what is known, and says whether that is news. `follow` then acts on it."""
    before = op.known
    news = known.says_more_than(before)
    op.resend_granted &= not news  # People granted it on what was known before.
    if op.contract.guarantee is Guarantee.READ:
        known = replace(known, conflict="")  # Reading twice is no fault.
    elif news and not known.conflict:
        known = replace(known, conflict=_contradiction(op, before, known))
    if set(known.having(Outcome.FAILED)) - set(before.having(Outcome.FAILED)) and not known.live:
        op.stop_reason = op.stop_reason or "provider_failed"
    _record_effects(change, op, before, known)
    change.know(op, known)
    return news


def store_evidence(
    change: Change,
    op: Operation,
    source: Source,
    outcome: str,
    *,
    news: bool,
    observation: Observation | None = None,
    detail: str = "",
    evidence_id: UUID | None = None,
    **fields: Any,
) -> Evidence:
    """Call it after `learn`: a observation that still stands becomes the operation's result."""
    if observation and _is_the_standing_word(op, observation) and (news or op.result is None):
        payload = replace(payloads.read(op), result=observation.body, parts=observation.parts)
        payloads.write(op, payload)
    keeps_body = observation and not op.purged_at
    evidence = unsaved(
        Evidence,
        id=evidence_id or new_id(),
        operation_id=op.id,
        at=change.now,
        source=source.value,
        rank=RANK[source],
        outcome=str(outcome),
        authoritative=outcome in _FINAL,
        is_news=news,
        object_id=observation.object_id if observation else "",
        detail=payloads.masked(op, detail),
        body=payloads.masked(op, observation.body) if observation and keeps_body else None,
        **fields,
    )
    evidence.operation = op
    change.add(evidence)
    change.event(
        op,
        "evidence",
        evidence=str(evidence.id),
        source=source,
        outcome=outcome,
        attempt=evidence.attempt_number,
        object_id=evidence.object_id,
    )
    return evidence


def follow(change: Change, op: Operation, trigger: Trigger, *, news: bool) -> None:
    """Makes the next move. While an attempt or a check is under way, that is left to its end."""
    if op.lease_id and (op.state == State.DISPATCHING or not news):
        return
    known = op.known
    _run_clocks(op, known, trigger, change.now)
    if known.doubts and trigger.checked is not Checked.NO:
        trigger = replace(trigger, against_the_key=standing.against_the_key(change, op))
    if move := next_move(op, known, trigger, change.now, news=news):
        _make(change, op, move, payloads.masked(op, trigger.detail))


def escalate(change: Change, op: Operation, reason: str, detail: str = "") -> None:
    """Hands the operation to a person. No later evidence takes it back."""
    known = op.known
    change.know(op, replace(known, conflict=known.conflict or reason))
    follow(change, op, Trigger(reason, detail), news=True)


def accept_finding(change: Change, op: Operation, *, applied: bool, detail: str) -> None:
    """Stores what two people confirmed, and lifts any conflict. The caller makes the move."""
    before = op.known
    known = after_finding(before, applied=applied)
    op.rests_on_lookup = op.rests_on_key = False
    change.know(op, known)
    _record_effects(change, op, before, known)
    outcome = Outcome.SUCCEEDED if applied else Outcome.FAILED
    store_evidence(change, op, Source.OPERATOR, outcome, news=False, detail=detail)


def grant_resend(change: Change, op: Operation) -> None:
    """Two people allow one more attempt, with a fresh deadline. The guards still have their say."""
    change.know(op, replace(op.known, conflict=""))
    op.stop_reason, op.resend_granted, op.attempt_limit = "", True, op.attempt_count + 1
    op.rests_on_lookup = op.rests_on_key = False
    op.retry_deadline = change.now + op.contract.retry.deadline
    op.reconcile_deadline = op.pending_deadline = None
    change.move(op, State.READY, "resend_confirmed", work=Work.SEND, due_at=change.now)


def request_check(change: Change, op: Operation, at: datetime | None = None) -> bool:
    """Asks for a look at the provider. False where the state or the contract allows none."""
    in_doubt = {State.ACCEPTED, State.OUTCOME_UNKNOWN, State.RECONCILING, State.MANUAL_REVIEW}
    if op.state not in in_doubt | CLOSED or not op.attempt_count or op.purged_at:
        return False
    if not can_be_read(op, op.known):
        return False
    if op.state != State.RECONCILING:
        change.schedule(op, Work.CHECK, at or change.now)
    return True


def _contradiction(op: Operation, before: Knowledge, known: Knowledge) -> str:
    """News that goes against what was already reported is for a person to settle."""
    state, effect = op.state, known.effect
    if state == State.UNRESOLVED:
        return "late_evidence"
    if state == State.FAILED_WITHOUT_EFFECT and effect != EffectStatus.NONE:
        return LATE_EFFECT
    if state == State.SUCCEEDED and effect != EffectStatus.APPLIED:
        return "effect_reversed"
    if state in OFFSETTING and effect not in (EffectStatus.APPLIED, EffectStatus.PARTIAL):
        return "effect_reversed"
    was_offset = state in OFFSETTING or op.compensation_id
    return "effect_grew" if was_offset and _has_grown(before, known) else ""


def _has_grown(before: Knowledge, known: Knowledge) -> bool:
    if before.effect != EffectStatus.PARTIAL:
        return False
    counts = [sum(seen.done or 0 for seen in each.objects.values()) for each in (before, known)]
    return known.effect == EffectStatus.APPLIED or 0 < counts[0] < counts[1]


def _is_the_standing_word(op: Operation, observation: Observation) -> bool:
    if op.purged_at or observation.outcome in (Outcome.UNKNOWN, Outcome.RETRY):
        return False
    known = op.known
    is_reported = op.state == State.SUCCEEDED and op.result is not None
    if is_reported and observation.outcome is Outcome.SUCCEEDED:
        return False  # The agent has its result, and a later look does not change it.
    if not known.live:
        return known.effect == EffectStatus.NONE and observation.outcome is Outcome.FAILED
    first = known.live[0]
    is_first = observation.object_id in (first, UNNAMED, known.job)
    return is_first and known.objects[first].outcome == observation.outcome


def _record_effects(change: Change, op: Operation, before: Knowledge, known: Knowledge) -> None:
    if op.contract.guarantee is Guarantee.READ:
        return
    renamed = [name for name in before.objects if name not in known.objects]
    for name, seen in known.objects.items():
        was = before.objects.get(name)
        if was is None and renamed:
            _rewrite_effect(change, op, renamed.pop(), object_id=name, outcome=seen.outcome)
        elif was is None:
            shown = {"object_id": name, "outcome": seen.outcome, "seen_at": change.now}
            change.add(unsaved(Effect, id=new_id(), operation_id=op.id, **shown))
        elif was.outcome != seen.outcome:
            _rewrite_effect(change, op, name, outcome=seen.outcome)


def _rewrite_effect(change: Change, op: Operation, name: str, **values: str) -> None:
    change.flush()
    Effect.objects.filter(operation=op, object_id=name).update(seen_at=change.now, **values)


def _run_clocks(op: Operation, known: Knowledge, trigger: Trigger, now: datetime) -> None:
    reconcile = op.contract.reconcile
    if known.pending:
        op.pending_deadline = op.pending_deadline or now + reconcile.pending
    if known.effect == EffectStatus.UNKNOWN or trigger.checked is Checked.INCONCLUSIVE:
        op.reconcile_deadline = op.reconcile_deadline or now + reconcile.deadline
    else:
        op.reconcile_deadline = None


def _make(change: Change, op: Operation, move: Move, detail: str) -> None:
    if move.state == op.state:
        change.schedule(op, move.work, move.due_at)
        return
    if move.state not in TRANSITIONS[State(op.state)]:
        change.move(op, State.RECONCILING, "evidence_arrived")
    op.resend_granted = False
    change.move(op, move.state, move.reason, work=move.work, due_at=move.due_at, detail=detail)
