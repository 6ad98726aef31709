"""`python -m benchmarks`"""

import os
import platform
import signal
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import psutil

from benchmarks.lab import Lab, Options, open_lab
from benchmarks.report import markdown
from benchmarks.results import Results
from benchmarks.scenarios import (
    budget_window,
    cost,
    dead_tool,
    faults,
    history,
    idle,
    lines,
    mcp_calls,
    memory,
    runner_calls,
    scaling,
    speed,
    statement,
    waiters,
)
from benchmarks.systems.catalog import SYSTEMS
from benchmarks.work import BenchmarkFailure

Step = Callable[[Lab], None]

SCENARIOS: dict[str, Step] = {
    "dead-tool": dead_tool.measure,
    "dead-account": dead_tool.measure_accounts,
    "idle": idle.measure,
    "runner": runner_calls.measure,
    "mcp": mcp_calls.measure,
    "waiters": waiters.measure,
    "budget-window": budget_window.measure,
    "lines": lines.measure,
    "still-lines": lines.measure_log,
    "scaling": scaling.measure,
    "history": history.measure,
    "faults": faults.measure,
    "memory": memory.measure,
    "statement": statement.measure,
}
ON_REQUEST: dict[str, Step] = {"cost": cost.measure, "prepare": history.prepare}
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.argument("names", nargs=-1, type=click.Choice([*speed.PARTS, *SCENARIOS, *ON_REQUEST]))
@click.option("--system", "systems", multiple=True, type=click.Choice(SYSTEMS), default=[*SYSTEMS])
@click.option("--rounds", type=COUNT, default=3)
@click.option("--seconds", type=click.FloatRange(min=0.5), default=4, help="Of one measurement.")
@click.option("--size", type=COUNT, help="Operations, in place of each scenario's own number.")
@click.option("--workers", type=COUNT, default=2, help="Worker processes of every system.")
@click.option("--webs", type=COUNT, default=1, help="Oncely's web processes.")
@click.option("--data", type=FOLDER, help="Keeps the databases and logs here, for the next run.")
@click.option("--peers", type=FOLDER, default=Path.home() / ".cache" / "oncely-bench")
@click.option("--out", type=FOLDER, default="build/benchmarks", help="Where results gather.")
def main(names: tuple[str, ...], out: Path, **options: Any) -> None:
    """Runs the named scenarios, or all but `cost` and `prepare`."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    results = Results(out / "results.json")
    results.setup |= {
        "Machine": f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 1e9:.0f} GB, "
        f"{platform.system()} on {platform.machine()}",
        "Python": platform.python_version(),
    }
    try:
        with open_lab(Options(**options), results) as lab:
            steps = _steps(names or (*speed.PARTS, *SCENARIOS))
            completed = [_run(name, step, lab) for name, step in steps.items()]
    except BenchmarkFailure as failure:
        raise click.ClickException(str(failure)) from failure
    report = markdown(results)
    (out / "results.md").write_text(report)
    click.echo(report)
    if not all(completed):
        raise click.ClickException("Some scenarios failed; their figures are missing or partial.")


def _steps(names: tuple[str, ...]) -> dict[str, Step]:
    """The speed scenarios form one step, so that each system starts only once for them."""
    parts = [name for name in names if name in speed.PARTS]
    together: dict[str, Step] = {", ".join(parts): partial(speed.measure, parts=parts)}
    others = {name: (SCENARIOS | ON_REQUEST)[name] for name in names if name not in parts}
    return together | others if parts else others


def _run(name: str, step: Step, lab: Lab) -> bool:
    started = time.monotonic()
    try:
        step(lab)
    except BenchmarkFailure as failure:
        click.echo(f"{name} failed: {failure}", err=True)
        return False
    finally:
        lab.results.save()
    click.echo(f"{name}: {time.monotonic() - started:.0f} s", err=True)
    return True


main()
