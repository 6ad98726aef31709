"""What a provider said, in terms that do not depend on the transport."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    ACCEPTED = "accepted"
    FAILED = "failed"
    RETRY = "retry"
    UNKNOWN = "unknown"
    PARTIAL = "partial"


class Cause(StrEnum):
    """Why an attempt has its outcome."""

    ANSWERED = "answered"
    NOT_SENT = "not_sent"
    UNREACHABLE = "unreachable"
    UNAUTHORIZED = "unauthorized"
    RATE_LIMITED = "rate_limited"
    REJECTED = "rejected"
    IN_PROGRESS = "in_progress"
    CONNECTION_LOST = "connection_lost"
    TIMEOUT = "timeout"
    SERVER_ERROR = "server_error"
    TOOL_ERROR = "tool_error"
    UNREADABLE = "unreadable"
    MULTI_STATUS = "multi_status"


@dataclass(frozen=True, kw_only=True)
class Observation:
    """One provider object, as an answer, a lookup or an event showed it."""

    outcome: Outcome
    object_id: str = ""
    body: Any = None
    # The provider's own sequence number or time, where the contract names one.
    order: float | None = None
    # What `order` was read from. Only two from one clock can be compared.
    clock: str = ""
    # For a partial outcome: {"done": [...], "not_done": [...]}.
    parts: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Answer(Observation):
    """The classified result of one attempt."""

    cause: Cause
    # It did nothing, since its credentials were refused or no access token was to be had.
    lacks_credentials: bool = False
    detail: str = ""
    status: int | None = None
    request_id: str = ""
    retry_after: float | None = None
    # False when the answer shows an object that the contract's lookup would not match.
    findable: bool | None = None
    # The id may be that of a job, and the object that the job makes may have another.
    may_be_a_job: bool = False
    # The call is known to be still running past its deadline. This is how it ends.
    late: "Future[Answer] | None" = None


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The result of a lookup or a status read. Only a complete one can show absence."""

    observations: tuple[Observation, ...] = ()
    complete: bool = False
    detail: str = ""
    # The answer showed what looks like the operation's effect, and `match` passed it by.
    near_miss: bool = False
    # A runner's lookup that never asked for the tag, whatever its contract's `match` says.
    by_values: bool = False
    # A status read that did not show the object. Another account would answer the same.
    by_its_absence: bool = False
    longest_page: int = 0
    # The ids of all that was listed, where they are whole numbers.
    numbers: frozenset[int] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The target as a `precondition` read it. `holds` is None when it could not be read."""

    holds: bool | None
    version: str = ""
    shown: Any = None
    detail: str = ""
    # The credentials were refused.
    is_refused: bool = False


@dataclass(frozen=True, kw_only=True)
class ProviderEvent:
    """A webhook whose signature was good. `observation` is None if no rule matched it."""

    event_id: str
    # The operation id that the object is tagged with, if the event carries it.
    tag: str = ""
    observation: Observation | None = None
    # Those for whom alone it speaks. Empty if neither its secret nor its address is an account's.
    accounts: Sequence[str] = ()
