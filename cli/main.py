"""The `oncely` command. Each subcommand's module is loaded only when it is asked for."""

import gc
import os
from enum import Enum, auto
from importlib import import_module
from typing import Any, NamedTuple

import click
import django
from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError

from assurance.telemetry.logs import capture_uncaught
from foundation import bounds
from foundation.database import cause_of
from foundation.errors import Refusal


class Needs(Enum):
    NOTHING = auto()
    SETTINGS = auto()
    DATABASE = auto()


class Entry(NamedTuple):
    module: str
    needs: Needs
    summary: str


COMMANDS = {
    "up": Entry("running", Needs.SETTINGS, "Run everything in one process."),
    "demo": Entry("demo", Needs.NOTHING, "Play a short story against the sandbox."),
    "tools": Entry("tools", Needs.SETTINGS, "Check, apply and inspect tool contracts."),
    "mcp": Entry("mcp_servers", Needs.DATABASE, "Put an MCP server behind Oncely."),
    "agent": Entry("agents", Needs.DATABASE, "Agents and their API keys."),
    "runner": Entry("runners", Needs.DATABASE, "Runners, which serve functions as tools."),
    "person": Entry("people", Needs.DATABASE, "People, their roles and their sign-ins."),
    "account": Entry("accounts", Needs.DATABASE, "Each customer's own credentials."),
    "tenant": Entry("tenants", Needs.DATABASE, "Tenants."),
    "environment": Entry("environments", Needs.DATABASE, "Add or rename an environment."),
    "budget": Entry("budgets", Needs.DATABASE, "Limits on how much may be sent."),
    "observe": Entry("observing", Needs.DATABASE, "Send what policy would hold, and record it."),
    "enforce": Entry("observing", Needs.DATABASE, "End observing: policy holds calls again."),
    "notify": Entry("notifications", Needs.DATABASE, "Where people are told what needs them."),
    "callback": Entry("callbacks", Needs.DATABASE, "Where agents are told of outcomes."),
    "pause": Entry("controls", Needs.DATABASE, "Stop sending. Reconciliation goes on."),
    "resume": Entry("controls", Needs.DATABASE, "Lift a pause."),
    "explain": Entry("explain", Needs.DATABASE, "Tell one operation's whole story."),
    "reconcile": Entry("reconcile", Needs.DATABASE, "Compare with the provider's statement."),
    "audit": Entry("audit", Needs.DATABASE, "Verify and export the audit trail."),
    "assess": Entry("assess", Needs.DATABASE, "Review the live configuration."),
    "drill": Entry("drill", Needs.SETTINGS, "Test a contract against its provider's sandbox."),
    "migrate": Entry("running", Needs.SETTINGS, "Bring the database up to date."),
    "serve": Entry("running", Needs.SETTINGS, "Run the web server alone."),
    "worker": Entry("running", Needs.SETTINGS, "Run a worker alone."),
    "beat": Entry("running", Needs.SETTINGS, "Run the timer alone."),
    "doctor": Entry("doctor", Needs.NOTHING, "Name what is wrong with this installation."),
    "keys": Entry("keys", Needs.DATABASE, "Rotate the encryption keys."),
    "move": Entry("move", Needs.SETTINGS, "Move the embedded database to PostgreSQL."),
    "lost": Entry("controls", Needs.DATABASE, "List the calls that a failover or a restore lost."),
    "restore-check": Entry("controls", Needs.DATABASE, "Make a restored database safe to use."),
}


class Oncely(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, entry.summary) for name, entry in COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (entry := COMMANDS.get(cmd_name)) is None:
            return None
        os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
        # What imports make lives for ever, so collecting among it only slows the start.
        gc.disable()
        try:
            if entry.needs is not Needs.NOTHING:
                django.setup()
            module = import_module(f"cli.commands.{entry.module}")
        finally:
            gc.freeze()
            # Migrating and serving make many objects, and few cycles.
            gc.set_threshold(20_000)
            gc.enable()
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if name and COMMANDS[name].needs is not Needs.NOTHING:
            # For this thread alone, so not for those that serve and work.
            ctx.with_resource(bounds.within(bounds.for_commands()))
        if name and COMMANDS[name].needs is Needs.DATABASE and "--help" not in rest:
            import_module("cli.startup").prepare_database()
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Refusal, ImproperlyConfigured) as error:
            raise click.ClickException(str(error)) from None
        except OperationalError as error:
            raise click.ClickException(f"The database cannot be used: {cause_of(error)}") from None


@click.group(cls=Oncely)
@click.version_option(package_name="oncely")
def main() -> None:
    """Durable, approved and reconciled tool calls for AI agents."""
    capture_uncaught()
