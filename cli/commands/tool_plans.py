"""`oncely tools plan`."""

from collections.abc import Iterator
from pathlib import Path

import click

from assurance.rollout import plan as plans
from cli.startup import prepare_database
from contracts import loading, versions
from contracts.changes import policy_in_force
from contracts.format import Contract
from contracts.models import Tool
from foundation.errors import Refusal
from foundation.text import spelled_out
from tenants.errors import WRONG_MASTER_SECRET
from tenants.services import get_tenant

prune_option = click.option(
    "--prune", is_flag=True, help="Retire the tools whose files are gone from this folder."
)


def load(path: Path, *, prune: bool) -> list[Contract]:
    contracts = loading.load(path)
    if prune and not path.is_dir():
        raise click.UsageError("--prune needs the folder of all contracts, not one file.")
    return contracts


def why_kept(tool: Tool) -> str:
    return f"{tool}: kept, since it came from {tool.get_origin_display()}"


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--strict", is_flag=True, help="Exit 1 if a tool would be weakened.")
@prune_option
@click.option("--tenant", default="default", show_default=True)
def plan(path: Path, strict: bool, prune: bool, tenant: str) -> None:
    """Say what `apply` would add, change and weaken. Changes nothing."""
    contracts = load(path, prune=prune)
    can_unseal = _open_database()
    whose = get_tenant(tenant)
    left_out = versions.left_out(whose, contracts) if path.is_dir() else []
    retiring = [tool for tool in left_out if prune and versions.is_from_files(tool)]
    found = plans.plan(whose, contracts, can_unseal=can_unseal, retiring=retiring)
    lines = [line for each in found for line in _in_words(each)]
    for tool in left_out:
        if versions.is_from_files(tool):
            lines.append(f"{tool}: {'would be retired' if prune else 'has no file here; kept'}")
        elif prune:
            lines.append(why_kept(tool))
    for line in lines:
        click.echo(spelled_out(line))
    weakenings = sum(len(each.weakenings) for each in found)
    voided = str(sum(len(each.voided) for each in found))
    if not can_unseal and (waiting := sum(each.waiting for each in found)):
        voided = f"up to {waiting}; with the server's ONCELY_SECRET_KEY, this says which"
    click.echo(f"Weakenings: {weakenings}. Approvals that would be void: {voided}.")
    if not Tool.objects.filter(tenant=whose).exists():
        click.echo("This database holds no tools to compare with. Is it the right one?", err=True)
    if strict and weakenings:
        raise SystemExit(1)


def _open_database() -> bool:
    """Whether the master secret is here. A job that checks pull requests should not hold it."""
    try:
        prepare_database()
    except Refusal as refusal:
        if refusal.code is not WRONG_MASTER_SECRET:
            raise
        return False
    return True


def _in_words(plan: plans.ToolPlan) -> Iterator[str]:
    yield f"{plan.contract.name}: {_fate(plan)}"
    for difference in sorted(plan.differences, key=lambda each: not each.risk):
        yield f"  {'weakens' if difference.risk else 'changes'}  {difference}"
    for each in plan.voided:
        yield f"  voids    approval {each.approval_id} ({each.summary}). {each.why}"


def _fate(plan: plans.ToolPlan) -> str:
    contract, tool = plan.contract, plan.tool
    if tool is None or tool.current is None:
        return f"new, {contract.effect}, {contract.guarantee}, {_asks(contract)}"
    news = ["would come back from retirement"] if tool.retired_at else []
    if plan.makes_a_version:
        same = "" if plan.differences else ", which means the same"
        news.append(f"would become version {tool.current.number + 1}{same}")
    return " and ".join(news) or "unchanged"


def _asks(contract: Contract) -> str:
    policy = policy_in_force(contract)
    if policy.when.source is True:
        return "every call needs approval"
    if policy.when.source is not False:
        return f"approval when {policy.when}"
    return "approval by amount" if policy.tiers else "no approval"
