from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote_plus, urljoin, urlsplit

from connectors.http import oauth, token_endpoint
from connectors.http.format import HttpConnection, HttpRequest
from connectors.http.network import Message, round_trip, route_of
from connectors.http.replies import as_response
from connectors.http.urls import Url, parse_url
from connectors.transport import Exchange, NothingWritten, Request, Transport, merged, with_field
from contracts.encoding import styles
from contracts.format import Contract
from contracts.format.base import Location
from contracts.format.call import CallSection, Idempotency
from contracts.format.environment import NotConfigured
from contracts.responses import Response
from contracts.templates import Scope, TemplateFailure
from foundation import exact_json


class HttpTransport(Transport[HttpConnection, HttpRequest]):
    connection_model = HttpConnection
    request_model = HttpRequest

    def destination(self, connection: HttpConnection) -> str:
        url = _base_url(connection)
        return url.origin + url.prefix

    def render(self, section: HttpRequest, scope: Scope) -> Request:
        body = section.json_body or section.form or section.body
        usual = "POST" if body or isinstance(section, CallSection) else "GET"
        request: Request = {
            "method": section.method or usual,
            "path": styles.render_path(section.path, section.styles.path, scope),
        }
        if section.headers:
            request["headers"] = styles.render_headers(section.headers, section.styles, scope)
        for value in section.json_in_a_list.render(scope):
            request["json"] = value
        for key in ("query", "form", "body"):
            if template := getattr(section, key):
                request[key] = styles.without_exponents(template.render(scope))
        if section.styles.query or section.styles.form:
            request["styles"] = section.styles.model_dump(include={"query", "form"})
        return request

    def require_faithful(self, contract: Contract, section: HttpRequest, scope: Scope) -> None:
        styles.require_faithful(contract, section, scope)

    def check(self, contract: Contract) -> Iterator[tuple[Location, str]]:
        call, idempotency = contract.call, contract.idempotency
        assert isinstance(call, HttpRequest)
        body = call.json_body or call.form
        if idempotency and idempotency.field and not (body and isinstance(body.source, dict)):
            yield ("idempotency", "field"), "needs a call whose `json` or `form` is a mapping"

    def with_key(self, request: Request, idempotency: Idempotency, key: str) -> Request:
        if idempotency.header:
            return merged(request, {"headers": {idempotency.header: key}})
        body = "json" if "json" in request else "form"
        return {**request, body: with_field(request[body], idempotency.field or "", key)}

    def with_version(self, request: Request, version: str) -> Request:
        return merged(request, {"headers": {"If-Match": version}})

    def with_page(self, connection: HttpConnection, request: Request, page: Any) -> Request:
        if isinstance(page, str):
            return {**request, "path": self._path_of(page, connection, request), "query": {}}
        if not isinstance(page, dict) or None in page.values():
            raise TemplateFailure("`next` gives neither a URL nor parameters")
        body = next((key for key in ("json", "form") if key in request), "query")
        for name, value in page.items():
            place = "query" if name in request.get("query", {}) else body
            request = merged(request, {place: {name: value}})
        return request

    def _path_of(self, link: str, connection: HttpConnection, request: Request) -> str:
        """Credentials go with the request, so a link may not lead away from the base URL."""
        base = _base_url(connection)
        parts = urlsplit(urljoin(self.destination(connection) + request["path"], link))
        url = parse_url(parts._replace(query="", fragment="").geturl())
        if url.origin != base.origin or not f"{url.path}/".startswith(f"{base.prefix}/"):
            raise NothingWritten("The link to the next page leads away from the base URL.")
        pairs = quote(parts.query, safe=styles.ALREADY_LEGAL).split("&")
        query = "&".join(p for p in pairs if unquote_plus(p.split("=")[0]) not in connection.query)
        return url.path.removeprefix(base.prefix) + (query and f"?{query}")

    def exchange(self, connection: HttpConnection, exchange: Exchange) -> Response:
        url = _base_url(connection)
        route, message = route_of(connection, url), _message(url, connection, exchange)
        if token := connection.oauth2 and oauth.token_of(connection, connection.oauth2):
            bearer = token.bearer(connection, exchange)
            message.headers["Authorization"] = f"Bearer {bearer}"
        response = as_response(round_trip(url, route, message, exchange))
        return token.judge(bearer, response) if token else response

    def secrets(self, connection: HttpConnection) -> list[str]:
        secrets = super().secrets(connection)
        with suppress(NotConfigured, NothingWritten):
            proxy = route_of(connection, url := _base_url(connection)).proxy
            for login in filter(None, (_login(url, connection), proxy and proxy.login)):
                secrets += [login[1] or login[0], token_endpoint.basic_credentials(*login)]
            if connection.oauth2:
                secrets += oauth.token_of(connection, connection.oauth2).secrets
                secrets.append(token_endpoint.client_login(connection.oauth2))
        return secrets


def _base_url(connection: HttpConnection) -> Url:
    text = connection.base_url.resolve()
    try:
        return parse_url(text)
    except NotConfigured as error:
        raise NotConfigured(f"{connection.base_url}: {error}") from None


def _login(url: Url, connection: HttpConnection) -> tuple[str, str] | None:
    if basic := connection.basic:
        return basic.username.resolve(), basic.password.resolve() if basic.password else ""
    return url.login


def _message(url: Url, connection: HttpConnection, exchange: Exchange) -> Message:
    request = exchange.request
    content_type, body = _body(request)
    headers = {"Accept": "application/json, */*;q=0.5"}
    if content_type:
        headers["Content-Type"] = content_type
    if not exchange.operation_id:
        headers["Cache-Control"] = "no-cache"
    if connection.traceparent and exchange.traceparent:
        headers["traceparent"] = exchange.traceparent
    if login := _login(url, connection):
        headers["Authorization"] = f"Basic {token_endpoint.basic_credentials(*login)}"
    headers |= {name: setting.resolve() for name, setting in connection.headers.items()}
    headers |= request.get("headers", {})

    path = request["path"]
    target = url.prefix + path if path[:1] == "/" else (url.prefix or "/") + path
    credentials = {name: setting.resolve() for name, setting in connection.query.items()}
    if query := styles.encode(request.get("query", {}) | credentials, "query", request):
        target += ("&" if "?" in target else "?") + query
    return Message(request["method"], target, headers, body.encode())


def _body(request: Request) -> tuple[str, str]:
    if "json" in request:
        return "application/json", exact_json.compact(request["json"])
    if "form" in request:
        return "application/x-www-form-urlencoded", styles.encode(request["form"], "form", request)
    if "body" in request:
        return "text/plain; charset=utf-8", request["body"]
    return "", ""
