"""What a difference does to its operation. One that agrees never gets here."""

from dataclasses import replace
from enum import Enum, auto

from django.db.models import Q

from connectors import calls, lookups, reads
from connectors.calls import Call
from connectors.scrubbing import Scrubber
from contracts.answers import Finding, Observation, Outcome
from contracts.classification import identifier
from contracts.format import Contract
from foundation import clock
from operations import payloads, standing
from operations.evidence import ABSENT, escalate, follow, learn, store_evidence
from operations.knowledge import DUPLICATE_EFFECT, EFFECT_MISSING, Source, after_observations
from operations.models import Operation
from operations.states import OFFSETTING, EffectStatus
from operations.transitions import Trigger
from operations.writer import Change
from reconciliation import ownership
from reconciliation.statements.comparing import Comparison, Kind
from reconciliation.statements.turns import Turn
from reconciliation.webhooks import admit_it_was_sent


class Reply(Enum):
    """What the provider says when it is asked for one effect."""

    EXISTS = auto()
    IS_GONE = auto()
    NOTHING = auto()


def may_have_changed(op: Operation) -> bool:
    """By an offset, or by a later call on its target that did not make an object of its own."""
    if op.compensation_id or op.state in OFFSETTING:
        return True
    if not (op.target_hash and op.first_attempt_at):
        return False
    later = Operation.objects.filter(
        target_hash=op.target_hash, target_hash__gt="", first_attempt_at__gt=op.first_attempt_at
    ).exclude(effect=EffectStatus.NONE)
    on_its_object = Q(effects__object_id__in=list(op.known.objects))
    return later.filter(~Q(tool=op.tool_id) | on_its_object).exists()


def went_to(op: Operation, contract: Contract, destination: str) -> bool:
    """Whether it was sent to where the statement is read."""
    return op.destination == destination or calls.leads_to(contract, op.destination)


def without_private_values(op: Operation, observation: Observation) -> Observation:
    if not op.sealed:
        return observation
    return Scrubber((), payloads.call_of(op).private).observation(observation)


def id_in_its_result(op: Operation) -> str:
    """For people, where the contract reads no id from the answer."""
    return Scrubber(()).identifier(identifier(op.contract.item_id, {"item": op.result}))


def ask_again(op: Operation, turn: Turn, *, is_seconded: bool) -> tuple[Reply, str]:
    """By id, then by lookup. The text says what was heard.

    `is_seconded`: the statement has been seen to work, so the lookup need not have been.
    """
    contract, known, heard = op.contract, op.known, "Its contract has no other way to ask."
    if op.purged_at:
        return Reply.NOTHING, "Its arguments were purged, so the provider cannot be asked again."
    if contract.status and known.status_id:
        finding = reads.read_status(_call(op, turn), known.status_id)
        turn.rest()
        if finding.observations and _shows_an_effect(finding):
            return Reply.EXISTS, ""
        if finding.observations:
            return Reply.IS_GONE, "Read by its id, it has failed."
        heard = f"It could not be read by its id: {finding.detail}"
    if lookup := contract.lookup:
        finding = look_up(op, turn)
        if _shows_an_effect(finding) or finding.near_miss:
            return Reply.EXISTS, ""
        assert op.first_attempt_at
        is_too_old = lookup.max_age and clock.now() >= op.first_attempt_at + lookup.max_age
        status = standing.lookup_status(op.tool_id, op.version_id)
        is_believed = status and (is_seconded or status == standing.Status.CONFIRMED)
        if finding.complete and is_believed and not is_too_old:
            return Reply.IS_GONE, "A complete lookup does not find it either."
        heard = f"A lookup does not find it, and proves nothing. {finding.detail}".strip()
    return Reply.NOTHING, heard


def look_up(op: Operation, turn: Turn) -> Finding:
    row = standing.read(op.tool_id, op.version_id)
    finding = lookups.look_up(_call(op, turn), row.longest_page if row else 0)
    turn.rest()
    return ownership.own_part(op, op.known, finding)


def weigh(change: Change, op: Operation, comparison: Comparison) -> bool:
    """As any other evidence: it settles a doubt, and a contradiction opens a case."""
    if not comparison.evidence:
        return False
    admit_it_was_sent(change, op)
    known = after_observations(
        op.known, comparison.evidence, Source.STATEMENT, attempts=op.attempt_count, fresh=True
    )
    if any(each.kind is Kind.DUPLICATE for each in comparison.differences):
        # Also where no rule reads the second object's state.
        known = replace(known, conflict=known.conflict or DUPLICATE_EFFECT)
    if not known.says_more_than(op.known):
        return False
    learn(change, op, known)
    for each in comparison.evidence:
        store_evidence(change, op, Source.STATEMENT, each.outcome, news=True, observation=each)
    reason = "provider_failed" if known.effect == EffectStatus.NONE else "found_at_provider"
    detail = " ".join(f"{each.object_id}: {each.detail}" for each in comparison.differences[:3])
    follow(change, op, Trigger(reason, detail), news=True)
    return True


def report_missing(change: Change, op: Operation, detail: str) -> None:
    if op.known.conflict != EFFECT_MISSING:
        store_evidence(change, op, Source.STATEMENT, ABSENT, news=True, detail=detail)
        escalate(change, op, EFFECT_MISSING, detail)


def _call(op: Operation, turn: Turn) -> Call:
    # What earlier reads waited must not lengthen this one's deadline.
    turn.seconds_waited = 0
    return replace(payloads.call_of(op), limiter=turn)


def _shows_an_effect(finding: Finding) -> bool:
    return any(each.outcome is not Outcome.FAILED for each in finding.observations)
