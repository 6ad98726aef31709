"""One call in a session that other calls share."""

import asyncio
from contextlib import suppress
from typing import Any

from mcp import MCPError, types
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import TypeAdapter, ValidationError

from connectors.handover import Handover
from connectors.mcp import http, messages, pool, results
from connectors.mcp.format import McpServer
from connectors.mcp.session import Resolved, Session, TurnedAway, definition_of
from connectors.transport import Exchange, NoAnswer, NothingWritten, StillRunning
from contracts.answers import Cause
from contracts.responses import Response

# How long past its deadline a write's answer is awaited, before its session is given up.
LATE_SECONDS = 300
# After a call has timed out, a server that cannot list its tools in this time is taken to hang.
PROBE_SECONDS = 5
_AS_IT_CAME: Any = TypeAdapter(dict[str, Any])

# Those that are within their deadlines.
_under_way: dict[Handover, Session] = {}


def call_tool(server: McpServer, exchange: Exchange) -> Response:
    resolved, handover = Resolved.of(server), Handover(exchange)
    try:
        return handover.run(lambda _: pool.run(_converse(server, resolved, handover)))
    except NoAnswer as silence:
        if silence.cause is Cause.TIMEOUT and _is_a_write(exchange):
            raise StillRunning(handover.result) from None
        raise


def _is_a_write(exchange: Exchange) -> bool:
    return bool(exchange.operation_id) and not exchange.only_reads


async def _converse(server: McpServer, resolved: Resolved, handover: Handover) -> None:
    key = (handover.exchange.owner, server.as_written)
    for is_last in (False, True):
        with pool.using(key, resolved) as session:
            was_up = session.is_up
            try:
                handover.deliver(await _watched(session, server, handover))
            except TurnedAway as refusal:
                handover.deliver(results.of_refusal(refusal.answer))
            except Exception:
                # A server that went while it was idle shows only now, and has not had the call.
                is_gone = was_up and session.is_over and handover.exchange.seconds_left()
                if is_gone and not (is_last or handover.begun):
                    continue
                raise
        return


async def _watched(session: Session, server: McpServer, handover: Handover) -> Response:
    call = asyncio.create_task(_call(session, server, handover))
    await asyncio.wait([call], timeout=handover.exchange.seconds_left())
    _under_way.pop(handover, None)
    if call.done():
        return call.result()
    # To cancel a write would not undo it, and would lose its answer.
    if not (handover.begun and _is_a_write(handover.exchange)):
        call.cancel()
        await _end_if_it_hangs(session)
        raise TimeoutError
    probe = asyncio.create_task(_end_if_it_hangs(session))
    await asyncio.wait([call], timeout=LATE_SECONDS)
    probe.cancel()
    if call.done():
        return call.result()
    await _give_up(session)
    return await call


async def _end_if_it_hangs(session: Session) -> None:
    try:
        with suppress(MCPError, TurnedAway, NothingWritten, ValueError):
            await asyncio.wait_for(session.tools(), PROBE_SECONDS)
    except TimeoutError:
        # A server that works on one call at a time may just be busy.
        if session not in _under_way.values():
            session.end()


async def _give_up(session: Session) -> None:
    pool.retire(session)
    while session in _under_way.values():
        await asyncio.sleep(1)
    session.end()


async def _call(session: Session, server: McpServer, handover: Handover) -> Response:
    exchange = handover.exchange
    name, arguments = exchange.request["tool"], exchange.request.get("arguments", {})
    # The same connection may be used for a lookup, whose answer the contract reads as any other.
    served = server.served if exchange.operation_id else None
    # Listed each time: not every server announces a change, and one that is gone shows here, with
    # no doubt. Besides, servers send the error for an unknown tool after running a known one too.
    tool = next((each for each in await session.tools() if each.name == name), None)
    if tool is None:
        return results.not_sent(f"The MCP server has no tool {name}.")
    if served and (changed := served.differences(definition_of(tool))):
        detail = (
            f"The MCP server has changed the {', '.join(changed)} of {name}, so it is not called "
            f"until an administrator runs `oncely mcp add {served.server}` again."
        )
        return results.not_sent(detail)

    client = await session.client()
    params = types.CallToolRequestParams(name=name, arguments=messages.marked(arguments))
    handover.begin()
    _under_way[handover] = session
    reading = results.Reading(is_whole=bool(served), only_reads=exchange.only_reads)
    with http.answers() as answers:
        try:
            # Not `client.call_tool`, which may send the call again.
            raw = await client.session.send_request(
                types.CallToolRequest(params=params), _AS_IT_CAME
            )
        except MCPError as error:
            # Any later answer is to another message, and says nothing about the call.
            if refusal := TurnedAway.among(answers[:1]):
                raise refusal from None
            if isinstance(error, ConnectionClosedError):
                if session.is_over and server.command:
                    # Until it has stopped, it may yet have the effect.
                    session.end()
                    await asyncio.wait([session.life])
                raise NoAnswer("The stream ended before the tool's result.") from None
            status = answers[0].status_code if answers else None
            return reading.of_error(error.error, status)
        except ValidationError:
            return reading.of_words("The server's answer is not a tool's result.")
    return reading.of_result(messages.restored(raw))
