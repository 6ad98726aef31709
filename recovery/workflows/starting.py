"""Accepting a workflow, once per key.

Its key is its first step's, so one unique constraint covers operations and workflows alike.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.db import IntegrityError

from connectors.scrubbing import texts_of
from contracts.arguments import TooSlow
from contracts.format import Contract
from contracts.schemas import time_limit
from contracts.versions import contract_of
from foundation import exact_json
from foundation.errors import INVALID_REQUEST, Refusal
from operations import account_choice, fingerprints, payloads, rendering, submission
from operations.errors import IDEMPOTENCY_CONFLICT
from operations.masking import scrub
from operations.models import Operation
from operations.requests import Submission, checked_key
from operations.submission import CurrentTool
from operations.writer import Change, changing
from recovery.models import Step, Workflow
from recovery.workflows import access
from recovery.workflows.requests import WorkflowRequest, rehearse
from tenants import vault
from tenants.models import Principal


class Started(NamedTuple):
    workflow: Workflow
    replayed: bool


@time_limit.shared()
def submit(agent: Principal, key: Any, request: WorkflowRequest, traceparent: str = "") -> Started:
    """Raises Refusal, and then nothing is stored and the key stays unused."""
    key_hash = fingerprints.key_hash(agent.tenant_id, checked_key(key))
    first = submission.as_pinned(agent, _first_step(request))
    tools = []
    for position, step in enumerate(request.steps):
        with _blaming(position):
            tools.append(submission.callable_tool(agent, step.tool)[0])
    with_this_key = Operation.objects.filter(key_hash=key_hash)
    if not with_this_key.exists():
        try:
            workflow = _create(agent, key_hash, request, first, tools, traceparent)
            return Started(workflow, replayed=False)
        except (IntegrityError, Refusal):
            if not with_this_key.exists():
                raise
    return Started(_replay(agent, key_hash, request, first.on_behalf_of), replayed=True)


def _first_step(request: WorkflowRequest) -> Submission:
    step = request.steps[0]
    shared = {name: value for name, value in request if name != "steps"}
    return Submission(tool=step.tool, arguments=step.arguments, **shared)


def _create(
    agent: Principal,
    key_hash: str,
    request: WorkflowRequest,
    first: Submission,
    tools: Sequence[CurrentTool],
    traceparent: str,
) -> Workflow:
    contracts = [contract_of(tool.version_id) for tool in tools]
    fingerprint = _fingerprint(agent.tenant_id, request, contracts, first.on_behalf_of)
    with changing(agent.label) as change:
        workflow = Workflow.objects.create(
            tenant_id=agent.tenant_id,
            fingerprint=fingerprint,
            created_at=change.now,
            state_since=change.now,
            expires_at=request.expires_at,
        )
        labels = {
            "workflow_id": request.workflow_id or str(workflow.id),
            "intent": _without_secrets(request, contracts),
        }
        with _blaming(0):
            drafted = submission.draft(
                change,
                agent,
                tools[0],
                key_hash,
                first.model_copy(update=labels),
                traceparent=traceparent,
                managed_workflow_id=workflow.id,
            )
            op = submission.admit(change, drafted)
        for position, tool in enumerate(() if drafted.lost else tools):
            with _blaming(position):
                tool.require_in_use()
        accounts = [op.account, *_try_later_steps(change, op, request, tools)]
        change.event(op, "workflow_started", workflow=str(workflow.id), steps=request.names)
        change.flush()
        Step.objects.bulk_create(
            Step(
                workflow=workflow,
                position=position,
                name=request.names[position],
                tool_id=tool.id,
                version_id=tool.version_id,
                account=accounts[position],
                sealed=vault.seal(exact_json.dumps(step.written).encode()) if position else "",
                operation=None if position else op,
            )
            for position, (step, tool) in enumerate(zip(request.steps, tools, strict=True))
        )
    workflow.refresh_from_db()
    return workflow


def _try_later_steps(
    change: Change, first: Operation, request: WorkflowRequest, tools: Sequence[CurrentTool]
) -> Iterator[str]:
    """A step that is sure to be refused must not cost the effects of those before it.

    Yields each step's account, as far as it is known.
    """
    for position in range(1, len(tools)):
        trial = Operation(
            id=first.id,
            tag=first.tag,
            tenant_id=first.tenant_id,
            version_id=tools[position].version_id,
            submitted_version_id=tools[position].version_id,
            requester=first.requester,
            created_at=first.created_at,
            on_behalf_of=first.on_behalf_of,
        )
        with _blaming(position):
            rendering.require_on_behalf_of(trial)
            written = request.steps[position].written
            arguments, references = rehearse(trial.contract, written, request.names[:position])
            if not references:
                rendering.bind(trial, arguments)
            elif not account_choice.depends_on(trial.contract, [each.at for each in references]):
                scope = payloads.scope_of(trial, payloads.Payload(arguments))
                trial.account = account_choice.named_by(trial, scope)
            account_choice.require_usable(change, trial)
        yield trial.account


def _replay(agent: Principal, key_hash: str, request: WorkflowRequest, acts_for: str) -> Workflow:
    with changing(agent.label) as change:
        [op] = change.lock_all(Operation.objects.filter(key_hash=key_hash))
        workflow = Workflow.of(op)
        if workflow and _is_the_same(workflow, request, acts_for, fingerprints.is_rounded(op)):
            access.require_its_accounts(agent, workflow)
            submission.count_repeat(change, op, "replayed")
            return workflow
        change.event(op, "key_conflict", tool=request.steps[0].tool)
    raise Refusal(
        IDEMPOTENCY_CONFLICT,
        "This key was used for a single operation, other steps or another `on_behalf_of`. "
        "Nothing was sent for this request. A new intent needs a new key.",
    )


def _is_the_same(
    workflow: Workflow, request: WorkflowRequest, on_behalf_of: str, rounded: bool
) -> bool:
    contracts = [contract_of(step.version_id) for step in workflow.steps.all()]
    if [contract.name for contract in contracts] != [step.tool for step in request.steps]:
        return False
    try:
        fingerprint = _fingerprint(workflow.tenant_id, request, contracts, on_behalf_of, rounded)
    except TooSlow:
        raise
    except Refusal:
        return False
    return fingerprint == workflow.fingerprint


def _fingerprint(
    tenant_id: int,
    request: WorkflowRequest,
    contracts: Sequence[Contract],
    on_behalf_of: str,
    rounded: bool = False,
) -> str:
    """Checks each step on the way. Raises Refusal."""
    names, parts = request.names, []
    for position, (step, contract) in enumerate(zip(request.steps, contracts, strict=True)):
        if names[position] in names[:position]:
            field = f"steps.{position}.name"
            raise Refusal(INVALID_REQUEST, f"`{field}` is an earlier step's too.", field=field)
        with _blaming(position):
            arguments, found = rehearse(contract, step.written, names[:position])
        taken = sorted(exact_json.dumps([reference.at, str(reference)]) for reference in found)
        own = fingerprints.fingerprint(
            tenant_id, contract, arguments, on_behalf_of, rounded=rounded
        )
        parts.append([names[position], own, taken])
    return fingerprints.keyed(tenant_id, "workflow", parts)


def _without_secrets(request: WorkflowRequest, contracts: Sequence[Contract]) -> str:
    """Every step shows the intent, so it must give away no step's sensitive values."""
    intent = request.intent
    for step, contract in zip(request.steps, contracts, strict=True):
        intent = scrub(intent, texts_of(step.written, contract.sensitive))
    return intent


@contextmanager
def _blaming(position: int) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        refusal.detail = f"Step {position + 1}: {refusal.detail}"
        refusal.extra["step"] = position + 1
        raise
