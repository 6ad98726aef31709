"""Telling an operation's object from someone else's copy of it."""

from collections.abc import Callable
from functools import cache
from typing import Any

from connectors.calls import Call
from contracts.format.reads import Author


def author_test(
    call: Call, author: Author | None, deadline: Callable[[], float]
) -> Callable[[Any], bool]:
    """Whether the caller made an item. The provider is asked once, and only if there is one."""
    if author is None:
        return lambda item: True

    @cache
    def answer() -> dict[str, Any]:
        return call.read(call.render(author), deadline()).fields

    return lambda item: bool(
        author.match.evaluate({**call.scope, "response": answer(), "item": item})
    )
