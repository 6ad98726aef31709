"""A contract's settings as a whole: where they read, and whether their tenant may."""

import os
from collections.abc import Iterator
from typing import Any

from contracts.errors import INVALID_CONTRACT
from contracts.format import Contract, transports
from contracts.format.base import Location, Section, walk
from contracts.format.environment import FilePath, NotConfigured, Setting
from contracts.format.sources import Kind, Source
from foundation.errors import Refusal


def reading(contract: Contract, source: Source) -> Contract:
    """A copy whose settings get their values from `source`."""
    names = (contract.transport, "webhook")
    copy = contract.model_copy(update={n: with_source(getattr(contract, n), source) for n in names})
    copy._source = source
    return copy


def with_source(value: Any, source: Source) -> Any:
    """The same for a section, or anything else that holds settings."""
    if isinstance(value, Setting):
        return value.reading(source)
    if isinstance(value, Section):
        if not value.settings:
            return value
        fields = {
            name: with_source(getattr(value, name), source) for name in type(value).model_fields
        }
        copy = value.model_copy(update=fields)
        del vars(copy)["settings"]
        return copy
    if isinstance(value, dict):
        return {name: with_source(member, source) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(with_source(member, source) for member in value)
    return value


def mistakes_in(contract: Contract) -> Iterator[tuple[Location, str]]:
    for at, setting in _settings(contract):
        if isinstance(setting, FilePath) and setting.reads(Kind.FILE):
            yield at, "is a file's path; write it without ${file:…}"
        elif setting.reads(Kind.ACCOUNT) and at[0] == "sandbox":
            yield at, "cannot read an account, since a drill has none; use ${NAME} or ${file:…}"
        elif setting.reads(Kind.ACCOUNT) and not contract.account:
            yield at, "reads an account, so the contract must choose one with `account`"


def require_within_reach(contract: Contract, tenant: str) -> None:
    """Judges by names, since only workers need have the values. Each use is judged again."""
    source, mistakes = Source(tenant), []
    for at, setting in _settings(contract):
        try:
            _require_reachable(setting, source)
        except NotConfigured as error:
            mistakes.append(f"`{'.'.join(map(str, at))}`: {error}")
    for holder in filter(None, (contract, contract.sandbox)):
        connection = with_source(getattr(holder, contract.transport), source)
        try:
            transports.find(contract.transport).require_reach(connection, source.reach)
        except NotConfigured as error:
            mistakes.append(str(error))
    if mistakes:
        lines = (f"{contract.name}: {mistake}" for mistake in dict.fromkeys(mistakes))
        raise Refusal(INVALID_CONTRACT, "\n".join(lines))


def _require_reachable(setting: Setting, source: Source) -> None:
    for reference in setting.references:
        if reference.kind is Kind.FILE:
            source.reach.require_file(reference.name, f"The file {reference.name}")
        elif reference.kind is Kind.VARIABLE:
            value = os.environ.get(reference.name, "").strip()
            if value or reference.default is None:
                source.reach.require_variable(reference.name, value)
    if isinstance(setting, FilePath) and setting.is_literal:
        setting.reading(source).resolve()


def _settings(contract: Contract) -> Iterator[tuple[Location, Setting]]:
    return ((at, value) for at, value in walk(contract) if isinstance(value, Setting))
