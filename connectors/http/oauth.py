"""OAuth2 client credentials. Tokens live in this process's memory only."""

import re
import threading
import time
from base64 import b64encode
from dataclasses import dataclass, field, replace
from urllib.parse import quote_plus

from connectors.http.format import HttpConnection, OAuth2
from connectors.http.network import Message, round_trip, route_of
from connectors.http.replies import as_response
from connectors.http.urls import parse_url
from connectors.transport import Exchange, NoAnswer, NothingWritten
from contracts.answers import Cause, Outcome
from contracts.classification import as_number, reason
from contracts.encoding.styles import encode
from contracts.format.environment import NotConfigured
from contracts.responses import Response

ASSUMED_LIFE_SECONDS = 300
_USABLE_SHARE_OF_LIFE = 0.9


@dataclass
class Token:
    # The latest is last. Answers that are still to come may quote the others.
    values: tuple[str, ...] = ()
    usable_until: float = 0.0
    refused_in_a_row: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def bearer(self, connection: HttpConnection, terms: Exchange) -> str:
        """One thread fetches while the others wait. Any failure leaves the call itself unsent."""
        if not self.lock.acquire(timeout=terms.seconds_left()):
            raise NothingWritten("No OAuth2 token came within the timeout.")
        try:
            if time.monotonic() >= self.usable_until:
                value, life = _fetch(connection, terms)
                self.values = (*self.values[-3:], value)
                self.usable_until = time.monotonic() + life * _USABLE_SHARE_OF_LIFE
            return self.values[-1]
        except (NoAnswer, NotConfigured) as error:
            raise NothingWritten(f"No OAuth2 token: {error}") from None
        finally:
            self.lock.release()

    def judge(self, value: str, response: Response) -> Response:
        """Another call or process may have replaced a token. Only two refused in a row is final."""
        if response.status != 401:
            self.refused_in_a_row = 0
            return response
        if value == self.values[-1] and self.usable_until:
            self.usable_until = 0
            self.refused_in_a_row += 1
            if self.refused_in_a_row > 1:
                return response
        return replace(response, outcome=Outcome.RETRY)


_tokens: dict[tuple[str, ...], Token] = {}


def basic_credentials(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode()).decode()


def token_of(grant: OAuth2) -> Token:
    settings = (grant.token_url, grant.client_id, grant.client_secret, grant.scopes, grant.audience)
    key = (grant.client_id.source.owner, *(each.resolve() if each else "" for each in settings))
    return _tokens.get(key) or _tokens.setdefault(key, Token())


def _fetch(connection: HttpConnection, terms: Exchange) -> tuple[str, float]:
    grant = connection.oauth2
    assert grant
    url = parse_url(grant.token_url.resolve())
    client_id, secret = grant.client_id.resolve(), grant.client_secret.resolve()
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    form = {
        "grant_type": "client_credentials",
        "scope": grant.scopes and grant.scopes.resolve(),
        "audience": grant.audience and grant.audience.resolve(),
    }
    if grant.credentials_in == "body":
        form |= {"client_id": client_id, "client_secret": secret}
    else:
        login = basic_credentials(quote_plus(client_id), quote_plus(secret))
        headers["Authorization"] = f"Basic {login}"
    message = Message("POST", url.path or "/", headers, encode(form, "form", {}).encode())
    terms = replace(terms, may_reuse_connection=False)
    response = as_response(round_trip(url, route_of(connection, url), message, terms))
    if response.outcome is not Outcome.SUCCEEDED:
        cause = Cause.UNAUTHORIZED if response.outcome is Outcome.FAILED else Cause.UNREACHABLE
        raise NothingWritten(f"No OAuth2 token: {reason(response)}", cause)
    answer = response.json if isinstance(response.json, dict) else {}
    value = answer.get("access_token")
    if not isinstance(value, str) or not re.fullmatch(r"[!-~]+", value):
        raise NothingWritten("No OAuth2 token: the answer holds no access_token.")
    return value, as_number(answer.get("expires_in")) or ASSUMED_LIFE_SECONDS
