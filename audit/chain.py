"""Keyed hash chains: each event's digest covers the event and the digest before it."""

import json
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from audit.models import Event
from foundation.rows import unsaved
from foundation.signing import signature

_encode = json.JSONEncoder(separators=(",", ":")).encode


def link(
    key: bytes,
    *,
    chain: UUID,
    seq: int,
    previous: str,
    tenant_id: int,
    at: datetime,
    kind: str,
    actor: str,
    data: dict[str, Any],
) -> Event:
    """The unsaved event that follows the digest `previous`, which is "" for the first."""
    event = unsaved(
        Event, chain=chain, seq=seq, tenant_id=tenant_id, at=at, kind=kind, actor=actor, data=data
    )
    event.digest = digest_of(key, event, previous)
    return event


def digest_of(key: bytes, event: Event, previous: str) -> str:
    content = [
        previous,
        str(event.chain),
        event.seq,
        event.tenant_id,
        event.at.astimezone(UTC).isoformat(),
        event.kind,
        event.actor,
        event.data,
    ]
    return signature(key, _encode(content).encode())
