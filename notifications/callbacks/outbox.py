"""Queueing a callback in the same commit as the move that it reports."""

from collections.abc import Sequence

from foundation import exact_json
from foundation.ids import new_id
from foundation.rows import fetch
from foundation.shapes import timestamp
from notifications.callbacks.models import Delivery
from operations.guidance import GUIDANCE
from operations.models import Operation
from operations.states import CLOSED, NEEDS_A_PERSON, State
from operations.writer import Change, Moved
from tenants.names import covers

REPORTED = CLOSED | NEEDS_A_PERSON

# Every commit that settles an operation runs this, and the ORM would cost more than the query.
_ENDPOINTS = "SELECT id, tools FROM callbacks_endpoint WHERE tenant_id = %s AND removed_at IS NULL"


def queue_callbacks(change: Change, moves: Sequence[Moved]) -> None:
    # A state that was only passed through is no news.
    arrived = {
        move.operation.id: move.operation
        for move in moves
        if move.target in REPORTED and move.target == move.operation.state
    }
    for op in arrived.values():
        for endpoint_id, tools in change.cached(fetch, _ENDPOINTS, (op.tenant_id,)):
            if covers(tools.split(","), op.contract.name):
                body = _body(change, op)
                change.add(
                    Delivery(id=new_id(), endpoint_id=endpoint_id, body=body, due_at=change.now)
                )


def _body(change: Change, op: Operation) -> str:
    """No arguments, result or provider's words: the receiver reads those with its own key."""
    return exact_json.dumps(
        {
            "type": f"operation.{op.state}",
            "timestamp": timestamp(change.now),
            "data": {
                "id": str(op.id),
                "sequence": op.audit_seq,
                "environment": op.environment,
                "tool": op.contract.name,
                "state": op.state,
                "reason": op.reason,
                "effect": op.effect,
                "settled": op.settled,
                "guidance": GUIDANCE[State(op.state)],
                **({"amended": True} if op.amended_fingerprint else {}),
                "run_id": op.run_id,
                "workflow_id": op.workflow_id,
            },
        }
    )
