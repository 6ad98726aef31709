"""`oncely reconcile` on a long statement: its time, its memory, and sending meanwhile."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import psutil

from benchmarks import tables
from benchmarks.lab import Lab
from benchmarks.load import settle, store
from benchmarks.postgres import Session
from benchmarks.systems.oncely import Oncely
from benchmarks.systems.tools import contract_for, tool_name
from benchmarks.work import BenchmarkFailure, Job, Protection, Route

SIZE = 1_000_000
PAGE = 100
_CALLS_AT_ONCE = 200
# The tool that is given a statement, and a provider of its own.
_ROUTE = Route.SLOW
_TOOL = tool_name(_ROUTE)
_STATEMENT = {
    "path": "/statement",
    "query": {"from": "{{ period.start }}", "to": "{{ period.end }}"},
    "items": "response.json.data",
    "tag": "item.tag",
    "more": "response.json.has_more",
    "next": {"page": "{{ page + 1 }}"},
    "outcomes": [{"when": "item.status == 'succeeded'", "is": "succeeded"}],
    "settle": "1s",
    "every": False,
}
# Copy number `n` of the one real operation has these, as `_object` does.
_HASH = "encode(sha256(n::text::bytea), 'hex')"
_TAG = f"overlay(overlay(left({_HASH}, 32) placing '4' from 13) placing '8' from 17)::uuid::text"
_NAME = f"'re_' || right({_HASH}, 24)"
_ID = "(left(replace({}::text, '-', ''), 24) || lpad(to_hex(n), 8, '0'))::uuid"


class _Server(ThreadingHTTPServer):
    objects = 0


class _Provider(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(_object(0))

    def do_GET(self) -> None:
        end = int(dict(parse_qsl(urlsplit(self.path).query)).get("page", 1)) * PAGE
        page = [_object(n) for n in range(end - PAGE, min(end, self.server.objects))]
        self._answer({"data": page, "has_more": end < self.server.objects})

    def _answer(self, content: Any) -> None:
        body = json.dumps(content).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def measure(lab: Lab) -> None:
    largest = lab.options.size or SIZE
    with _serving() as server, Oncely(lab) as oncely:
        contract = contract_for(_ROUTE, Protection.KEY) | {"statement": _STATEMENT}
        contract["http"] = {"base_url": f"http://127.0.0.1:{server.server_port}"}
        (file := lab.folder / "listed.yaml").write_text(json.dumps(contract))
        oncely.command("tools", "apply", str(file))
        [original] = store(oncely, [Job(_ROUTE)])
        while not oncely.verdicts([original]):
            time.sleep(0.1)
        server.objects = 1
        for size in (max(largest // 10, 1), largest):
            with lab.postgres.connect(oncely.database) as session:
                _copy(session, original, range(server.objects, size))
            server.objects = size
            time.sleep(1)
            for _ in range(lab.options.rounds):
                for row, figure in _round(oncely, size).items():
                    lab.results.add(tables.STATEMENT, row, f"{size:,}", figure)


def _round(oncely: Oncely, size: int) -> dict[str, float]:
    seconds, megabytes = _reconcile(oncely, size)
    sent, began = 0, time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        again = pool.submit(_reconcile, oncely, size)
        while not again.done():
            settle(oncely, store(oncely, [Job(Route.INSTANT) for _ in range(_CALLS_AT_ONCE)]))
            sent += _CALLS_AT_ONCE
    return {
        tables.STATEMENT_SECONDS: seconds,
        tables.STATEMENT_MEMORY: megabytes,
        "calls sent a second, beside another run": sent / (time.perf_counter() - began),
        "seconds for that run": again.result()[0],
    }


def _reconcile(oncely: Oncely, size: int) -> tuple[float, float]:
    """Its seconds, and the most megabytes that it was seen to hold."""
    command = [sys.executable, "-m", "cli", "reconcile", _TOOL, "--json"]
    began, most = time.perf_counter(), 0
    with subprocess.Popen(command, env=oncely.env, stdout=subprocess.PIPE) as process:
        while True:
            with suppress(psutil.NoSuchProcess):
                most = max(most, psutil.Process(process.pid).memory_info().rss)
            with suppress(subprocess.TimeoutExpired):
                printed = process.communicate(timeout=0.1)[0]
                break
    if process.returncode or json.loads(printed)["statements"][0]["operations"] != size:
        raise BenchmarkFailure(f"The books did not close: {printed[:1000]!r}")
    return time.perf_counter() - began, most / 1e6


def _object(number: int) -> dict[str, Any]:
    digits = sha256(str(number).encode()).hexdigest()
    tag = f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:32]}"
    # The first is the real operation's, and is matched by its id.
    fields = {"tag": tag if number else None, "status": "succeeded", "amount": 900}
    return {"id": f"re_{digits[-24:]}", **fields}


def _copy(session: Session, original: str, numbers: range) -> None:
    """Of an operation's rows, a statement reads only these two."""
    first = _object(0)["id"]
    own = {"key_hash": _HASH, "tag": _TAG, "knowledge": f"replace(knowledge, '{first}', {_NAME})"}
    effect = {"operation_id": _ID.format("operation_id"), "object_id": _NAME}
    # Real effects share a time only with the rest of their batch.
    effect["seen_at"] = "seen_at - n / 100 * interval '1 millisecond'"
    for table, owner, changes in (
        ("operations_operation", "id", own),
        ("operations_effect", "operation_id", effect),
    ):
        query = "SELECT column_name FROM information_schema.columns WHERE table_name = %s"
        columns = {name: f'"{name}"' for (name,) in session.execute(query, [table])}
        values = columns | changes | {"id": _ID.format("id")}
        session.execute(
            f"""INSERT INTO {table} ({", ".join(columns.values())})
            SELECT {", ".join(values.values())}
            FROM {table}, generate_series(%s::int, %s::int) AS n WHERE {owner} = %s""",
            [numbers.start, numbers.stop - 1, original],
        )
    session.execute("VACUUM ANALYZE")


@contextmanager
def _serving() -> Iterator[_Server]:
    with _Server(("127.0.0.1", 0), _Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
