"""Where settings get their values: the environment, files, and an operation's account."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from contracts.format import secret_files
from contracts.format.reach import NotConfigured, Reach, Unset, reach_of
from tenants import DEFAULT_TENANT
from tenants.token_store import TokenStore


class Kind(StrEnum):
    """Each is what its references begin with."""

    VARIABLE = ""
    ACCOUNT = "account."
    FILE = "file:"


class Reference(NamedTuple):
    kind: Kind
    name: str
    default: str | None = None

    def __str__(self) -> str:
        return f"${{{self.kind}{self.name}}}"


@dataclass(frozen=True, repr=False)
class AccountValues:
    name: str
    values: Mapping[str, str]
    # Values that it held before, and its OAuth tokens, all of which a provider may quote.
    others: Sequence[str]
    # Keyed, so that it gives no way to guess a value.
    digest: Callable[[str], str]
    tokens: TokenStore


class Source:
    """What one tenant's contracts may read, as it is at each reading."""

    def __init__(self, tenant: str = DEFAULT_TENANT, account: AccountValues | None = None) -> None:
        self.tenant, self.account = tenant, account

    @property
    def owner(self) -> str:
        """Whatever is kept between exchanges, such as a token or a session, is kept by this."""
        return f"{self.tenant}/{self.account.name if self.account else ''}"

    @property
    def reach(self) -> Reach:
        return reach_of(self.tenant)

    def value(self, reference: Reference) -> str:
        """Raises NotConfigured."""
        try:
            return self.held(reference.kind, reference.name)
        except Unset:
            if reference.default is None:
                raise
            return reference.default

    def held(self, kind: Kind, name: str) -> str:
        if kind is Kind.FILE:
            return secret_files.read(name, self.reach)
        if kind is Kind.ACCOUNT:
            if self.account is None:
                raise NotConfigured(f"${{account.{name}}} needs an account, and there is none.")
            if name not in self.account.values:
                raise Unset(f"The account {self.account.name} has no value {name}.")
            return self.account.values[name]
        if not (value := os.environ.get(name, "").strip()):
            raise Unset(f"The environment variable {name} is not set.")
        self.reach.require_variable(name, value)
        return value


class Snapshot(Source):
    """Reads each value once, so that what is sent is what is scrubbed and hashed."""

    def __init__(self, tenant: str, account: AccountValues | None = None) -> None:
        super().__init__(tenant, account)
        self._read: dict[tuple[Kind, str], str | NotConfigured] = {}

    def held(self, kind: Kind, name: str) -> str:
        if (key := (kind, name)) not in self._read:
            try:
                self._read.setdefault(key, super().held(kind, name))
            except NotConfigured as error:
                self._read.setdefault(key, error)
        if isinstance(found := self._read[key], NotConfigured):
            raise type(found)(*found.args)
        return found
