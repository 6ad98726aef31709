"""Signed provider events. Where the body is signed, it is checked before it is parsed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from connectors.calls import secrets_of
from connectors.errors import BAD_SIGNATURE, WEBHOOK_NOT_CONFIGURED
from connectors.scrubbing import Scrubber
from connectors.webhooks import signatures
from contracts.answers import ProviderEvent
from contracts.classification import identifier, observe, value_or_none
from contracts.format import Contract
from contracts.format.environment import NotConfigured
from contracts.format.webhook import Webhook
from contracts.responses import AnyCaseKeys
from contracts.templates import Scope, TemplateFailure, as_text
from foundation import exact_json
from foundation.errors import INVALID_REQUEST, NOT_FOUND, Refusal

MAX_OBJECTS = 1000


@dataclass(frozen=True)
class Heard:
    # One for each object that a rule matched.
    events: list[ProviderEvent]
    reply: Any


def read_webhook(contract: Contract, headers: Mapping[str, str], body: bytes) -> Heard:
    webhook = contract.webhook
    if webhook is None:
        raise Refusal(NOT_FOUND, f"{contract.name} takes no webhooks.")
    try:
        secrets = webhook.secret.resolve().split()
        assert webhook.signature
        keys = signatures.keys_of(webhook.signature, secrets)
        scope, items, _ = _verified(webhook, keys, _named(headers), body)
    except NotConfigured as error:
        raise Refusal(WEBHOOK_NOT_CONFIGURED, str(error)) from None

    scrubber, events = Scrubber([*secrets, *secrets_of(contract)]), []
    body_id = sha256(body).hexdigest()
    for item in items:
        with_item = {**scope, "item": item}
        if not value_or_none(webhook.when, with_item):
            continue
        object_id = identifier(webhook.object_id or contract.item_id, with_item)
        if observation := observe(contract, webhook, with_item, object_id):
            observation = scrubber.observation(observation)
            event_id = scrubber.identifier(identifier(webhook.event_id, with_item)) or body_id
            if len(items) > 1:
                event_id += f"#{sha256(as_text(observation.body).encode()).hexdigest()[:16]}"
            tag = scrubber.identifier(identifier(webhook.tag, with_item))
            events.append(ProviderEvent(event_id=event_id, tag=tag, observation=observation))
    return Heard(events, _reply(webhook, scope))


def signed_with(
    webhook: Webhook, secrets: list[str], headers: Mapping[str, str], body: bytes
) -> list[str]:
    """Those of many owners' secrets that signed the whole event. Raises Refusal if none did."""
    assert webhook.signature
    keys = {}
    for secret in secrets:
        # One owner's malformed secret is no reason to refuse another's events.
        with suppress(NotConfigured):
            [keys[secret]] = signatures.keys_of(webhook.signature, [secret])
    *_, fitting = _verified(webhook, list(keys.values()), _named(headers), body, by_one_key=True)
    return [secret for secret, key in keys.items() if key in fitting]


def _named(headers: Mapping[str, str]) -> AnyCaseKeys:
    own = {name.lower(): value for name, value in headers.items()}
    # Svix sends the headers of Standard Webhooks under its own name.
    standard = {f"webhook-{name[5:]}": own[name] for name in own if name.startswith("svix-")}
    return AnyCaseKeys(standard | own)


def _verified(
    webhook: Webhook,
    keys: list[bytes],
    headers: AnyCaseKeys,
    body: bytes,
    *,
    by_one_key: bool = False,
) -> tuple[Scope, list[Any], set[bytes]]:
    """What expressions see, the event's objects, and the keys that may have signed it."""
    signature = webhook.signature
    assert signature
    scope: dict[str, Any] = {"headers": headers, "body": body.decode(errors="surrogateescape")}

    def verify(**more: Any) -> None:
        nonlocal keys
        fitting = signatures.verify(signature, keys, scope | more, webhook.tolerance)
        keys = fitting if by_one_key else keys

    by_item, by_event = signature.mentions("item"), signature.mentions("event")
    if not (by_item or by_event):
        verify()
    try:
        scope["event"] = exact_json.loads(body.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        raise Refusal(INVALID_REQUEST, "The webhook's body is not JSON.") from None
    items = _objects(webhook, scope)
    if by_item:
        if not items:
            raise Refusal(BAD_SIGNATURE, "The event holds no signed object.")
        for item in items:
            verify(item=item)
    elif by_event:
        verify()
    return scope, items, set(keys)


def _objects(webhook: Webhook, scope: Scope) -> list[Any]:
    found = value_or_none(webhook.object, scope)
    items = [item for item in (found if isinstance(found, list) else [found]) if item is not None]
    if len(items) > MAX_OBJECTS:
        raise Refusal(INVALID_REQUEST, f"An event may hold {MAX_OBJECTS:,} objects at most.")
    return items


def _reply(webhook: Webhook, scope: Scope) -> Any:
    with suppress(TemplateFailure):
        if webhook.reply and (reply := webhook.reply.render(scope)) is not None:
            return reply
    return {"received": True}
