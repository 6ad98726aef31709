"""`oncely mcp`: put an MCP server behind Oncely."""

import re
import shlex
import shutil
from collections.abc import Iterator
from datetime import timedelta
from difflib import unified_diff
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
from django.conf import settings

from cli.commands.options import duration_option, print_table, tenant_option
from connectors.drafts.mcp_servers import ANY_ARGUMENTS, Terms
from connectors.mcp.format import SERVER_NAME, Served
from contracts.changes import differences
from contracts.format import Contract
from contracts.format.credentials import login_in, names_a_secret
from contracts.format.sources import Kind
from contracts.settings import with_source
from foundation import exact_json
from foundation.durations import format_duration
from operations import mcp_servers
from operations.mcp_servers import Added, served_as
from tenants.models import Tenant
from tenants.trail import COMMAND_LINE

_NAMED_VALUE = re.compile(r"([\w-]+)[=:]\s*(?:Bearer |Basic )?(?=([^&;\s]+))")
# Shorter, and `--auth oauth` would be taken for one.
_SHORTEST_CREDENTIAL = 8
_SHOWN_AS_A_DIFF = ("`mcp.served", "`description`")
_ACCEPT = "Add the server again with --accept-changes"


@click.group()
def mcp() -> None:
    """Put an MCP server behind Oncely."""


@mcp.command(options_metavar="")
@click.argument("name")
@click.argument("source", nargs=-1, required=True, metavar="[OPTIONS] (URL | -- COMMAND...)")
@click.option("--trust-annotations", is_flag=True, help="Believe what it says of its tools.")
@click.option("--allow", multiple=True, metavar="GLOB", help="Tools that need no approval.")
@click.option("--repeatable", multiple=True, metavar="GLOB", help="Tools that may run twice alike.")
@click.option("--accept-changes", is_flag=True, help="Trust the tools that have changed, too.")
@click.option("--env", multiple=True, metavar="NAME[=VALUE]", help="A variable for a command.")
@click.option("--header", multiple=True, help="For a URL: 'Authorization: Bearer ${TOKEN}'.")
@click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where a command runs. Default: here.",
)
@click.option(
    "--account",
    metavar="NAME",
    help="Each call uses the account that on_behalf_of names. Tools are listed with this one.",
)
@duration_option("--timeout", "How long a call may take.", default="60s", show_default=True)
@tenant_option
def add(
    name: str,
    source: tuple[str, ...],
    trust_annotations: bool,
    allow: tuple[str, ...],
    repeatable: tuple[str, ...],
    accept_changes: bool,
    env: tuple[str, ...],
    header: tuple[str, ...],
    cwd: Path | None,
    account: str | None,
    timeout: timedelta,
    tenant: Tenant,
) -> None:
    """Apply a server's tools as NAME.TOOL, and serve them as they are at /mcp/NAME."""
    # The SDK takes a second to import, which `--help` should not wait for.
    from connectors.mcp.listing import connection_of, list_tools

    if not re.fullmatch(SERVER_NAME, name):
        raise click.UsageError("NAME comes first: up to 40 letters, digits, dashes or underscores.")
    section = _section(source, env, header, cwd)
    connection = connection_of(section)
    reads_an_account = any(setting.reads(Kind.ACCOUNT) for setting in connection.settings)
    if reads_an_account and not account:
        raise click.UsageError("With ${account.NAME}, --account names one to list the tools with.")
    values = mcp_servers.source_for(tenant, account)
    listing = list_tools(with_source(connection, values), values.reach)
    terms = Terms(
        name, section, format_duration(timeout), trust_annotations, allow, bool(account), repeatable
    )
    added = mcp_servers.add(
        tenant,
        terms,
        listing.definitions,
        listing.instructions,
        COMMAND_LINE,
        accepts_changes=accept_changes,
    )
    for line in _report(added):
        click.echo(line)
    if listing.other_offers:
        click.echo(f"Its {' and '.join(listing.other_offers)} are not served.")
    click.echo(f"Served at {settings.ONCELY_PUBLIC_URL}/mcp/{name}, with an agent's key.")


@mcp.command("list")
@tenant_option
def list_(tenant: Tenant) -> None:
    """Show each server that was added."""
    rows = []
    for name, tools in sorted(mcp_servers.servers_of(tenant).items()):
        section: Any = tools[0].connection
        rows.append([name, str(len(tools)), section.url or shlex.join(section.command)])
    print_table(["name", "tools", "server"], rows)


