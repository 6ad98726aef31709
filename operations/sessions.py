"""One worker at a time takes a stateful provider's calls, or each would see part of its state.

Nothing that safety needs rests on this. A worker that loses the lease just starts no more calls.
"""

import time
from hashlib import sha256

from django.conf import settings
from django.db.models import Q

from connectors.calls import transport_of
from contracts.versions import contract_of
from foundation import clock
from operations.models import SessionLease

_RENEWALS_PER_LEASE = 3


class Leases:
    def __init__(self, worker: str, tools: str) -> None:
        self._worker, self._tools = worker, tools
        # When each is to be renewed, as `time.monotonic()`.
        self._held: dict[str, float] = {}

    def allow(self, version_id: int) -> bool:
        """Whether this worker may take a tool's calls. Call it outside any transaction."""
        contract = contract_of(version_id)
        if not (session := transport_of(contract).session_of(contract.connection)):
            return True
        # A worker that is given only some tools cannot stand in for one that is given others.
        parts = (settings.ONCELY_ENVIRONMENT, contract.source.owner, self._tools, session)
        name = sha256(repr(parts).encode()).hexdigest()
        return name in self._held or self._take(name)

    def renew(self) -> None:
        for name in [name for name, at in self._held.items() if at <= time.monotonic()]:
            self._take(name)

    def release(self) -> None:
        if self._held:
            SessionLease.objects.filter(worker=self._worker).delete()
            self._held.clear()

    def _take(self, name: str) -> bool:
        began, now, lasts = time.monotonic(), clock.now(), settings.ONCELY_LEASE_MARGIN
        mine = {"worker": self._worker, "until": now + lasts}
        free = SessionLease.objects.filter(Q(worker=self._worker) | Q(until__lte=now), name=name)
        if free.update(**mine) or SessionLease.objects.get_or_create(name=name, defaults=mine)[1]:
            self._held[name] = began + lasts.total_seconds() / _RENEWALS_PER_LEASE
            return True
        self._held.pop(name, None)
        return False
