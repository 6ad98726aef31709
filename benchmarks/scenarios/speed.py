"""Throughput and latency, for each system in turn."""

from functools import partial
from statistics import median, quantiles

from benchmarks import tables
from benchmarks.connection import Connection
from benchmarks.lab import Lab
from benchmarks.load import Run, drain, submit_and_settle, submit_one_by_one, time_singly, warm_up
from benchmarks.scenarios.cost import record_cost
from benchmarks.systems.base import System
from benchmarks.systems.catalog import chosen_systems
from benchmarks.systems.oncely import Oncely
from benchmarks.work import SLOW_SECONDS, BenchmarkFailure, Job, Route

LATENCY_SAMPLES = 100
DRAIN_GAIN = 1.5  # A guess that only sizes the backlog: draining is quicker than submitting too.


def measure(lab: Lab, parts: list[str]) -> None:
    for system_class in chosen_systems(lab):
        with system_class(lab) as system:
            rough_rate = warm_up(system)
            for _ in range(lab.options.rounds):
                for part in parts:
                    PARTS[part](system, rough_rate)


def _submit(system: System, rough_rate: float) -> None:
    options = system.lab.options
    instant = system, Route.INSTANT, options.seconds, options.size
    run = submit_one_by_one(*instant, keeps_connections=False)
    _record(system, tables.CONNECTING, Route.INSTANT, run)
    for route in tables.PROVIDERS:
        run = submit_one_by_one(system, route, options.seconds, options.size)
        _record(system, tables.SUBMIT, route, run)


def _drain(system: System, rough_rate: float) -> None:
    options = system.lab.options
    for route in tables.PROVIDERS:
        rate = rough_rate * DRAIN_GAIN
        if route is Route.SLOW:
            rate = min(rate, system.slots * options.workers / SLOW_SECONDS)
        run = drain(system, route, options.size or round(rate * options.seconds))
        _record(system, tables.DRAIN, route, run)


def _record(system: System, manner: str, route: Route, run: Run) -> None:
    row = f"{manner}, {tables.PROVIDERS[route]}"
    system.lab.results.add(tables.THROUGHPUT, row, system.name, run.rate)
    if route is Route.INSTANT:
        record_cost(system, manner, run)


def _latency(system: System, rough_rate: float) -> None:
    add = partial(system.lab.results.add, tables.LATENCY, column=system.name)
    count = max(system.lab.options.size or LATENCY_SAMPLES, 2)
    times = time_singly(system, count, partial(submit_and_settle, system))
    add(tables.MEDIAN, value=median(times))
    add(tables.TAIL, value=quantiles(times, n=100, method="inclusive")[-1])
    if isinstance(system, Oncely):
        times = time_singly(system, count // 2, partial(_submit_and_wait, system))
        add(f"{tables.MEDIAN}, until `Prefer: wait` answers", value=median(times))


async def _submit_and_wait(oncely: Oncely, connection: Connection) -> None:
    operation = await oncely.post(connection, Job(Route.INSTANT), wait=10)
    if not operation["settled"]:
        raise BenchmarkFailure(f"`Prefer: wait` answered while {operation['state']}.")


PARTS = {"submit": _submit, "drain": _drain, "latency": _latency}
