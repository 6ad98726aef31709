"""Oncely, driven through its command line and REST API. Its database is only read."""

import json
import sqlite3
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import cycle
from math import ceil
from tempfile import TemporaryDirectory
from typing import Any, ClassVar
from uuid import UUID, uuid4

import urllib3

from benchmarks import tables
from benchmarks.connection import Connection
from benchmarks.lab import Lab
from benchmarks.processes import Command, free_port, run
from benchmarks.systems.base import SLOTS, System
from benchmarks.systems.tools import tool_name, write_contracts
from benchmarks.work import (
    REFUSED_ACCOUNT,
    THROTTLED_ACCOUNT,
    BenchmarkFailure,
    Job,
    Protection,
    Retries,
    Verdict,
)

OPERATIONS = "/api/v1/operations"
CUSTOMERS = 10
TOOL_SHARE = 0.75  # Of a worker's send slots, how many one tool may use.
VERDICTS = {
    "succeeded": Verdict.SUCCEEDED,
    "failed_without_effect": Verdict.FAILED,
    "cancelled_before_dispatch": Verdict.FAILED,
    "manual_review": Verdict.UNKNOWN,
}


class Oncely(System):
    name = tables.BARE
    retries = (Retries.DEFAULT,)
    protections: ClassVar[tuple[Protection, ...]] = (
        Protection.KEY,
        Protection.LOOKUP,
        Protection.NONE,
    )

    def __init__(self, lab: Lab, slots: int = SLOTS, database: str | None = None) -> None:
        """Starts on an empty database, unless it is given one."""
        super().__init__(lab, slots)
        if database is None:
            lab.postgres.create(database := "oncely")
        self.database = database
        self.env |= {
            "ONCELY_HOME": str(lab.folder / "home"),
            "ONCELY_DATABASE_URL": lab.postgres.url(database),
            "ONCELY_REDIS_URL": lab.redis_url,
            "ONCELY_SEND_SLOTS": str(ceil(slots / TOOL_SHARE)),
            "ONCELY_RATE_LIMIT": "0",
            "ONCELY_LEASE_MARGIN": "3s",  # As long as a killed worker's calls stay unclaimed.
            "REFUSING_URL": lab.provider.refusing_url,
        }

    def start(self) -> None:
        self.command("migrate")
        self._set_up_agent()
        self._store = self.cleanup.enter_context(self.lab.postgres.connect(self.database))
        self.ports = [free_port() for _ in range(self.lab.options.webs)]
        webs = [self.spawn("web", _oncely("serve", "--port", str(port))) for port in self.ports]
        beat = self.spawn("beat", _oncely("beat"))
        self.start_workers(self.lab.options.workers)
        beat.wait_until_idle()
        for web, port in zip(webs, self.ports, strict=True):
            web.wait_for_port(port)

    def start_workers(self, count: int) -> None:
        for worker in [self.spawn("worker", _oncely("worker")) for _ in range(count)]:
            worker.wait_until_idle()

    def command(self, *words: str) -> str:
        return run(_oncely(*words), self.env)

    def hold(self) -> None:
        self.command("pause")

    def release(self) -> None:
        self.command("resume")

    async def submit(self, connection: Connection, job: Job) -> str:
        return str((await self.post(connection, job))["id"])

    async def post(self, connection: Connection, job: Job, wait: int = 0, **fields: str) -> Any:
        headers = {**self._authorization, "Idempotency-Key": job.reference}
        if wait:
            headers["Prefer"] = f"wait={wait}"
        return await connection.post(OPERATIONS, self.call(job) | fields, headers)

    async def submit_batch(self, connection: Connection, jobs: Sequence[Job]) -> list[str]:
        items = [{"idempotency_key": job.reference, **self.call(job)} for job in jobs]
        answer = await connection.post(
            f"{OPERATIONS}/batch", {"operations": items}, self._authorization
        )
        if refused := [result for result in answer["results"] if "operation" not in result]:
            raise BenchmarkFailure(f"Oncely refused part of a batch: {refused[0]}")
        return [result["operation"]["id"] for result in answer["results"]]

    def call(self, job: Job) -> dict[str, Any]:
        return {
            "tool": tool_name(job.route, job.protection),
            "arguments": {"reference": job.reference, "amount": 900},
        }

    def verdicts(self, ids: Sequence[str]) -> dict[str, Verdict]:
        rows = self._store.execute(
            "SELECT id::text, state FROM operations_operation WHERE id = ANY(%s::uuid[])",
            [list(ids)],
        )
        return {id_: VERDICTS[state] for id_, state in rows if state in VERDICTS}

    def _set_up_agent(self) -> None:
        write_contracts(tools := self.lab.folder / "tools")
        self.command("tools", "apply", str(tools))
        key = self.command("agent", "add", f"agent-{uuid4().hex[:8]}")
        self._authorization = {"Authorization": f"Bearer {key}"}


