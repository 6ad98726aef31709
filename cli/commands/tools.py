"""`oncely tools`: check, apply and inspect contracts."""

from pathlib import Path

import click

from approvals.budgets.services import stoppages
from cli.commands.tool_drafts import import_, init
from cli.commands.tool_plans import load, plan, prune_option, why_kept
from cli.startup import prepare_database
from connectors.preview import preview
from contracts import loading, versions
from contracts.format.schema import format_schema
from contracts.models import Tool
from foundation import exact_json
from operations.standing import lookup_status
from reconciliation import withdrawals
from tenants.services import get_tenant

tenant_option = click.option("--tenant", default="default", show_default=True)
path_argument = click.argument("path", type=click.Path(path_type=Path))


@click.group(commands=[init, import_, plan])
def tools() -> None:
    """Check, apply and inspect tool contracts."""


@tools.command()
@path_argument
def check(path: Path) -> None:
    """Validate a contract, or a folder of them. Needs no credentials and stores nothing."""
    for contract in loading.load(path):
        click.echo(f"{contract.name}: valid, {contract.guarantee}")


@tools.command()
@path_argument
@prune_option
@tenant_option
def apply(path: Path, prune: bool, tenant: str) -> None:
    """Store a contract, or a folder of them, as new versions: all or none."""
    contracts = load(path, prune=prune)
    prepare_database()
    whose = get_tenant(tenant)
    if prune:
        stored, retired = versions.apply_and_prune(whose, contracts, "cli")
    else:
        stored, retired = versions.apply(whose, contracts, "cli"), []
    for applied in stored:
        change = "applied" if applied.changed else "unchanged"
        change += ", back from retirement" if applied.is_back else ""
        click.echo(
            f"{applied.tool.name}: version {applied.version.number} {change}, "
            f"{_guarantee(applied.tool.pk, applied.version.pk)}"
        )
    for name in retired:
        click.echo(f"{name}: retired")
    for tool in versions.left_out(whose, contracts) if prune else ():
        click.echo(why_kept(tool))
    for warning in stoppages(whose):
        click.echo(f"Warning: {warning}", err=True)


@tools.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@tenant_option
def retire(names: tuple[str, ...], tenant: str) -> None:
    """Take no new call of a tool. Its keys replay, its open work finishes, and it can offset.

    Applying its contract brings it back.
    """
    prepare_database()
    retired = versions.retire(get_tenant(tenant), names, "cli")
    for name in names:
        click.echo(f"{name}: {'retired' if name in retired else 'already retired'}")


@tools.command("list")
@click.option("--retired", is_flag=True, help="Show the retired ones instead.")
@tenant_option
def list_(retired: bool, tenant: str) -> None:
    """Show each tool with its version, effect and guarantee."""
    prepare_database()
    stored = Tool.objects.filter(tenant=get_tenant(tenant), retired_at__isnull=not retired)
    rows = list(stored.order_by("name").values_list("name", "pk", "current_id", "current__number"))
    width = max((len(name) for name, *_ in rows), default=0)
    for name, tool_id, version_id, number in rows:
        effect, guarantee = versions.contract_of(version_id).effect, _guarantee(tool_id, version_id)
        click.echo(f"{name:{width}}  v{number:<3} {effect:13}  {guarantee}")
    if not rows and not retired:
        click.echo("No tools yet. Add some with: oncely tools apply PATH", err=True)


@tools.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("arguments", default="{}")
@click.option("--on-behalf-of", default="")
def render(file: Path, arguments: str, on_behalf_of: str) -> None:
    """Show the request, guarantee and approval decision for ARGUMENTS (JSON). Sends nothing."""
    (contract,) = loading.load(file)
    click.echo(
        exact_json.dumps(preview(contract, arguments, on_behalf_of), indent=2, ensure_ascii=False)
    )


@tools.command()
@click.argument("name")
@click.option("--reason", required=True, help="What was mended, for the audit trail.")
@tenant_option
def reinstate(name: str, reason: str, tenant: str) -> None:
    """Lift the withdrawal of a tool's lookup or key, whose cause lay outside the contract."""
    prepare_database()
    if not (tool := Tool.objects.filter(tenant=get_tenant(tenant), name=name).first()):
        raise click.ClickException(f"There is no tool named `{name}`.")
    lifted = withdrawals.reinstate("cli", tool, reason)
    click.echo(f"{name}: {' and '.join(lifted) or 'nothing'} reinstated")


@tools.command()
def schema() -> None:
    """Print the JSON Schema of the contract format, for editors."""
    click.echo(exact_json.dumps(format_schema(), indent=2, ensure_ascii=False))


def _guarantee(tool_id: int, version_id: int) -> str:
    status = lookup_status(tool_id, version_id)
    return versions.contract_of(version_id).guarantee + (f", lookup {status}" if status else "")
