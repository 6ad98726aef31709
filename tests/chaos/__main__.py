import shutil
import signal
import tempfile
from pathlib import Path

import click
from rich.console import Console

from tests.chaos.run import Run, run
from tests.chaos.verdict import Verdict
from tests.support.isolation import isolate
from tests.support.servers import POSTGRES_BIN, REDIS_SERVER

EXAMPLES_SHOWN = 10


@click.command(context_settings={"show_default": True})
@click.option("--count", type=click.IntRange(1), default=10_000, help="Operations to submit.")
@click.option("--seed", default=1, help="Fixes the load, and the order of faults and havoc.")
@click.option("--pause", default=5.0, help="Seconds between acts of havoc.")
@click.option("--ignore-keys", is_flag=True, help="Break the provider, to see the run fail.")
def main(count, seed, pause, ignore_keys):
    """Runs Oncely's real processes under load and faults, and judges by the provider's ledger."""
    if not (POSTGRES_BIN and REDIS_SERVER):
        raise click.ClickException("This needs the PostgreSQL and Redis servers installed.")
    isolate()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    home = Path(tempfile.mkdtemp(prefix="oncely-chaos-"))
    click.echo(f"{count:,} operations, seed {seed}. The logs are in {home}, and stay if it fails.")
    with Console().status("Starting") as status:
        options = {"count": count, "seed": seed, "pause": pause, "ignore_keys": ignore_keys}
        result = run(home, **options, progress=status.update)
    verdict = Verdict(result.record)
    _report(result, verdict)
    if result.books.faults or not (verdict.passed and result.audit_intact):
        raise click.ClickException(f"Failed with seed {seed}.")
    shutil.rmtree(home)


def _report(result: Run, verdict: Verdict):
    rows = {
        "seconds": round(result.seconds),
        "provider calls": result.calls,
        "  with a fault": result.faulty_calls,
        **dict(sorted(result.havoc.items())),
        "  commits whose answer was lost": result.lost_commits,
        "  freezes inside a transaction": result.caught_in_a_transaction,
        "  losses that workers noticed": result.losses_noticed,
        "  calls that a failover lost": len(result.record.lost_keys),
        "  sent, not repeated, and reported": verdict.reported,
        "operations approved by a person": len(result.record.approved),
        "operations with a case": sum(
            "manual_review" in history for history in result.record.histories.values()
        ),
        **{f"ended {state}": number for state, number in verdict.endings.most_common()},
        "doubtful keyed and verified": verdict.doubtful,
        "  settled without a person": verdict.self_settled,
        **{name: len(stories) for name, stories in verdict.faults.items()},
        **result.books.figures,
    }
    for name, number in rows.items():
        click.echo(f"{name:<40}{number:>8,}")
    click.echo(f"{'audit chains':<40}{'intact' if result.audit_intact else 'BROKEN':>8}")
    for name, stories in (verdict.faults | {"statements": result.books.faults}).items():
        for story in stories[:EXAMPLES_SHOWN]:
            click.echo(f"{name}: {story}")


main()
