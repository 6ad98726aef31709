from datetime import timedelta

import click

from cli.commands.options import (
    duration_option,
    expiry_option,
    print_table,
    tenant_option,
    tools_option,
)
from tenants import services
from tenants.models import Agent, Tenant
from tenants.roles import Role


@click.group()
def agent() -> None:
    """Agents and their API keys."""


@agent.command()
@click.argument("name")
@tenant_option
@tools_option
@expiry_option
@click.option("--on-behalf-of", default="", help="Pins the agent to acting for this person.")
@click.option(
    "--accounts",
    metavar="GLOB",
    multiple=True,
    default=["*"],
    show_default=True,
    help="Accounts that it may call for and read. Repeatable.",
)
def add(
    name: str,
    tenant: Tenant,
    tools: str,
    expires_in: timedelta | None,
    on_behalf_of: str,
    accounts: tuple[str, ...],
) -> None:
    """Add an agent and print its key."""
    _, key = services.add_agent(
        tenant,
        name,
        tools,
        acts_for=on_behalf_of,
        accounts=",".join(accounts),
        expires_in=expires_in,
    )
    click.echo(key)


@agent.command()
@click.argument("name")
@tenant_option
@expiry_option
@duration_option("--grace", "How long the old key goes on working.", default="0")
def rotate(name: str, tenant: Tenant, expires_in: timedelta | None, grace: timedelta) -> None:
    """Print a new key, and end the old one."""
    found = services.get_agent(tenant, name)
    click.echo(services.rotate_key(found, grace=grace, expires_in=expires_in))


@agent.command()
@click.argument("name")
@tenant_option
def revoke(name: str, tenant: Tenant) -> None:
    """End an agent's access for good. What it asked for and is not yet sent stays unsent."""
    services.revoke_agent(services.get_agent(tenant, name))
    click.echo(f"Revoked {name}.", err=True)


@agent.command()
@click.argument("name")
@click.argument("globs", nargs=-1, required=True)
@tenant_option
def allow(name: str, globs: tuple[str, ...], tenant: Tenant) -> None:
    """Replace the tools that an agent may call."""
    services.set_grants(services.get_agent(tenant, name), [(Role.AGENT, glob) for glob in globs])
    click.echo(f"{name} may call {', '.join(globs)}.", err=True)


@agent.command("accounts")
@click.argument("name")
@click.argument("globs", nargs=-1, required=True)
@tenant_option
def set_accounts(name: str, globs: tuple[str, ...], tenant: Tenant) -> None:
    """Replace the accounts that an agent may call for and read."""
    services.set_accounts(services.get_agent(tenant, name), ",".join(globs))
    click.echo(f"{name} may act for {', '.join(globs)}.", err=True)


@agent.command("list")
@tenant_option
def list_agents(tenant: Tenant) -> None:
    """List a tenant's agents."""
    agents = Agent.objects.filter(tenant=tenant).prefetch_related("grants", "keys")
    rows = [
        [a.name, a.status, ",".join(g.tools for g in a.grants.all()), a.acts_for, a.accounts]
        for a in agents
    ]
    print_table(["name", "status", "tools", "on behalf of", "accounts"], rows)
