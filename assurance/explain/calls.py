"""What was sent, what was heard, and what that establishes."""

from collections import Counter
from collections.abc import Iterator

from assurance.explain.record import Record, when, words
from assurance.telemetry.identity import trace_id_of
from contracts.answers import Cause, Outcome
from contracts.format import Guarantee
from operations.evidence import ABSENT, INCONCLUSIVE
from operations.knowledge import (
    CONFLICTING_EVIDENCE,
    DUPLICATE_EFFECT,
    EFFECT_MISSING,
    RANK,
    Source,
)
from operations.losses.unrecorded import RESTORED
from operations.models import Evidence
from operations.states import CLOSED, EffectStatus, State

_SOURCES: dict[str, str] = {
    Source.STATUS: "a status read",
    Source.ANSWER: "the provider's answer",
    Source.LOOKUP: "a lookup",
    Source.STATEMENT: "the provider's statement",
    Source.WEBHOOK: "a signed webhook",
    Source.OPERATOR: "two operators' finding",
    Source.ACKNOWLEDGMENT: "an acknowledgment",
    Source.LOCAL: "Oncely's own record",
}
_CONFLICTS = {
    DUPLICATE_EFFECT: "the provider holds more than one effect for this operation",
    CONFLICTING_EVIDENCE: "two authoritative pieces of evidence disagree",
    EFFECT_MISSING: "a complete lookup does not show the effect that was reported",
    "late_effect": "an effect showed after the operation was reported to have none",
    "unexpected_object": "an object showed its tag after it was reported as never sent",
    "late_evidence": "evidence arrived after people had given up",
    "effect_reversed": "the provider took back a success",
}
_DEADLINES = {
    "expired": "The operation expired",
    "approval_expired": "The time to decide on approval ran out",
    "approval_lapsed": "An approval ran out before the call was sent",
    "retry_deadline_passed": "The retry deadline left no time for another attempt",
    "retries_exhausted": "The allowed attempts were used up",
    "key_expired": "The provider's key window closed",
    "reconcile_deadline": "The time to reconcile ran out",
    "lookup_unavailable": "The time to reconcile ran out, with the lookup unavailable",
    "pending_too_long": "The provider left it pending for too long",
    "lease_expired": "A worker's lease ran out",
    Cause.TIMEOUT: "A call timed out",
}


def attempts(record: Record) -> Iterator[str]:
    if not record.attempts:
        yield f"None. Nothing was sent ({words(record.op.reason)})."
    for attempt in record.attempts:
        if attempt.cause == RESTORED:
            yield f"Attempt {attempt.number} may have been made; a restore lost its record."
            continue
        start = f"Attempt {attempt.number} began at {when(attempt.started_at)}"
        if attempt.ended_at is None:
            yield f"{start}, and has not reported back."
            continue
        took = (attempt.ended_at - attempt.started_at).total_seconds()
        outcome = "did nothing" if attempt.outcome == Outcome.RETRY else attempt.outcome
        yield f"{start}; after {took:.2f} s: {outcome} ({words(attempt.cause)})."


def components(record: Record) -> Iterator[str]:
    if not record.attempts:
        yield "None began one."
    queued_by, readied = {}, None
    for move in record.events("moved"):
        if move.data["state"] == State.READY:
            readied = move
        elif move.data["state"] == State.DISPATCHING and readied:
            queued_by[move.data["attempt"]] = f"{readied.actor} ({words(readied.data['reason'])})"
    for attempt in record.attempts:
        if queued := queued_by.get(attempt.number):
            yield f"Attempt {attempt.number}: queued by {queued}, sent by {attempt.worker}."
        else:
            yield f"Attempt {attempt.number}: presumed by {attempt.worker}."


def identity(record: Record) -> Iterator[str]:
    op = record.op
    yield f"The agent's key is stored only as the keyed hash {op.key_hash}."
    yield f"Fingerprint {op.fingerprint}."
    if op.contract.idempotency:
        yield f"Provider key {op.provider_key}, the same on every attempt."
    else:
        yield "No provider key: the contract names none."
    yield f"Trace {trace_id_of(op.id, op.traceparent)}."


