"""What a transport needs of the place that keeps an account's OAuth tokens. No model is used."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol


class Unavailable(Exception):
    """The tokens cannot be read or stored just now."""


@dataclass(frozen=True, repr=False)
class Access:
    token: str
    seconds_left: float
    # The tokens that were issued with it or before it, for scrubbing.
    others: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Turn:
    """The right to make the account's one refresh, until `ends_at`."""

    given: str
    purpose: str
    refresh_token: str
    ends_at: datetime
    # An earlier refresh with this token got no answer, and may have spent it.
    is_in_doubt: bool


@dataclass(frozen=True, repr=False)
class Result:
    """What came of a turn."""

    refresh_token: str = ""
    access: Access | None = None
    is_in_doubt: bool = False


class TokenStore(Protocol):
    def begin(self, given: str, purpose: str, stale: str, needs: float) -> Access | Turn | None: ...

    def finish(self, turn: Turn, result: Result) -> None: ...

    def remember(self, token: str) -> None: ...
