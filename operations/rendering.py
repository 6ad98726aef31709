"""Binding an operation to a contract version: its account, request, headline, amount and target."""

from contextlib import suppress
from typing import Any

from connectors import calls, provider
from contracts.approval_policy import amount_of, policy_of
from contracts.errors import INVALID_ARGUMENTS
from contracts.format.environment import NotConfigured
from contracts.templates import Scope, Template, TemplateFailure, as_text
from contracts.versions import contract_of
from foundation.errors import INVALID_REQUEST, Refusal
from operations import account_choice, fingerprints, payloads
from operations.models import Operation
from operations.writer import Change

_LONGEST_HEADLINE = 500


def bind(op: Operation, arguments: dict[str, Any], change: Change | None = None) -> None:
    """Renders prepared arguments under `op.version`. Raises Refusal if they make no request."""
    contract = op.contract
    require_on_behalf_of(op)
    scope = payloads.scope_of(op, payloads.Payload(arguments))
    _bind_account(op, scope)
    request = provider.render(contract, scope)
    target = _target(contract.target, scope)

    payloads.write(op, payloads.Payload(arguments, request))
    shown = {**scope, "args": op.arguments}
    op.summary = _headline(contract.summary, shown) or contract.name
    op.target = _headline(contract.target, shown)
    op.target_hash = fingerprints.target_hash(op, target)
    op.amount = amount_of(contract, scope)
    op.currency = contract.currency.code(scope) if contract.currency else ""
    # A web process may lack the variables that workers have; the worker then resolves it.
    with suppress(NotConfigured):
        op.destination = (
            change.cached(_destination, op.version_id) if change else calls.destination(contract)
        )


def _destination(version_id: int) -> str:
    return calls.destination(contract_of(version_id))


def _bind_account(op: Operation, scope: Scope) -> None:
    account, is_chosen = account_choice.named_by(op, scope), op.account or op.audit_seq
    if is_chosen and account != op.account:
        was, now = (f"the account {n!r}" if n else "no account" for n in (op.account, account))
        detail = f"It was submitted for {was}, and would now be sent for {now}."
        raise Refusal(INVALID_ARGUMENTS, detail, field="arguments")
    op.account = account


def require_on_behalf_of(op: Operation) -> None:
    if policy_of(op.contract).require_on_behalf_of and not (op.on_behalf_of or op.parent_id):
        detail = f"`on_behalf_of` is required: say for whom `{op.contract.name}` is called."
        raise Refusal(INVALID_REQUEST, detail, field="on_behalf_of")


def _target(template: Template | None, scope: Scope) -> str:
    try:
        value = template.render(scope) if template else None
    except TemplateFailure as failure:
        detail = f"The target cannot be named from these arguments: {failure}."
        raise Refusal(INVALID_ARGUMENTS, detail, field="arguments") from None
    return "" if value is None else as_text(value)


def _headline(template: Template | None, scope: Scope) -> str:
    try:
        value = template.render(scope) if template else None
    except TemplateFailure:
        return ""
    return "" if value is None else as_text(value).replace("\0", "\u2400")[:_LONGEST_HEADLINE]
