"""Seeing what a policy would hold, before it holds anything."""

from datetime import timedelta

import click

from approvals.models import Approval, Observation
from approvals.observing import services
from assurance.explain.record import when
from assurance.rollout.report import report_on
from cli.commands.options import duration_option, tenant_option
from foundation import clock
from foundation.durations import format_duration
from tenants.models import Tenant
from tenants.trail import COMMAND_LINE

_DEFAULT = format_duration(services.DEFAULT_LENGTH)


@click.command()
@click.argument("tool")
@duration_option("--for", f"How long from now. Default: {_DEFAULT}.")
@click.option("--report", is_flag=True, help="Only show what would have been held.")
@tenant_option
def observe(tool: str, report: bool, tenant: Tenant, **options: timedelta | None) -> None:
    """Send TOOL's new calls without approval or budgets, and record what would have held them.

    TOOL may be a glob. Every guard against a second effect stays.
    """
    tools, length = services.tools_matching(tenant, tool), options["for"]
    if report and length is not None:
        raise click.UsageError("--report changes nothing, so it takes no --for.")
    if report:
        for each in tools:
            if observation := services.latest(each):
                _say_report(observation)
            else:
                click.echo(f"{each}: never observed")
        return
    length = services.DEFAULT_LENGTH if length is None else length
    for observation in services.observe(COMMAND_LINE, tools, length):
        click.echo(f"{observation.tool}: observed until {when(observation.until)}")
    pending = Approval.objects.filter(tenant=tenant, status=Approval.Status.PENDING, tool__in=tools)
    if waiting := pending.count():
        click.echo(f"Calls that already await approval still do: {waiting}.")


@click.command()
@click.argument("tool")
@tenant_option
def enforce(tool: str, tenant: Tenant) -> None:
    """Hold TOOL's calls for approval and budgets again, those not yet sent included."""
    tools = services.tools_matching(tenant, tool)
    ended = {each.tool_id: each for each in services.enforce(COMMAND_LINE, tools)}
    for each in tools:
        if each.pk in ended:
            _say_report(ended[each.pk])
        else:
            click.echo(f"{each}: already enforced")


def _say_report(observation: Observation) -> None:
    report = report_on(observation, clock.now())
    status = "observed until" if report.is_running else "enforced since"
    click.echo(f"{observation.tool}: {status} {when(observation.until)}")
    click.echo(f"  Sent while observed: {report.sent}. Would have been held: {report.held}.")
    for rule in report.rules:
        click.echo(f"  {rule.calls} {rule.fate}. {rule.words}")
