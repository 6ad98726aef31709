"""Sections that several contracts share: written once, in a file that each of them includes."""

from pathlib import PurePath
from typing import Any

from contracts.format import transports

KEY = "include"
# What describes the provider rather than one of its tools, besides the connection.
_SECTIONS = ("account", "sandbox", "limits", "retry", "reconcile", "webhook", "owner")


def names_a_shared_file(name: str) -> bool:
    return PurePath(name).name.startswith("_")


def shareable() -> list[str]:
    return [*transports.names(), *_SECTIONS]


def merged(own: Any, shared: Any) -> Any:
    """Mappings join key by key, in any case. Elsewhere the contract's own value stands."""
    if not (isinstance(own, dict) and isinstance(shared, dict)):
        return own
    inherited = {key.lower(): value for key, value in shared.items()}
    written = {key.lower() for key in own}
    joined = {key: merged(value, inherited.get(key.lower())) for key, value in own.items()}
    return joined | {key: value for key, value in shared.items() if key.lower() not in written}
