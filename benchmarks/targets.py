"""The targets, each judged from the medians of one report."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks import tables
from benchmarks.results import Results
from benchmarks.work import Route

RIVALS = ("DBOS", "Temporal")


@dataclass(frozen=True)
class Target:
    measure: str
    limit: float
    at_least: bool
    value: float | None  # None until all that it needs has been measured.
    note: str = ""

    @property
    def status(self) -> str:
        if self.value is None:
            return "not measured"
        met = self.value >= self.limit if self.at_least else self.value <= self.limit
        return "met" if met else "missed"


def judge_targets(results: Results) -> list[Target]:
    groups = (_against_rivals, _history, _dead_tool, _idle, _backlogs, _waiters, _scaling, _memory)
    return [target for group in (*groups, _statement, _added) for target in group(results)]


def _against_rivals(results: Results) -> Iterator[Target]:
    def versus(tool: str, table: str, row: str, limit: float) -> Target:
        medians, at_least = results.medians(table, row), table == tables.THROUGHPUT
        label = f"{tool}: {'throughput' if at_least else 'submit to settled'}, {row}"
        if not {tool, *RIVALS} <= medians.keys():
            return Target(label, limit, at_least, None)
        rival = (max if at_least else min)(RIVALS, key=medians.__getitem__)
        return Target(label, limit, at_least, medians[tool] / medians[rival], f"times {rival}")

    connecting = f"{tables.CONNECTING}, {tables.PROVIDERS[Route.INSTANT]}"
    yield versus(tables.FULL, tables.THROUGHPUT, connecting, 1.5)
    yield versus(tables.BARE, tables.THROUGHPUT, connecting, 2)
    for manner, limit in ((tables.SUBMIT, 1.5), (tables.DRAIN, 2)):
        for provider in tables.PROVIDERS.values():
            yield versus(tables.BARE, tables.THROUGHPUT, f"{manner}, {provider}", limit)
    for tool in (tables.FULL, tables.BARE):
        for row in (tables.MEDIAN, tables.TAIL):
            yield versus(tool, tables.LATENCY, row, 1)


def _history(results: Results) -> Iterator[Target]:
    for label, table in (
        ("throughput", tables.HISTORY_RATE),
        ("sweeps", tables.HISTORY_SWEEPS),
        ("console pages", tables.HISTORY_PAGES),
    ):
        slowdowns = []
        for row in results.tables.get(table, {}):
            *smaller, (largest, full) = results.medians(table, row).items()
            for size, other in smaller:
                slowdown = other / full if table == tables.HISTORY_RATE else full / other
                slowdowns.append((slowdown, f"times at worst: {row}, {largest} against {size}"))
        yield Target(f"Slowdown with history, {label}", 1.2, False, *_worst(slowdowns, False))


def _dead_tool(results: Results) -> Iterator[Target]:
    for what, table in (("tool", tables.DEAD_TOOL), ("account", tables.DEAD_ACCOUNT)):
        rates = results.medians(table, tables.SUBMIT)
        alone = rates.pop(tables.ALONE, 0)
        shares = [(rate / alone, f"at worst: {company}") for company, rate in rates.items()]
        label = f"Share of throughput kept beside a dead {what}"
        yield Target(label, 0.9, True, *_worst(shares, True))


def _idle(results: Results) -> Iterator[Target]:
    rates = list(results.medians(tables.IDLE, tables.SUBMIT).items())
    slowdowns = [(rates[0][1] / rate, f"times at worst: {idle}") for idle, rate in rates[1:]]
    yield Target("Slowdown beside idle tools or accounts", 1.2, False, *_worst(slowdowns, False))


def _backlogs(results: Results) -> Iterator[Target]:
    speed, note = _last_to_first(results.medians(tables.WINDOW, tables.SUBMIT))
    yield Target("Slowdown with a budget's window", 1.2, False, speed and 1 / speed, note)
    for what in ("a target", "a budget"):
        cost = _last_to_first(results.medians(tables.LINES, what))
        yield Target(f"Cost of a send, by calls waiting on {what}", 1.2, False, *cost)
        # Either may be nothing at all, so they are not divided.
        none, *waiting = results.medians(tables.STILL_LINES, what).values() or [0]
        more = waiting[0] - none if waiting else None
        yield Target(f"Log added by calls that wait on {what}", 100, False, more, "bytes a second")


def _waiters(results: Results) -> Iterator[Target]:
    ratio = _last_to_first(results.medians(tables.WAITERS, tables.MEDIAN))
    yield Target("Submit latency, by agents waiting", 1.5, False, *ratio)


def _scaling(results: Results) -> Iterator[Target]:
    ratio = _last_to_first(results.medians(tables.SCALING, tables.RATE))
    yield Target("Throughput, by workers", 3.5, True, *ratio)


def _memory(results: Results) -> Iterator[Target]:
    readings = results.medians(tables.MEMORY, tables.RESIDENT)
    yield Target("Memory of `oncely up`", 300, False, max(readings.values(), default=None), "MB")
    readings.pop("0", None)  # Threads and caches are made on first use.
    yield Target("Memory, by operations settled", 1.05, False, *_last_to_first(readings))


def _statement(results: Results) -> Iterator[Target]:
    seconds = results.medians(tables.STATEMENT, tables.STATEMENT_SECONDS)
    yield Target("A statement of 100,000 objects", 60, False, seconds.get("100,000"), "seconds")
    yield Target("Its time, with ten times the objects", 12, False, *_last_to_first(seconds))
    megabytes = results.medians(tables.STATEMENT, tables.STATEMENT_MEMORY)
    yield Target("Its memory, with ten times the objects", 1.1, False, *_last_to_first(megabytes))


def _added(results: Results) -> Iterator[Target]:
    for call in results.tables.get(tables.ADDED, {}):
        times = [
            (ms, f"ms on {store}") for store, ms in results.medians(tables.ADDED, call).items()
        ]
        yield Target(f"Time added to {call}", 50, False, *_worst(times, False))


def _worst(candidates: list[tuple[float, str]], at_least: bool) -> tuple[float | None, str]:
    return (min if at_least else max)(candidates) if candidates else (None, "")


def _last_to_first(medians: dict[str, float]) -> tuple[float | None, str]:
    if len(medians) < 2:
        return None, ""
    first, *_, last = medians
    return medians[last] / medians[first], f"times: {last} against {first}"
