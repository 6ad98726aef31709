"""A runner's tools become contracts, within what its key allows."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db import transaction

from connectors import runner as runner_transport
from contracts import versions
from contracts.changes import weakenings
from contracts.errors import INVALID_CONTRACT
from contracts.format import Contract
from contracts.format.base import walk
from contracts.format.environment import Setting
from contracts.loading.validation import Invalid, validate
from contracts.models import Tool
from contracts.spelling import dotted
from foundation.errors import FORBIDDEN, Refusal
from operations.models import Runner
from tenants import names

_HOW_TO_WEAKEN = (
    "A runner cannot weaken a tool; an administrator can. Write the contracts out with "
    "`runner.write_contracts(FOLDER)`, for `oncely tools apply FOLDER`."
)


def publish(runner: Runner, documents: Sequence[dict[str, Any]]) -> list[str]:
    """All or none. Returns the names of the tools that keep a later, stricter contract."""
    contracts = _validated(documents)
    with transaction.atomic():
        versions.lock_contracts(runner.tenant)
        tools = {tool.name: tool for tool in Tool.objects.filter(tenant=runner.tenant_id)}
        current = {name: versions.contract_of(tool.current_id) for name, tool in tools.items()}
        others = {name for name, it in current.items() if it.transport != runner_transport.NAME}
        own = {*current, *(contract.name for contract in contracts)} - others
        own = {name for name in own if names.covers(runner.tools, name)}
        if beyond := [why for it in contracts for why in _beyond_its_key(runner, it, own, others)]:
            raise Refusal(FORBIDDEN, "\n".join(beyond))

        kept, weaker = [], []
        for new in contracts:
            if new.name in current and (found := weakenings(current[new.name], new)):
                if _is_only_outdated(new, tools[new.name], current[new.name]):
                    kept.append(new.name)
                else:
                    weaker += [f"{new.name}: {weakening}" for weakening in found]
        if weaker:
            raise Refusal(FORBIDDEN, "\n".join([*weaker, _HOW_TO_WEAKEN]))
        applied = [it for it in contracts if it.name not in kept]
        versions.apply(runner.tenant, applied, runner.label, origin=Tool.Origin.RUNNER)
    return kept


def _validated(documents: Sequence[dict[str, Any]]) -> list[Contract]:
    contracts: dict[str, Contract] = {}
    mistakes = []
    for document in documents:
        name = str(document.get("name"))[:128]
        if name in contracts:
            mistakes.append(f"{name}: is published twice")
        try:
            contracts[name] = validate(document)
        except Invalid as invalid:
            found = invalid.mistakes
            mistakes += [": ".join(filter(None, (name, dotted(at), why))) for at, why in found]
    if mistakes:
        raise Refusal(INVALID_CONTRACT, "\n".join(mistakes), mistakes=mistakes)
    return list(contracts.values())


def _beyond_its_key(
    runner: Runner, contract: Contract, own: set[str], others: set[str]
) -> Iterator[str]:
    name = contract.name
    if not names.covers(runner.tools, name):
        yield f"{name}: this runner's key is for {', '.join(runner.tools)}."
    elif name in others:
        yield f"{name}: a tool of that name exists, and is not a runner's."
    if contract.transport != runner_transport.NAME:
        yield f"{name}: a runner publishes only its own functions, and no `{contract.transport}`."
    elif contract.compensation and contract.compensation.tool not in own:
        yield f"{name}: compensation.tool: must be a function that this runner's key is for."
    for at, value in walk(contract):
        if isinstance(value, Setting):
            yield f"{name}: {dotted(at)}: only an administrator's contract may hold a setting."


def _is_only_outdated(new: Contract, tool: Tool, current: Contract) -> bool:
    """The tool was made stricter since, in ways that ask nothing of the runner's code."""
    if not runner_transport.functions_of(new) >= runner_transport.functions_of(current):
        return False
    stored = tool.versions.values_list("document", flat=True)
    is_earlier = any(document == new.document for document in stored.iterator())
    return is_earlier and (new.guarantee is current.guarantee)
