"""A server that is a program. The SDK's own transport has no size limit and can leave orphans."""

import asyncio
import json
import os
import re
import signal
import subprocess
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from io import BufferedReader
from math import inf
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from connectors.mcp import messages
from connectors.transport import MAX_ANSWER_BYTES

_SECONDS_TO_EXIT = 2
# It shares the server's process group, and its input ends when this process does, however killed.
_WATCHDOG = f"trap '' TERM; read _; sleep {_SECONDS_TO_EXIT}; kill 0; sleep 1; kill -KILL 0"
_EDGE = 200
_VERSION = rb'"jsonrpc":\s*"2\.0"'
_FIRST_ID = re.compile(rb'\s*\{\s*(?:%s,\s*)?"id":\s*(\d+)' % _VERSION)
_LAST_ID = re.compile(rb'"id":\s*(\d+)(?:,\s*%s)?\s*\}\s*$' % _VERSION)
_LONGEST_LOG_LINE = 10_000
_LOG_LINES = 30
_AN_ERROR = re.compile(r"[\w.]*(Error|Exception)\b")


class Program:
    def __init__(self, command: Sequence[str], env: Mapping[str, str], cwd: str) -> None:
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            process_group=0,
        )
        try:
            self._process: Any = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=get_default_environment() | dict(env),
                cwd=cwd or None,
                process_group=self._watchdog.pid,
            )
        except BaseException:
            self._kill_group()
            raise
        self._log_lines: deque[str] = deque(maxlen=_LOG_LINES)
        self._log = _in_a_thread(self._read_log)

    def last_words(self) -> str:
        """After `stop`. A server may log arguments, so show this only if it never got any."""
        self._log.join(_SECONDS_TO_EXIT)
        # Node.js ends a crash with its stack and its version.
        errors = [line for line in self._log_lines if _AN_ERROR.match(line)]
        return (errors or self._log_lines or [""])[-1]

    @asynccontextmanager
    async def streams(self, on_exit: Callable[[], None]) -> AsyncIterator[Any]:
        heard, incoming = anyio.create_memory_object_stream[SessionMessage](inf)
        outgoing, unsent = anyio.create_memory_object_stream[SessionMessage](0)
        in_the_loop = asyncio.get_running_loop().call_soon_threadsafe

        def hear(message: SessionMessage) -> None:
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                heard.send_nowait(message)

        def end() -> None:
            heard.close()
            on_exit()

        def read() -> None:
            for line in self._lines():
                # Some servers print their log here too.
                with suppress(ValueError, RecursionError):
                    parsed = json.loads(messages.incoming(line).decode(errors="replace"))
                    message = jsonrpc_message_adapter.validate_python(parsed, by_name=False)
                    in_the_loop(hear, SessionMessage(message))
            in_the_loop(end)

        _in_a_thread(read)
        async with heard, incoming, outgoing, unsent, anyio.create_task_group() as tasks:
            tasks.start_soon(self._write, unsent, end)
            yield incoming, outgoing
            tasks.cancel_scope.cancel()

    def stop(self) -> None:
        """Ends its input, then asks it to stop, then kills it and all that it started."""
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_EXIT)
        os.killpg(self._watchdog.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_EXIT)
        self._kill_group()
        self._process.kill()
        self._process.wait()

    def _kill_group(self) -> None:
        os.killpg(self._watchdog.pid, signal.SIGKILL)
        self._watchdog.communicate()

    async def _write(
        self, unsent: ObjectReceiveStream[SessionMessage], end: Callable[[], None]
    ) -> None:
        def write(line: bytes) -> None:
            rest = memoryview(line)
            while rest:
                rest = rest[self._process.stdin.write(rest) :]

        async for each in unsent:
            text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
            line = messages.outgoing(text.encode()) + b"\n"
            try:
                await anyio.to_thread.run_sync(write, line, abandon_on_cancel=True)
            except (OSError, ValueError):
                end()

    def _lines(self) -> Iterator[bytes]:
        with BufferedReader(self._process.stdout) as stdout:
            next_line = partial(stdout.readline, MAX_ANSWER_BYTES + 1)
            for line in iter(next_line, b""):
                if len(line.rstrip(b"\n")) <= MAX_ANSWER_BYTES:
                    yield line
                    continue
                first, last = line[:_EDGE], line[-_EDGE:]
                while not last.endswith(b"\n") and (line := next_line()):
                    last = (last + line)[-_EDGE:]
                if found := _FIRST_ID.match(first) or _LAST_ID.search(last):
                    yield messages.too_large(int(found[1]))

    def _read_log(self) -> None:
        with BufferedReader(self._process.stderr) as stderr:
            is_cut = False
            for piece in iter(partial(stderr.readline, _LONGEST_LOG_LINE), b""):
                # Part of a line may hold part of a secret, which could not be scrubbed.
                was_cut, is_cut = is_cut, len(piece) == _LONGEST_LOG_LINE
                if not (was_cut or is_cut) and (line := piece.decode(errors="replace").strip()):
                    self._log_lines.append(line)


def _in_a_thread(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="mcp-pipe", daemon=True)
    thread.start()
    return thread
