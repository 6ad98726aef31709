"""One draft for each tool that a running MCP server lists."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from mcp_types import Tool, ToolAnnotations

from connectors.drafts.draft import Candidate, Draft
from connectors.drafts.schemas import Schemas
from connectors.mcp.listing import connection_of, list_tools
from contracts.format.sources import Source

_HINTS = {
    "read_only_hint": "the server says that it changes nothing: `effect: read`",
    "idempotent_hint": "the server says that repeating it changes nothing more",
}


class McpListing:
    """`connection` is the `mcp` section: used now to list the tools, and written into each."""

    def __init__(self, connection: dict[str, Any]) -> None:
        self._connection = connection
        listing = list_tools(connection_of(connection), Source().reach)
        self.title = listing.title
        self._tools = [Tool.model_validate(each) for each in listing.definitions]

    def candidates(self, prefix: str) -> Iterator[Candidate]:
        return ((tool.name, partial(self._draft, tool)) for tool in self._tools)

    def connection(self, prefix: str) -> dict[str, Any]:
        return {"mcp": self._connection}

    def _draft(self, tool: Tool) -> Draft:
        said = tool.annotations or ToolAnnotations()
        # In MCP a tool that writes is destructive unless it says otherwise.
        is_destructive = (
            not said.read_only_hint if said.destructive_hint is None else said.destructive_hint
        )
        schemas = Schemas(tool.input_schema)
        return Draft(
            description=tool.description or "",
            arguments=schemas.standalone(schemas.convert(tool.input_schema)),
            connection={"mcp": self._connection},
            call={"tool": tool.name, "arguments": "{{ args }}"},
            is_destructive=is_destructive,
            hints=[text for hint, text in _HINTS.items() if getattr(said, hint)],
        )
