import asyncio
import os
import sys
from concurrent import futures
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from cli.commands.mcp_servers import mcp
from config.asgi import application
from connectors.mcp import pool
from foundation import exact_json
from tests.support.processes import Process, free_port, listening

SERVER = [sys.executable, "-S", str(Path(__file__).with_name("server.py"))]
OPEN = {"type": "object", "properties": {"text": {"type": "string"}}}
COUNTED = {"type": "object", "required": ["calls"]}
TOOLS = [
    {"name": "look", "inputSchema": OPEN, "annotations": {"readOnlyHint": True}},
    {
        "name": "add",
        "title": "Add a note",
        "description": "Adds a note. {{ not a template }} ${NOR_A_SETTING}",
        "inputSchema": OPEN,
        "annotations": {"destructiveHint": False, "openWorldHint": False},
        "_meta": {"example.com/rank": 1},
    },
    {
        "name": "erase",
        "inputSchema": OPEN,
        "outputSchema": COUNTED,
        "annotations": {"idempotentHint": True},
    },
]


class Notes:
    """The server in `server.py`, and a client of it at /mcp/notes."""

    def __init__(self, world, folder):
        self.world, self.folder = world, folder
        self.lists(TOOLS)
        (folder / "ledger").touch()

    def lists(self, tools):
        (self.folder / "tools.json").write_text(exact_json.dumps(tools))

    @property
    def ledger(self):
        lines = (self.folder / "ledger").read_text().splitlines()
        return [exact_json.loads(line)["params"] for line in lines]

    def add(self, *options, source=("--", *SERVER), name="notes"):
        return self.run("add", name, *options, *source)

    def run(self, *words):
        done = CliRunner().invoke(mcp, words, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    def post(self, method, params, *, agent=None, path="/mcp/notes", wait=60):
        key = self.world.key_of(agent or self.world.agent)
        headers = {"Authorization": f"Bearer {key}", "Prefer": f"wait={wait}"}
        headers |= {"Content-Type": "application/json", "MCP-Protocol-Version": "2025-11-25"}
        body = exact_json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

        async def ask():
            async with httpx.AsyncClient(transport=httpx.ASGITransport(application)) as http:
                return await http.post(f"http://localhost{path}", content=body, headers=headers)

        return self.working_through(ask())

    def working_through(self, asking):
        with futures.ThreadPoolExecutor() as threads:
            asked = threads.submit(asyncio.run, asking)
            while futures.wait([asked], timeout=0.02).not_done:
                self.world.work()
        return asked.result()

    def ask(self, method, params, **options):
        answer = exact_json.loads(self.post(method, params, **options).text)
        return answer.get("result") or {"error": answer["error"]}

    def call(self, tool, /, **arguments):
        return self.ask("tools/call", {"name": tool, "arguments": arguments})


def says(**member):
    """The argument that makes the server answer so."""
    return exact_json.dumps(member)[1:-1]


def is_running(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@pytest.fixture
def notes(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield Notes(world, tmp_path)
    (tmp_path / "go").touch()
    pool.close()


@pytest.fixture
def url(notes):
    port = free_port()
    with Process(
        "notes", [*SERVER, port], notes.folder, ready=lambda: listening(port), env=os.environ
    ):
        yield f"http://127.0.0.1:{port}"
        pool.close()


@pytest.fixture(params=["stdio", "/json", "/events"])
def over_each_transport(request, notes):
    is_a_program = request.param == "stdio"
    source = ("--", *SERVER) if is_a_program else (request.getfixturevalue("url") + request.param,)
    notes.add("--trust-annotations", source=source)
