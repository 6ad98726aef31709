"""One worker's dealings with the database: claiming work for its free slots, and recording it."""

import logging
import random
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from uuid import UUID

from django.conf import settings

from connectors import runner
from contracts.versions import contract_of
from foundation import clock
from foundation.database import TRANSIENT, is_lock_timeout
from foundation.locks import Busy
from foundation.rows import one_of
from operations import hooks
from operations.dispatch import circuits, failures, held_resends, queue
from operations.dispatch.jobs import Job
from operations.dispatch.rate_limits import Limiter, read_gates
from operations.dispatch.read_limits import Brake
from operations.losses.watch import Watch
from operations.models import Operation
from operations.sessions import Leases
from operations.states import Work
from operations.writer import Change, changing

logger = logging.getLogger(__name__)

# The part of the slots that others leave free which one tool may fill, so that a slow or dead
# one always leaves room for the rest. Its accounts share its part in the same way.
_SHARE = {Work.SEND: 3 / 4, Work.CHECK: 1 / 4, Work.PROBE: 1 / 4}
_ACCOUNTS_SHARE = 3 / 4
# How many held accounts one claim looks past.
_MOST_PASSED_OVER = 200
# Due rows that yield nothing are in another worker's hands.
_WHEN_OUTRUN = timedelta(milliseconds=20)
_AFTER_A_FAILURE = timedelta(seconds=30)

# A tool's id and an account's name.
GateKey = tuple[int, str]


