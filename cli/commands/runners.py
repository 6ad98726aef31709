import click
from django.db.models import Count, Q

from cli.commands.options import print_table, tenant_option, tools_option
from operations.models import Runner
from operations.runners import keys, presence
from tenants.models import Tenant


@click.group()
def runner() -> None:
    """Runners, which serve Python functions as tools, and their keys."""


@runner.command()
@click.argument("name")
@tenant_option
@tools_option
def add(name: str, tenant: Tenant, tools: str) -> None:
    """Add a runner, and print the key with which it publishes and runs its tools."""
    click.echo(keys.add(tenant, name, tools))


@runner.command()
@click.argument("name")
@tenant_option
def rotate(name: str, tenant: Tenant) -> None:
    """Print a new key, and end the old one."""
    click.echo(keys.rotate(keys.get(tenant, name)))


@runner.command()
@click.argument("name")
@tenant_option
def revoke(name: str, tenant: Tenant) -> None:
    """End a runner's key. Its tools stay, and their calls wait."""
    keys.revoke(keys.get(tenant, name))
    click.echo(f"Revoked {name}.", err=True)


@runner.command("list")
@tenant_option
def list_runners(tenant: Tenant) -> None:
    """List a tenant's runners, and how many processes of each are alive."""
    alive = Count("processes", filter=Q(processes__in=presence.alive()))
    rows = [
        [it.name, "revoked" if it.is_revoked else "active", ",".join(it.tools), str(it.alive)]
        for it in Runner.objects.filter(tenant=tenant).annotate(alive=alive).order_by("name")
    ]
    print_table(["name", "status", "tools", "alive"], rows)
