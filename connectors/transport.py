"""What a transport implements. Register an instance under the entry point `oncely.transports`.

A transport renders a request and makes one exchange. Outcome rules, paging, scrubbing and size
limits on what is stored are shared, and none of its business.
"""

import json
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from connectors.scrubbing import MAX_STORED_CHARACTERS
from contracts.answers import Cause
from contracts.format import Contract
from contracts.format.base import Location, Section, walk
from contracts.format.call import Idempotency
from contracts.format.environment import FilePath
from contracts.format.reach import NotConfigured, Reach
from contracts.responses import Response
from contracts.templates import Scope, TemplateFailure, render
from foundation import exact_json

ConnectionT = TypeVar("ConnectionT", bound=Section)
RequestT = TypeVar("RequestT", bound=Section)

# A rendered request: JSON, without credentials. It is stored, approved, and sent as it is.
Request = dict[str, Any]

MAX_ANSWER_BYTES = 16 * 1024 * 1024
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class NothingWritten(Exception):
    """It is certain that the provider got nothing that it could act on, so a retry is safe."""

    def __init__(self, detail: str, cause: Cause = Cause.UNREACHABLE) -> None:
        super().__init__(detail)
        self.cause = cause


class NoToken(NothingWritten):
    """The access token that the call needs could not be had just now."""

    def __init__(self, detail: str, cause: Cause = Cause.UNREACHABLE) -> None:
        super().__init__(f"No OAuth2 token: {detail}", cause)


class NoAnswer(Exception):
    """The request may have arrived. Any exception but NothingWritten means the same."""

    def __init__(self, detail: str, cause: Cause = Cause.CONNECTION_LOST) -> None:
        super().__init__(detail)
        self.cause = cause


class StillRunning(NoAnswer):
    """The deadline has passed, and the call cannot be stopped. `ending` will hold its result."""

    def __init__(self, ending: Future[Response | BaseException]) -> None:
        super().__init__("It was still running at its deadline.", Cause.TIMEOUT)
        self.ending = ending


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """One request and its terms. Times are `time.monotonic()`."""

    request: Request
    send_by: float
    deadline: float
    # True for reads and keyed calls. Otherwise a stale connection would cause doubt.
    may_reuse_connection: bool = False
    # These three are empty on reads. The key is already in the request, if it belongs there.
    operation_id: str = ""
    provider_key: str = ""
    traceparent: str = ""
    # The tenant and account. Nothing that is kept between exchanges may pass to another owner.
    owner: str = ""
    # The tool's name, on reads.
    tool: str = ""
    # True for a lookup, a status read, a precondition, and a call whose effect is `read`.
    only_reads: bool = False

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    def require_in_time(self) -> None:
        """Call after connecting, right before the first byte that could have an effect."""
        if time.monotonic() > self.send_by:
            raise NothingWritten("The time to send had passed.", Cause.NOT_SENT)


class Transport(ABC, Generic[ConnectionT, RequestT]):
    """One instance serves every tool and thread."""

    # The section named after the transport. Use Setting and Secret for `${NAME}` values.
    connection_model: type[ConnectionT]
    # The keys that it adds to `call`, `lookup`, `status` and `precondition`.
    request_model: type[RequestT]
    # The mapping in a rendered request that takes `idempotency.field` and a lookup's `next`.
    payload: str = "arguments"
    # Whether a process start or a handshake of many turns comes before the first byte that counts.
    connects_slowly: bool = False
    # Whether it passes on a number with more digits than a float's. If not, such a call is refused.
    keeps_digits: bool = False
    # The most of one answer that is stored whole.
    stored_characters: int = MAX_STORED_CHARACTERS
    # The keys of its section whose values may have several lines, as a private key has.
    multiline: tuple[str, ...] = ("env", "secrets")

    @abstractmethod
    def destination(self, connection: ConnectionT) -> str:
        """Where requests go. It is approved and pinned, less the secrets in an `Address`."""

    @abstractmethod
    def exchange(self, connection: ConnectionT, exchange: Exchange) -> Response:
        """Sends once, with no retry or redirect, and returns or raises by the deadline."""

    def render(self, section: RequestT, scope: Scope) -> Request:
        """The same scope must give the same request. May raise TemplateFailure."""
        keys = {name: getattr(section, name) for name in self.request_model.model_fields}
        request: Request = render(keys, scope)
        if not self.keeps_digits and json.dumps(request) != exact_json.dumps(request):
            raise TemplateFailure("a number has more digits than this transport can send")
        return request

    def require_faithful(self, contract: Contract, section: RequestT, scope: Scope) -> None:
        """Raises TemplateFailure if what was asked would vanish or change on the way."""
        return

    def check(self, contract: Contract) -> Iterator[tuple[Location, str]]:
        """What this transport cannot honour in an otherwise valid contract."""
        if contract.idempotency and contract.idempotency.header:
            yield ("idempotency", "header"), f"{contract.transport} has no headers; use `field`"
        if contract.precondition and contract.precondition.if_match:
            yield ("precondition", "if_match"), f"{contract.transport} cannot send If-Match"

    def with_key(self, request: Request, idempotency: Idempotency, key: str) -> Request:
        payload = with_field(request.get(self.payload), idempotency.field or "", key)
        return {**request, self.payload: payload}

    def with_version(self, request: Request, version: str) -> Request:
        """The request, made conditional on the target's version. Needed for `if_match`."""
        raise NotImplementedError

    def with_page(self, connection: ConnectionT, request: Request, page: Any) -> Request:
        """The first page's request with a lookup's rendered `next` added."""
        return merged(request, {self.payload: page})

    def require_credentials(self, connection: ConnectionT) -> None:
        """Raises NotConfigured, naming the value that is missing or unfit."""
        for setting in connection.settings:
            value = setting.resolve()
            if value and isinstance(setting, FilePath) and not os.access(value, os.R_OK):
                raise NotConfigured(f"The file {setting} is missing, or may not be read.")
            if control := _CONTROL.findall(value):
                key = next(at[0] for at, each in walk(connection) if each is setting)
                is_written = set(control) <= set(setting)
                if "\0" in control or not (key in self.multiline or is_written):
                    raise NotConfigured(f"{setting} holds a line break or a control character.")

    def require_reach(self, connection: ConnectionT, reach: Reach) -> None:
        """Raises NotConfigured if it takes from this host what the tenant was not given.

        Settings see to variables and files. This is for code, and for the host's own identity.
        """
        return

    def session_of(self, connection: ConnectionT) -> str:
        """Names what keeps state between calls, if anything. One worker then takes them all."""
        return ""

    def borrows_an_account(self, connection: ConnectionT) -> bool:
        """Whether this host's own credentials, and not the section, choose whose data it is."""
        return False

    def secrets(self, connection: ConnectionT) -> list[str]:
        """Texts to scrub from whatever the provider answers."""
        return [text for setting in connection.settings for text in setting.secrets()]


def merged(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in which `second` wins, and mappings that both have are merged, however deep."""
    both = {**first, **second}
    for name, value in second.items():
        if isinstance(value, dict) and isinstance(first.get(name), dict):
            both[name] = merged(first[name], value)
    return both


def with_field(mapping: dict[str, Any] | None, dotted_name: str, value: Any) -> dict[str, Any]:
    """A copy with `a.b` set."""
    name, _, rest = dotted_name.partition(".")
    mapping = mapping or {}
    return {**mapping, name: with_field(mapping.get(name), rest, value) if rest else value}
