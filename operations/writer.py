"""The one writer of an operation's state.

    with changing(actor) as change:
        op = change.lock(operation_id)
        change.move(op, State.READY, "approved", work=Work.SEND, due_at=change.now)

Whatever is set on a locked operation is written when the block ends, in the same commit as its
audit events, its due time and whatever the handlers add. The order in which to take locks is in
docs/architecture.md.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, ClassVar, TypeVar, TypeVarTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Model, QuerySet

from audit.chain import link
from contracts.format import Guarantee
from foundation import clock
from foundation.bulk import Writes
from foundation.rows import Query, fetch, fetch_each, loaded, select, selecting
from operations import waking
from operations.knowledge import Knowledge
from operations.models import Evidence, Incident, Operation
from operations.states import BEFORE_A_SEND, CLOSED, IN_DOUBT, OFFSETTING, EffectStatus, State, Work
from tenants import vault

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

SOONEST_HELD_CHECK = timedelta(seconds=1)
_DOUBT_LASTS = {*BEFORE_A_SEND, State.DISPATCHING, State.RECONCILING}
_LOCK = "FOR NO KEY UPDATE"
_COLUMNS = [field.attname for field in Operation._meta.concrete_fields]


@dataclass(frozen=True)
class Moved:
    """The operation may have moved on since, in the same transaction."""

    operation: Operation
    source: State
    target: State
    reason: str


class DamagedRow(Exception):
    """A stored operation that cannot be loaded."""

    def __init__(self, operation_id: UUID) -> None:
        super().__init__(operation_id)
        self.operation_id = operation_id


@contextmanager
def changing(actor: str, *, wakes_workers: bool = True) -> Iterator["Change"]:
    change = Change(actor)
    with transaction.atomic():
        yield change
        change.finish()
        if wakes_workers and change.work_made:
            transaction.on_commit(partial(waking.wake_workers, change.work_made))


class Change:
    """One transaction's changes to any number of operations."""

    # Set by `hooks.install`. Until then no change can be committed.
    on_evidence: ClassVar[Sequence[Callable[["Change", Sequence[Evidence]], None]]]
    on_moves: ClassVar[Sequence[Callable[["Change", Sequence[Moved]], None]]]
    on_incident: ClassVar[Sequence[Callable[["Change", Incident], None]]]

    def __init__(self, actor: str) -> None:
        self.actor = actor
        self.work_made = 0
        self._now: datetime | None = None
        self._asked_at = 0.0
        self._held: dict[UUID, Operation] = {}
        # Each held operation as the database has it; absent for one that is not inserted yet.
        self._stored: dict[UUID, dict[str, Any]] = {}
        self._inserts: dict[type[Model], list[Model]] = defaultdict(list)
        self._updates: dict[tuple[type[Model], tuple[str, ...]], list[Model]] = defaultdict(list)
        self._moves: list[Moved] = []
        self._evidence: list[Evidence] = []
        self._memo: dict[Hashable, Any] = {}

    @property
    def now(self) -> datetime:
        """The database's time, read once after each wait for a lock."""
        if self._now is None:
            self.read()
        assert self._now
        return self._now

    def read(self, *queries: Query) -> list[list[Any]]:
        """In one round trip, which also brings the time if that is not known."""
        if self._now is not None:
            return fetch_each(*queries)
        self._asked_at = time.monotonic()
        self._now, answers = clock.now_after(*queries)
        return answers

    def monotonic_at(self, moment: datetime) -> float:
        """A database time on this host's clock, erring early."""
        ahead = moment - self.now
        return self._asked_at + ahead.total_seconds()

    def cached(self, compute: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Calls a function once in this transaction for the same arguments."""
        if (key := (compute, *arguments)) not in self._memo:
            self._memo[key] = compute(*arguments)
        answer: T = self._memo[key]
        return answer

    def lock(self, operation_id: UUID) -> Operation:
        if operation_id not in self._held:
            self._now = None
            self._hold(select(Operation, "id = %s", [operation_id], _LOCK))
        try:
            return self._held[operation_id]
        except KeyError:
            raise Operation.DoesNotExist(operation_id) from None

    def lock_free(self, condition: str, values: Sequence[Any]) -> list[Operation]:
        """The rows that fit a condition in SQL, and that no other transaction holds."""
        try:
            [rows] = self.read(selecting(Operation, condition, values, f"{_LOCK} SKIP LOCKED"))
            return self._hold(loaded(Operation, rows))
        except ValueError:
            for (each,) in fetch(f"SELECT id FROM operations_operation WHERE {condition}", values):
                try:
                    Operation.objects.get(pk=each)
                except ValueError as error:
                    raise DamagedRow(UUID(str(each))) from error
            raise

    def lock_all(self, rows: QuerySet[Operation], *, skip_locked: bool = False) -> list[Operation]:
        """Unless locked rows are skipped, order `rows` by id, so that callers cannot deadlock."""
        if not skip_locked:
            self._now = None
        return self._hold(rows.select_for_update(no_key=True, skip_locked=skip_locked))

    def _hold(self, locked: Iterable[Operation]) -> list[Operation]:
        """Takes charge of rows that this transaction has just locked and read."""
        held = []
        for op in locked:
            if op.id not in self._held:
                self._held[op.id], self._stored[op.id] = op, vars(op).copy()
            held.append(self._held[op.id])
        return held

    @property
    def held(self) -> Iterable[Operation]:
        return self._held.values()

    def create(self, op: Operation) -> None:
        self._held[op.id] = op

    def add(self, row: Model) -> None:
        """Inserts a row along with the rest. It needs its own id if anything refers to it."""
        self._inserts[type(row)].append(row)
        if isinstance(row, Evidence):
            self._evidence.append(row)

    def update(self, row: Model, *attnames: str) -> None:
        self._updates[type(row), attnames].append(row)

    def event(self, op: Operation, kind: str, /, **data: Any) -> None:
        """Appends to the operation's audit chain. `data` is JSON and holds no payload."""
        assert self._held.get(op.id) is op, "lock the operation first"
        event = link(
            vault.audit_key(op.tenant_id),
            chain=op.id,
            seq=op.audit_seq + 1,
            previous=op.audit_head,
            tenant_id=op.tenant_id,
            at=self.now,
            kind=kind,
            actor=self.actor,
            data=data,
        )
        op.audit_seq, op.audit_head = event.seq, event.digest
        self.add(event)

    def move(
        self,
        op: Operation,
        target: State,
        reason: str,
        *,
        work: Work | None = None,
        due_at: datetime | None = None,
        detail: str = "",
        **event_data: Any,
    ) -> None:
        """Ends any lease and replaces the due time. An illegal move raises."""
        source = State(op.state)
        if op.id in self._stored and self._stored[op.id]["state"] != source:
            self.flush()  # The database checks each step.
        getattr(op, f"to_{target}")()
        op.reason, op.detail, op.state_since, op.waiting_for_id = reason, detail, self.now, None
        op.line = ""
        self.schedule(op, work, due_at)
        self.event(op, "moved", source=source, state=target, reason=reason, **event_data)
        self._moves.append(Moved(op, source, target, reason))
        _derive(op)

    def schedule(self, op: Operation, work: Work | None, due_at: datetime | None) -> None:
        """Ends any lease, and says what to do next and when."""
        assert (work is None) == (due_at is None)
        op.work, op.due_at, op.lease_id = work.value if work else "", due_at, None
        self.work_made += work not in (None, Work.TIMER)

    def know(self, op: Operation, known: Knowledge) -> None:
        if op.state == State.FAILED_WITHOUT_EFFECT:
            self.flush()  # The database refuses this state beside an effect, even in passing.
        op.known = known
        _derive(op)

    def flush(self) -> None:
        """Writes what is pending, so that queries in this transaction see it."""
        new = [op for op in self._held.values() if op.id not in self._stored]
        changed, columns = [], set()
        for operation_id, stored in self._stored.items():
            values = vars(op := self._held[operation_id])
            if differing := [name for name in _COLUMNS if values[name] != stored[name]]:
                changed.append(op)
                columns.update(differing)

        writes = Writes()
        if changed:
            writes.update(changed, columns)
        if new:
            writes.insert(new)
        for (_, attnames), rows in self._updates.items():
            writes.update(rows, attnames)
        for rows in self._inserts.values():
            writes.insert(rows)
        writes.execute()
        self._inserts.clear()
        self._updates.clear()
        self._stored.update((op.id, vars(op).copy()) for op in (*changed, *new))

    def finish(self) -> None:
        self.flush()
        while self._moves or self._evidence:
            moves, evidence, self._moves, self._evidence = self._moves, self._evidence, [], []
            for weigh in self.on_evidence if evidence else ():
                weigh(self, evidence)
            for handle in self.on_moves if moves else ():
                handle(self, moves)
            self.flush()


def _derive(op: Operation) -> None:
    """The fields that follow from the state and from what is known."""
    state, is_read = op.state, op.contract.guarantee is Guarantee.READ
    effect = EffectStatus.NONE if is_read else op.known.effect
    op.holds_target &= state not in CLOSED and state not in OFFSETTING
    if effect == EffectStatus.UNKNOWN and state in BEFORE_A_SEND:
        wait = max(op.contract.reconcile.first_delay, SOONEST_HELD_CHECK)
        op.check_at = op.check_at or op.state_since + wait
    else:
        op.check_at = None
    op.in_doubt = state in IN_DOUBT or (op.in_doubt and state in _DOUBT_LASTS)
    op.effect = (EffectStatus.OFFSET if state == State.COMPENSATED else effect).value
