"""One request to an OAuth2 token endpoint."""

import re
from base64 import b64encode
from dataclasses import replace
from typing import Any
from urllib.parse import quote_plus

from connectors.http.format import HttpConnection, OAuth2
from connectors.http.network import Message, round_trip, route_of
from connectors.http.replies import as_response
from connectors.http.urls import parse_url
from connectors.transport import Exchange
from contracts.classification import as_number
from contracts.encoding.styles import encode
from contracts.responses import Response
from tenants.token_store import Access

ASSUMED_LIFE_SECONDS = 300
_USABLE_SHARE_OF_LIFE = 0.9


def basic_credentials(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode()).decode()


def client_login(grant: OAuth2) -> str:
    secret = grant.client_secret.resolve() if grant.client_secret else ""
    return basic_credentials(quote_plus(grant.client_id.resolve()), quote_plus(secret))


def ask(connection: HttpConnection, terms: Exchange, **fields: str) -> Response:
    grant = connection.oauth2
    assert grant
    url = parse_url(grant.token_url.resolve())
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    form = {
        **fields,
        "scope": grant.scopes and grant.scopes.resolve(),
        "audience": grant.audience and grant.audience.resolve(),
    }
    if grant.credentials_in == "header" and grant.client_secret:
        headers["Authorization"] = f"Basic {client_login(grant)}"
    else:
        form["client_id"] = grant.client_id.resolve()
        form["client_secret"] = grant.client_secret and grant.client_secret.resolve()
    message = Message("POST", url.path or "/", headers, encode(form, "form", {}).encode())
    terms = replace(terms, may_reuse_connection=False)
    return as_response(round_trip(url, route_of(connection, url), message, terms))


def fields_of(response: Response) -> dict[str, Any]:
    return response.json if isinstance(response.json, dict) else {}


def access_in(response: Response) -> Access | None:
    answer = fields_of(response)
    token = answer.get("access_token")
    if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token):
        return None
    life = as_number(answer.get("expires_in")) or ASSUMED_LIFE_SECONDS
    return Access(token, life * _USABLE_SHARE_OF_LIFE)
