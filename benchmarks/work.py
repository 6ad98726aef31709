"""The unit of work that every system is given: one POST to the provider."""

from dataclasses import dataclass, field
from enum import StrEnum
from uuid import uuid4

SLOW_SECONDS = 0.2
CALL_TIMEOUT_SECONDS = 4
# The provider answers their tokens with a 401, and with a 429.
REFUSED_ACCOUNT, THROTTLED_ACCOUNT = "refused-account", "throttled-account"


class Route(StrEnum):
    """How the provider treats a call."""

    INSTANT = "instant"
    SLOW = "slow"
    LOST = "lost"  # The first call takes effect, and its connection is dropped.
    HELD = "held"  # The first call takes effect, and is never answered.
    SILENT = "silent"  # No call takes effect, or is answered.
    REFUSED = "refused"  # Nothing listens.


class Protection(StrEnum):
    """What the provider offers against a doubled effect."""

    KEY = "key"
    LOOKUP = "lookup"
    NONE = "none"
    FULL = "full"  # A key and a lookup, with every other safeguard that Oncely has.
    ACCOUNT = "account"  # A key, and a token for each customer.


class Retries(StrEnum):
    TUNED = "tuned"  # The set-up that is fastest.
    DEFAULT = "default"
    ON = "on"
    OFF = "off"


class Verdict(StrEnum):
    """A system's last word on an operation."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Job:
    route: Route
    protection: Protection = Protection.KEY
    retries: Retries = Retries.TUNED
    account: str = ""
    reference: str = field(default_factory=lambda: uuid4().hex)


class BenchmarkFailure(Exception):
    """The measurement cannot be taken, or would not be true."""
