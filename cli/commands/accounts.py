import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from cli.commands.options import print_table, tenant_option
from operations.accounts import services
from operations.accounts.representation import represent_all
from tenants import accounts
from tenants.models import Tenant
from tenants.trail import COMMAND_LINE

Pair = tuple[str, str | None]


@click.group()
def account() -> None:
    """Each customer's secret values, which contracts read as ${account.NAME}."""


@account.command("set")
@click.argument("name")
@click.argument("values", nargs=-1, metavar="[NAME[=VALUE]]...")
@click.option("--file", "files", multiple=True, metavar="NAME=PATH", help="A value from a file.")
@click.option("--unset", multiple=True, metavar="NAME", help="A value to take away.")
@tenant_option
def set_account(
    name: str,
    values: tuple[str, ...],
    files: tuple[str, ...],
    unset: tuple[str, ...],
    tenant: Tenant,
) -> None:
    """Add an account, or change some of its values. The others stay.

    A NAME alone is asked for, or read from stdin, which keeps it out of the shell's history. With
    no value named, stdin has a NAME=VALUE on each line.
    """
    pairs = [*_typed(values), *map(_from_file, files), *((each, None) for each in unset)]
    if not (pairs or sys.stdin.isatty()):
        pairs = list(_from_lines(_text(sys.stdin.buffer.read(), "stdin").splitlines()))
    if len(dict(pairs)) < len(pairs):
        raise click.UsageError("A value is named twice.")
    stored = services.set_account(tenant.pk, name, dict(pairs), COMMAND_LINE)
    click.echo(f"The account {stored} holds {', '.join(stored.value_names)}.", err=True)


@account.command("list")
@tenant_option
def list_accounts(tenant: Tenant) -> None:
    """List a tenant's accounts, without their values."""
    rows = [
        [
            each["name"],
            ",".join(each["value_names"]),
            str(each["changed_at"])[:16].replace("T", " "),
            str(each["unsettled"]),
            each["held"] or "",
        ]
        for each in represent_all(list(accounts.list_accounts(tenant.pk)))
    ]
    print_table(["name", "values", "changed (UTC)", "unsettled", "held"], rows)


@account.command()
@click.argument("name")
@click.option("--force", is_flag=True, help="Stop what is unsent, and open cases for doubts.")
@tenant_option
def remove(name: str, force: bool, tenant: Tenant) -> None:
    """Erase an account's values. Without --force, only if all its operations are settled."""
    stopped = services.remove_account(tenant.pk, name, COMMAND_LINE, force=force)
    click.echo(f"Removed {name}. Operations that were unsettled: {len(stopped)}.", err=True)
    if stopped:
        rows = [[str(op.id), op.contract.name, str(op.state)] for op in stopped]
        print_table(["operation", "tool", "now"], rows)


def _typed(written: Iterable[str]) -> Iterator[Pair]:
    for name, equals, value in (each.partition("=") for each in written):
        yield name, value if equals and value != "-" else _asked(name)


def _asked(name: str) -> str:
    accounts.require_value_name(name)
    if sys.stdin.isatty():
        return str(click.prompt(name, hide_input=True, err=True))
    if not (value := _text(sys.stdin.buffer.read(), "stdin")):
        raise click.UsageError("stdin has nothing more to read. It gives one value at most.")
    return value


def _from_file(written: str) -> Pair:
    name, equals, path = written.partition("=")
    if not equals:
        raise click.UsageError("Write --file NAME=PATH, such as --file TOKEN=token.txt.")
    try:
        return name, _text(Path(path).expanduser().read_bytes(), path)
    except OSError as error:
        raise click.ClickException(
            f"The file for {name} cannot be read: {error.strerror}."
        ) from None


def _from_lines(lines: Iterable[str]) -> Iterator[Pair]:
    """As in a `.env` file."""
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line or line.startswith("#"):
            continue
        name, equals, value = map(str.strip, line.removeprefix("export ").partition("="))
        if not equals:
            raise click.UsageError(f"Line {number} of stdin is not NAME=VALUE.")
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        yield name, value[1:-1] if is_quoted else value


def _text(content: bytes, source: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise click.ClickException(f"{source} is not UTF-8 text.") from None