class FullOncely(Oncely):
    """With the tool that a team would ship."""

    name = tables.FULL
    protections = (Protection.KEY,)

    def start(self) -> None:
        super().start()
        limits = "--per", "24h", "--amount", str(10**12), "--tools", f"*.{Protection.FULL}"
        self.command("budget", "set", "refunds", *limits)

    def call(self, job: Job) -> dict[str, Any]:
        call = super().call(replace(job, protection=Protection.FULL))
        call["arguments"]["account_number"] = "DE89370400440532013000"
        return call


class OncelyWithAccounts(Oncely):
    """Its calls go round the accounts of several customers."""

    def start(self) -> None:
        super().start()
        self.command("person", "add", admin := f"admin-{uuid4().hex[:8]}", "--role", "admin")
        self._admins_token = self.command("person", "token", admin)
        customers = [f"customer-{number:04}" for number in range(CUSTOMERS)]
        self.set_accounts({n: n for n in (*customers, REFUSED_ACCOUNT, THROTTLED_ACCOUNT)})
        self._customers = cycle(customers)

    def set_accounts(self, tokens: Mapping[str, str]) -> None:
        for name, token in tokens.items():
            answer = urllib3.request(
                "PUT",
                f"http://127.0.0.1:{self.ports[0]}/api/v1/accounts/{name}",
                json={"values": {"TOKEN": token}},
                headers={"Authorization": f"Bearer {self._admins_token}"},
            )
            if answer.status >= 300:
                raise BenchmarkFailure(f"The account {name} was not set: {answer.status}.")

    def call(self, job: Job) -> dict[str, Any]:
        call = super().call(replace(job, protection=Protection.ACCOUNT))
        return call | {"on_behalf_of": job.account or next(self._customers)}


class EmbeddedOncely(Oncely):
    """`oncely up`: one process, on SQLite."""

    def start(self) -> None:
        home = self.cleanup.enter_context(TemporaryDirectory(dir=self.lab.folder))
        del self.env["ONCELY_DATABASE_URL"], self.env["ONCELY_REDIS_URL"]
        self.env["ONCELY_HOME"] = home
        self._set_up_agent()
        self.ports = [port := free_port()]
        self.process = self.spawn("up", _oncely("up", "--port", str(port)))
        self.process.wait_for_port(port)
        store = sqlite3.connect(f"file:{home}/oncely.sqlite3?mode=ro", uri=True)
        self._file = self.cleanup.enter_context(closing(store))

    def verdicts(self, ids: Sequence[str]) -> dict[str, Verdict]:
        rows = self._file.execute(
            """SELECT id, state FROM operations_operation
            WHERE id IN (SELECT replace(value, '-', '') FROM json_each(?))""",
            [json.dumps(ids)],
        )
        return {str(UUID(id_)): VERDICTS[state] for id_, state in rows if state in VERDICTS}


def _oncely(*words: str) -> Command:
    return [sys.executable, "-m", "cli", *words]
