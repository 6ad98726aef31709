"""Comparing a tool's records with its provider's statement."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import click
from django.db.models import QuerySet

from cli.commands.options import duration_option, tenant_option
from contracts.models import Tool
from contracts.spelling import suggestion
from contracts.versions import contract_of
from foundation import clock
from foundation.shapes import timestamp
from foundation.text import spelled_out
from reconciliation.models import Difference
from reconciliation.statements import differences, runs
from reconciliation.statements.runs import Result
from tenants import accounts
from tenants.models import Tenant
from tenants.trail import COMMAND_LINE


@click.command()
@click.argument("tool_name", metavar="TOOL")
@duration_option("--since", "How far back to go.", default="24h", show_default=True)
@click.option("--account", metavar="NAME", help="Default: each that the tool has been called for.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@click.option("--trust", is_flag=True, help="Open cases however many there are.")
@click.option("--skip-gap", is_flag=True, help="Let the schedule go on from this run's period.")
@click.option(
    "--explain",
    nargs=2,
    metavar="OBJECT_ID WHY",
    help="Read nothing, and close this object's differences with an explanation.",
)
@click.option(
    "--explain-all",
    type=(click.Choice(Difference.Kind.values), str),
    metavar="KIND WHY",
    help="The same for every open difference of one kind, such as untagged.",
)
@tenant_option
def reconcile(
    tool_name: str,
    since: timedelta,
    account: str | None,
    explain: tuple[str, str] | None,
    explain_all: tuple[str, str] | None,
    tenant: Tenant,
    *,
    as_json: bool,
    trust: bool,
    skip_gap: bool,
) -> None:
    """Compare TOOL with its provider's statement. Exits 1 on a difference, or if incomplete."""
    tool = _tool(tenant, tool_name)
    if explain or explain_all:
        rows = differences.of_tool(tool).filter(status=Difference.Status.OPEN)
        rows = rows.filter(books__account=account) if account else rows
        if explain:
            _explain(tool, rows, *explain)
        if explain_all:
            _explain_all(tool, rows, *explain_all)
        return
    results = []
    for name in _accounts(tool, account, since):
        books = runs.books_of(tool, name)
        results.append(result := runs.reconcile(books, since, trusts=trust, skips_gap=skip_gap))
        if not as_json:
            _print(result)
    if as_json:
        _print_json(tool, results)
    if any(each.incomplete or each.differences.exists() for each in results):
        raise SystemExit(1)


def _tool(tenant: Tenant, name: str) -> Tool:
    tools = {tool.name: tool for tool in Tool.objects.filter(tenant=tenant)}
    if name not in tools:
        hint = suggestion(name, tools) or "."
        raise click.ClickException(f"The tenant {tenant.name} has no tool `{name}`{hint}")
    return tools[name]


def _accounts(tool: Tool, named: str | None, since: timedelta) -> list[str]:
    contract = contract_of(tool.current_id)
    if not contract.statement:
        raise click.ClickException(f"The contract of {tool.name} has no `statement` section.")
    if named is None:
        if not (used := runs.accounts_of(tool, clock.now() - since)):
            raise click.ClickException(
                f"{tool.name} has been called for no account. Name one with --account."
            )
        return used
    if not runs.is_per_account(contract):
        raise click.ClickException(f"The contract of {tool.name} has no `account`.")
    return [accounts.get_account(tool.tenant_id, named).name]


def _explain(tool: Tool, rows: QuerySet[Difference], object_id: str, why: str) -> None:
    rows = rows.filter(object_id=object_id)
    if len(set(rows.values_list("books", "place"))) > 1:
        raise click.ClickException(
            f"Several lists have an object {object_id}. Name its --account, or use the console."
        )
    if not differences.explain(COMMAND_LINE, tool, list(rows.values_list("pk", flat=True)), why):
        raise click.ClickException(f"{tool.name} has no open difference about {object_id}.")
    click.echo(f"{object_id} is explained.")


def _explain_all(tool: Tool, rows: QuerySet[Difference], kind: str, why: str) -> None:
    count = sum(
        differences.explain(COMMAND_LINE, tool, [each.pk for each in batch], why)
        for batch in differences.in_batches(rows.filter(kind=kind))
    )
    click.echo(f"Explained {count:,} difference{'s' * (count != 1)}.")


def _open(result: Result) -> Iterator[Difference]:
    return (each for batch in differences.in_batches(result.differences) for each in batch)


def _print(result: Result) -> None:
    books, count = result.books, 0
    for count, each in enumerate(_open(result), start=1):  # noqa: B007
        whose = f"  operation {each.operation_id}" if each.operation_id else ""
        name = " in ".join(filter(None, (each.object_id or "(no id)", each.place)))
        click.echo(spelled_out(f"{each.kind}  {name}{whose}  {each.detail}"))
    whose = f" for {books.account}" if books.account else ""
    new = result.differences.filter(found_at__gte=result.began).count()
    earlier = books.differences.filter(status=Difference.Status.OPEN).count() - count
    facts = {
        "objects listed": result.objects,
        "operations matched": result.operations,
        "differences": f"{count:,} ({new:,} new)" if count else 0,
    }
    rare = {
        "doubts settled": result.settled,
        "effects left out, but found on asking": result.left_out,
        "differences open from other periods": earlier,
    }
    facts |= {name: number for name, number in rare.items() if number}
    click.echo(f"{books.tool.name}{whose}, {_time(result.start)} to {_time(result.end)}")
    click.echo("\n".join(f"  {name}: {value}" for name, value in facts.items()))
    if result.incomplete:
        click.echo(f"The statement is incomplete. {spelled_out(result.incomplete)}")


def _print_json(tool: Tool, results: list[Result]) -> None:
    """A difference at a time, since there may be as many as there are objects."""
    head = {
        "tool": tool.name,
        "complete": not any(each.incomplete for each in results),
        "statements": [_describe(each) for each in results],
    }
    click.echo(f'{json.dumps(head)[:-1]}, "differences": [', nl=False)
    comma = ""
    for result in results:
        for each in _open(result):
            described = differences.describe(each) | {"new": each.found_at >= result.began}
            click.echo(f"{comma}\n{json.dumps(described)}", nl=False)
            comma = ","
    click.echo("]}")


def _describe(result: Result) -> dict[str, Any]:
    return {
        "account": result.books.account or None,
        "start": timestamp(result.start),
        "end": timestamp(result.end),
        "complete": not result.incomplete,
        "detail": result.incomplete or None,
        **{
            name: getattr(result, name) for name in ("objects", "operations", "settled", "left_out")
        },
    }


def _time(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")
