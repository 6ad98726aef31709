"""Providers' events. They may come twice, out of order, or before the call's own answer."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings

from contracts.answers import Observation, Outcome, ProviderEvent
from contracts.models import Tool
from contracts.versions import contract_of
from foundation import clock, exact_json
from foundation.errors import NOT_FOUND, Refusal
from foundation.rows import select
from operations.evidence import follow, learn, request_check, store_evidence
from operations.knowledge import CONFLICTING_EVIDENCE, Knowledge, Source, after_observations
from operations.losses.unrecorded import presume_sent
from operations.models import Effect, Operation
from operations.payloads import call_of
from operations.states import CLOSED, UNEXPECTED_OBJECT, EffectStatus, State
from operations.transitions import Trigger
from operations.writer import Change, changing
from reconciliation.models import Delivery
from reconciliation.webhook_accounts import read_event
from tenants import vault

ACTOR = "system:webhook"
KEPT_FOR = timedelta(days=7)
_AT_ONCE = 100


def receive(
    tenant: str, tool_name: str, headers: Mapping[str, str], body: bytes, account: str = ""
) -> Any:
    """Returns what to answer. By then the event is stored, and need not be sent again."""
    tool = None
    if "\0" not in tenant + tool_name + account:
        tool = Tool.objects.filter(tenant__name=tenant, name=tool_name).first()
    contract = contract_of(tool.current_id) if tool and tool.current_id else None
    if not (tool and contract and contract.webhook):
        raise Refusal(NOT_FOUND, "No tool takes webhooks at this address.")
    heard = read_event(tool.tenant_id, contract, account, headers, body)
    # A commit for each object: two events that locked several operations each could deadlock.
    for event in heard.events:
        with changing(ACTOR) as change:
            delivery, is_new = Delivery.objects.get_or_create(
                tool=tool,
                environment=settings.ONCELY_ENVIRONMENT,
                # No account can use up the id of another's event.
                event_id="\n".join((event.event_id, *event.accounts[:1])),
                defaults={"received_at": change.now},
            )
            if is_new:
                _deliver(change, delivery, event)
    return heard.reply


def match_waiting() -> None:
    """An event that names only an object waits here until an answer names that object too."""
    now = clock.now()
    due = "environment = %s AND due_at <= %s ORDER BY due_at LIMIT %s"
    for seen in select(Delivery, due, [settings.ONCELY_ENVIRONMENT, now, _AT_ONCE]):
        with changing(ACTOR) as change:
            unlocked = Delivery.objects.select_for_update(skip_locked=True)
            if delivery := unlocked.filter(pk=seen.pk, due_at__lte=now).first():
                _deliver(change, delivery, _unsealed(delivery))


def forget_old() -> None:
    """A repeat after this long is weighed again, which changes nothing."""
    Delivery.objects.filter(received_at__lt=clock.now() - KEPT_FOR).delete()


def _deliver(change: Change, delivery: Delivery, event: ProviderEvent) -> None:
    assert event.observation
    if ids := _operations_of(delivery, event):
        op = change.lock(ids[0])
        is_the_one = len(ids) == 1 or _follows_its_answer(op, event.observation)
        if is_the_one and not _may_be_another_accounts(op, event):
            _weigh(change, op, event.observation, event.event_id)
        else:
            request_check(change, op)
        delivery.sealed, delivery.due_at = "", None
    elif event.observation.object_id:
        waited = change.now - delivery.received_at
        delivery.sealed = delivery.sealed or _sealed(event)
        delivery.due_at = change.now + max(waited, settings.ONCELY_SWEEP_INTERVAL)
    delivery.save(update_fields=["sealed", "due_at"])


def _sealed(event: ProviderEvent) -> str:
    assert event.observation
    fields = {**vars(event.observation), "tag": event.tag, "accounts": event.accounts}
    return vault.seal(exact_json.dumps(fields).encode())


def _unsealed(delivery: Delivery) -> ProviderEvent:
    fields = exact_json.loads(vault.unseal(delivery.sealed))
    tag, accounts = fields.pop("tag", ""), fields.pop("accounts", ())
    observation = Observation(**{**fields, "outcome": Outcome(fields["outcome"])})
    event_id = delivery.event_id.rpartition("\n")[0] if accounts else delivery.event_id
    return ProviderEvent(event_id=event_id, tag=tag, observation=observation, accounts=accounts)


def _operations_of(delivery: Delivery, event: ProviderEvent) -> list[UUID]:
    """The latest that the event can be about, then the one before, if there is a doubt."""
    assert event.observation
    tag, object_id = event.tag, event.observation.object_id
    ours = Operation.objects.filter(tool=delivery.tool_id, environment=delivery.environment)
    if event.accounts:
        ours = ours.filter(account__in=event.accounts)
    if tag and (tagged := list(ours.filter(tag=tag).values_list("id", flat=True)[:1])):
        return tagged
    with suppress(ValueError):
        if ours.filter(pk=UUID(tag)).exists():
            return [UUID(tag)]
    if not object_id:
        return []
    # Operations that change an existing object share its id.
    makers = Effect.objects.filter(object_id=object_id).values("operation_id")
    sent_by_then = ours.filter(pk__in=makers, first_attempt_at__lte=delivery.received_at)
    return list(sent_by_then.order_by("-first_attempt_at").values_list("id", flat=True)[:2])


def _may_be_another_accounts(op: Operation, event: ProviderEvent) -> bool:
    """Each account may count its objects from 1."""
    assert event.observation
    is_named = event.accounts or event.tag in (op.tag, str(op.id))
    return bool(op.account and not is_named and event.observation.object_id.isdecimal())


def _follows_its_answer(op: Operation, observation: Observation) -> bool:
    seen = op.known.objects.get(observation.object_id)
    return seen is not None and seen.lead_over(observation) < 0


def admit_it_was_sent(change: Change, op: Operation) -> None:
    """The provider shows an object with its tag, whatever is on record."""
    if op.state == State.CANCELLED_BEFORE_DISPATCH:
        # Someone was told that it was never sent, so no later evidence may close this quietly.
        change.know(op, Knowledge(acknowledged=True, conflict=UNEXPECTED_OBJECT))
        detail = f"It was reported as never sent ({op.reason})."
        change.move(op, State.MANUAL_REVIEW, UNEXPECTED_OBJECT, detail=detail)
    if not op.attempt_count and op.state not in CLOSED:
        presume_sent(change, op, "The provider has it, though no attempt is on record.")


def _weigh(change: Change, op: Operation, observation: Observation, event_id: str) -> None:
    admit_it_was_sent(change, op)
    if op.sealed or op.account:
        observation = call_of(op, change).scrubber().observation(observation)
    before = op.known
    known = after_observations(before, [observation], Source.WEBHOOK, attempts=op.attempt_count)
    contradicts = known.conflict == CONFLICTING_EVIDENCE != before.conflict
    if contradicts and op.state != State.RECONCILING and request_check(change, op):
        known = replace(before, disputed=True)
    news = learn(change, op, known)
    store_evidence(
        change,
        op,
        Source.WEBHOOK,
        observation.outcome,
        news=news,
        observation=observation,
        request_id=event_id,
    )
    if news:
        reason = "provider_failed" if known.effect == EffectStatus.NONE else "provider_confirmed"
        follow(change, op, Trigger(reason), news=True)
    elif op.state == State.SUCCEEDED and observation.outcome is Outcome.ACCEPTED:
        # Most often a late event. But a success can be taken back, as when a bank returns a refund.
        request_check(change, op)
