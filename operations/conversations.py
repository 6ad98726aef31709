"""Accepting a model's call, whose key is made up or missing.

Such a key counts only within one agent's conversation. There a repeat of an unsettled call, or of
the latest write, is not run again, whatever its key.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import uuid4

from django.db import transaction
from django.db.models import Q, QuerySet

from contracts.approval_policy import policy_of
from contracts.arguments import prepare
from contracts.format import Contract, EffectKind
from contracts.model_form import with_own_names
from contracts.versions import contract_of
from foundation import clock
from foundation.errors import Refusal
from foundation.locks import lock_name
from operations import account_choice, fingerprints, submission, twins
from operations.mcp_servers import served_as
from operations.models import ModelCall, Operation
from operations.requests import Conversation, Submission, checked_key
from operations.states import CLOSED, IN_DOUBT, WITHOUT_EFFECT, State
from operations.submission import CurrentTool, Submitted
from operations.writer import changing
from tenants.models import Principal

# A conversation that nobody names has no end, and would refuse tomorrow's run of a daily job.
UNNAMED_LASTS = timedelta(hours=12)


@dataclass(frozen=True)
class Taken(Submitted):
    """`repeated`: nothing was run for this call, and the operation is an earlier call's."""

    repeated: bool = False
    unanswered: ModelCall | None = None

    def as_refusal(self) -> Refusal:
        why = "is the same call, made earlier in this conversation, so this one was not run"
        return twins.HasATwin(self.operation, self.operation.id, why)


def submit(
    agent: Principal,
    key: Any,
    request: Submission,
    traceparent: str = "",
    within: Conversation | None = None,
) -> Taken:
    """`key` is None for a call that has none. Raises Refusal, as `submission.submit` does."""
    request = submission.as_pinned(agent, request)
    tool, _ = submission.callable_tool(agent, request.tool)
    contract = contract_of(tool.version_id)
    request = request.model_copy(update={"arguments": with_own_names(contract, request.arguments)})
    if key is None and contract.effect is EffectKind.READ:
        return Taken(submission.submit(agent, str(uuid4()), request, traceparent).operation, False)

    key = None if key is None else checked_key(key)
    call = _Call(agent, key, request, traceparent, within or Conversation(), tool, contract)
    if known := call.known():
        return call.replay(known)
    # Before the transaction, which on SQLite keeps every other writer waiting.
    arguments = prepare(contract, request.arguments)
    with transaction.atomic():
        lock_name(f"conversation:{call.conversation}")
        try:
            return call.replay(known) if (known := call.known()) else call.take(arguments)
        except Refusal as raised:
            # What it added to the audit chain is to be committed.
            refusal = raised
    raise refusal


def note_answer(taken: Taken, shown: Operation) -> None:
    """To be called with the operation as a model is told of it, after a call with no key."""
    may_try_again = shown.contract.repeats_are_meant and shown.state in IN_DOUBT
    if taken.unanswered and (shown.state in CLOSED or may_try_again):
        ModelCall.objects.filter(pk=taken.unanswered.pk).update(is_unanswered=False)


def under_key(
    agent: Principal, key: str, run_id: str, on_behalf_of: str, within: Conversation | None
) -> Q:
    """The operations that the agent's key stands for: in one turn of a conversation, or in any."""
    plain = fingerprints.key_hash(agent.tenant_id, key)
    calls = ModelCall.objects.filter(plain_key_hash=plain, agent=agent)
    if within:
        conversation = _conversation_hash(agent, run_id, agent.acts_for or on_behalf_of, within)
        calls = calls.filter(key_hash=_key_hash(agent, conversation, within, key))
    made = Q(pk__in=calls.filter(is_repeat=False).values("operation"))
    return made if calls.exists() else Q(key_hash=plain, requester=agent)


def _conversation_hash(
    agent: Principal, run_id: str, on_behalf_of: str, within: Conversation
) -> str:
    parts = (agent.name, on_behalf_of, run_id, within.thread)
    return fingerprints.keyed(agent.tenant_id, "conversation", *parts)


def _key_hash(agent: Principal, conversation: str, within: Conversation, key: str) -> str:
    return fingerprints.keyed(agent.tenant_id, "model's key", conversation, within.turn, key)


