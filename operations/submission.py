"""Accepting a call: once per key, and once per intent where the contract says how to tell."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError
from django.utils import timezone

from contracts.access import MAY_WITH_TOOL, permitted_tools
from contracts.arguments import TooSlow, prepare, tidied
from contracts.events import version_fields
from contracts.spelling import suggestion
from contracts.versions import contract_of
from foundation.errors import FORBIDDEN, INVALID_REQUEST, Refusal
from foundation.ids import new_id
from foundation.rows import fetch, one_of, unsaved
from operations import access, account_choice, fingerprints, identifiers, planning, rendering, twins
from operations.errors import IDEMPOTENCY_CONFLICT, TOOL_RETIRED, UNKNOWN_TOOL
from operations.losses import repeats
from operations.models import LostCall, ModelCall, Operation
from operations.requests import Submission, checked_key
from operations.writer import Change, changing
from tenants.models import Principal
from tenants.roles import Action

DEFAULT_LIFETIME = timedelta(days=7)
# Later repeats are counted, but not each written to the audit chain.
_AUDITED_REPEATS = 10
_MODEL_CALLS_COMPARED = 100
_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


class CurrentTool(NamedTuple):
    id: int
    version_id: int
    # Left false for an offset or a later step, which belong to work that was accepted.
    is_retired: bool = False

    def require_in_use(self) -> None:
        if self.is_retired:
            detail = f"`{contract_of(self.version_id).name}` is retired, and takes no new call."
            raise Refusal(TOOL_RETIRED, detail, field="tool")


class Draft(NamedTuple):
    operation: Operation
    arguments: dict[str, Any]
    lost: LostCall | None


@dataclass(frozen=True)
class Submitted:
    operation: Operation
    replayed: bool


def submit(agent: Principal, key: Any, request: Submission, traceparent: str = "") -> Submitted:
    """Raises Refusal, and then nothing is stored and the key stays unused."""
    key_hash = fingerprints.key_hash(agent.tenant_id, checked_key(key))
    request = as_pinned(agent, request)
    tool, key_is_used = callable_tool(agent, request.tool, key_hash)
    if not key_is_used:
        try:
            # Before the transaction, which on SQLite keeps every other writer waiting.
            contract = contract_of(tool.version_id)
            prepared = None if tool.is_retired else prepare(contract, request.arguments)
            with changing(agent.label) as change:
                drafted = draft(
                    change,
                    agent,
                    tool,
                    key_hash,
                    request,
                    prepared=prepared,
                    traceparent=traceparent,
                )
                op = admit(change, drafted)
            return Submitted(op, replayed=False)
        except (IntegrityError, Refusal) as error:
            # Another request with this key may have come first, and even be the twin.
            if not Operation.objects.filter(key_hash=key_hash).exists():
                _note_refused_twin(agent, error)
                raise
    return Submitted(replay(agent, tool, key_hash, request), replayed=True)


def as_pinned(agent: Principal, request: Submission) -> Submission:
    if not agent.acts_for:
        return request
    if request.on_behalf_of.casefold() not in ("", agent.acts_for.casefold()):
        detail = f"This agent acts only for {agent.acts_for}."
        raise Refusal(FORBIDDEN, detail, field="on_behalf_of")
    return request.model_copy(update={"on_behalf_of": agent.acts_for})


def callable_tool(agent: Principal, name: str, *key_hashes: str) -> tuple[CurrentTool, bool]:
    """The tool, if the agent may call it, and whether an operation has any of these keys."""
    # Counts, since for EXISTS the planner may hope for an early match, and scan the table.
    sql = f"""
        SELECT t.id, t.current_id, t.retired_at IS NOT NULL, {MAY_WITH_TOOL},
            (SELECT count(*) FROM operations_operation WHERE {one_of("key_hash")})
            + (SELECT count(*) FROM operations_modelcall
               WHERE {one_of("plain_key_hash")} AND agent_id = %s)
        FROM contracts_tool t WHERE t.tenant_id = %s AND t.name = %s
    """
    keys, asker = list(key_hashes), (agent.pk, Action.CALL.value, timezone.now())
    found = fetch(sql, [*asker, keys, keys, agent.pk, agent.tenant_id, name])
    if not found:
        names = permitted_tools(agent, Action.CALL).values_list("name", flat=True)
        detail = f"There is no tool named `{name}`{suggestion(name, list(names)) or '.'}"
        raise Refusal(UNKNOWN_TOOL, detail, field="tool")
    [(tool_id, version_id, is_retired, is_permitted, key_is_used)] = found
    if not is_permitted:
        raise Refusal(FORBIDDEN, f"{agent.label} may not call `{name}`.", field="tool")
    return CurrentTool(tool_id, version_id, bool(is_retired)), bool(key_is_used)


def draft(
    change: Change,
    requester: Principal,
    tool: CurrentTool,
    key_hash: str,
    request: Submission,
    *,
    prepared: dict[str, Any] | None = None,
    traceparent: str = "",
    parent: Operation | None = None,
    managed_workflow_id: UUID | None = None,
    environment: str = "",
    account: str = "",
) -> Draft:
    """Renders a new operation, and leaves `change` as it was. Raises Refusal."""
    # With its old id and time, a call that the database lost renders to the same request.
    if not (lost := repeats.lost_under(change, key_hash)):
        tool.require_in_use()
    contract, tenant_id = contract_of(tool.version_id), requester.tenant_id
    arguments = prepare(contract, request.arguments) if prepared is None else prepared
    environment = environment or settings.ONCELY_ENVIRONMENT
    op = unsaved(
        Operation,
        id=lost.operation_id if lost else new_id(),
        tenant_id=tenant_id,
        environment=environment,
        tool_id=tool.id,
        version_id=tool.version_id,
        submitted_version_id=tool.version_id,
        key_hash=key_hash,
        fingerprint=fingerprints.fingerprint(tenant_id, contract, arguments, request.on_behalf_of),
        tag=identifiers.tag(key_hash),
        provider_key=identifiers.provider_key(key_hash),
        traceparent=traceparent if _TRACEPARENT.fullmatch(traceparent) else "",
        run_id=request.run_id,
        workflow_id=request.workflow_id,
        on_behalf_of=request.on_behalf_of,
        account=account,
        intent=request.intent,
        created_at=lost.created_at if lost else change.now,
        state_since=change.now,
        not_before=request.not_before,
        expires_at=request.expires_at
        or max(change.now, request.not_before or change.now) + DEFAULT_LIFETIME,
        managed_workflow_id=managed_workflow_id,
    )
    op.requester, op.parent = requester, parent
    if op.expires_at <= max(change.now, op.not_before or change.now) and not lost:
        detail = "`expires_at` must be in the future, and after `not_before`."
        raise Refusal(INVALID_REQUEST, detail, field="expires_at")
    rendering.bind(op, arguments, change)
    op.twin_hash = fingerprints.twin_hash(tenant_id, contract, arguments, environment, op.account)
    return Draft(op, arguments, lost)


def admit(change: Change, drafted: Draft) -> Operation:
    """Adds it to `change` and plans it. A Refusal leaves `change` as it was."""
    op, arguments, lost = drafted
    if lost:
        # It may have been sent, though the database has lost its account too.
        account_choice.require_permitted(op.requester, op)
    else:
        account_choice.require_usable(change, op)
    # An offset is already unique to its effect, and may well look like an earlier one.
    if op.parent_id is None and not lost:
        op.twin_id = twins.twin_of(change, op, arguments)

    change.create(op)
    change.event(
        op,
        "submitted",
        tool=op.contract.name,
        **version_fields(op.version_id),
        key_hash=op.key_hash,
        fingerprint=op.fingerprint,
        **({"account": op.account} if op.account else {}),
        **({"twin": str(op.twin_id)} if op.twin_id else {}),
    )
    if lost:
        repeats.take_up(change, op, lost)
    planning.advance(change, op)
    return op


def _note_refused_twin(agent: Principal, error: Exception) -> None:
    if isinstance(error, twins.HasATwin):
        with changing(agent.label) as change:
            count_repeat(change, change.lock(error.twin_id), "twin_refused")


def replay(agent: Principal, tool: CurrentTool, key_hash: str, request: Submission) -> Operation:
    with changing(agent.label) as change:
        found = change.lock_all(Operation.objects.filter(key_hash=key_hash))
        op = found[0] if found else change.lock(_asked_by_model(agent, key_hash, request))
        if op.tool_id == tool.id and is_repeat(op, request):
            account_choice.require_permitted(agent, op)
            count_repeat(change, op, "replayed")
            return op
        change.event(op, "key_conflict", tool=request.tool)
    raise Refusal(
        IDEMPOTENCY_CONFLICT,
        "This key was used with another tool, other arguments or another `on_behalf_of`. "
        "Nothing was sent for this request. A new intent needs a new key.",
        **({"operation_id": str(op.id)} if access.may_see(agent, op) else {}),
    )


def _asked_by_model(agent: Principal, key_hash: str, request: Submission) -> UUID:
    """An agent may follow up with a key that its model used. No other agent's model counts."""
    calls = ModelCall.objects.filter(plain_key_hash=key_hash, agent=agent).order_by("-id")
    ops = [call.operation for call in calls.select_related("operation")[:_MODEL_CALLS_COMPARED]]
    return next((op for op in ops if is_repeat(op, request)), ops[0]).id


def is_repeat(op: Operation, request: Submission) -> bool:
    contract = contract_of(op.submitted_version_id)
    try:
        arguments = tidied(contract, request.arguments)
    except TooSlow:
        raise
    except Refusal:
        return False
    return op.fingerprint == fingerprints.fingerprint(
        op.tenant_id, contract, arguments, request.on_behalf_of, rounded=fingerprints.is_rounded(op)
    )


def count_repeat(change: Change, op: Operation, kind: str) -> None:
    op.repeat_count += 1
    if op.repeat_count <= _AUDITED_REPEATS or kind != "replayed":
        change.event(op, kind)
