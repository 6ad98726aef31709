"""The payments API when nothing goes wrong.

POST /v1/refunds {charge, amount}, /v1/charges {amount}, /v1/payouts {recipients}
GET  /v1/refunds?charge=&from=&to=&limit=&starting_after=, /v1/refunds/ID, and the other two alike
GET  /v1/accounts/ID; POST /v1/accounts/ID {limit}, which honours If-Match
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

from sandbox.ledger import Entry, Ledger
from sandbox.messages import Reply, Request

KINDS = {
    "refunds": "refund",
    "charges": "charge",
    "payouts": "payout",
    "account_changes": "account_change",
}
REQUIRED = {
    "refund": ("charge", "amount"),
    "charge": ("amount",),
    "payout": ("recipients",),
    "account_change": ("limit",),
}
LARGEST_PAGE = 100
NOT_FOUND = Reply.error(404, "not_found", "There is no such object.")


class Refused(Exception):
    def __init__(self, reply: Reply) -> None:
        self.reply = reply


@dataclass
class Payments:
    clock: Callable[[], float]
    # Called with each new or changed entry.
    announce: Callable[[Entry], None]
    # Seconds before a new object shows in lists.
    lag: float = 0
    page_size: int = 10
    ledger: Ledger = field(default_factory=Ledger)
    _numbers: "count[int]" = field(default_factory=lambda: count(1))

    def draft(self, request: Request) -> Entry:
        """The entry that a write asks for, not yet in the ledger."""
        fields = {name: value for name, value in request.fields.items() if name != "metadata"}
        match request.segments:
            case ["v1", "refunds" | "charges" | "payouts" as collection]:
                kind = KINDS[collection]
            case ["v1", "accounts", account]:
                kind = "account_change"
                fields["account"] = account
                self._require_version(account, request.headers.get("if-match"))
            case _:
                raise Refused(NOT_FOUND)
        fields |= {name: _checked(name, fields.get(name)) for name in REQUIRED[kind]}
        status = "succeeded"
        if kind == "payout":
            recipients = fields["recipients"]
            fields["unpaid"] = [name for name in recipients if name.startswith("closed")]
            fields["paid"] = [name for name in recipients if name not in fields["unpaid"]]
            if fields["unpaid"]:
                status = "partial" if fields["paid"] else "failed"
        identifier = f"{kind[:2]}_{next(self._numbers):06d}"
        return Entry(identifier, kind, request.tag, fields, status, self.clock())

    def commit(self, entry: Entry) -> None:
        self.ledger.record(entry)
        self.announce(entry)

    def change(self, entry: Entry, status: str) -> None:
        entry.status = status
        entry.sequence += 1
        self.announce(entry)

    def read(self, request: Request) -> Reply:
        match request.segments:
            case ["v1", "accounts", name]:
                account = self._account(name)
                return Reply.of(account, headers={"ETag": f'"{account["version"]}"'})
            case ["v1", collection] if collection in KINDS:
                return self._page(KINDS[collection], request)
            case ["v1", collection, identifier] if collection in KINDS:
                for entry in self.ledger.entries(identifier):
                    if entry.id == identifier:
                        return Reply.of(entry.document())
        return NOT_FOUND

    def _page(self, kind: str, request: Request) -> Reply:
        filters = [request.fields.get(name) for name in ("charge", "reverses", "account")]
        subject = next(filter(None, [request.tag, *filters]), None)
        try:
            start = int(request.fields.get("from", 0))
            end = min(float(request.fields.get("to", "inf")), self.clock() - self.lag)
            size = min(max(int(request.fields.get("limit", self.page_size)), 1), LARGEST_PAGE)
        except ValueError:
            return Reply.error(422, "invalid_field", "from, to and limit are whole numbers.")
        entries = self.ledger.after(request.fields.get("starting_after", ""), subject, kind)
        rest = list(islice((each for each in entries if start <= each.created <= end), size + 1))
        page = [entry.document() for entry in rest[:size]]
        return Reply.of({"data": page, "has_more": len(rest) > size})

    def _account(self, name: str) -> dict[str, Any]:
        changes = self.ledger.effects(name, kind="account_change")
        limit = changes[-1].fields["limit"] if changes else 0
        return {"id": name, "limit": limit, "version": len(changes) + 1, "status": "active"}

    def _require_version(self, account: str, wanted: str | None) -> None:
        if wanted is not None and wanted.strip('"') != str(self._account(account)["version"]):
            raise Refused(Reply.error(412, "version_changed", "The account has changed."))


def _checked(name: str, value: Any) -> Any:
    if name in ("amount", "limit") and str(value).isdecimal():
        return int(value)
    if name == "recipients" and isinstance(value, list):
        return [str(recipient) for recipient in value]
    if name == "charge" and value:
        return str(value)
    raise Refused(Reply.error(422, "invalid_field", f"{name} is missing or malformed."))
