"""How many requests a tool may make now: one limiter for sends, checks and precondition reads.

When sends and checks both wait for room, they take turns, so neither can starve the other.
Each account has its own.
A pause and an open circuit stop only sends. A provider's request to slow down stops everything.
"""

import random
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from contracts.format import Contract
from contracts.versions import contract_of
from foundation.rows import fetch, one_of, select
from operations import pauses
from operations.dispatch import queue, windows
from operations.dispatch.circuits import locked_gate
from operations.models import Gate, Operation
from operations.states import State, Work
from operations.verdicts import Hold, Verdict
from operations.writer import Change

# Where a check's turn may be further off than this, a part of the rate is kept for checks.
LONG_WINDOW = timedelta(minutes=1)
_KEPT_FOR_CHECKS = 1 / 10
# After a slowdown requests go one at a time, or as many in all as doubles with each step.
_RAMP_STEP, _RAMP_STEPS = timedelta(milliseconds=200), 10
_SOON = timedelta(milliseconds=50)
# Stands for a gate that nothing has needed yet. Only a locked one is ever changed.
_OPEN = Gate()
_TOOL = f"""SELECT current_id, {pauses.COVERS_TOOL},
    EXISTS (SELECT 1 FROM operations_gate WHERE tool_id = t.id)
    FROM contracts_tool t WHERE id = %s"""


def current_version(change: Change, tool_id: int) -> int | None:
    version_id: int | None = change.cached(_read_tool, tool_id)[0]
    return version_id


def within_retry_budget(change: Change, op: Operation) -> Verdict | None:
    return Limiter.of(change, op.tool_id, op.account).retry_budget(op)


def _read_tool(tool_id: int) -> Any:
    return fetch(_TOOL, [tool_id])[0]


def read_gates(change: Change, tool_id: int, accounts: Collection[str]) -> dict[str, Gate]:
    """By account, as this transaction first saw them. Several are read in one statement."""
    gates = change.cached(_gates_seen, tool_id)
    if unread := [account for account in accounts if account not in gates]:
        *_, has_gates = change.cached(_read_tool, tool_id)
        whose = f"tool_id = %s AND {one_of('account')}"
        stored = select(Gate, whose, [tool_id, unread]) if has_gates else []
        gates.update(dict.fromkeys(unread, _OPEN), **{gate.account: gate for gate in stored})
    return gates


def _gates_seen(_tool_id: int) -> dict[str, Gate]:
    return {}


