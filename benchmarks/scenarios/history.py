"""Throughput, sweeps and console pages as settled operations pile up."""

import json
import sys
from contextlib import ExitStack
from statistics import median
from subprocess import PIPE, Popen
from typing import Any
from uuid import uuid4

from benchmarks import tables
from benchmarks.cloning import clone_operations
from benchmarks.lab import Lab
from benchmarks.load import settle, store
from benchmarks.scenarios.turns import TURNS_A_ROUND, side_by_side, take_turn
from benchmarks.systems.oncely import Oncely
from benchmarks.work import BenchmarkFailure, Job, Route

SIZE = 1_000_000
ORIGINALS = 1000
ROLES = ("admin", "operator", "approver", "auditor")
_REPEATS = 9


def prepare(lab: Lab) -> None:
    """Fills each history that the data folder does not hold yet."""
    for size in _sizes(lab):
        if not lab.postgres.has(_database(size)):
            with Oncely(lab) as oncely:
                jobs = [Job(Route.INSTANT) for _ in range(min(ORIGINALS, size))]
                settle(oncely, store(oncely, jobs))
            with lab.postgres.connect(oncely.database) as session:
                clone_operations(session, size)
            with _Probe(oncely), lab.postgres.connect(oncely.database) as session:
                session.execute("VACUUM ANALYZE")
                session.execute("CHECKPOINT")
            lab.postgres.rename(oncely.database, _database(size))


def measure(lab: Lab) -> None:
    prepare(lab)
    lab.postgres.create(_database(0))
    with ExitStack() as stack:
        databases = {f"{size:,}": _database(size) for size in (0, *_sizes(lab))}
        systems = side_by_side(lab, stack, databases, Oncely)
        for _ in range(lab.options.rounds * TURNS_A_ROUND):
            for column, oncely in systems.items():
                take_turn(oncely, tables.HISTORY_RATE, column)
    with ExitStack() as stack:
        probes = {column: stack.enter_context(_Probe(each)) for column, each in systems.items()}
        for table, row in probes["0"].items:
            for _ in range(lab.options.rounds):
                turns = [[probe.time(row) for probe in probes.values()] for _ in range(_REPEATS)]
                for column, times in zip(probes, zip(*turns, strict=True), strict=True):
                    lab.results.add(table, row, column, median(times))


class _Probe(Popen[str]):
    """`benchmarks.probe` on one database. Starting it lets every sweep catch up."""

    def __init__(self, oncely: Oncely) -> None:
        person = f"person-{uuid4().hex[:8]}"
        oncely.command("person", "add", person, *(f"--role={role}" for role in ROLES))
        command = [sys.executable, "-m", "benchmarks.probe", person]
        env = oncely.env | {"DJANGO_SETTINGS_MODULE": "config.settings"}
        super().__init__(command, env=env, stdin=PIPE, stdout=PIPE, text=True, bufsize=1)
        self.items: list[tuple[str, str]] = self._answer()

    def time(self, row: str) -> float:
        print(row, file=self.stdin)
        return float(self._answer())

    def _answer(self) -> Any:
        if not (self.stdout and (line := self.stdout.readline())):
            raise BenchmarkFailure("The probe ended early.")
        return json.loads(line)


def _sizes(lab: Lab) -> tuple[int, int]:
    largest = lab.options.size or SIZE
    return max(largest // 10, 1), largest


def _database(size: int) -> str:
    return f"history_{size}"
