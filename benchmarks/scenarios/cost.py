"""What one operation costs. Unlike a rate, this still means something on a busy machine."""

import re
from textwrap import shorten

import click

from benchmarks import tables
from benchmarks.lab import Lab
from benchmarks.load import Run, drain, submit_one_by_one, warm_up
from benchmarks.systems.base import System
from benchmarks.systems.oncely import FullOncely
from benchmarks.work import Route

SIZE = 1500
STATEMENTS_SHOWN = 20


def measure(lab: Lab) -> None:
    size = lab.options.size or SIZE
    with FullOncely(lab) as oncely:
        warm_up(oncely)
        for _ in range(lab.options.rounds):
            runs = {
                tables.CONNECTING: submit_one_by_one(
                    oncely, Route.INSTANT, lab.options.seconds, size, keeps_connections=False
                ),
                tables.DRAIN: drain(oncely, Route.INSTANT, size),
            }
            for manner, run in runs.items():
                record_cost(oncely, manner, run)
        for manner, run in runs.items():
            _show_statements(manner, run)


def record_cost(system: System, manner: str, run: Run) -> None:
    totals = {f"CPU ms, {role}": used * 1000 for role, used in run.cpu_seconds.items()}
    totals["CPU ms, in all"] = sum(totals.values())
    if run.database.statements:
        totals["statements"] = sum(calls for _, calls, _ in run.database.statements)
        totals["commits"] = run.database.commits
        totals["kB of log"] = run.database.log_bytes / 1000
    for row, total in totals.items():
        system.lab.results.add(f"{tables.COST}, {manner}", row, system.name, total / run.operations)


def _show_statements(manner: str, run: Run) -> None:
    click.echo(f"\n{manner}: {run.rate:.0f} a second. Calls and milliseconds per operation:")
    for text, calls, milliseconds in run.database.statements[:STATEMENTS_SHOWN]:
        gist = shorten(re.sub(r'"\w+"\.|"\w+", |"', "", text), 150)
        click.echo(f"{calls / run.operations:8.3f} {milliseconds / run.operations:7.3f}  {gist}")