@mcp.command()
@click.argument("name")
@tenant_option
def remove(name: str, tenant: Tenant) -> None:
    """Retire all of a server's tools."""
    for tool in mcp_servers.remove(tenant, name, COMMAND_LINE):
        click.echo(f"{tool}: retired")


def _section(
    source: tuple[str, ...], env: tuple[str, ...], headers: tuple[str, ...], cwd: Path | None
) -> dict[str, Any]:
    pairs = [header.partition(":") for header in headers]
    if not all(colon for _, colon, _ in pairs):
        raise click.UsageError("Write a header as 'Name: value'.")
    variables = [each.partition("=") for each in env]
    if not all(name.isidentifier() for name, _, _ in variables):
        raise click.UsageError("--env takes NAME or NAME=VALUE.")
    if len(source) == 1 and not shutil.which(source[0]):
        source = _unquoted(source[0])
    _require_no_credential([*source, *(value for _, _, value in variables + pairs)])
    section: dict[str, Any] = {
        "headers": {name.strip(): value.strip() for name, _, value in pairs},
        "env": {name: value if given else f"${{{name}}}" for name, given, value in variables},
    }
    if len(source) == 1 and re.match(r"https?://", source[0], re.IGNORECASE):
        section |= {"url": source[0], "cwd": cwd and str(cwd)}
    else:
        # A worker starts in another folder, and may have another PATH.
        program, *words = source
        if "/" not in program and (found := shutil.which(program)):
            program = str(Path(found).absolute())
        section |= {"command": [program, *words], "cwd": str((cwd or Path()).absolute())}
    return {key: value for key, value in section.items() if value}


def _unquoted(command: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command)) or (command,)
    except ValueError as error:
        raise click.UsageError(f"The command cannot be read: {error}.") from None


def _require_no_credential(words: list[str]) -> None:
    named = [pair for word in words for pair in _NAMED_VALUE.findall(word)]
    named += [(flag, word) for flag, word in pairwise(words) if re.fullmatch(r"--[\w-]+", flag)]
    named = [(n, v) for n, v in named if len(v) >= _SHORTEST_CREDENTIAL and v[0] not in "-/."]
    named += [("password", login[1]) for word in words if len(login := login_in(word)) > 1]
    for name, value in named:
        if names_a_secret(name) and "${" not in value:
            raise click.UsageError(
                f"`{name}` holds a credential, and a server's address is stored and shown. "
                "Put it in a variable of the workers, and write '${NAME}' in single quotes."
            )


def _report(added: Added) -> Iterator[str]:
    told_instructions = False
    for new, old in added.applied:
        change = "new" if not old else "unchanged" if old.document == new.document else "changed"
        approval = new.approval and new.document["approval"]["when"]
        yield f"{new.name}: {change}, {new.effect}{', needs approval' if approval else ''}"
        served = served_as(new)
        assert served
        if old:
            found = map(str, differences(old, new))
            yield from (f"  {it}" for it in found if not it.startswith(_SHOWN_AS_A_DIFF))
        if old and (was := served_as(old)):
            yield from _diff(was, served, "definition")
            if not told_instructions:
                yield from (lines := _diff(was, served, "instructions"))
                told_instructions = bool(lines)
        if _is_unchecked(new, served):
            yield "  Oncely cannot read its schema, so only the server checks its arguments."
        if served.unaccepted:
            yield f"  It is not what was trusted before. {_ACCEPT} to trust it."
    for name, why in added.kept.items():
        yield f"{name}: left as it is, since {why}. {_ACCEPT} to replace it."
    for name in added.retired:
        yield f"{name}: retired, since the server no longer lists it"


def _diff(old: Served, new: Served, key: str) -> list[str]:
    """As ASCII, so that a server can hide nothing from the reader."""
    before, after = (
        exact_json.dumps({key: getattr(each, key)}, indent=1, sort_keys=True).splitlines()
        for each in (old, new)
    )
    return [f"  {line}" for line in unified_diff(before, after, n=2, lineterm="")][3:]


def _is_unchecked(contract: Contract, served: Served) -> bool:
    return contract.arguments == ANY_ARGUMENTS != served.definition["inputSchema"]
