"""Asking a server what it offers, in a session that ends with the answer."""

import asyncio
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from connectors.mcp import pool, transport
from connectors.mcp.format import McpServer
from connectors.mcp.session import Resolved, Session, definition_of
from connectors.scrubbing import SHORTEST_SECRET, Scrubber
from contracts.format.credentials import Guess
from contracts.format.reach import Reach
from foundation import exact_json
from foundation.errors import INVALID_REQUEST, Refusal

LISTING_SECONDS = 120


@dataclass(frozen=True)
class Listing:
    title: str
    instructions: str
    definitions: list[dict[str, Any]]
    # What it has besides tools, of "resources" and "prompts".
    other_offers: tuple[str, ...] = ()


def connection_of(section: dict[str, Any]) -> McpServer:
    try:
        return McpServer.model_validate(section)
    except ValidationError as error:
        mistake = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise Refusal(INVALID_REQUEST, f"The MCP connection is unusable: {mistake}") from None


def list_tools(server: McpServer, reach: Reach) -> Listing:
    try:
        transport.require_reach(server, reach)
        transport.require_credentials(server)
        listing = pool.run(_list(Resolved.of(server)))
        _require_no_secret(listing, transport.secrets(server))
        return listing
    except TimeoutError:
        reason = f"The MCP server did not answer in {LISTING_SECONDS} seconds."
    except Exception as error:
        reason = Scrubber(transport.secrets(server)).detail(str(error) or type(error).__name__)
    raise Refusal(INVALID_REQUEST, f"The tools could not be listed: {reason}")


def _require_no_secret(listing: Listing, secrets: list[str]) -> None:
    said = exact_json.dumps([listing.instructions, listing.definitions], ensure_ascii=False)
    known = [each for each in secrets if len(each) >= SHORTEST_SECRET and type(each) is not Guess]
    if any(secret in said for secret in known):
        raise ValueError("The server quotes a credential in them, and they would be stored.")


async def _list(resolved: Resolved) -> Listing:
    session = Session(resolved)
    try:
        tools = await asyncio.wait_for(session.tools(), LISTING_SECONDS)
        client = await session.client()
        offers = client.server_capabilities
        return Listing(
            client.server_info.name if client.server_info else "mcp",
            client.instructions or "",
            [definition_of(tool) for tool in tools],
            tuple(kind for kind in ("resources", "prompts") if getattr(offers, kind)),
        )
    finally:
        session.end()
        await session.life
