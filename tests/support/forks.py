"""Python programs that start at once, as forks of a process that has done their imports."""

import os
import signal
import socket
import subprocess
import sys
import time
from itertools import count
from math import inf
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from tests.support.processes import Process, child_environment


class Forker:
    """Runs `python -m module ...` or `python script ...` with `modules` already imported.

    With `env`, the modules may read it, so a command with another one is left to `parent`.
    """

    def __init__(self, *modules, parent=None, env=None):
        self._lock, self._numbers, self._parent = Lock(), count(), parent
        self._env = dict(env or child_environment(DJANGO_SETTINGS_MODULE=""))
        self._folder = TemporaryDirectory(prefix="oncely-forks-")
        address = Path(self._folder.name, "socket")
        command = [sys.executable, "-m", "tests.support.fork_server", address, *modules]
        self._server = Process("forks", command, address.parent, forker=parent, env=self._env)
        with socket.create_server(str(address), family=socket.AF_UNIX) as listener:
            self._server.launch()
            listener.settimeout(60)
            self._requests = Connection(listener.accept()[0].detach())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        """Kills the children that are left."""
        self._requests.close()
        self._server.wait()
        self._folder.cleanup()

    def start(self, command, *, cwd, env, stdout, stderr, stdin=os.devnull) -> "Fork":
        """The streams are the paths of files that exist."""
        python, *arguments = map(str, command)
        assert python == sys.executable
        forker = self._parent if self._parent and env != self._env else self
        return Fork(forker, forker.ask("fork", (arguments, cwd, env, [stdin, stdout, stderr])))

    def run(self, command, *, cwd, env, input="", timeout=None) -> subprocess.CompletedProcess:
        with TemporaryDirectory() as folder:
            stdin, stdout, stderr = (Path(folder, name) for name in ("in", "out", "err"))
            stdin.write_text(input)
            stdout.touch()
            stderr.touch()
            child = self.start(command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
            try:
                status = child.wait(timeout or inf)
            except AssertionError:
                child.send_signal(signal.SIGKILL)
                raise subprocess.TimeoutExpired(command, timeout) from None
            return subprocess.CompletedProcess(
                command, status, stdout.read_text(), stderr.read_text()
            )

    def ask(self, *request):
        with self._lock:
            try:
                self._requests.send((number := next(self._numbers), *request))
                # An earlier request that was interrupted has left its answer.
                while (answer := self._requests.recv())[0] != number:
                    pass
                return answer[1]
            except (EOFError, ConnectionError):
                raise AssertionError(f"Importing failed:\n{self._server.last_words}") from None


class Fork:
    """As much of `subprocess.Popen` as `Process` uses."""

    def __init__(self, forker, pid):
        self.pid = pid
        self._forker = forker
        self._status = None
        self._lock = Lock()

    def poll(self) -> int | None:
        with self._lock:
            if self._status is None:
                self._status = self._forker.ask("poll", self.pid)
            return self._status

    def wait(self, timeout=inf) -> int:
        deadline = time.monotonic() + timeout
        while (status := self.poll()) is None:
            assert time.monotonic() < deadline, f"Waited {timeout:g}s for {self.pid} to end."
            time.sleep(0.02)
        return status

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)
