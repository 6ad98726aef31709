"""Throughput beside a dead tool, or a dead account, that has a long queue."""

from contextlib import ExitStack
from dataclasses import replace
from uuid import uuid4

from benchmarks import tables
from benchmarks.lab import Lab
from benchmarks.load import store
from benchmarks.scenarios.turns import TURNS_A_ROUND, side_by_side, take_turn
from benchmarks.systems.oncely import Oncely, OncelyWithAccounts
from benchmarks.work import REFUSED_ACCOUNT, THROTTLED_ACCOUNT, Job, Route

SIZE = 10_000


def measure(lab: Lab) -> None:
    deaths = {
        "a tool that refuses connections": Job(Route.REFUSED),
        "a tool that never answers": Job(Route.SILENT),
    }
    _compare(lab, Oncely, tables.DEAD_TOOL, deaths)


def measure_accounts(lab: Lab) -> None:
    deaths = {
        "an account that gets 401s": Job(Route.INSTANT, account=REFUSED_ACCOUNT),
        "an account that gets 429s": Job(Route.INSTANT, account=THROTTLED_ACCOUNT),
    }
    _compare(lab, OncelyWithAccounts, tables.DEAD_ACCOUNT, deaths)


def _compare(lab: Lab, kind: type[Oncely], table: str, deaths: dict[str, Job]) -> None:
    size = lab.options.size or SIZE
    dead = {f"beside {size:,} waiting for {what}": job for what, job in deaths.items()}
    databases = {column: f"beside_{n}" for n, column in enumerate([tables.ALONE, *dead])}
    for database in databases.values():
        lab.postgres.create(database)
    with ExitStack() as stack:
        systems = side_by_side(lab, stack, databases, kind)
        # Out of its turn a set-up is paused, lest what is dead in it slow the others too.
        for column, oncely in systems.items():
            oncely.hold()
            if column in dead:
                store(oncely, [replace(dead[column], reference=uuid4().hex) for _ in range(size)])
        for _ in range(lab.options.rounds * TURNS_A_ROUND):
            for column, oncely in systems.items():
                oncely.release()
                take_turn(oncely, table, column)
                oncely.hold()
