import click

from approvals.budgets import services, usage, words
from approvals.models import Budget
from cli.commands.options import print_table, tenant_option, tools_option
from foundation import clock
from tenants.models import Tenant


@click.group()
def budget() -> None:
    """Limits on how many calls are sent, and for how much."""


@budget.command("set")
@click.argument("name")
@click.option("--per", required=True, metavar="DURATION", help="The sliding window, like 24h.")
@click.option("--count", default="", metavar="N", help="The most calls in a window.")
@click.option("--amount", default="", metavar="N", help="The most in all, in cents or the like.")
@click.option("--currency", default="", metavar="CODE", help="Cover only calls in this currency.")
@click.option(
    "--by",
    default="",
    metavar="on_behalf_of|account",
    help="Give each customer, or each account, the whole limit.",
)
@click.option("--agent", default="", metavar="NAME", help="Default: all agents share the budget.")
@tools_option
@click.option(
    "--then",
    type=click.Choice(Budget.Then.values, case_sensitive=False),
    default=Budget.Then.STOP.value,
    show_default=True,
    help="What happens to a call that does not fit.",
)
@tenant_option
def set_budget(tenant: Tenant, **typed: str) -> None:
    """Add a budget, or replace the one of that name."""
    made = services.set_budget(tenant, services.Wish(**typed))
    click.echo(f"{made} allows {words.limit_in_words(made)}.", err=True)
    for warning in services.warnings_about(made):
        click.echo(f"Warning: {warning}", err=True)


@budget.command("list")
@tenant_option
def list_budgets(tenant: Tenant) -> None:
    """List a tenant's budgets, and what is spent of each, or by whoever is nearest its limit."""
    rows = []
    for each in Budget.objects.filter(tenant=tenant).select_related("agent"):
        spenders = usage.by_holder(each, clock.now())
        holder, spent = spenders[0] if spenders else ("", usage.Usage())
        scope = [each.agent.name if each.agent else "*", ",".join(each.tools)]
        rule = [words.limit_in_words(each), each.then]
        amount = "-" if each.max_amount is None else words.amount_in_words(each, spent.amount)
        nearest = words.holder_in_words(each, holder) if each.by and spenders else ""
        rows.append([each.name, *scope, *rule, str(spent.count), amount, nearest])
    print_table(["name", "agent", "tools", "limit", "then", "calls", "amount", "nearest"], rows)


@budget.command()
@click.argument("name")
@tenant_option
def remove(name: str, tenant: Tenant) -> None:
    """Remove a budget. Calls that wait for it go on."""
    services.remove_budget(tenant, name)
    click.echo(f"Removed {name}.", err=True)
