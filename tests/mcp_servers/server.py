"""An MCP server on no SDK, which says exactly what it is told to and can misbehave.

Its folder holds `tools.json`, which it lists, and `ledger`, with a line for each call.
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

calls = []
frozen = threading.Event()
writing = threading.Lock()


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.01)


def call(line, arguments):
    """The JSON text of the `result` or `error` member."""
    calls.append(line)
    with Path("ledger").open("a") as ledger:
        print(line.strip(), file=ledger)
    then = arguments.get("then")
    if then == "die":
        os._exit(1)
    if then == "freeze":
        frozen.set()
        wait_for("never")
    if then == "wait":
        wait_for("go")
    if "says" in arguments:
        return arguments["says"].replace("PADDING", "x" * arguments.get("padding", 0))
    state = {"calls": len(calls), "pid": os.getpid(), "token": os.environ.get("NOTES_TOKEN", "")}
    if then == "spawn":
        state["child"] = subprocess.Popen(["sleep", "600"]).pid
    content = [{"type": "text", "text": json.dumps(state)}]
    return '"result":' + json.dumps({"content": content, "structuredContent": state})


def answer(line):
    request = json.loads(line)
    if "id" not in request:
        return ""
    if frozen.is_set():
        wait_for("never")
    is_modern = Path("has-no-handshake").exists()
    envelope = '"resultType":"complete","ttlMs":0,"cacheScope":"private",' * is_modern
    if request["method"] == "initialize" and is_modern:
        said = '"error":{"code":-32601,"message":"No such method."}'
    elif request["method"] == "server/discover":
        said = f'"result":{{{envelope}"supportedVersions":["2026-07-28"],"capabilities":{{}}}}'
    elif request["method"] == "initialize":
        hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
        hello |= {"serverInfo": {"name": "notes", "version": "1"}, "instructions": "Take notes."}
        said = f'"result":{json.dumps(hello)}'
    elif request["method"] == "tools/list":
        said = f'"result":{{{envelope}"tools":{Path("tools.json").read_text()}}}'
    else:
        said = call(line, request["params"]["arguments"])
    return f'{{{said},"jsonrpc":"2.0","id":{request["id"]}}}'


def over_stdio(line):
    if said := answer(line):
        with writing:
            print(said, flush=True)


class OverHttp(BaseHTTPRequestHandler):
    """A session lasts as long as its file. At /events it answers with a stream."""

    def do_POST(self):
        line = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if not (session := self.headers["Mcp-Session-Id"]):
            Path(session := f"session-{uuid4()}").touch()
        if not Path(session).exists():
            self.send_error(404)
            return
        said, streams = answer(line), self.path == "/events"
        self.send_response(200 if said else 202)
        self.send_header("Mcp-Session-Id", session)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        self.wfile.write((f"event: message\ndata: {said}\n\n" if streams else said).encode())


if sys.argv[1:]:
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), OverHttp).serve_forever()
print("Starting, and this line is no JSON.", flush=True)
for line in sys.stdin:
    # While a call hangs, the end of its input does not stop it.
    threading.Thread(target=over_stdio, args=[line]).start()
