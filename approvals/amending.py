"""Changing a call's arguments instead of rejecting it. Someone else must then approve."""

from typing import Any
from uuid import UUID

from approvals import decisions, guard, preconditions
from approvals.eligibility import objection
from approvals.errors import ALREADY_SENT, APPROVAL_CLOSED
from approvals.models import Amendment, Approval, TargetReading
from connectors.scrubbing import MASK, texts_of
from contracts.approval_policy import policy_of
from contracts.arguments import as_object, prepare
from contracts.errors import INVALID_ARGUMENTS
from contracts.spelling import suggestion
from contracts.versions import contract_of
from foundation import exact_json
from foundation.errors import FORBIDDEN, Refusal
from foundation.locks import lock_name
from operations import account_choice, fingerprints, payloads, planning, rendering, twins
from operations.dispatch import guards
from operations.errors import DUPLICATE_INTENT
from operations.masking import scrub
from operations.models import Operation
from operations.states import BEFORE_A_SEND
from operations.writer import Change, changing
from tenants.models import Principal

Arguments = dict[str, Any]


def editable(op: Operation) -> tuple[str, ...]:
    """A compensation has none: with other arguments it would not offset what it is said to.

    The newest contract says, since that is the one under which the call would be sent.
    """
    return () if op.parent_id else policy_of(contract_of(op.tool.current_id)).editable


def obstacle(op: Operation, approval: Approval) -> Refusal | None:
    """Why nobody may amend it any more."""
    if op.attempt_count or op.lived_through_loss:
        return Refusal(ALREADY_SENT, "The call may have been sent, so it cannot be changed.")
    if not approval.is_live:
        return Refusal(APPROVAL_CLOSED, f"This approval has ended. {approval.ending}")
    if op.state not in BEFORE_A_SEND:
        return Refusal(APPROVAL_CLOSED, "The operation was stopped, and will never be sent.")
    return None


def amend(
    person: Principal, approval_id: UUID | str, digest: str, changed: Any, comment: str = ""
) -> Approval:
    """Returns the operation's latest approval. Repeating an amendment changes nothing.

    `digest` is the one that the person saw. A null in `changed` takes that argument away.
    """
    decisions.check_comment(comment)
    approval, changed = decisions.find(person, approval_id), as_object(changed)
    seen = approval.operation
    if why_not := objection(person, approval, seen, to_approve=False):
        raise Refusal(FORBIDDEN, why_not)
    if seen.version_id != seen.tool.current_id:
        with changing(person.label) as change:
            _catch_up(change, seen := change.lock(seen.id))
        approval.refresh_from_db()
    asked = (person.pk, digest, exact_json.canonical(changed))
    request_hash = fingerprints.keyed(
        seen.tenant_id, "amendment", *asked, environment=seen.environment
    )
    is_open = not (decisions.staleness(seen, approval, digest) or obstacle(seen, approval))
    # Before the transaction, which on SQLite keeps every other writer waiting.
    arguments = _with_changes(seen, changed) if is_open else None

    with changing(person.label) as change:
        if arguments is not None and seen.contract.duplicates:
            # A name is locked before any operation.
            lock_name(f"twin:{_twin_hash(seen, arguments)}")
        op = change.lock(approval.operation_id)
        if Amendment.objects.filter(approval=approval, request_hash=request_hash).exists():
            return guard.latest(change, op)
        _catch_up(change, op)
        approval.refresh_from_db()
        refusal = decisions.staleness(op, approval, digest) or obstacle(op, approval)
        if refusal is None:
            if arguments is None or op.version_id != seen.version_id:
                arguments = _with_changes(op, changed)
            amendment = Amendment(
                approval=approval, operation=op, person=person, request_hash=request_hash
            )
            _carry_out(change, op, amendment, arguments, comment.strip())
    if refusal:
        raise refusal
    if preconditions.of(op):
        # Nobody is asked until the target is read. If that fails here, a worker goes on trying.
        preconditions.read_now(op.id)
    return Approval.objects.get(pk=str(Operation.objects.get(pk=op.id).approval_id))


def _catch_up(change: Change, op: Operation) -> None:
    """With a new contract, or with the time."""
    is_unsent = op.state in BEFORE_A_SEND and not op.attempt_count
    if is_unsent and planning.passes(change, op, [guards.follows_its_contract]):
        planning.advance(change, op)


