"""One operation's dealings with its provider."""

import re
import time
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Protocol, cast

from connectors.scrubbing import Scrubber, texts_of
from connectors.transport import Exchange, NoAnswer, NothingWritten, Request, Transport
from contracts.answers import Cause, Outcome
from contracts.classification import classify, reason
from contracts.encoding.null_in_text import require_none_in_text
from contracts.format import Contract, transports
from contracts.format.credentials import hints_at_a_secret, slow_digest, spellings
from contracts.format.environment import Address, NotConfigured, Setting, texts_to_hide
from contracts.format.sources import Kind
from contracts.responses import Response
from contracts.templates import Scope, TemplateFailure


class Unreadable(Exception):
    """A read that establishes nothing."""


class ReadLimiter(Protocol):
    """Keeps a call's reads within its tool's limits."""

    # Time spent waiting for room does not count against a read's deadline.
    seconds_waited: float

    def wait_for_room(self, deadline: float) -> None:
        """Raises Unreadable if there will be none."""

    def slow_down(self, retry_after: float | None) -> bool:
        """The provider throttled a read. True if that read is to be made again, after a wait."""


def transport_of(contract: Contract) -> Transport[Any, Any]:
    return cast("Transport[Any, Any]", transports.find(contract.transport))


def destination(contract: Contract) -> str:
    """Where requests go, in a form that may be stored and shown."""
    return _concealed(contract, transport_of(contract).destination(contract.connection))


def leads_to(contract: Contract, pinned: str) -> bool:
    """0.1.0 pinned a URL whole, with any secret in it."""
    whole = transport_of(contract).destination(contract.connection)
    return pinned == whole or pinned == _concealed(contract, whole)


def _concealed(contract: Contract, whole: str) -> str:
    """What came from an account or a file is shown as it is written, and pinned by a digest."""
    settings, account = contract.connection.settings, contract.source.account
    address = next((each for each in settings if isinstance(each, Address) and each), None)
    if address and address.reads(Kind.ACCOUNT, Kind.FILE):
        shown, whole = str(address), address.without_tokens(whole)
    else:
        shown = usual = address.conceal(whole) if address else whole
        for setting in (each for each in settings if type(each) is Setting):
            for reference, value in zip(setting.references, setting.values(), strict=True):
                if value and reference.kind is not Kind.VARIABLE:
                    alone = rf"(?<![\w$]){re.escape(value)}(?!\w)"
                    shown = re.sub(alone, str(reference).replace("\\", "/"), shown, flags=re.I)
        if shown == usual:
            return shown
    return f"{shown} #{account.digest(whole)[:12] if account else slow_digest(whole)}"


def require_credentials(contract: Contract) -> None:
    """Raises NotConfigured."""
    transport = transport_of(contract)
    transport.require_reach(contract.connection, contract.source.reach)
    transport.require_credentials(contract.connection)


def secrets_of(contract: Contract) -> list[str]:
    """Texts to scrub: what its connection holds, and all that its account holds or has held."""
    secrets = transport_of(contract).secrets(contract.connection)
    if contract.webhook and contract.webhook.secret.reads(Kind.FILE):
        secrets += contract.webhook.secret.secrets()
    if account := contract.source.account:
        secrets += _held_by(tuple(account.values.items()), tuple(account.others))
    return secrets


@lru_cache(maxsize=16_384)
def _held_by(values: tuple[tuple[str, str], ...], others: tuple[str, ...]) -> list[str]:
    named = (*values, *(("", value) for value in others))
    texts = (texts_to_hide(value, is_secret=hints_at_a_secret(name)) for name, value in named)
    return [spelling for each in texts for text in each for spelling in spellings(text)]


def faithful_request(contract: Contract, section: Any, scope: Scope) -> Request:
    """Raises TemplateFailure if an argument would vanish or change on the way."""
    transport = transport_of(contract)
    request = transport.render(section, scope)
    transport.require_faithful(contract, section, scope)
    require_none_in_text(partial(transport.render, section), scope, contract.shape)
    return request


@dataclass(frozen=True)
class Call:
    contract: Contract
    scope: Scope
    request: Request
    destination: str
    provider_key: str
    traceparent: str = ""
    target_version: str = ""
    limiter: ReadLimiter | None = None

    @property
    def transport(self) -> Transport[Any, Any]:
        return transport_of(self.contract)

    def require_pinned_destination(self) -> None:
        if not leads_to(self.contract, self.destination):
            raise NothingWritten(
                f"The destination is now {destination(self.contract)}, but this operation is "
                "bound to another.",
                Cause.NOT_SENT,
            )

    def render(self, section: Any, **more: Any) -> Request:
        """The request of a read. One whose filter would vanish asks another question, and fails."""
        scope = {**self.scope, **more}
        return faithful_request(self.contract, section, scope)

    def deadline_of(self, section: Any) -> float:
        return time.monotonic() + self.contract.timeout_of(section).total_seconds()

    def read(self, request: Request, deadline: float) -> Response:
        self.require_pinned_destination()
        require_credentials(self.contract)
        while True:
            until = deadline
            if self.limiter:
                self.limiter.wait_for_room(deadline + self.limiter.seconds_waited)
                until += self.limiter.seconds_waited
            if time.monotonic() >= until:
                raise Unreadable("The time for reading ran out.")
            exchange = Exchange(
                request=request,
                send_by=until,
                deadline=until,
                may_reuse_connection=True,
                owner=self.contract.source.owner,
                tool=self.contract.name,
                only_reads=True,
            )
            response = self.transport.exchange(self.contract.connection, exchange)
            if not self._is_to_be_repeated(response):
                return response

    def _is_to_be_repeated(self, response: Response) -> bool:
        if not self.limiter or response.outcome is Outcome.SUCCEEDED:
            return False
        # The call's rules know how this provider says "slow down", which may not be a 429.
        answer = classify(self.contract, response, self.scope, time.time())
        is_throttled = Cause.RATE_LIMITED in (response.cause, answer.cause) or answer.retry_after
        return bool(is_throttled) and self.limiter.slow_down(answer.retry_after)

    def scrubber(self) -> Scrubber:
        return Scrubber(secrets_of(self.contract), self.private, self.transport.stored_characters)

    @property
    def private(self) -> list[str]:
        return texts_of(self.scope.get("args"), self.contract.sensitive)

    def quoting(self, response: Response, detail: str) -> str:
        """Words that quote an answer, without that answer's sensitive fields."""
        shown = texts_of(response.body, self.contract.sensitive_in_answers)
        return Scrubber(secrets_of(self.contract), [*self.private, *shown]).detail(detail)

    def require_answer(self, response: Response) -> None:
        if response.outcome is not Outcome.SUCCEEDED or not response.is_whole:
            raise Unreadable(self.quoting(response, f"The provider answered {reason(response)}"))
        if response.headers.get("age", "0") != "0":
            raise Unreadable("The answer came from a cache, and may be stale.")


def explain(error: Exception) -> str:
    if isinstance(error, NothingWritten | NoAnswer | NotConfigured | Unreadable):
        return str(error) or type(error).__name__
    if isinstance(error, TemplateFailure):
        return f"The contract cannot read the answer: {error}."
    return f"{type(error).__name__}: {error}"
