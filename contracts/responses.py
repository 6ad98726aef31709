"""A provider's response as any transport hands it over, before the contract's rules read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from contracts.answers import Cause, Outcome

NO_JSON: Any = object()


@dataclass(frozen=True, kw_only=True)
class Response:
    # What the protocol alone makes of it. A contract's `outcomes` may say otherwise, and a read
    # counts only if this is SUCCEEDED.
    outcome: Outcome
    cause: Cause = Cause.ANSWERED
    # What a rule's `status` is compared with: an HTTP status, an SMTP reply code.
    status: int | None = None
    json: Any = NO_JSON
    text: str = ""
    # Names in lower case.
    headers: Mapping[str, str] = field(default_factory=dict)
    request_id: str = ""
    # The provider's reason in a few words, where the body does not give it.
    detail: str = ""
    # False if it was too large, and only its beginning was read.
    is_whole: bool = True
    # Only the connection's closing ended it, and a failure looks the same.
    has_no_length: bool = False
    # The outcome is someone's express word, which nothing in the body overrules.
    is_stated: bool = False
    # False where there is no answer for the contract's `outcomes` to read.
    takes_rules: bool = True
    # If it is unauthorized: only this call is, and the credentials themselves are good.
    is_forbidden: bool = False
    retry_after: float | None = None
    # For a partial outcome that the protocol itself reports: {"done": [...], "not_done": [...]}.
    parts: dict[str, Any] | None = None
    # Further fields of `response` in templates, such as `links` or `error`.
    extra: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def fields(self) -> dict[str, Any]:
        """`response`, as templates see it."""
        fields = {"status": self.status, "headers": AnyCaseKeys(self.headers), "text": self.text}
        if self.json is not NO_JSON:
            fields["json"] = self.json
        return {**fields, **self.extra}

    @property
    def body(self) -> Any:
        return (self.text or None) if self.json is NO_JSON else self.json


class AnyCaseKeys(dict[str, str]):
    """Headers, found however their names are capitalised."""

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(str(name).lower())

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(str(name).lower(), default)
