"""The address in front of PostgreSQL, which can go silent or lose the answer to a commit.

Every statement passes it, so it has a process of its own and waits for no thread of the run's.
"""

import asyncio
import subprocess
import sys
from functools import partial
from threading import Lock

import uvloop

from tests.support.processes import child_environment

COMMIT = b"COMMIT\0"


class Front:
    """Has the ways of `tests.support.relay.Relay`."""

    def __init__(self, target: int):
        self._lock = Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=child_environment(),
            text=True,
            # It ends with its input, and so outlasts a Ctrl-C.
            start_new_session=True,
        )
        self.port = int(self._process.stdout.readline())
        self.lead_to(target)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.communicate()

    def lead_to(self, port: int):
        self._order("target", port)

    target = property(fset=lead_to)

    def lose_connections(self):
        """Those that are open now stay silent for good. New ones work."""
        self._order("silence_open")

    def silence(self):
        """New connections are silent too, for good."""
        self._order("silence_new")

    def lose_commits(self, commits: int):
        """The next commits reach the database, whose answer is replaced by a closed connection."""
        self._order("lose", commits)

    @property
    def lost_commits(self) -> int:
        return self._order("lose", 0)

    def _order(self, name, number=0) -> int:
        with self._lock:
            print(name, number, file=self._process.stdin, flush=True)
            return int(self._process.stdout.readline())


class _Switchboard:
    def __init__(self):
        self.target = self.to_lose = self.lost = 0
        self.is_silent = False
        self.ends = set()

    async def serve(self):
        loop = asyncio.get_running_loop()
        server = await loop.create_server(partial(_Caller, self), "127.0.0.1", 0, backlog=256)
        print(server.sockets[0].getsockname()[1], flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            match line.split():
                case "target", port:
                    self.target = int(port)
                case "lose", commits:
                    self.to_lose += int(commits)
                case "silence_new", _:
                    self.is_silent = True
                case "silence_open", _:
                    for end in self.ends:
                        end.is_silent = True
            print(self.lost, flush=True)


class _End(asyncio.Protocol):
    """A silent one still acknowledges every byte, and passes on neither bytes nor its close."""

    def __init__(self, board, peer=None):
        self.board, self.peer = board, peer
        self.is_silent, self.is_doomed = peer.is_silent if peer else board.is_silent, False

    def connection_made(self, transport):
        self.transport = transport
        self.board.ends.add(self)

    def data_received(self, data):
        if not (self.is_silent or self.peer.transport.is_closing()):
            self.peer.transport.write(data)

    def connection_lost(self, error):
        self.board.ends.discard(self)
        if self.peer and not self.is_silent:
            self.peer.transport.close()

    def pause_writing(self):
        self.peer.transport.pause_reading()

    def resume_writing(self):
        self.peer.transport.resume_reading()


class _Caller(_End):
    def connection_made(self, transport):
        super().connection_made(transport)
        self._early = []
        self._connecting = asyncio.create_task(self._connect())

    async def _connect(self):
        loop, database = asyncio.get_running_loop(), _Database(self.board, self)
        try:
            await loop.create_connection(lambda: database, "127.0.0.1", self.board.target)
        except OSError:
            self.transport.close()
            return
        self.peer, database.is_silent = database, self.is_silent
        for data in self._early:
            self.data_received(data)
        if self.transport.is_closing():
            database.transport.close()

    def data_received(self, data):
        if not self.peer:
            self._early.append(data)
            return
        if self.board.to_lose and COMMIT in data and not self.is_silent:
            self.board.to_lose -= 1
            self.peer.is_doomed = True
        super().data_received(data)


class _Database(_End):
    def data_received(self, data):
        if self.is_doomed and COMMIT in data:
            self.board.lost += 1
            self.transport.close()
        else:
            super().data_received(data)


if __name__ == "__main__":
    uvloop.run(_Switchboard().serve())
