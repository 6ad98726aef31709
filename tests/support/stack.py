"""Oncely as its users run it: real processes, driven by the command line and REST."""

import atexit
import subprocess
import sys
from functools import cache, cached_property
from pathlib import Path
from uuid import uuid4

from tests.support.api import Api
from tests.support.forks import Forker
from tests.support.processes import Process, child_environment, free_port, listening

ONCELY = [sys.executable, "-m", "cli"]
QUICK = {"ONCELY_LEASE_MARGIN": "2s", "ONCELY_SWEEP_INTERVAL": "200ms"}
# What is slow to import and reads no setting meanwhile.
PRELOADED = """
    a2wsgi anyio celery.app.base celery.beat celery.worker cli.main cryptography.fernet
    django.contrib.admin django.core.management.commands.migrate django.core.wsgi
    django.db.backends.postgresql.base django.db.backends.sqlite3.base django.test
    django_stubs_ext environ fido2.server httpcore2 httptools httpx httpx2 requests
    jinja2.sandbox jsonschema kombu.transport.redis markdown prometheus_client pydantic.main
    rich.console ruamel.yaml uvicorn
"""


@cache
def _libraries() -> Forker:
    forker = Forker(*PRELOADED.split())
    atexit.register(forker.close)
    return forker


def oncely_forker(env) -> Forker:
    return Forker("tests.support.warm", parent=_libraries(), env=env)


class Stack:
    """`oncely up` on SQLite or, given a database and Redis, `serve`, `worker` and `beat`.

    `web`, `worker` and `beat` are `Process`es; embedded, all three are the same one.
    They are forked, unless `fresh` asks for a new interpreter that does all its own imports.
    """

    def __init__(self, home: Path, *, database_url="", redis=None, env=None, fresh=False):
        self.home = home
        self.redis = redis
        self.database_url = database_url
        self.port = port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.env = child_environment(
            **{
                **QUICK,
                "ONCELY_HOME": str(home),
                "ONCELY_DATABASE_URL": database_url,
                "ONCELY_REDIS_URL": redis.url if redis else "",
                **(env or {}),
            }
        )
        self._forker = None if fresh else oncely_forker(self.env)
        self.processes = []
        self._clients = []
        self.web = self.add(
            "serve" if redis else "up", "--port", port, ready=lambda: listening(port)
        )
        self.worker = self.add("worker") if redis else self.web
        self.beat = self.add("beat") if redis else self.web

    def __enter__(self):
        return self

    def __exit__(self, kind, *exception):
        if kind is not None:
            for process in self.processes:
                print(f"Log of {process.name}:\n{process.last_words}")
        for closable in [*self._clients, *self.processes]:
            closable.close()
        if self._forker:
            self._forker.close()

    def add(self, *arguments, ready=None) -> Process:
        """One more `oncely` process, not yet started."""
        name = f"{arguments[0]}-{len(self.processes)}"
        command = [*ONCELY, *arguments]
        process = Process(name, command, self.home, ready=ready, forker=self._forker, env=self.env)
        self.processes.append(process)
        return process

    def start(self):
        """Starts whatever is not running, and waits for the web server."""
        if self.redis:
            self.redis.start()
        for process in self.processes:
            process.launch()
        self.web.start()
        return self

    @property
    def logs(self) -> str:
        return "".join(process.log for process in self.processes)

    def cli(self, *arguments, stdin="", check=True, timeout=None) -> subprocess.CompletedProcess:
        command = [*ONCELY, *map(str, arguments)]
        options = {"input": stdin, "env": self.env, "cwd": self.home, "timeout": timeout}
        if self._forker:
            run = self._forker.run(command, **options)
        else:
            run = subprocess.run(command, capture_output=True, text=True, **options)
        assert run.returncode == 0 or not check, f"{arguments}:\n{run.stdout}{run.stderr}"
        return run

    def apply(self, *contracts: str, tenant="default"):
        """Applies contracts, given as YAML or JSON text."""
        folder = self.home / f"tools-{uuid4().hex}"
        folder.mkdir()
        for number, text in enumerate(contracts):
            (folder / f"{number}.yaml").write_text(text)
        self.cli("tools", "apply", folder, "--tenant", tenant)

    def client(self, key, **options) -> Api:
        self._clients.append(Api(self.url, key, **options))
        return self._clients[-1]

    def add_agent(self, name, *options) -> Api:
        return self.client(self.cli("agent", "add", name, *options).stdout.strip())

    def add_person(self, name, *roles, password=None) -> Api:
        options = [f"--role={role}" for role in roles]
        token = self.cli("person", "add", name, *options, "--token").stdout.strip()
        if password:
            self.cli("person", "password", name, stdin=password)
        return self.client(token)

    @cached_property
    def agent(self) -> Api:
        return self.add_agent("agent-1")
