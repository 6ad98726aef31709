"""Tools of an upstream MCP server, over stdio or streamable HTTP."""

import hashlib
import json
from urllib.parse import urlsplit

from connectors.mcp.format import McpServer, ToolCall
from connectors.transport import MAX_ANSWER_BYTES, Exchange, Transport
from contracts.format.environment import NotConfigured, Secret
from contracts.format.reach import Reach
from contracts.responses import Response


class McpTransport(Transport[McpServer, ToolCall]):
    connection_model = McpServer
    request_model = ToolCall
    connects_slowly = True
    keeps_digits = True
    # The scrubber counts up to four characters for each byte of JSON.
    stored_characters = 4 * MAX_ANSWER_BYTES

    def destination(self, connection: McpServer) -> str:
        if connection.url:
            url = urlsplit(connection.url.resolve())
            if url.scheme not in ("http", "https") or not url.hostname:
                raise NotConfigured(f"mcp.url ({connection.url}) must be an http or https URL.")
            return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        # A variable may hold a connection string, so its value is pinned without being shown.
        settings = (*connection.command, connection.cwd, *connection.env.values())
        values = [it.without_tokens(it.resolve()) for it in settings if not isinstance(it, Secret)]
        digest = hashlib.sha256(json.dumps(values).encode()).hexdigest()[:8]
        return f"stdio:{' '.join(connection.command)} #{digest}"

    def exchange(self, connection: McpServer, exchange: Exchange) -> Response:
        # The SDK is slow to import, and only workers need it.
        from connectors.mcp.calling import call_tool

        return call_tool(connection, exchange)

    def session_of(self, connection: McpServer) -> str:
        return connection.as_written if connection.command or connection.served else ""

    def require_reach(self, connection: McpServer, reach: Reach) -> None:
        # A program can read all that the worker can.
        if connection.command:
            reach.require("mcp:command", "Starting a program")


transport = McpTransport()