def acknowledged(record: Record) -> Iterator[str]:
    replies = [e for e in record.evidence if e.source in (Source.ANSWER, Source.ACKNOWLEDGMENT)]
    if not replies:
        yield "No attempt was answered." if record.attempts else "Nothing; it was not called."
    for reply in replies:
        facts = {"status": reply.status, "request": reply.request_id, "object": reply.object_id}
        said = ", ".join([reply.outcome, *(f"{k} {v}" for k, v in facts.items() if v)])
        weight = "final" if reply.authoritative else "not proof of an effect"
        yield f"Attempt {reply.attempt_number}: {said} ({weight}). {reply.detail}".strip()


def confirmed(record: Record) -> Iterator[str]:
    op, known = record.op, record.known
    if op.contract.guarantee is Guarantee.READ:
        yield "None: this tool only reads."
    elif not op.attempt_count:
        yield "None: nothing was sent."
    elif op.effect == EffectStatus.UNKNOWN:
        yield "Neither an effect nor its absence."
    elif op.effect == EffectStatus.NONE:
        proofs = [e for e in record.evidence if e.authoritative]
        yield f"No effect, by {_cited(proofs[-1])}." if proofs else "No effect."
        if any(e.outcome == ABSENT for e in proofs):
            yield "A complete lookup, begun after the provider had time to settle, found nothing."
    else:
        for name in known.having(Outcome.SUCCEEDED, Outcome.PARTIAL):
            seen = known.objects[name]
            proofs = [
                e
                for e in record.evidence
                if e.outcome == seen.outcome and e.object_id in (name, "")
            ]
            best = min(proofs, key=lambda e: (not e.is_news, RANK[Source(e.source)]), default=None)
            extent = "Applied" if seen.outcome == Outcome.SUCCEEDED else "Partly applied"
            yield f"{extent}{name and f' as {name}'}{f', by {_cited(best)}' if best else ''}."
        if op.effect == EffectStatus.OFFSET:
            yield "It was later compensated, which is not the same as never having happened."


def unknown(record: Record) -> Iterator[str]:
    op, known = record.op, record.known
    doubts = [] if op.contract.guarantee is Guarantee.READ else sorted(known.doubts)
    open_points = [f"Whether attempt {number} made an effect." for number in doubts]
    open_points += [
        f"How {name or 'the call'} ends; the provider has not finished it."
        for name in known.having(Outcome.ACCEPTED)
    ]
    if known.conflict in (CONFLICTING_EVIDENCE, EFFECT_MISSING):
        open_points.append(f"Which word is true: {_CONFLICTS[known.conflict]}.")
    open_points += [
        f"Whether compensation {each.id} made an effect."
        for each in record.compensations
        if each.effect == EffectStatus.UNKNOWN
    ]
    if not open_points:
        yield "Nothing." if op.state in CLOSED else "Nothing so far; the operation is not over."
        return
    yield from open_points
    if failed := [e for e in record.evidence if e.outcome == INCONCLUSIVE]:
        last = failed[-1]
        yield f"The last inconclusive check was at {when(last.at)}. {last.detail}".strip()


def conflicts(record: Record) -> Iterator[str]:
    op, met = record.op, []
    if op.twin_id:
        met.append(f"It looked like a duplicate of operation {op.twin_id}.")
    counts = Counter(e.kind for e in record.events("twin_refused", "key_conflict"))
    if replays := op.repeat_count - counts["twin_refused"]:
        met.append(f"Repeats with the same key, answered with this operation: {replays}.")
    if twins := counts["twin_refused"]:
        met.append(f"Duplicates under a new key, refused: {twins}.")
    if misuses := counts["key_conflict"]:
        met.append(f"Other requests under this key, refused: {misuses}.")
    times = {e.data["reason"]: e.at for e in record.events("moved")}
    met += [
        f"At {when(times[code])}, {text}." for code, text in _CONFLICTS.items() if code in times
    ]
    if (standing := record.known.conflict) in _CONFLICTS and standing not in times:
        met.append(f"{_CONFLICTS[standing].capitalize()}.")
    yield from met or ["No."]


def deadlines(record: Record) -> Iterator[str]:
    passed = [
        f"{_DEADLINES[move.data['reason']]} at {when(move.at)}."
        for move in record.events("moved")
        if move.data["reason"] in _DEADLINES
    ]
    passed += [
        f"The case was overdue, and was escalated at {when(event.at)}."
        for event in record.events("case_escalated")
    ]
    yield from passed or ["No."]


def _cited(proof: Evidence) -> str:
    return f"{_SOURCES[proof.source]} at {when(proof.at)}"
