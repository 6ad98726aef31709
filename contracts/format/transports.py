"""The transports that a contract can name. Each brings the models of its own keys."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Protocol

from contracts.format.base import Section

ENTRY_POINT_GROUP = "oncely.transports"

_registered: dict[str, EntryPoint] = {}


class TransportFormat(Protocol):
    """What the format needs of a transport; `connectors.transport.Transport` is the whole."""

    connection_model: type[Section]
    request_model: type[Section]

    def check(self, contract: Any) -> Any: ...

    def require_reach(self, connection: Any, reach: Any) -> None: ...


def register(name: str, target: str) -> None:
    """`target` is "module:attribute", imported when a contract first names the transport."""
    _registered[name] = EntryPoint(name, target, ENTRY_POINT_GROUP)


def names() -> list[str]:
    return list(_known())


@cache
def find(name: str) -> TransportFormat:
    transport: TransportFormat = _known()[name].load()
    return transport


def _known() -> dict[str, EntryPoint]:
    return _installed() | _registered


@cache
def _installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}