class Limiter:
    """One transaction's view of one tool's limits, for one account."""

    def __init__(self, change: Change, tool_id: int, account: str) -> None:
        version_id, self._is_paused, _ = change.cached(_read_tool, tool_id)
        self._change, self._is_locked = change, False
        self._tool_id, self._account = tool_id, account
        self.contract: Contract = contract_of(version_id)
        self._limits = self.contract.limits
        self._gate = read_gates(change, tool_id, [account])[account]

    @classmethod
    def of(cls, change: Change, tool_id: int, account: str) -> "Limiter":
        return change.cached(cls, change, tool_id, account)

    @property
    def is_healthy(self) -> bool:
        return not (self._gate.failures or self._gate.open_until)

    @property
    def slowed_for(self) -> timedelta:
        return (self._stopped_until(Work.CHECK) or self._change.now) - self._change.now

    def allowance(self, work: Work, wanted: int) -> int | datetime:
        """How many jobs of this kind may begin now or, if none, when to ask again."""
        if until := self._stopped_until(work):
            return until
        tests_the_circuit = work == Work.SEND and self._gate.open_until
        is_limited = self._limits.rate or self._limits.concurrency or self._ramp() is not None
        if not (is_limited or tests_the_circuit):
            return wanted
        self._lock()
        if until := self._stopped_until(work):
            return until
        if tests_the_circuit:
            wanted = 1
        return self._share(work, wanted) if is_limited else wanted

    def retry_budget(self, op: Operation) -> Verdict | None:
        if not op.attempt_count:
            return None
        self._lock()
        budget, now = self._limits.retries, self._change.now
        if windows.room(self._gate.retries, budget, now.timestamp()) > 0:
            return None
        return Hold("retry_budget", now + budget.per * random.uniform(0.5, 1.5), work=Work.SEND)

    def count(self, work: Work, op: Operation | None) -> None:
        """Takes note of a job that has begun, and of its first request."""
        if not self._is_locked:
            return
        gate, limits, now = self._gate, self._limits, self._change.now
        gate.last_work = work.value
        if limits.rate:
            gate.sends = windows.counted(gate.sends, limits.rate, now.timestamp())
        if gate.since_slowdown is not None:
            gate.since_slowdown += 1
        if work == Work.SEND and op and op.attempt_count > 1:
            gate.retries = windows.counted(gate.retries, limits.retries, now.timestamp())
        if work == Work.SEND and gate.open_until:
            gate.open_until = now + limits.circuit.cool_down
        self._change.update(gate, "sends", "retries", "open_until", "since_slowdown", "last_work")

    def book_read(self) -> timedelta:
        """Counts a further read of a job under way, and says how long it must wait."""
        if not (rate := self._limits.rate):
            return timedelta()
        self._lock()
        now = self._change.now.timestamp()
        at = windows.has_room_at(self._gate.sends, rate, now)
        self._gate.sends = windows.counted(self._gate.sends, rate, now, at)
        self._change.update(self._gate, "sends")
        return timedelta(seconds=at - now)

    def _lock(self) -> None:
        if not self._is_locked:
            self._gate = locked_gate(self._change, self._tool_id, self._account)
            self._is_locked = True

    def _stopped_until(self, work: Work) -> datetime | None:
        now = self._change.now
        until = self._gate.slowed_until or now
        if work == Work.SEND:
            until = max(until, self._gate.open_until or now)
            if self._is_paused:
                until = now + settings.ONCELY_SWEEP_INTERVAL
        return until if until > now else None

    def _ramp(self) -> int | None:
        """The room, while the tool picks up speed after a slowdown."""
        gate = self._gate
        if gate.since_slowdown is None or gate.slowed_until is None:
            return None
        steps = max((self._change.now - gate.slowed_until) // _RAMP_STEP, 0)
        return (1 << steps) - gate.since_slowdown if steps < _RAMP_STEPS else None

    def _share(self, work: Work, wanted: int) -> int | datetime:
        rate, now = self._limits.rate, self._change.now
        # A precondition is read only if there is room for the send that follows it.
        cost = min(2, rate.count) if rate and work == Work.PROBE else 1
        due = queue.due_counts(self._tool_id, self._account, now, most=4 * wanted)
        if self._stopped_until(Work.SEND):
            due[Work.SEND] = 0

        rooms = []
        if (ramp := self._ramp()) is not None:
            rooms.append(ramp if ramp >= cost or self._in_flight() else cost)
        if rate:
            kept = 0 if due[Work.CHECK] or work == Work.CHECK else self._kept_for_checks()
            rooms.append(windows.room(self._gate.sends, rate, now.timestamp()) - kept)
            if rooms[-1] < cost:
                at = windows.has_room_at(self._gate.sends, rate, now.timestamp(), cost + kept)
                return datetime.fromtimestamp(at, UTC)
        if self._limits.concurrency:
            rooms.append((self._limits.concurrency - self._in_flight()) * cost)

        room = min(rooms, default=wanted)
        room -= min(self._owed_to_others(work, due), max(2, room // 2))
        if work == Work.PROBE:
            room -= due[Work.SEND] + (self._reading(Work.PROBE) if rate else 0)
        return min(wanted, room // cost) if room >= cost else now + _SOON

    def _owed_to_others(self, work: Work, due: dict[Work, int]) -> int:
        """The requests that wait and whose turn it is. A precondition and its send are one turn."""
        last = self._gate.last_work
        if work == Work.CHECK and last == Work.CHECK:
            return due[Work.SEND] + 2 * due[Work.PROBE]
        if work == Work.CHECK:
            return due[Work.SEND] + self._reading(Work.PROBE) if last == Work.PROBE else 0
        had_its_turn = last == Work.SEND or (last == Work.PROBE == work)
        return due[Work.CHECK] if had_its_turn else 0

    def _kept_for_checks(self) -> int:
        rate, contract = self._limits.rate, self.contract
        if rate and rate.per > LONG_WINDOW and (contract.lookup or contract.status):
            return int(rate.count * _KEPT_FOR_CHECKS)
        return 0

    def _in_flight(self) -> int:
        # The test of `due_at` is only there to match the index `operation_queue`.
        sending = self._own(work=Work.TIMER, due_at__isnull=False, state=State.DISPATCHING)
        statement = bool(self._gate.reading_until and self._gate.reading_until > self._change.now)
        return sending.count() + self._reading(Work.CHECK, Work.PROBE) + statement

    def _reading(self, *kinds: Work) -> int:
        now = self._change.now
        return self._own(work__in=kinds, lease_id__isnull=False, due_at__gt=now).count()

    def _own(self, **conditions: Any) -> QuerySet[Operation]:
        return Operation.objects.filter(tool=self._tool_id, account=self._account, **conditions)
