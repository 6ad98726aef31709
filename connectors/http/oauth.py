"""OAuth2 access tokens, as this process holds them."""

import threading
import time
from collections import defaultdict, deque
from dataclasses import replace
from functools import partial

from connectors.http import token_endpoint
from connectors.http.format import HttpConnection, OAuth2
from connectors.http.refreshing import Refresher
from connectors.transport import Exchange, NoAnswer, NothingWritten, NoToken
from contracts.answers import Cause, Outcome
from contracts.classification import reason
from contracts.format.environment import NotConfigured
from contracts.responses import Response
from tenants.token_store import Access, Unavailable

# By owner, the latest tokens. Answers may quote them after they, or the client's secret, changed.
_seen: defaultdict[str, deque[str]] = defaultdict(partial(deque, maxlen=40))


class Token:
    def __init__(self, owner: str) -> None:
        self._owner, self._value = owner, ""
        self._usable_until = 0.0
        self._refused_in_a_row = 0
        self._lock = threading.Lock()
        self._refresher = Refresher(self._hide)

    @property
    def secrets(self) -> list[str]:
        return [self._value, *_seen[self._owner].copy()]

    def bearer(self, connection: HttpConnection, terms: Exchange) -> str:
        """One thread fetches while the others wait. Any failure leaves the call itself unsent."""
        if not self._lock.acquire(timeout=terms.seconds_left()):
            raise NoToken("none came within the timeout.")
        try:
            if time.monotonic() >= self._usable_until:
                if connection.oauth2 and connection.oauth2.refresh_token:
                    access = self._refresher.access(connection, terms, stale=self._value)
                else:
                    access = _as_the_client(connection, terms)
                self._hide(*access.others, access.token)
                self._value = access.token
                self._usable_until = time.monotonic() + access.seconds_left
            return self._value
        finally:
            self._lock.release()

    def judge(self, value: str, response: Response) -> Response:
        """Another call or process may have replaced a token. Only two refused in a row is final."""
        if response.status != 401:
            self._refused_in_a_row = 0
            return response
        if value == self._value and self._usable_until:
            self._usable_until = 0
            self._refused_in_a_row += 1
            if self._refused_in_a_row > 1:
                return response
        return replace(response, outcome=Outcome.RETRY)

    def _hide(self, *tokens: str | None) -> None:
        seen = _seen[self._owner]
        for token in filter(None, tokens):
            if token not in seen.copy():
                seen.append(token)


_tokens: dict[tuple[str, ...], Token] = {}


def token_of(connection: HttpConnection, grant: OAuth2) -> Token:
    owner = grant.client_id.source.owner
    # A token may be bound to the certificate that it was fetched with.
    client = (grant.token_url, grant.client_id, grant.client_secret, connection.cert_file)
    settings = (*client, grant.scopes, grant.audience, grant.refresh_token)
    key = (owner, *(setting.resolve() if setting else "" for setting in settings))
    return _tokens.get(key) or _tokens.setdefault(key, Token(owner))


def _as_the_client(connection: HttpConnection, terms: Exchange) -> Access:
    try:
        response = token_endpoint.ask(connection, terms, grant_type="client_credentials")
    except (NoAnswer, NotConfigured) as error:
        raise NoToken(str(error)) from None
    except NothingWritten as error:
        raise NoToken(str(error), error.cause) from None
    if response.outcome is not Outcome.SUCCEEDED:
        cause = Cause.UNAUTHORIZED if response.outcome is Outcome.FAILED else Cause.UNREACHABLE
        raise NoToken(reason(response), cause)
    if not (access := token_endpoint.access_in(response)):
        raise NoToken("the answer holds no access_token.")
    if account := connection.base_url.source.account:
        try:
            account.tokens.remember(access.token)
        except Unavailable as error:
            raise NoToken(f"{error}.") from None
    return access
