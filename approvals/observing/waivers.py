"""Letting an observed call past a rule. Only a call that would be held costs a query here."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from approvals.models import Observation, Waiver
from contracts.approval_policy import Requirement
from foundation.rows import select
from operations.models import Operation
from operations.states import State
from operations.verdicts import Hold, Stop
from operations.writer import Change, Moved

Kind = Waiver.Kind


def waives_approval(change: Change, op: Operation, needed: Requirement) -> bool:
    """Never for a twin: there the approver is what stands before a second effect."""
    groups = f" from {' or '.join(needed.groups)}" if needed.groups else ""
    people = f"{needed.approvers} approver{'' if needed.approvers == 1 else 's'}{groups}"
    rule = f"{needed.why} It takes {people}."
    return op.twin_id is None and _waives(change, op, Kind.APPROVAL, rule)


def waives_budget(change: Change, op: Operation, budget_name: str, verdict: Stop | Hold) -> bool:
    kind = Kind.BUDGET_STOP if isinstance(verdict, Stop) else Kind.BUDGET_WAIT
    return _waives(change, op, kind, f"Budget {budget_name}.")


def record(change: Change, moves: Sequence[Moved]) -> None:
    """Only now is it certain that the call goes. A resend is not counted again."""
    waived = change.cached(_waived_so_far)
    for op in (move.operation for move in moves if move.target == State.DISPATCHING):
        if not (rules := waived.pop(op.id, None)):
            continue
        if op.attempt_count > 1:
            rules -= set(Waiver.objects.filter(operation=op).values_list("kind", "rule"))
        observation = change.cached(_open_observation, op.tool_id)
        assert observation
        for kind, rule in sorted(rules):
            change.add(
                Waiver(observation=observation, operation=op, kind=kind, rule=rule, at=change.now)
            )
            change.event(op, "hold_waived", hold=kind, rule=rule, observed_by=observation.actor)


def _waives(change: Change, op: Operation, kind: Waiver.Kind, rule: str) -> bool:
    """Calls that were already waiting are not let loose by it, nor are any after its end."""
    observation = change.cached(_open_observation, op.tool_id)
    if not (observation and observation.since <= op.created_at and change.now < observation.until):
        return False
    change.cached(_waived_so_far)[op.id].add((kind.value, rule))
    return True


def _open_observation(tool_id: int) -> Observation | None:
    return next(iter(select(Observation, "tool_id = %s AND NOT is_over", [tool_id])), None)


def _waived_so_far() -> dict[UUID, set[tuple[str, str]]]:
    return defaultdict(set)
