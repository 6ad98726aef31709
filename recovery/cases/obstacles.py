"""Why a remedy is not legal now."""

from collections.abc import Callable
from datetime import datetime

from contracts.answers import Outcome
from foundation.errors import Refusal
from foundation.shapes import timestamp
from operations.eras import all_attempts_are_on_record
from operations.knowledge import RANK, Source
from operations.models import Operation
from operations.states import BEFORE_A_SEND, UNEXPECTED_OBJECT, EffectStatus, State
from recovery.compensation import drafting, offsets
from recovery.models import Remedy, Workflow


class Facts:
    def __init__(self, op: Operation, now: datetime) -> None:
        self.op, self.known, self.offsets, self.now = op, op.known, offsets.standing(op), now
        self.is_offset = any(offset.state == State.SUCCEEDED for offset in self.offsets)
        self.is_doubled = len(self.known.live) > 1


def is_waiting(offset: Operation) -> bool:
    """Whether stopping it is sure to leave it without effect."""
    is_unsent = offset.state in BEFORE_A_SEND and offset.effect == EffectStatus.NONE
    return is_unsent and all_attempts_are_on_record()


def why_not(remedy: Remedy, facts: Facts) -> str:
    for offset in facts.offsets:
        if not (is_waiting(offset) or offset.state in (State.SUCCEEDED, State.UNRESOLVED)):
            return f"Its compensation, {offset.id}, is {offset.state}. That must be settled first."
    try:
        return _OBSTACLES[remedy](facts)
    except Refusal as refusal:
        return refusal.detail


def _against_success(facts: Facts) -> str:
    if facts.is_offset and not facts.is_doubled:
        return "Its effect has been compensated."
    if facts.known.effect == EffectStatus.NONE:
        return "The provider has shown that there is no effect."
    return ""


def _against_failure(facts: Facts) -> str:
    provider_shows_it = any(
        facts.known.objects[name].rank < RANK[Source.OPERATOR]
        for name in facts.known.having(Outcome.SUCCEEDED, Outcome.PARTIAL)
    )
    if provider_shows_it and facts.known.effect != EffectStatus.UNKNOWN:
        return "The provider has confirmed an effect."
    return ""


def _against_resend(facts: Facts) -> str:
    op = facts.op
    if op.cancelled_at:
        return "The operation was cancelled."
    if facts.known.conflict == UNEXPECTED_OBJECT:
        return "The operation was stopped, and its agent was told so."
    if facts.now >= op.expires_at:
        return f"The operation expired at {timestamp(op.expires_at)}."
    if facts.known.live or op.compensation_id:
        return "The provider has this call already, so another could only double it."
    if op.parent and op.parent.state not in _AWAITS_ITS_OFFSET:
        return f"The operation that this compensates is {op.parent.state}."
    if op.parent and op.parent.compensation_id != op.id:
        return f"Operation {op.parent.compensation_id} has taken its place."
    if op.is_step and (workflow := Workflow.of(op)) and workflow.stop_reason:
        return "Its workflow has turned back."
    return "Its request was purged." if op.purged_at else ""


def _against_compensating(facts: Facts) -> str:
    drafting.rule_of(facts.op)
    if facts.known.effect not in (EffectStatus.APPLIED, EffectStatus.PARTIAL):
        return "Only an effect that is known to be applied is compensated. Mark it succeeded first."
    if facts.is_doubled:
        return (
            "A compensation covers one effect, and there are several. Compensate the extra by hand."
        )
    if sent := [offset for offset in facts.offsets if not is_waiting(offset)]:
        return f"Operation {sent[0].id} already compensates it, or may."
    drafting.draft(facts.op, facts.now)
    return ""


def _against_marking_offset(facts: Facts) -> str:
    drafting.rule_of(facts.op)
    return "There is no effect to compensate." if facts.known.effect == EffectStatus.NONE else ""


def _against_giving_up(facts: Facts) -> str:
    if not facts.op.contract.recovery.abandon_policies:
        return "The tool's contract names no policy under which to give up."
    return ""


_AWAITS_ITS_OFFSET = (State.COMPENSATION_PENDING, State.COMPENSATING, State.MANUAL_REVIEW)
_OBSTACLES: dict[Remedy, Callable[[Facts], str]] = {
    Remedy.MARK_SUCCEEDED: _against_success,
    Remedy.MARK_FAILED: _against_failure,
    Remedy.RESEND: _against_resend,
    Remedy.COMPENSATE: _against_compensating,
    Remedy.MARK_COMPENSATED: _against_marking_offset,
    Remedy.ABANDON: _against_giving_up,
}
