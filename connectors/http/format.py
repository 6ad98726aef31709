"""The `http` section, and the keys of an HTTP request."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from connectors.http.urls import parse_url
from contracts.encoding.styles import Styles
from contracts.format.base import MappingTemplate, Section, Template, TextTemplate
from contracts.format.call import HEADER_NAME
from contracts.format.credentials import names_a_secret
from contracts.format.environment import (
    Address,
    FilePath,
    MaybeSecret,
    NamedSettings,
    NotConfigured,
    Secret,
    Setting,
    UrlSetting,
)
from contracts.format.sources import Kind
from contracts.templates import TemplateMistake

_FRAMING_HEADERS = ("connection", "content-length", "expect", "transfer-encoding", "upgrade")

Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda word: word.strip().upper() if isinstance(word, str) else word),
]


def _require_header_names(names: Any, reserved: tuple[str, ...]) -> None:
    for name in names:
        if not re.fullmatch(HEADER_NAME, name):
            raise TemplateMistake(((name,), "is not a header name"))
        if name.lower() in reserved:
            raise TemplateMistake(((name,), "is set by Oncely"))


def _checked_url(url: Setting | None) -> Setting | None:
    if url and url.is_literal:
        try:
            if parse_url(url).login:
                raise ValueError("holds a password; use `basic`, or write ${NAME}")
        except NotConfigured as error:
            raise ValueError(str(error)) from None
    return url


class Basic(Section):
    """HTTP Basic authentication."""

    username: MaybeSecret
    password: Secret | None = None

    @model_validator(mode="after")
    def _key_is_not_written(self) -> Self:
        if self.password is None:
            # Without a password, the user name is the key.
            Secret.parse(self.username)
        return self


class OAuth2(Section):
    """The client credentials grant, or the refresh of an account's token."""

    token_url: UrlSetting
    client_id: Setting
    client_secret: Secret | None = None
    refresh_token: Secret | None = None
    """An account's value. Those that the provider gives in its place are stored."""
    scopes: Setting | None = Field(None, alias="scope")
    audience: Setting | None = None
    credentials_in: Literal["header", "body"] = "header"

    _check_url = field_validator("token_url")(_checked_url)

    @field_validator("refresh_token")
    @classmethod
    def _is_an_accounts(cls, token: Secret | None) -> Secret | None:
        if token and not (len(token.pieces) == 1 and token.reads(Kind.ACCOUNT)):
            raise ValueError("must be ${account.NAME}, since its successors are stored there")
        return token

    @model_validator(mode="after")
    def _proves_who_it_is(self) -> Self:
        if not (self.client_secret or self.refresh_token):
            raise TemplateMistake((("client_secret",), "is required"))
        return self


class HttpConnection(Section):
    """Where requests go, and the credentials that are added as they are sent."""

    base_url: Address
    headers: NamedSettings = {}
    query: NamedSettings = {}
    basic: Basic | None = None
    oauth2: OAuth2 | None = None
    ca_file: FilePath | None = None
    """Trust these certificates in place of the system's."""
    cert_file: FilePath | None = None
    """A client certificate, with its key unless that is in `key_file`."""
    key_file: FilePath | None = None
    proxy: UrlSetting | None = None
    """A forward proxy's URL. Default: HTTPS_PROXY or HTTP_PROXY, less NO_PROXY."""
    traceparent: bool = False
    """Pass the operation's trace on to the provider."""

    _check_url = field_validator("base_url", "proxy")(_checked_url)

    @field_validator("headers")
    @classmethod
    def _check_names(cls, headers: dict[str, Setting]) -> dict[str, Setting]:
        _require_header_names(headers, _FRAMING_HEADERS)
        return headers

    @model_validator(mode="after")
    def _one_authorization(self) -> Self:
        in_headers = any(name.lower() == "authorization" for name in self.headers)
        if sum(map(bool, (in_headers, self.basic, self.oauth2))) > 1:
            raise ValueError("use only one of `basic`, `oauth2` and an Authorization header")
        return self


class HttpRequest(Section):
    method: Method | None = None
    """Default: POST for `call` and wherever there is a body, else GET."""
    path: TextTemplate = TextTemplate("")
    """After the base URL. Each {{ … }} stays within its segment."""
    query: MappingTemplate | None = None
    headers: MappingTemplate | None = None
    json_body: Template | None = Field(None, alias="json")
    form: MappingTemplate | None = None
    """Nested fields are written a[b]=c."""
    body: TextTemplate | None = None
    """Text, sent as UTF-8; name its Content-Type in `headers`."""
    styles: Styles = Field(default_factory=Styles)
    """How lists and objects are written outside JSON."""

    @cached_property
    def json_in_a_list(self) -> Template:
        """Renders as [None] for null, and as [] for a body that is left out."""
        return Template([self.json_body.source] if self.json_body else [])

    @field_validator("path")
    @classmethod
    def _stays_on_the_host(cls, path: TextTemplate) -> TextTemplate:
        if re.match(r"\s*(\w+:)?//", path.source):
            raise ValueError("is what follows the base URL; put the host in `http.base_url`")
        return path

    @field_validator("headers")
    @classmethod
    def _names_are_fixed(cls, headers: MappingTemplate | None) -> MappingTemplate | None:
        if headers:
            if not isinstance(headers.source, dict):
                raise ValueError("must name each header: arguments cannot add one")
            _require_header_names(headers.source, (*_FRAMING_HEADERS, "host"))
        return headers

    @field_validator("headers", "query")
    @classmethod
    def _holds_no_credential(cls, values: MappingTemplate | None) -> MappingTemplate | None:
        written = values.source if values and isinstance(values.source, dict) else {}
        for name, value in written.items():
            # A parameter called just `key` is more often a filter than a credential.
            if names_a_secret(name) and name != "key" and "{{" not in str(value):
                raise TemplateMistake(((name,), "is a credential: put it under `http`, as ${NAME}"))
        return values

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        if sum(map(bool, (self.json_body, self.form, self.body))) > 1:
            raise ValueError("use only one of `json`, `form` and `body`")
        return self
