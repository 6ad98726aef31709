"""What answers say of a whole tool: it is failing, it is well again, or it must slow down.

Each account has a circuit of its own, so one customer's trouble holds up no other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from contracts.answers import Answer, Cause
from foundation.locks import Busy, try_lock_name
from foundation.rows import select
from operations import standing
from operations.incidents import close_incidents, open_incident
from operations.models import Gate, Incident, Operation
from operations.writer import Change

AUTH_FAILURES_TO_OPEN = 3
# One answer may hold back the whole tool for this long at most.
LONGEST_SLOWDOWN = timedelta(hours=1)
_DEFAULT_SLOWDOWN = timedelta(seconds=1)
_LONGEST_BETWEEN_TRIALS = timedelta(minutes=10)
KINDS = Incident.Kind.CIRCUIT_OPEN, Incident.Kind.CREDENTIALS_REFUSED
_UNHEALTHY = (
    Cause.UNREACHABLE,
    Cause.CONNECTION_LOST,
    Cause.TIMEOUT,
    Cause.SERVER_ERROR,
    Cause.UNAUTHORIZED,
)


@dataclass(frozen=True)
class Feedback:
    """An answer that bears on the whole tool."""

    op: Operation
    # Of a send, or of a precondition whose credentials were refused.
    cause: Cause | None = None
    slowdown: timedelta | None = None
    # Of a refusal: the hash of the credentials that were refused.
    credentials: str = ""
    is_a_read: bool = False


def feedback_of(
    op: Operation, answer: Answer, credentials: str, *, was_healthy: bool
) -> Feedback | None:
    """A good answer from a healthy tool says nothing new, and so costs no write."""
    if answer.cause is Cause.RATE_LIMITED:
        return Feedback(op, answer.cause, slowdown(answer.retry_after))
    if answer.cause is Cause.NOT_SENT or (was_healthy and answer.cause not in _UNHEALTHY):
        return None
    refused = credentials if answer.cause is Cause.UNAUTHORIZED else ""
    return Feedback(op, answer.cause, credentials=refused)


def slowdown(retry_after: float | None) -> timedelta:
    if retry_after is None:
        return _DEFAULT_SLOWDOWN
    return min(timedelta(seconds=retry_after), LONGEST_SLOWDOWN)


def apply(change: Change, feedback: Sequence[Feedback]) -> None:
    """All of it is about one tool and account."""
    gate = locked_gate(change, feedback[0].op.tool_id, feedback[0].op.account)
    for each in feedback:
        if each.credentials and each.credentials != standing.credentials_now(change, each.op):
            continue
        if each.slowdown is not None:
            slow_down(change, gate, each.slowdown)
        if each.cause in _UNHEALTHY:
            _count_failure(change, gate, each)
        elif each.cause:
            _close(change, gate)
    change.update(gate, "failures", "auth_failures", "open_until")


def slow_down(change: Change, gate: Gate, duration: timedelta) -> None:
    gate.slowed_until = max(gate.slowed_until or change.now, change.now + duration)
    if duration >= _DEFAULT_SLOWDOWN:
        gate.since_slowdown = 0
    change.update(gate, "slowed_until", "since_slowdown")


def reopen_account(change: Change, tenant_id: int, account: str) -> None:
    """Its credentials are new, so the calls that waited for them go at once."""
    gates = Gate.objects.filter(tool__tenant=tenant_id, account=account, auth_failures__gt=0)
    for gate in gates.order_by("pk").select_for_update(of=["self"]):
        _close(change, gate)
        change.update(gate, "failures", "auth_failures", "open_until")
        change.work_made += 1


def _count_failure(change: Change, gate: Gate, failure: Feedback) -> None:
    if failure.is_a_read and gate.open_until:
        return  # Reads go on, and must not put off the trial for ever.
    circuit = failure.op.contract.limits.circuit
    gate.failures += 1
    gate.auth_failures = gate.auth_failures + 1 if failure.cause is Cause.UNAUTHORIZED else 0
    if gate.auth_failures >= AUTH_FAILURES_TO_OPEN:
        kind = Incident.Kind.CREDENTIALS_REFUSED
    elif gate.failures >= circuit.failures:
        kind = Incident.Kind.CIRCUIT_OPEN
    else:
        return
    whose = f" for the account {gate.account}" if gate.account else ""
    detail = f"{gate.failures} calls in a row{whose} failed: {failure.cause}."
    incident = open_incident(change, failure.op.version, kind, detail, gate.account)
    wait = circuit.cool_down
    if gate.account and kind == Incident.Kind.CREDENTIALS_REFUSED:
        # A customer's token may stay dead for days, and a new one reopens the circuit itself.
        wait = max(wait, min(change.now - incident.opened_at, _LONGEST_BETWEEN_TRIALS))
    gate.open_until = change.now + wait


def _close(change: Change, gate: Gate) -> None:
    if gate.open_until:
        close_incidents(change, gate.tool_id, *KINDS, account=gate.account)
    gate.failures, gate.auth_failures, gate.open_until = 0, 0, None


def locked_gate(change: Change, tool_id: int, account: str = "") -> Gate:
    """The row in which all workers count requests and failures."""
    return change.cached(_lock, tool_id, account)


def _lock(tool_id: int, account: str) -> Gate:
    whose = "tool_id = %s AND account = %s", [tool_id, account]
    if gates := select(Gate, *whose, "FOR UPDATE SKIP LOCKED"):
        return gates[0]
    # The name keeps this insert from waiting for another that is not committed yet.
    if not try_lock_name(f"gate:{tool_id}:{account}") or select(Gate, *whose):
        raise Busy
    return Gate.objects.create(tool_id=tool_id, account=account)
