"""Noticing the same intent under a new key."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q

from contracts.format import Guarantee
from foundation.errors import Refusal
from foundation.locks import Busy, attempt_to_lock, lock_name
from foundation.rows import each_of, fetch, fetch_each, select
from operations import access, fingerprints
from operations.errors import DUPLICATE_INTENT
from operations.models import Operation
from operations.states import SETTLED, WITHOUT_EFFECT, State
from operations.writer import Change

# People gave up on it, so nothing else would ever let the same call through again.
ABANDONED_COUNTS_FOR = timedelta(days=7)
_ANY_IN_DOUBT = "SELECT 1 FROM operations_operation WHERE tool_id = %s AND in_doubt LIMIT 1"
_SAME_AND_IN_DOUBT = """(tool_id = %s AND in_doubt AND fingerprint = %s
    OR amended_fingerprint > '' AND tool_id = %s AND in_doubt AND amended_fingerprint = %s)
    ORDER BY id"""
_IS_STORED = " OR ".join(
    f"(SELECT TRUE FROM operations_operation WHERE {name} = twin AND {name} > '' LIMIT 1)"
    for name in ("twin_hash", "asked_twin_hash")
)


class HasATwin(Refusal):
    """It names the twin only to a requester who may read it."""

    def __init__(self, op: Operation, twin_id: UUID, why: str) -> None:
        self.twin_id = twin_id
        if Operation.objects.filter(access.within_pin(op.requester), pk=twin_id).exists():
            advice = "Do not ask again; read that operation for the outcome."
            detail = f"Operation {twin_id} {why}. {advice}"
            super().__init__(DUPLICATE_INTENT, detail, operation_id=str(twin_id))
        else:
            detail = f"An operation that is not this agent's to read {why}. Do not ask again."
            super().__init__(DUPLICATE_INTENT, detail)


def twin_of(change: Change, op: Operation, arguments: dict[str, Any]) -> UUID | None:
    """The twin that an approver must be told of. Raises Refusal for one that forbids the call."""
    if op.contract.duplicates and (twin_id := _by_the_rule(change, op, arguments)):
        return twin_id
    # A rule does not know the calls that were made before it was written.
    if not op.contract.repeats_are_meant and op.contract.guarantee is not Guarantee.READ:
        _refuse_while_in_doubt(change, op)
    return None


def look_ahead(change: Change, calls: Sequence[tuple[Operation, dict[str, Any]]]) -> None:
    """Locks and looks for all of a batch at once. Most calls have nothing in common with any."""
    ruled = [(op, _hashes(op, arguments)) for op, arguments in calls if op.twin_hash]
    if not ruled:
        return
    uses = Counter(each for _, hashes in ruled for each in hashes)
    tool_ids = {op.tool_id for op, _ in ruled}
    locked, stored, *in_doubt = fetch_each(
        attempt_to_lock(f"twin:{op.twin_hash}" for op, _ in ruled),
        (f"SELECT twin FROM ({each_of('twin')}) asked WHERE {_IS_STORED}", [list(uses)]),
        *((_ANY_IN_DOUBT, [tool_id]) for tool_id in tool_ids),
    )
    if not all(is_taken for (is_taken,) in locked):
        raise Busy
    change.cached(_has_any_in_doubt).update(zip(tool_ids, map(bool, in_doubt), strict=True))
    uses.update(each for (each,) in stored)
    alone = (op.id for op, hashes in ruled if all(uses[each] == 1 for each in hashes))
    change.cached(_seen_to_be_alone).update(alone)


def _seen_to_be_alone() -> set[UUID]:
    return set()


def _has_any_in_doubt() -> dict[int, bool]:
    """By tool."""
    return {}


def _hashes(op: Operation, arguments: dict[str, Any]) -> set[str]:
    whose = op.tenant_id, op.contract, arguments, op.environment, op.account
    return {op.twin_hash, fingerprints.earlier_twin_hash(*whose)}


def _by_the_rule(change: Change, op: Operation, arguments: dict[str, Any]) -> UUID | None:
    rule = op.contract.duplicates
    assert rule
    if op.id in change.cached(_seen_to_be_alone):
        return None
    lock_name(f"twin:{op.twin_hash}")
    change.flush()
    since = change.now - rule.within
    hashes = _hashes(op, arguments)
    as_asked = Q(asked_twin_hash__in=hashes, asked_twin_hash__gt="")
    twin_id = (
        Operation.objects.filter(Q(twin_hash__in=hashes, twin_hash__gt="") | as_asked)
        .exclude(pk=op.id)
        .exclude(state__in=WITHOUT_EFFECT)
        .filter(Q(state_since__gte=since) | ~Q(state__in=SETTLED))
        .order_by("-id")
        .values_list("id", flat=True)
        .first()
    )
    if twin_id and rule.then == "refuse":
        raise HasATwin(op, twin_id, f"has the same {', '.join(rule.names)}")
    return twin_id


def _refuse_while_in_doubt(change: Change, op: Operation) -> None:
    if op.tool_id not in (has_any := change.cached(_has_any_in_doubt)):
        has_any[op.tool_id] = bool(fetch(_ANY_IN_DOUBT, [op.tool_id]))
    if not has_any[op.tool_id]:
        return
    asked = [op.tool_id, op.sent_fingerprint] * 2
    for twin in select(Operation, _SAME_AND_IN_DOUBT, asked):
        if twin.state != State.UNRESOLVED or twin.state_since >= change.now - ABANDONED_COUNTS_FOR:
            raise HasATwin(op, twin.id, "is the same call, and may have taken effect")
