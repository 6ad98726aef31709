"""What calls cost while they wait for a target or a budget."""

import json
import time
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, ClassVar

from benchmarks import tables
from benchmarks.lab import Lab
from benchmarks.load import store
from benchmarks.processes import wait_until
from benchmarks.scenarios.turns import TURNS_A_ROUND
from benchmarks.systems.oncely import Oncely
from benchmarks.systems.tools import contract_for
from benchmarks.work import Job, Protection, Route

FEW, SIZE = 300, 5000
STILL = 1000
SENDS = 100


class _InLine(Oncely):
    """Its calls join one line, which moves, or else stands still."""

    what: ClassVar[str]
    tool: ClassVar[str]

    def line_up(self, *, moving: bool) -> None:
        raise NotImplementedError

    def call(self, job: Job) -> dict[str, Any]:
        return super().call(job) | {"tool": self.tool}

    def fill(self, size: int) -> None:
        """The line may move meanwhile."""
        while (missing := size - self._count("line > ''")) > 0:
            store(self, [Job(Route.INSTANT) for _ in range(missing + size // 10)])
            wait_until(lambda: not self._count("line = ''"), "every call to join the line")

    def _apply(self, route: Route, protection: Protection, **more: str) -> None:
        path = self.lab.folder / "line.yaml"
        path.write_text(json.dumps(contract_for(route, protection) | {"name": self.tool} | more))
        self.command("tools", "apply", str(path))

    def _count(self, condition: str) -> int:
        ready = "SELECT count(*) FROM operations_operation WHERE state = 'ready' AND "
        [(count,)] = self._store.execute(ready + condition)
        return int(count)


class _OnATarget(_InLine):
    what, tool = "a target", "line.target"

    def line_up(self, *, moving: bool) -> None:
        # A lost answer that nothing can settle keeps the target held.
        how = (Route.INSTANT, Protection.KEY) if moving else (Route.LOST, Protection.NONE)
        self._apply(*how, target="one")


class _OnABudget(_InLine):
    what, tool = "a budget", "line.budget"

    def line_up(self, *, moving: bool) -> None:
        self._apply(Route.INSTANT, Protection.KEY)
        limit = "--count", "5", "--per", "100ms" if moving else "1d"
        self.command("budget", "set", "pace", *limit, "--then", "wait", "--tools", self.tool)


def measure(lab: Lab) -> None:
    """A budget sets the pace, so a send's cost is its CPU time."""
    for kind in (_OnATarget, _OnABudget):
        with ExitStack() as stack:
            systems: dict[int, _InLine] = {}
            for size in (FEW, lab.options.size or SIZE):
                lab.postgres.create(database := f"line_{size}")
                own = replace(lab, redis_url=f"{lab.redis_url}/{len(systems)}")
                systems[size] = oncely = stack.enter_context(kind(own, database=database))
                oncely.line_up(moving=True)
            for _ in range(lab.options.rounds * TURNS_A_ROUND):
                for size, oncely in systems.items():
                    _take_turn(oncely, size)


def measure_log(lab: Lab) -> None:
    size = lab.options.size or STILL
    for kind in (_OnATarget, _OnABudget):
        with kind(lab) as oncely:
            oncely.line_up(moving=False)
            for column, waiting in (("none", 0), (f"{size:,}", size)):
                oncely.fill(waiting)
                for rate in _log_rates(oncely):
                    lab.results.add(tables.STILL_LINES, kind.what, column, rate)


def _take_turn(oncely: _InLine, size: int) -> None:
    lab, effects = oncely.lab, oncely.lab.provider.ledger.effects
    oncely.release()
    oncely.fill(size)
    position, sent = lab.postgres.start_counting(), len(effects)
    before = oncely.cpu_seconds()
    wait_until(lambda: len(effects) >= sent + SENDS, f"{SENDS} calls to leave the line")
    after, sends = oncely.cpu_seconds(), len(effects) - sent
    log_bytes = lab.postgres.activity_since(position).log_bytes
    oncely.hold()
    used = sum(after[role] - before[role] for role in ("worker", "PostgreSQL"))
    lab.results.add(tables.LINES, oncely.what, f"{size:,}", used * 1000 / sends)
    lab.results.add(tables.LINES_LOG, oncely.what, f"{size:,}", log_bytes / 1000 / sends)


def _log_rates(oncely: _InLine) -> list[float]:
    """Bytes a second, once the database has tidied up after the calls' arrival."""
    options, rates = oncely.lab.options, []
    time.sleep(options.seconds)
    with oncely.lab.postgres.connect(oncely.database) as session:
        session.execute("VACUUM ANALYZE")
        time.sleep(options.seconds)
        for _ in range(options.rounds):
            [(start,)] = session.execute("SELECT pg_current_wal_insert_lsn()::text")
            time.sleep(options.seconds)
            since = "SELECT pg_current_wal_insert_lsn() - %s::pg_lsn"
            [(written,)] = session.execute(since, [start])
            rates.append(float(written) / options.seconds)
    return rates