class Worker:
    def __init__(self, name: str, slots: int, tools: str = "*") -> None:
        self.name, self.slots, self._tools = name, slots, tools
        self.watch = Watch(name)
        self.sessions = Leases(name, tools)
        self._busy: Counter[tuple[int, Work]] = Counter()
        self._busy_for_account: Counter[tuple[int, str, Work]] = Counter()
        # Queues that had no room, and when to try them again.
        self._shut_until: dict[tuple[int, str, Work], datetime] = {}
        self._stopping = threading.Event()
        self._brakes: dict[GateKey, Brake] = defaultdict(lambda: Brake(stopping=self._stopping))
        # Until the gate is free to take it.
        self._feedback: dict[GateKey, list[circuits.Feedback]] = defaultdict(list)
        # Jobs whose feedback was taken, and whose rows are yet to be recorded.
        self._heard: set[UUID] = set()
        self._still_running: list[Job] = []
        # After `claim`: how long until it is worth claiming again, if no slot frees up first.
        self.idle_for = timedelta.max
        # After `claim`: whether some queue took every slot that it was offered.
        self.is_behind = False

    @property
    def in_flight(self) -> int:
        return self._busy.total()

    def stop(self) -> None:
        """Ends the waits of reads that are held back by a rate limit."""
        self._stopping.set()

    def takes(self, heads: Sequence[queue.Head]) -> bool:
        """All are of one tool and kind of work."""
        head = heads[0]
        is_a_runners = head.work == Work.SEND and _is_a_runners(head.version_id)
        return not is_a_runners and fnmatchcase(head.tool_name, self._tools)

    def hand_over(self, job: Job) -> None:
        """Frees the slot of a job that is run, and recorded, elsewhere."""
        self._count(job, -1)

    def claim(self) -> Iterator[Job]:
        """Each job is committed before it is yielded, and must be run at once."""
        self.is_behind = False
        self.idle_for = _WHEN_OUTRUN if self._feedback or self._heard else timedelta.max
        if not self.watch.is_clear():
            return
        yield from self._endings()
        self.sessions.renew()
        now, heads = queue.heads(hooks.installed().jobs)
        if not heads:
            return
        self._pass_on_feedback()
        queues: dict[tuple[int, Work], list[queue.Head]] = defaultdict(list)
        for head in heads:
            if (head.tool_id, head.account) not in self._feedback:
                queues[head.tool_id, head.work].append(head)
        for of_a_tool in queues.values():
            if self.takes(of_a_tool):
                yield from self._claim_for_tool(of_a_tool, now)

    def _claim_for_tool(self, heads: list[queue.Head], now: datetime) -> Iterator[Job]:
        """One commit serves as many of its accounts as there is room for."""
        tool_id, work = heads[0].tool_id, heads[0].work
        room = _share(self.slots - self.in_flight, self._busy[tool_id, work], _SHARE[work])
        if not (heads := [head for head in heads if self._room_for(head, room)]):
            return
        due = [head for head in heads if self._due_at(head) <= now]
        # Those that had no room last time have the oldest rows, and may well have none again.
        were_shut = sum((tool_id, head.account, work) in self._shut_until for head in due)
        begun = self._begin(due[: room + min(were_shut, _MOST_PASSED_OVER)], room) if due else []
        self.watch.remember(begun)
        self.is_behind |= len(begun) == room
        for job in filter(None, begun):
            self._count(job, 1)
            yield job
        # Unless every row became a job, more may be due behind them.
        soonest = now if None in begun or len(due) > room else now + _WHEN_OUTRUN
        due_at = min(map(self._due_at, heads))
        self.idle_for = min(self.idle_for, (max(due_at, soonest) if due else due_at) - now)

    def record(self, finished: list[Job]) -> None:
        """Takes out of `finished` what it records. It waits for no row that another holds."""
        for job in finished:
            if job.id not in self._heard:
                self._heard.add(job.id)
                if feedback := job.feedback():
                    self._feedback[job.tool_id, job.account].append(feedback)
        self._pass_on_feedback()
        batches = [list(finished)] if finished else []
        while batches:
            batch = batches.pop()
            try:
                done = self._record(batch)
            except Exception as error:
                if isinstance(error, TRANSIENT) and not is_lock_timeout(error):
                    raise
                if len(batch) > 1:
                    batches += ([job] for job in reversed(batch))
                    continue
                if is_lock_timeout(error):
                    continue
                self._postpone(batch[0], error)
                done = batch
            for job in done:
                finished.remove(job)
                self._heard.discard(job.id)
                self._count(job, -1)
                self._reopen(job.tool_id, job.account)
                if job.is_still_running:
                    self._still_running.append(job)

    def _endings(self) -> Iterator[Job]:
        for job in list(self._still_running):
            if ending := job.ending():
                self._still_running.remove(job)
                self._count(job, 1)
                yield ending

    def _postpone(self, job: Job, error: Exception) -> None:
        try:
            failures.postpone(self.name, job.operation_id, error, "recording what it heard")
        except TRANSIENT:
            raise
        except Exception:
            logger.exception("What was heard of %s is not recorded.", job.operation_id)

    def _pass_on_feedback(self) -> None:
        """Apart from the answers themselves, which must not wait for a gate."""
        for gate, feedback in list(self._feedback.items()):
            try:
                with changing(self.name, wakes_workers=False) as change:
                    circuits.apply(change, feedback)
            except Busy:
                continue
            except TRANSIENT:
                raise
            except Exception:
                logger.exception("The circuit of tool %s is not updated.", gate[0])
            del self._feedback[gate]
            # From here on the gate holds back new jobs. Those under way keep the old brake.
            if self._brakes[gate].is_on:
                del self._brakes[gate]

    def _count(self, job: Job, step: int) -> None:
        self._busy[job.tool_id, job.work] += step
        self._busy_for_account[job.tool_id, job.account, job.work] += step

    def _due_at(self, head: queue.Head) -> datetime:
        shut_until = self._shut_until.get((head.tool_id, head.account, head.work))
        return max(head.due_at, shut_until or head.due_at)

    def _room_for(self, head: queue.Head, tools_room: int) -> int:
        own = self._busy_for_account[head.tool_id, head.account, head.work]
        return _share(tools_room, own, _ACCOUNTS_SHARE) if head.account else tools_room

    def _begin(self, heads: list[queue.Head], room: int) -> list[Job | None]:
        tool_id, work = heads[0].tool_id, heads[0].work
        long_shut: set[queue.Head] = set()

        def take(change: Change, limit: int) -> Sequence[Operation]:
            taken: list[Operation] = []
            if not self.watch.holds(change):
                return taken
            read_gates(change, tool_id, [head.account for head in heads])
            for head in heads:
                if not (wanted := self._room_for(head, limit - len(taken))):
                    continue
                try:
                    allowance = Limiter.of(change, tool_id, head.account).allowance(work, wanted)
                except Busy:
                    allowance = change.now + _a_moment()
                if isinstance(allowance, int):
                    for lock in hooks.installed().before_sends if work == Work.SEND else ():
                        lock(change, tool_id, head.tool_name)
                    taken += queue.take_due(head, change, allowance)
                    continue
                wait = allowance - change.now
                self._shut([head], min(wait, settings.ONCELY_SWEEP_INTERVAL), change.now)
                if work == Work.CHECK and wait > held_resends.LONG_WAIT:
                    long_shut.add(head)
            return taken

        def begin(change: Change, op: Operation) -> Job | None:
            if job := hooks.installed().jobs[work](change, op):
                limiter = Limiter.of(change, tool_id, op.account)
                limiter.count(work, op)
                job.reads.brake = self._brakes[tool_id, op.account]
                job.reads.has_a_rate = limiter.contract.limits.rate is not None
                return job
            self._reopen(tool_id, op.account)
            if work == Work.CHECK:
                held_resends.wait_again(change, op)
            return None

        try:
            if not self.sessions.allow(heads[0].version_id):
                self._shut(heads, settings.ONCELY_SWEEP_INTERVAL, clock.now())
                return []
            begun = queue.work_through(self.name, take, begin, room, wakes_workers=False)
            for head in long_shut:
                held_resends.go_on_without_reading(self.name, head)
            return begun
        except Busy:
            self._shut(heads, _a_moment(), clock.now())
        except TRANSIENT as error:
            if not is_lock_timeout(error):
                raise
            self._shut(heads, settings.ONCELY_SWEEP_INTERVAL, clock.now())
        except Exception:
            # Such as a contract whose transport this worker lacks. Other tools must go on.
            logger.exception("This worker cannot take on %s.", heads[0].tool_name)
            self._shut(heads, _AFTER_A_FAILURE, clock.now())
        return []

    def _shut(self, heads: list[queue.Head], wait: timedelta, now: datetime) -> None:
        for head in heads:
            self._shut_until[head.tool_id, head.account, head.work] = now + wait

    def _reopen(self, tool_id: int, account: str) -> None:
        """One of its queues has moved, which may leave room for the others."""
        for work in _SHARE:
            self._shut_until.pop((tool_id, account, work), None)

    def _record(self, jobs: Sequence[Job]) -> list[Job]:
        ids = [job.operation_id for job in jobs]
        with changing(self.name, wakes_workers=False) as change:
            ops = {op.id: op for op in change.lock_free(one_of("id"), [ids])}
            # Of the rest, another transaction holds some, and the database may have lost others.
            rest = Operation.objects.filter(pk__in=set(ids) - ops.keys())
            held = set(rest.values_list("id", flat=True)) if len(ops) < len(ids) else set()
            free = [job for job in jobs if job.operation_id in ops]
            for job in free:
                op = ops[job.operation_id]
                if job.work != Work.PROBE and not op.attempt_count:
                    continue  # The database has lost the attempt, as the watch will find.
                job.record(change, op)
                if job.work == Work.CHECK:
                    held_resends.wait_again(change, op)
                if op.failure_count:
                    failures.note_success(change, op)
        return [job for job in jobs if job.operation_id not in held]


def _is_a_runners(version_id: int) -> bool:
    try:
        return contract_of(version_id).transport == runner.NAME
    except TRANSIENT:
        raise
    except Exception:
        return False  # The claim reports why the contract cannot be loaded.


def _share(free: int, own: int, part: float) -> int:
    """How many of the free slots may go to one that has some already."""
    return max(0, min(free, max(1, int((free + own) * part)) - own))


def _a_moment() -> timedelta:
    return _WHEN_OUTRUN * random.uniform(0.5, 1.5)