def _with_changes(op: Operation, changed: Arguments) -> Arguments:
    whole = payloads.read(op).arguments
    # A value that comes back as it was shown, masked, is not meant as a new one.
    given = {name: it for name, it in changed.items() if not _same(it, op.arguments.get(name))}
    for name in _differing(whole, whole | given):
        if name not in editable(op):
            raise _not_editable(op, name)
        is_masked = not _same(whole.get(name), op.arguments.get(name))
        if is_masked and MASK in exact_json.dumps(given[name], ensure_ascii=False):
            detail = f"`{name}` holds a mask, which would be sent as it is. Give the whole value."
            raise Refusal(INVALID_ARGUMENTS, detail, field=name)
    kept = {n: it for n, it in (whole | given).items() if it is not None or n not in given}
    arguments = prepare(op.contract, kept)
    if not _differing(whole, arguments):
        raise Refusal(INVALID_ARGUMENTS, "That changes nothing.", field="arguments")
    return arguments


def _not_editable(op: Operation, name: str) -> Refusal:
    name, names = name[:100], editable(op)
    others = f"only {', '.join(f'`{each}`' for each in names)} can" if names else "nothing can"
    hint = "" if name in op.contract.shape.fields else suggestion(name, names)
    detail = f"`{name}` cannot be changed{hint or f'; in this call, {others}.'}"
    return Refusal(INVALID_ARGUMENTS, detail, field=name)


def _carry_out(
    change: Change, op: Operation, amendment: Amendment, arguments: Arguments, comment: str
) -> None:
    """A Refusal rolls the transaction back, and the approval stands as it was."""
    whole, shown, comment = payloads.read(op).arguments, op.arguments, payloads.masked(op, comment)
    names, secrets = _differing(whole, arguments), texts_of(whole, payloads.sensitive_arguments(op))
    if not op.amended_fingerprint:
        op.asked_twin_hash = op.twin_hash
    _bind(change, op, arguments)
    for name, value in op.arguments.items():
        if scrub(value, secrets) != value:
            detail = f"`{name}` would show a sensitive value that this change replaces."
            raise Refusal(INVALID_ARGUMENTS, detail, field=name)

    amendment.at, amendment.comment = change.now, payloads.masked(op, comment)
    amendment.before = {name: payloads.masked(op, shown.get(name)) for name in names}
    amendment.after = {name: op.arguments.get(name) for name in names}
    amendment.save()
    approval = amendment.approval
    change.event(
        op,
        "amended",
        approval=str(approval.id),
        digest=approval.digest,
        arguments=names,
        fingerprint=op.amended_fingerprint,
        **({"account": op.account} if op.account else {}),
        **({"twin": str(op.twin_id)} if op.twin_id else {}),
    )
    ending = f"{amendment.person.name} changed {', '.join(names)}."
    guard.end(change, op, approval, Approval.Status.VOID, ending)
    TargetReading.objects.filter(operation=op).delete()
    op.target_version, op.line = "", ""
    planning.advance(change, op)


def _bind(change: Change, op: Operation, arguments: Arguments) -> None:
    """As at submission. Tiers, budgets and the target's turn are then the guards' to check."""
    account = _account(op, arguments)
    if op.is_step and account != op.account:
        detail = "A workflow's step cannot be moved to another account."
        raise Refusal(INVALID_ARGUMENTS, detail, field="arguments")
    if account != op.account:
        # Its address may be the account's own, which a worker then resolves.
        op.account, op.destination = account, ""
    account_choice.require_usable(change, op)
    rendering.bind(op, arguments)
    op.twin_hash = _twin_hash(op, arguments)
    op.amended_fingerprint = fingerprints.fingerprint(
        op.tenant_id, op.contract, arguments, op.on_behalf_of, environment=op.environment
    )
    try:
        op.twin_id = twins.twin_of(change, op, arguments)
    except twins.HasATwin as twin:
        detail = f"With this change, the call would be a duplicate of operation {twin.twin_id}."
        raise Refusal(DUPLICATE_INTENT, detail, operation_id=str(twin.twin_id)) from None


def _account(op: Operation, arguments: Arguments) -> str:
    return account_choice.named_by(op, payloads.scope_of(op, payloads.Payload(arguments)))


def _twin_hash(op: Operation, arguments: Arguments) -> str:
    account = _account(op, arguments)
    return fingerprints.twin_hash(op.tenant_id, op.contract, arguments, op.environment, account)


def _differing(before: Arguments, after: Arguments) -> list[str]:
    return [name for name in before | after if not _same(before.get(name), after.get(name))]


def _same(one: Any, other: Any) -> bool:
    return exact_json.canonical(one) == exact_json.canonical(other)
