"""Testing a lookup in use: on a sample of successes, and after every resend."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from contracts.answers import Finding, Outcome
from contracts.format.contract import Claim
from operations import standing
from operations.knowledge import EFFECT_MISSING, RANK, Knowledge, Source
from operations.models import Effect, Operation
from operations.standing import Status
from operations.states import SETTLED, Look, State, Work
from operations.transitions import can_be_read, look_times, shown_by
from operations.writer import Change, Moved

RESEND_UNVERIFIED = "resend_unverified"
NUMBER_MISSING = "number_missing"
# A sample is looked for early, before anyone has reason to change or delete it.
_FIRST_LOOK = timedelta(seconds=2)
_NUMBERS_BACK = 500
_ALREADY_LOOKED_AT = (State.MANUAL_REVIEW, State.COMPENSATION_PENDING)


def schedule(change: Change, moves: Sequence[Moved]) -> None:
    for move in moves:
        op = move.operation
        if move.target != op.state or op.state not in SETTLED:
            continue
        if op.state == State.COMPENSATED and op.known.having(Outcome.PARTIAL):
            op.look = Look.WATCH  # The rest may yet be done.
        elif op.state != State.SUCCEEDED and op.look == Look.SAMPLE:
            op.look = ""
        elif op.state == State.SUCCEEDED and not op.look and move.source not in _ALREADY_LOOKED_AT:
            op.look = Look.SAMPLE if standing.takes_as_sample(change, op) else ""
        if op.look and can_be_read(op, op.known):
            at = shown_by(op)
            if standing.has(change, op, Status.DECLARED):
                at = change.now  # Calls in doubt may be waiting for it to be confirmed.
            elif op.look == Look.SAMPLE:
                at = min(at, change.now + _FIRST_LOOK)
            # The check of people's finding has its own time.
            if not op.due_at or (at < op.due_at and move.source != State.MANUAL_REVIEW):
                change.schedule(op, Work.CHECK, at)


def confirm_by(change: Change, op: Operation, known: Knowledge, finding: Finding) -> None:
    """Only a tag, or the provider's own answer, shows that what was found is this effect."""
    lookup = op.contract.lookup
    by_tag = lookup and lookup.is_by_tag and not finding.by_values
    is_ours = lookup and (by_tag or _provider_showed_it(known))
    if is_ours and finding.observations and standing.has(change, op, Status.DECLARED):
        standing.confirm(change, op.version, f"It found the effect of operation {op.id}.")


def judge(
    change: Change,
    op: Operation,
    known: Knowledge,
    finding: Finding,
    *,
    began: datetime,
    could_see: bool,
    is_shown_by_id: bool,
) -> Knowledge:
    """Draws the conclusions of a look at a settled operation, and ends the looks when it can."""
    is_due, found = began >= shown_by(op), bool(finding.observations)
    expects_it = could_see and _provider_showed_it(known) and not _was_changed_since(op)
    missed_it = expects_it and not found and (finding.complete or finding.near_miss)
    # Any later object may have a like value. Only a tag shows a twin.
    by_tag = op.contract.lookup and op.contract.lookup.is_by_tag
    missed_a_twin = by_tag and found and finding.near_miss and op.rests_on_lookup
    if is_due and (missed_it or missed_a_twin):
        why = finding.detail or "A complete lookup does not find its effect."
        standing.withdraw(change, op.version, Claim.LOOKUP, f"Operation {op.id} succeeded. {why}")
        op.look = ""
        # Either the lookup or the success is wrong. A contract with `recheck` doubts successes.
        if missed_it and op.contract.recheck and not is_shown_by_id:
            return replace(known, conflict=known.conflict or EFFECT_MISSING)
    elif is_due and op.look == Look.RESEND and _skips_a_number(op, finding):
        op.look = ""
        return replace(known, conflict=known.conflict or NUMBER_MISSING)
    elif op.look == Look.SAMPLE:
        if found or (is_due and finding.complete):
            op.look = ""
    elif is_due and (found or (finding.complete and could_see)):
        op.look = Look.WATCH
    if op.look and began >= max(*look_times(op), op.state_since + op.contract.reconcile.deadline):
        is_unverified = op.look == Look.RESEND and op.rests_on_lookup and not op.rests_on_key
        op.look = ""
        if is_unverified:
            return replace(known, conflict=known.conflict or RESEND_UNVERIFIED)
    return known


def _provider_showed_it(known: Knowledge) -> bool:
    done = known.having(Outcome.SUCCEEDED)
    return any(known.objects[name].rank < RANK[Source.OPERATOR] for name in done)


def _skips_a_number(op: Operation, finding: Finding) -> bool:
    """Where objects are numbered in turn, a lone gap before the resend's may be a lost attempt."""
    own = finding.observations[0].object_id if finding.observations else ""
    if not (op.rests_on_lookup and own.isdecimal()) or op.rests_on_key:
        return False
    earlier = range(max(int(own) - _NUMBERS_BACK, 1), int(own))
    effects = Effect.objects.filter(
        object_id__in=map(str, earlier), operation__tool=op.tool_id, operation__account=op.account
    )
    made_by = effects.values_list("object_id", "operation")
    is_older = {int(number): maker < op.id for number, maker in made_by}
    listed = finding.numbers.intersection(earlier)
    start = max((n for n in listed if is_older.get(n)), default=max(listed, default=int(own)))
    missing = set(range(start, int(own))) - listed - is_older.keys()
    return 0 < len(missing) < op.attempt_count


def _was_changed_since(op: Operation) -> bool:
    """A later call on the same target may have undone what the lookup looks for."""
    later = Operation.objects.filter(
        target_hash=op.target_hash, target_hash__gt="", first_attempt_at__gt=op.first_attempt_at
    )
    return bool(op.target_hash) and later.exists()
