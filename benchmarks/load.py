"""Puts work through a system, and times it until the system's own store says that it is done."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import uvloop

from benchmarks.connection import Connection, connect
from benchmarks.postgres import Activity
from benchmarks.processes import wait_until
from benchmarks.systems.base import System
from benchmarks.work import BenchmarkFailure, Job, Route, Verdict

CLIENTS = 16
BATCH = 100
# Clients pause once this many operations wait to be sent, so that a run ends soon after its time.
MOST_WAITING = 200
PATIENCE_SECONDS = 120


@dataclass
class Run:
    operations: int = 0
    seconds: float = 0
    cpu_seconds: dict[str, float] = field(default_factory=dict)
    database: Activity = field(default_factory=lambda: Activity(0, 0, []))

    @property
    def rate(self) -> float:
        return self.operations / self.seconds


def run_clients(
    system: System, count: int, client: Callable[[Connection], Awaitable[None]]
) -> None:
    async def connected(number: int) -> None:
        async with connect(system.ports[number % len(system.ports)]) as connection:
            await client(connection)

    async def together() -> None:
        await asyncio.gather(*(connected(number) for number in range(count)))

    uvloop.run(together())


def store(system: System, jobs: Sequence[Job]) -> dict[str, Job]:
    """Submits in batches, and returns the jobs by the system's ids."""
    stored: dict[str, Job] = {}
    batches = (jobs[start : start + BATCH] for start in range(0, len(jobs), BATCH))

    async def client(connection: Connection) -> None:
        for batch in batches:
            stored.update(zip(await system.submit_batch(connection, batch), batch, strict=True))

    run_clients(system, 4, client)
    return stored


def settle(system: System, stored: dict[str, Job]) -> float:
    """Returns the moment when all had succeeded. The store is asked only near the end."""
    effects = system.lab.provider.ledger.effects
    unsent = [job.reference for job in reversed(stored.values())]

    def all_sent() -> bool:
        while unsent and unsent[-1] in effects:
            unsent.pop()
        return not unsent

    wait_until(all_sent, f"{system.name} to send everything", PATIENCE_SECONDS)
    # The last to be sent are the last to settle. Reading all the rest stays off the clock,
    # unless one of them turns out to be unsettled.
    first_call_at = system.lab.provider.ledger.first_call_at
    ids = sorted(stored, key=lambda id_: first_call_at[stored[id_].reference])
    _await_success(system, ids[-MOST_WAITING:], pause=0.005)
    ended = time.perf_counter()
    if _await_success(system, ids, pause=0.005) > 1:
        ended = time.perf_counter()
    if doubled := sum(effects[job.reference] > 1 for job in stored.values()):
        raise BenchmarkFailure(f"{system.name} doubled {doubled} effects, with no fault.")
    return ended


def submit_one_by_one(
    system: System,
    route: Route,
    seconds: float,
    size: int | None = None,
    *,
    keeps_connections: bool = True,
) -> Run:
    """Submits `size` operations, or as many as fit in `seconds`."""
    effects = system.lab.provider.ledger.effects
    stored: dict[str, Job] = {}
    sent_before, begun = len(effects), 0

    async def client(connection: Connection) -> None:
        nonlocal begun
        while begun < size if size else time.perf_counter() < started + seconds:
            if begun - (len(effects) - sent_before) < MOST_WAITING:
                begun += 1
                job = Job(route)
                if not keeps_connections:
                    await connection.renew()
                stored[await system.submit(connection, job)] = job
            elif time.perf_counter() < started + seconds + PATIENCE_SECONDS:
                await asyncio.sleep(0.01)
            else:
                raise BenchmarkFailure(f"{system.name} has stopped sending.")

    with _metered(system) as run:
        started = time.perf_counter()
        run_clients(system, CLIENTS, client)
        run.operations, run.seconds = len(stored), settle(system, stored) - started
    return run


def warm_up(system: System) -> float:
    """Opens connections and fills caches. Returns a rough rate, by which to size a backlog."""
    submit_one_by_one(system, Route.INSTANT, seconds=0.7)
    return submit_one_by_one(system, Route.INSTANT, seconds=0.7).rate


def drain(system: System, route: Route, size: int) -> Run:
    """Times a backlog from its first call, so that no system pays for being told to resume."""
    first_call_at = system.lab.provider.ledger.first_call_at
    system.hold()
    stored = store(system, [Job(route) for _ in range(size)])
    if any(job.reference in first_call_at for job in stored.values()):
        raise BenchmarkFailure(f"{system.name} sent calls while it was held.")
    with _metered(system) as run:
        system.release()
        ended = settle(system, stored)
        started = min(first_call_at[job.reference] for job in stored.values())
        run.operations, run.seconds = size, ended - started
    return run


def time_singly(
    system: System, count: int, action: Callable[[Connection], Awaitable[object]]
) -> list[float]:
    """Milliseconds for each of `count` actions. Uneven gaps keep them out of step with any poll."""
    gaps, times = random.Random(0), []

    async def client(connection: Connection) -> None:
        for _ in range(count):
            await asyncio.sleep(gaps.uniform(0.002, 0.018))
            started = time.perf_counter()
            await action(connection)
            times.append((time.perf_counter() - started) * 1000)

    run_clients(system, 1, client)
    return times


async def submit_and_settle(system: System, connection: Connection) -> None:
    job = Job(Route.INSTANT)
    id_ = await system.submit(connection, job)
    async with asyncio.timeout(PATIENCE_SECONDS):
        while job.reference not in system.lab.provider.ledger.effects:
            await asyncio.sleep(0.001)
    _await_success(system, [id_], pause=0.0005)


def _await_success(system: System, ids: Sequence[str], pause: float) -> int:
    """Returns how many times the store had to be read."""
    deadline, reads = time.monotonic() + PATIENCE_SECONDS, 0
    while time.monotonic() < deadline:
        verdicts, reads = system.verdicts(ids), reads + 1
        if failed := sum(verdict is not Verdict.SUCCEEDED for verdict in verdicts.values()):
            raise BenchmarkFailure(f"{failed} operations did not succeed on {system.name}.")
        if not (ids := [id_ for id_ in ids if id_ not in verdicts]):
            return reads
        time.sleep(pause)
    raise BenchmarkFailure(f"{system.name} left {len(ids)} operations unsettled.")


@contextmanager
def _metered(system: System) -> Iterator[Run]:
    run, position, before = Run(), system.lab.postgres.start_counting(), system.cpu_seconds()
    yield run
    run.cpu_seconds = {role: used - before[role] for role, used in system.cpu_seconds().items()}
    run.database = system.lab.postgres.activity_since(position)
