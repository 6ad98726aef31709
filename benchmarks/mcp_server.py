"""An MCP server on the official SDK whose tools take no time."""

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes")
notes: list[str] = []


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def read(text: str) -> int:
    return len(notes)


@server.tool(annotations=ToolAnnotations(destructive_hint=False, open_world_hint=False))
async def write(text: str) -> int:
    notes.append(text)
    return len(notes)


if __name__ == "__main__":
    server.run()
