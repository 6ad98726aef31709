"""Comparing set-ups of Oncely by turns, so that the machine's drift falls on all alike."""

from contextlib import ExitStack
from dataclasses import replace
from typing import TypeVar

from benchmarks import tables
from benchmarks.lab import Lab
from benchmarks.load import submit_one_by_one, warm_up
from benchmarks.systems.oncely import Oncely
from benchmarks.work import Route

OncelyT = TypeVar("OncelyT", bound=Oncely)

TURNS_A_ROUND = 3


def side_by_side(
    lab: Lab, stack: ExitStack, databases: dict[str, str], kind: type[OncelyT]
) -> dict[str, OncelyT]:
    """One running Oncely for each column, on the database named for it."""
    systems = {}
    for number, (column, database) in enumerate(databases.items()):
        own = replace(lab, redis_url=f"{lab.redis_url}/{number}")
        systems[column] = oncely = kind(own, database=database)
        stack.enter_context(oncely)
        warm_up(oncely)
    return systems


def take_turn(oncely: Oncely, table: str, column: str) -> None:
    run = submit_one_by_one(oncely, Route.INSTANT, oncely.lab.options.seconds)
    costs = {f"CPU ms, {role}": run.cpu_seconds[role] * 1000 for role in ("worker", "PostgreSQL")}
    costs["kB of log"] = run.database.log_bytes / 1000
    oncely.lab.results.add(table, tables.SUBMIT, column, run.rate)
    for row, total in costs.items():
        oncely.lab.results.add(f"{table}: cost per operation", row, column, total / run.operations)
