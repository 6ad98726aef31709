import pickle
import shutil
import signal
import tempfile
import time
from math import inf
from pathlib import Path

import click

from sandbox.faults import Fault
from tests.chaos.run import Run, run
from tests.chaos.verdict import Verdict
from tests.support.isolation import isolate
from tests.support.servers import POSTGRES_BIN, REDIS_SERVER

EXAMPLES_SHOWN = 10
SECONDS_BETWEEN_LINES = 10
RECORD = "run.pickle"


@click.command(context_settings={"show_default": True})
@click.option("--count", type=click.IntRange(1), default=10_000, help="Operations to submit.")
@click.option("--seed", default=1, help="Fixes the load, and the order of faults and havoc.")
@click.option("--pause", default=5.0, help="Seconds between acts of havoc.")
@click.option("--minutes", default=inf, help="Then submit no more, and judge what there is.")
@click.option("--ignore-keys", is_flag=True, help="Break the provider, to see the run fail.")
@click.option("--keep", is_flag=True, help="Keep the run's folder even if it passes.")
@click.option("--judge", "home", type=Path, help="Run nothing, and judge this folder again.")
def main(home, keep, **options):
    """Runs Oncely's real processes under load and faults, and judges by the provider's ledger."""
    if home:
        keep, result = True, pickle.loads((home / RECORD).read_bytes())
    else:
        home = Path(tempfile.mkdtemp(prefix="oncely-chaos-"))
        result = _run(home, options)
    if not _report(result):
        raise click.ClickException(f"Failed. See {home}.")
    click.echo("Passed.")
    if not keep:
        shutil.rmtree(home)


def _run(home, options) -> Run:
    if not (POSTGRES_BIN and REDIS_SERVER):
        raise click.ClickException("This needs the PostgreSQL and Redis servers installed.")
    isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo(f"{options['count']:,} operations, seed {options['seed']}, in {home}")
    began, shown = time.monotonic(), -inf

    with (home / "progress.log").open("w", buffering=1) as log:

        def say(text):
            nonlocal shown
            seconds = time.monotonic() - began
            print(line := f"{seconds:5.0f} s  {text}", file=log)
            if not text[0].isdigit() or seconds >= shown + SECONDS_BETWEEN_LINES:
                shown = seconds
                click.echo(line)

        result = run(home, **options, say=say)
        with (home / RECORD).open("wb") as file:
            pickle.dump(result, file)
        say("Judging")
    return result


def _report(result: Run) -> bool:
    record = result.record
    _show(
        {
            "operations asked for": len(record.intents),
            "seconds": round(result.seconds),
            "provider calls": len(result.calls),
            "  with a fault": sum(call.fault is not Fault.NONE for call in result.calls),
            **dict(sorted(result.havoc.items())),
            "losses that workers noticed": result.losses_noticed,
            "calls that a failover lost": len(record.lost_keys),
            "operations approved by a person": len(record.approved),
            "operations with a case": sum("manual_review" in h for h in record.histories.values()),
            "errors in the run's own threads": len(result.errors),
        }
    )
    click.echo(f"{'audit chains':<48}{'intact' if result.audit_intact else 'BROKEN':>8}")
    verdict = Verdict(record)
    _show(verdict.figures)
    books = result.books
    _show(books.figures)
    faults = verdict.faults | {"statements": books.faults, "errors": result.errors}
    for name, stories in faults.items():
        for story in stories[:EXAMPLES_SHOWN]:
            click.echo(f"{name}: {story}")
    return verdict.passed and result.audit_intact and not any(faults.values())


def _show(figures):
    for name, number in figures.items():
        click.echo(f"{name:<48}{number:>8,}")


main()
