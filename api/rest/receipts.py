"""The answer to a submission, which is filled in once the submission is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from django.http import HttpResponse

from api.rest.base import Wait, wait_for
from foundation import exact_json
from operations import batches, conversations
from operations.representation import represent, represent_all
from operations.requests import Conversation, checked_key
from operations.submission import Submitted
from tenants.models import Principal


@dataclass
class Company:
    """Left on requests that came together with one key. Whoever left it stores their receipts."""

    caller: Principal | None = None


class Receipt(HttpResponse):
    wait: Wait | None = None

    def __init__(
        self, asked: batches.Asked, wait_seconds: float, within: Conversation | None
    ) -> None:
        super().__init__(content_type="application/json")
        self.asked, self._wait_seconds, self.within = asked, wait_seconds, within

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
