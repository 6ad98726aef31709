"""An operation's arguments, request and result: sealed where sensitive, and masked for viewing."""

from dataclasses import dataclass
from typing import Any

from connectors.calls import Call
from connectors.scrubbing import texts_of
from contracts.format import Contract
from contracts.templates import Scope
from contracts.versions import contract_of
from foundation import exact_json
from operations import credentials
from operations.masking import mask_paths, scrub
from operations.models import Operation
from operations.writer import Change
from tenants import vault


@dataclass(frozen=True)
class Payload:
    """The whole values. Show them only to an approver, or on an audited reveal."""

    arguments: Any = None
    request: Any = None
    result: Any = None
    parts: Any = None


def read(op: Operation) -> Payload:
    if not op.sealed:
        return Payload(op.arguments, op.request, op.result, op.parts)
    if op.opened[0] != op.sealed:
        op.opened = op.sealed, Payload(**exact_json.loads(vault.unseal(op.sealed)))
    payload: Payload = op.opened[1]
    return payload


def write(op: Operation, payload: Payload) -> None:
    sensitive = sensitive_arguments(op)
    if not (sensitive or op.contract.sensitive_result):
        op.sealed, op.arguments, op.request = "", payload.arguments, payload.request
        op.result, op.parts = payload.result, payload.parts
        return
    op.sealed = vault.seal(exact_json.compact(vars(payload)).encode())
    op.opened = op.sealed, payload
    texts = texts_of(payload.arguments, sensitive)
    op.arguments = {
        name: scrub(value, texts)
        for name, value in mask_paths(payload.arguments, sensitive).items()
    }
    op.intent = scrub(op.intent, texts)
    # A template can reshape a value past recognition, so no masked request is kept.
    op.request = None if sensitive else payload.request
    op.result, op.parts = masked(op, payload.result), masked(op, payload.parts)


def masked(op: Operation, value: Any) -> Any:
    """Something that a provider or a person said about the operation, made fit to store."""
    if not op.sealed or value in (None, ""):
        return value
    payload, in_result = read(op), op.contract.sensitive_in_answers
    texts = texts_of(payload.arguments, sensitive_arguments(op))
    texts += texts_of([payload.result, value], in_result)
    return scrub(mask_paths(value, in_result), texts)


def scope_of(op: Operation, payload: Payload | None = None) -> Scope:
    """What the contract's templates see."""
    payload = payload or read(op)
    return {
        "args": payload.arguments,
        "result": payload.result,
        "parts": payload.parts,
        "operation": {
            "id": str(op.id),
            "tag": op.tag,
            "created_at": op.created_at.isoformat(),
            "created_epoch": int(op.created_at.timestamp()),
            "on_behalf_of": op.on_behalf_of,
        },
    }


def masked_scope_of(op: Operation) -> Scope:
    """For templates whose text people see or that is stored in the clear."""
    return scope_of(op, Payload(op.arguments, op.request, op.result, op.parts))


def call_of(op: Operation, change: Change | None = None) -> Call:
    payload = read(op)
    return Call(
        contract=credentials.contract_for(op, change),
        scope=scope_of(op, payload),
        request=payload.request,
        destination=op.destination,
        provider_key=op.provider_key,
        traceparent=op.traceparent,
        target_version=op.target_version,
    )


def sensitive_arguments(op: Operation) -> tuple[str, ...]:
    """What was sensitive when it was submitted stays so under a later contract."""
    submitted: Contract = contract_of(op.submitted_version_id)
    return (*submitted.sensitive, *op.contract.sensitive)
