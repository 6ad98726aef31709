"""Starts what the story needs, with the commands that a user would type."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import httpx
from ruamel.yaml import YAML

from sandbox import CONTRACTS
from sandbox.server import Sandbox

ONCELY = [sys.executable, "-m", "cli"]
USUAL_PORT = 8000
PATIENCE_SECONDS = 180
AGENT = "support-agent"
RUNNER = "shop"
PEOPLE = {
    "approver-1": ["approver"],
    "operator-1": ["operator", "approver"],
    "operator-2": ["operator", "approver"],
}

T = TypeVar("T")


class DemoFailure(Exception):
    pass


class Stage:
    def __init__(self, home: Path, port: int, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.url = f"http://127.0.0.1:{port}"
        self.password = secrets.token_hex(8)
        self.keys: dict[str, str] = {}
        self.ending = ExitStack()
        self.http = httpx.Client(timeout=PATIENCE_SECONDS, trust_env=False)
        # The user's own database and settings stay out of it.
        inherited = {n: value for n, value in os.environ.items() if not n.startswith("ONCELY_")}
        self._env = {**inherited, **sandbox.env, "ONCELY_HOME": str(home)}
        self._log = home / "up.log"
        with self._log.open("wb") as log:
            command = [*ONCELY, "up", "--port", str(port), "--tools", str(_write_contracts(home))]
            self._server = subprocess.Popen(command, env=self._env, stdout=log, stderr=log)

    def prepare(self) -> None:
        self.until(self._answers, "Oncely to start")
        names = [*PEOPLE, AGENT, RUNNER]
        with ThreadPoolExecutor() as pool:
            self.keys = dict(zip(names, pool.map(self._enrol, names), strict=True))

    def ask(self, who: str, path: str, body: Any = None, *, key: str = "") -> httpx.Response:
        """A GET, or with a body a POST, to Oncely's REST API."""
        headers = {"Authorization": f"Bearer {self.keys[who]}"}
        if key:
            headers["Idempotency-Key"] = key
        method = "GET" if body is None else "POST"
        response = self.http.request(method, f"{self.url}/api/v1{path}", json=body, headers=headers)
        if response.is_error:
            raise DemoFailure(f"{method} {path} answered {response.status_code}: {response.text}")
        return response

    def run(self, *arguments: str, stdin: str = "", status: int = 0) -> str:
        """What an `oncely` command prints."""
        command = [*ONCELY, *arguments]
        run = subprocess.run(command, env=self._env, input=stdin, capture_output=True, text=True)
        if run.returncode != status:
            raise DemoFailure(f"`oncely {' '.join(arguments)}` failed: {run.stdout}{run.stderr}")
        return run.stdout.strip()

    def until(self, condition: Callable[[], T | None], what: str) -> T:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := condition()):
            if self._server.poll() is not None or time.monotonic() > deadline:
                raise self._failure(f"Gave up waiting for {what}.")
            time.sleep(0.1)
        return value

    def wait(self) -> None:
        if self._server.wait() != 0:
            raise self._failure("Oncely stopped.")

    def close(self) -> None:
        self.ending.close()
        self.http.close()
        # Its data is about to be removed, so there is nothing to finish.
        self._server.kill()
        self._server.wait()

    def _answers(self) -> bool:
        try:
            return self.http.get(f"{self.url}/healthz").is_success
        except httpx.TransportError:
            return False

    def _enrol(self, name: str) -> str:
        if name not in PEOPLE:
            return self.run("agent" if name == AGENT else "runner", "add", name)
        roles = [f"--role={role}" for role in PEOPLE[name]]
        token = self.run("person", "add", name, *roles, "--token")
        self.run("person", "password", name, stdin=self.password)
        return token

    def _failure(self, message: str) -> DemoFailure:
        return DemoFailure(f"{message} The end of its log:\n{self._log.read_text()[-2000:]}")


@contextmanager
def open_stage(port: int | None) -> Iterator[Stage]:
    with TemporaryDirectory(prefix="oncely-demo-") as home, Sandbox() as sandbox:
        stage = Stage(Path(home), _choose_port(port), sandbox)
        try:
            stage.prepare()
            yield stage
        finally:
            stage.close()


def _write_contracts(home: Path) -> Path:
    """The sandbox's, with two changes for the story."""
    contracts = {path.stem: YAML(typ="safe").load(path) for path in CONTRACTS.glob("*.yaml")}
    contracts["payments.refund"]["approval"]["editable"] = ["amount"]
    # `payments.refund_verified` reads the same list, and both would report each stray refund.
    del contracts["payments.refund"]["statement"]
    (folder := home / "tools").mkdir()
    for name, contract in contracts.items():
        (folder / f"{name}.yaml").write_text(json.dumps(contract))
    return folder


def _choose_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else [USUAL_PORT, 0]:
        try:
            with socket.create_server(("127.0.0.1", port)) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            reason = os.strerror(error.errno or 0)
    raise DemoFailure(f"Port {wanted} cannot be used: {reason}.")
