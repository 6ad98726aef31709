"""The time that Oncely adds to an MCP server's read and write, one call at a time."""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable
from statistics import median
from subprocess import DEVNULL, PIPE
from typing import Any
from uuid import uuid4

import uvloop

from benchmarks import tables
from benchmarks.connection import connect
from benchmarks.lab import Lab
from benchmarks.processes import ROOT
from benchmarks.systems.oncely import EmbeddedOncely, Oncely
from benchmarks.work import BenchmarkFailure

SERVER = [sys.executable, str(ROOT / "benchmarks" / "mcp_server.py")]
SIZE = 100
WARM_UP = 5
# A model does not call again the moment that it is answered, and a busy worker gathers its work.
PAUSE_SECONDS = 0.05
VERSION = "2025-11-25"

Ask = Callable[[dict[str, Any]], Awaitable[Any]]


def measure(lab: Lab) -> None:
    size = lab.options.size or SIZE
    for column, system in {"PostgreSQL": Oncely, "SQLite": EmbeddedOncely}.items():
        with system(lab) as oncely:
            oncely.command("mcp", "add", "notes", "--trust-annotations", "--", *SERVER)
            key = oncely.command("agent", "add", "mcp-client")
            for _ in range(lab.options.rounds):
                direct = uvloop.run(_directly(size))
                through = uvloop.run(_through(oncely.ports[0], key, size))
                for tool, milliseconds in through.items():
                    lab.results.add(
                        tables.ADDED, f"an MCP {tool}", column, milliseconds - direct[tool]
                    )


async def _directly(size: int) -> dict[str, float]:
    server = await asyncio.create_subprocess_exec(*SERVER, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)

    async def ask(message: dict[str, Any]) -> Any:
        assert server.stdin and server.stdout
        server.stdin.write(json.dumps(message).encode() + b"\n")
        return json.loads(await server.stdout.readline()) if "id" in message else None

    try:
        client = {"name": "benchmark", "version": "1"}
        await ask(
            _request("initialize", protocolVersion=VERSION, capabilities={}, clientInfo=client)
        )
        await ask({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return await _medians(ask, size)
    finally:
        server.kill()
        await server.wait()


async def _through(port: int, key: str, size: int) -> dict[str, float]:
    headers = {"Authorization": f"Bearer {key}", "MCP-Protocol-Version": VERSION}
    headers["Accept"] = "application/json"
    async with connect(port) as connection:
        return await _medians(lambda message: connection.post("/mcp/notes", message, headers), size)


async def _medians(ask: Ask, size: int) -> dict[str, float]:
    times: dict[str, list[float]] = {"read": [], "write": []}
    for _ in range(WARM_UP + size):
        for tool, taken in times.items():
            await asyncio.sleep(PAUSE_SECONDS)
            began = time.perf_counter()
            answer = await ask(_request("tools/call", name=tool, arguments={"text": str(uuid4())}))
            taken.append((time.perf_counter() - began) * 1000)
            if "structuredContent" not in answer.get("result", {}):
                raise BenchmarkFailure(f"An MCP {tool} gave no result: {answer}")
    return {tool: median(taken[WARM_UP:]) for tool, taken in times.items()}


def _request(method: str, **params: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
