"""Trust is withdrawn backwards: what rested on a refuted claim is put in question again."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db.models import QuerySet

from contracts.answers import Outcome
from contracts.format.contract import Claim
from contracts.models import Tool
from contracts.versions import contract_of
from foundation import clock
from foundation.rows import select
from operations import standing
from operations.dispatch.queue import work_through
from operations.evidence import ABSENT, escalate, follow, request_check
from operations.knowledge import LATE_EFFECT
from operations.models import Evidence, Incident, Operation, Standing
from operations.standing import Status
from operations.states import BEFORE_A_SEND, CLOSED, EffectStatus, Look, State, Work
from operations.transitions import Trigger
from operations.verdicts import Hold, Verdict
from operations.writer import Change, Moved, changing

ACTOR = "system:withdrawal"
_WITHDRAWN = "lookup_withdrawn"
_AT_ONCE = 100
_UNTIL_REOPENED = timedelta(seconds=1)


def refute_by_evidence(change: Change, evidence: Sequence[Evidence]) -> None:
    """A second effect, or one that was proven absent, refutes whatever allowed it."""
    for op in {piece.operation for piece in evidence if piece.is_news}:
        if not (op.rests_on_lookup or op.rests_on_key):
            continue
        known = op.known
        if op.rests_on_lookup and (len(known.live) > 1 or known.conflict == LATE_EFFECT):
            _refute_absence(change, op)
        if op.rests_on_key and len(known.live) > 1:
            detail = f"Operation {op.id} was sent again under its key, and has two effects."
            standing.withdraw(change, op.version, Claim.KEY, detail)


def refute_by_moves(change: Change, moves: Sequence[Moved]) -> None:
    """An effect that shows up while its resend waits was proven absent too soon."""
    for move in moves:
        op = move.operation
        shows_up = move.source in BEFORE_A_SEND and move.target in (State.SUCCEEDED, State.ACCEPTED)
        if shows_up and op.rests_on_lookup and op.attempt_count == 1:
            _refute_absence(change, op)
            op.rests_on_lookup = False


def absence_still_stands(change: Change, op: Operation) -> Verdict | None:
    if op.rests_on_lookup and standing.has(change, op, Status.WITHDRAWN):
        return Hold(_WITHDRAWN, change.now + _UNTIL_REOPENED, work=Work.SEND)
    return None


def reopen() -> int:
    """Returns how many operations it dealt with."""
    total = 0
    for row in select(Standing, "status = %s", [Status.WITHDRAWN.value]):
        claim = Claim(row.claim)
        if row.incident_id and contract_of(row.tool.current_id).claims.get(claim) != row.digest:
            # The contract has been corrected.
            Incident.objects.filter(pk=row.incident_id, closed_at=None).update(
                closed_at=clock.now()
            )
        resting = Operation.objects.filter(
            tool=row.tool_id, environment=settings.ONCELY_ENVIRONMENT, **{f"rests_on_{claim}": True}
        )
        versions = set(resting.values_list("version", flat=True).distinct())
        if affected := [v for v in versions if contract_of(v).claims.get(claim) == row.digest]:
            take = partial(_take, resting.filter(version__in=affected))
            total += len(work_through(ACTOR, take, partial(_reopen, row), _AT_ONCE))
    return total


def reinstate(actor: str, tool: Tool, reason: str) -> list[Claim]:
    """Returns what was lifted. What rested on it before is still put in question."""
    while reopen():
        pass
    with changing(actor) as change:
        return [claim for claim in Claim if standing.reinstate(change, tool, claim, reason)]


def _take(rows: QuerySet[Operation], change: Change, limit: int) -> list[Operation]:
    return change.lock_all(rows.order_by("failure_count")[:limit], skip_locked=True)


def _refute_absence(change: Change, op: Operation) -> None:
    """Not where the lookup only took over from a key that was withdrawn."""
    if op.evidence.filter(outcome=ABSENT).exists():
        detail = f"It showed operation {op.id} to have no effect, and there was one."
        standing.withdraw(change, op.version, Claim.LOOKUP, detail)


def _reopen(row: Standing, change: Change, op: Operation) -> None:
    setattr(op, f"rests_on_{row.claim}", False)
    if op.purged_at:
        return
    change.event(op, f"{row.claim}_withdrawn", incident=row.incident_id)
    detail = f"Incident {row.incident_id}: {row.detail}"
    if row.claim == Claim.LOOKUP:
        _without_the_lookup(change, op, detail)
    elif standing.has(change, op, Status.CONFIRMED):
        op.rests_on_lookup, op.look = True, Look.RESEND
        request_check(change, op)
    else:
        escalate(change, op, "key_withdrawn", detail)


def _without_the_lookup(change: Change, op: Operation, detail: str) -> None:
    """A lookup that misses effects cannot show that there is just one. Only a key can."""
    known = op.known
    if op.rests_on_key and known.effect == EffectStatus.APPLIED:
        return
    silent = set(op.attempts.filter(outcome=Outcome.UNKNOWN).values_list("number", flat=True))
    is_resent = any(number < op.attempt_count for number in silent) and not op.rests_on_key
    conflict = known.conflict or (_WITHDRAWN if is_resent or op.state in CLOSED else "")
    doubts = known.doubts if known.live else known.doubts | silent
    change.know(op, replace(known, doubts=doubts, conflict=conflict))
    if op.state in BEFORE_A_SEND and not conflict:
        op.reconcile_deadline = change.now + op.contract.reconcile.deadline
        change.move(op, State.OUTCOME_UNKNOWN, _WITHDRAWN, work=Work.CHECK, due_at=change.now)
    else:
        follow(change, op, Trigger(_WITHDRAWN, detail), news=True)
    request_check(change, op)
