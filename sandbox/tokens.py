"""The provider with many customers. A token reaches only its customer's objects and keys."""

import secrets
from collections import defaultdict
from dataclasses import replace
from typing import Any

from sandbox.faults import Fault, Rule
from sandbox.ledger import Entry, Ledger
from sandbox.messages import Reply, Request
from sandbox.provider import API_KEY, Call, Provider

_CUSTOMER = "sandbox-customer"


def customer_of(call: Call) -> str:
    """Whose token it came with, even if that was revoked. Empty for any other token."""
    return call.request.headers.get(_CUSTOMER, "")


class SharedProvider(Provider):
    """`ledger` has everyone's entries, and `ledgers` each customer's."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.ledgers: dict[str, Ledger] = defaultdict(Ledger)
        self.customers_by_token: dict[str, str] = {}
        self._revoked: set[str] = set()

    def issue(self, customer: str) -> str:
        token = f"tok_{secrets.token_hex(12)}"
        self.customers_by_token[token] = customer
        return token

    def revoke(self, token: str) -> None:
        self._revoked.add(token)

    def handle(self, request: Request) -> Reply:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        customer = self.customers_by_token.get(token, "")
        headers = {**request.headers, _CUSTOMER: customer}
        if customer and token not in self._revoked:
            headers["authorization"] = f"Bearer {API_KEY}"
        if request.key:
            headers["idempotency-key"] = f"{customer}/{request.key}"
        return super().handle(replace(request, headers=headers))

    def _read(self, request: Request, rule: Rule) -> Reply:
        everyones = self.payments
        self.payments = replace(everyones, ledger=self.ledgers[request.headers[_CUSTOMER]])
        try:
            return super()._read(request, rule)
        finally:
            self.payments = everyones

    def _carry_out(self, request: Request, rule: Rule) -> Entry:
        entry = super()._carry_out(request, rule)
        if rule.fault is not Fault.LIE:
            self.ledgers[request.headers[_CUSTOMER]].record(entry)
        return entry
