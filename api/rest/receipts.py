"""The answer to a submission, which is filled in once the submission is stored."""

from collections.abc import Sequence
from typing import Any, Self

from django.http import HttpRequest, HttpResponse

from api import reading
from api.rest.base import Wait, wait_for
from foundation import exact_json
from operations import batches, conversations
from operations.representation import represent, represent_all
from operations.requests import Conversation, NewOperation, checked_key, parse
from operations.submission import Submitted
from tenants.models import Principal


class Receipt(HttpResponse):
    wait: Wait | None = None

    def __init__(self, request: HttpRequest, caller: Principal) -> None:
        """Raises Refusal for a request that cannot be read."""
        super().__init__(content_type="application/json")
        key = reading.idempotency_key(request)
        body = parse(NewOperation, reading.json_body(request))
        self.asked = batches.Asked(caller, key, body, reading.traceparent(request))
        self.within = body.conversation
        self._wait_seconds = reading.preferred_wait(request.META.get("HTTP_PREFER", ""))

    def store_alone(self) -> Self:
        submitted = self._submit_within(self.within) if self.within else batches.submit(self.asked)
        self.fill(submitted, represent(submitted.operation))
        return self

    def _submit_within(self, conversation: Conversation) -> Submitted:
        asked, key = self.asked, checked_key(self.asked.key)
        taken = conversations.submit(
            asked.agent, key, asked.request, asked.traceparent, conversation
        )
        if taken.repeated:
            raise taken.as_refusal()
        return taken

    def fill(self, submitted: Submitted, view: dict[str, Any]) -> None:
        self.status_code, self.content = status_of(submitted), exact_json.compact(view)
        self["Location"] = f"/api/v1/operations/{submitted.operation.id}"
        if submitted.replayed:
            self["Idempotent-Replayed"] = "true"
        self.wait = wait_for(self.asked.agent, submitted.operation, self._wait_seconds)


def store_together(receipts: Sequence[Receipt]) -> None:
    """Those that cannot share the commit stay empty."""
    receipts = [receipt for receipt in receipts if not receipt.within]
    results = batches.store_together([receipt.asked for receipt in receipts])
    stored = {receipt: op for receipt, op in zip(receipts, results, strict=True) if op}
    views = represent_all(list(stored.values()))
    for (receipt, op), view in zip(stored.items(), views, strict=True):
        receipt.fill(Submitted(op, replayed=False), view)


def status_of(submitted: Submitted) -> int:
    return 200 if submitted.replayed else 202