@dataclass
class _Call:
    agent: Principal
    key: str | None
    request: Submission
    traceparent: str
    within: Conversation
    tool: CurrentTool
    contract: Contract

    def __post_init__(self) -> None:
        agent, request, key = self.agent, self.request, self.key
        self.conversation = _conversation_hash(
            agent, request.run_id, request.on_behalf_of, self.within
        )
        self.key_hash = _key_hash(agent, self.conversation, self.within, key) if key else ""
        self.plain_key_hash = fingerprints.key_hash(agent.tenant_id, key) if key else ""

    def known(self) -> ModelCall | None:
        """The call that its key stands for. It is unsaved if the key came as a program's."""
        if not self.key:
            return None
        calls = ModelCall.objects.filter(key_hash=self.key_hash).select_related("operation")
        for call in calls.order_by("-id"):
            # A model chose its key and can choose another. It has no say in a call's id.
            if not self.within.turn or self._is(call.operation):
                return call
        op = Operation.objects.filter(key_hash=self.plain_key_hash, requester=self.agent).first()
        if not op:
            return None
        seen = ModelCall.objects.filter(plain_key_hash=op.key_hash, conversation=self.conversation)
        if seen.filter(operation=op).exclude(key_hash=self.key_hash).exists():
            return None
        origin = (op.run_id, op.on_behalf_of) == (self.request.run_id, self.request.on_behalf_of)
        return self._record(op) if self._is(op) or (origin and not self.within.turn) else None

    def replay(self, call: ModelCall) -> Taken:
        op = submission.replay(self.agent, self.tool, call.operation.key_hash, self.request)
        if not call.pk:
            call.save()
        return Taken(op, replayed=True, repeated=call.is_repeat)

    def take(self, arguments: dict[str, Any]) -> Taken:
        fingerprint = fingerprints.fingerprint(
            self.agent.tenant_id, self.contract, arguments, self.request.on_behalf_of
        )
        if earlier := self._repeats(fingerprint):
            with changing(self.agent.label) as change:
                op = change.lock(earlier.operation_id)
                account_choice.require_permitted(self.agent, op)
                submission.count_repeat(change, op, "twin_refused")
            if self.key:
                self._record(op, is_repeat=True).save()
            return Taken(op, False, True, earlier if earlier.is_unanswered else None)

        # Never random, so that the provider knows the repeat of a call that the database has lost.
        place = self.key_hash or self._writes().values_list("operation__key_hash").first()
        key = fingerprints.keyed(
            self.agent.tenant_id, "model's call", self.conversation, place, self._part(fingerprint)
        )
        submitted = submission.submit(self.agent, key, self.request, self.traceparent)
        (call := self._record(submitted.operation)).save()
        return Taken(submitted.operation, submitted.replayed, unanswered=None if self.key else call)

    def _part(self, fingerprint: str) -> str:
        """What tells it from other calls in its place. A model's own key needs nothing."""
        return "" if self.key and not self.within.turn else fingerprint

    def _repeats(self, fingerprint: str) -> ModelCall | None:
        # At /mcp/NAME a repeat is also how a model asks for a result, whatever the contract says.
        is_meant, served = self.contract.repeats_are_meant, served_as(self.contract)
        if self.contract.effect is EffectKind.READ or (is_meant and (self.key or not served)):
            return None
        writes = self._writes().select_related("operation")
        same = writes.filter(write_fingerprint=fingerprint).first()
        if not same and policy_of(self.contract).editable:
            amended = Operation.objects.filter(amended_fingerprint__gt="")
            same = writes.filter(
                operation__in=amended.filter(amended_fingerprint=fingerprint)
            ).first()
        is_pointless = served and served.idempotent and same and not same.operation.in_doubt
        if same and is_meant and not (same.is_unanswered or is_pointless):
            return None
        if same and (same.operation.state not in CLOSED or self._is_awaited(same)):
            return same
        latest = writes.exclude(operation__state__in=WITHOUT_EFFECT).first()
        if not latest or (op := latest.operation).state == State.COMPENSATED or self._is_over(op):
            return None
        return latest if latest == same or self._is(op) else None

    def _is_awaited(self, call: ModelCall) -> bool:
        """A model that has written again since the outcome is no longer asking for it."""
        if self.key or not call.is_unanswered or self._is_over(call.operation):
            return False
        newest = self._writes().values_list("operation__created_at", flat=True)[0]
        return newest <= call.operation.state_since

    def _is_over(self, op: Operation) -> bool:
        is_named = self.request.run_id or self.within.thread
        return not is_named and op.settled and op.state_since < clock.now() - UNNAMED_LASTS

    def _writes(self) -> QuerySet[ModelCall]:
        writes = ModelCall.objects.filter(conversation=self.conversation, write_fingerprint__gt="")
        return writes.order_by("-id")

    def _is(self, op: Operation) -> bool:
        return op.tool_id == self.tool.id and submission.is_repeat(op, self.request)

    def _record(self, op: Operation, *, is_repeat: bool = False) -> ModelCall:
        is_write = not is_repeat and op.contract.effect is not EffectKind.READ
        return ModelCall(
            conversation=self.conversation,
            key_hash=self.key_hash,
            plain_key_hash=self.plain_key_hash,
            agent=self.agent,
            operation=op,
            is_repeat=is_repeat,
            write_fingerprint=op.fingerprint if is_write else "",
            is_unanswered=not self.key,
        )
