"""What `oncely drill` may do with a tool."""

from typing import Any

from pydantic import create_model

from contracts.format.base import Count, MappingTemplate, Section
from contracts.format.reads import Lookup
from foundation.shapes import NO_SOURCE


class Sandbox(Section):
    """Marks a place where real effects do no harm."""

    scope = dict.fromkeys(("arguments", "samples"), ("drill",))

    arguments: MappingTemplate | None = None
    """Sample arguments. `drill.id` is a new text for each operation."""
    samples: tuple[MappingTemplate, ...] = ()
    """More calls to try, each written as what it changes in `arguments`."""
    fill: Count = 120
    """The most effects that a drill makes to push the lookup's list past its first page."""
    ledger: Lookup | None = None
    """A second way to list an operation's effects, by which a drill counts them."""


def sandbox_model(transport: str, connection: type[Section], lookup: Any) -> Any:
    """It takes nothing from the live connection, since often only the key tells the two apart."""
    sections: dict[str, Any] = {transport: (connection, ...), "ledger": (lookup | None, None)}
    return create_model(
        f"{transport.title()}Sandbox",
        __base__=Sandbox,
        __doc__=Sandbox.__doc__,
        __cls_kwargs__=NO_SOURCE,
        **sections,
    )
