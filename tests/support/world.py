"""Oncely in one process, a step at a time, on a clock that the test moves."""

import time
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from django.db.models import Min
from rest_framework.test import APIClient

from contracts import versions
from contracts.models import Tool
from foundation import clock
from foundation.durations import parse_duration
from foundation.rows import fetch_each
from operations import standing, submission
from operations.dispatch.worker import Worker
from operations.models import Operation
from operations.requests import Submission, parse
from operations.states import CLOSED, NEEDS_A_PERSON
from operations.writer import changing
from reconciliation import sweeps, webhooks
from tenants import services
from tests.support import caches
from tests.support.tools import sandbox_contract


def reading(now):
    """What stands in for `clock.now_after`, with another clock."""

    def now_after(*queries):
        answers = fetch_each(*queries) if queries else []
        return now(), answers

    return now_after


class World:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.provider = sandbox.provider
        self.faults = sandbox.provider.faults
        self.ahead = timedelta()
        # How far the database's clock has been set, with no time passing.
        self.stepped = timedelta()
        self.worker = Worker("worker:test", 64)
        self.tenant = services.get_tenant("default")
        self._keys = {}
        self.agent = self.add_agent("agent-1")

    def now(self) -> datetime:
        return datetime.now(UTC) + self.ahead + self.stepped

    def advance(self, duration: str | timedelta):
        self.ahead += parse_duration(duration) if isinstance(duration, str) else duration

    def apply(self, *texts, tenant=None):
        """Applies contracts, given as YAML or JSON text."""
        return versions.apply(tenant or self.tenant, list(map(caches.parse, texts)), "test")

    def tool(self, base="payments.refund", *, tenant=None, confirmed=True, **changes) -> str:
        """Applies a variation on one of the sandbox's contracts, and returns its name."""
        [applied] = self.apply(sandbox_contract(base, **changes), tenant=tenant)
        if confirmed:
            self.confirm(applied.tool.name)
        return applied.tool.name

    def add_agent(self, name, tools="*", *, tenant=None, **options):
        agent, key = services.add_agent(tenant or self.tenant, name, tools, **options)
        self._keys[agent.pk] = key
        return agent

    def add_person(self, name, *roles, tenant=None, **options):
        return services.add_person(tenant or self.tenant, name, roles, **options)

    def key_of(self, principal) -> str:
        if principal.pk not in self._keys:
            self._keys[principal.pk] = services.issue_key(principal)
        return self._keys[principal.pk]

    def api(self, principal=None) -> APIClient:
        client = APIClient()
        client.credentials(HTTP_AUTHORIZATION=f"Bearer {self.key_of(principal or self.agent)}")
        return client

    def submit(self, tool, arguments, *, key=None, agent=None, **fields) -> Operation:
        request = parse(Submission, {"tool": tool, "arguments": arguments, **fields})
        return submission.submit(agent or self.agent, key or str(uuid4()), request).operation

    def confirm(self, *tools):
        """Gives these tools' lookups the standing that a first success would."""
        with changing("test") as change:
            for tool in Tool.objects.filter(name__in=tools):
                standing.confirm(change, tool.current, "A test says so.")

    def get(self, op) -> Operation:
        return Operation.objects.get(pk=getattr(op, "pk", op))

    def effects(self, op) -> list:
        """What the provider's ledger holds for this operation."""
        return self.provider.ledger.effects(op.tag) or self.provider.ledger.effects(str(op.pk))

    def claim(self) -> list:
        """Commits the work that is due. `finish` does it, now or later."""
        return list(self.worker.claim())

    def finish(self, jobs):
        for job in jobs:
            job.run()
        unrecorded = list(jobs)
        while unrecorded:
            self.worker.record(unrecorded)

    def work(self):
        """Does all that is due, until nothing is."""
        self.worker.watch.look()
        for _ in range(1000):
            if not self._take_a_turn() and self.worker.idle_for > timedelta():
                return
        raise AssertionError("The work never ends.")

    def _take_a_turn(self) -> bool:
        webhooks.match_waiting()
        swept = sweeps.sweep()
        self.finish(jobs := self.claim())
        return bool(swept or jobs)

    def settle(self, *, within="3h", looks=False):
        """Works and waits until every operation is closed or needs a person, or the time is up.

        With `looks`, it also waits for the later looks at closed operations.
        """
        until = self.now() + parse_duration(within)
        busy = Operation.objects.exclude(state__in=NEEDS_A_PERSON | (set() if looks else CLOSED))
        self.work()
        while (due_at := busy.aggregate(first=Min("due_at"))["first"]) and due_at < until:
            if self.now() >= until:
                return
            # A row that is already due is behind a shut gate.
            late = self.now() - due_at
            self.advance(min(max(-late, late / 2, timedelta(milliseconds=50)), until - self.now()))
            # A reading would go stale if time passed before the send that follows it.
            if self._take_a_turn():
                self.work()
        self.work()


@pytest.fixture
def world(transactional_db, sandbox, monkeypatch):
    caches.install(monkeypatch)
    versions.forget()
    monkeypatch.setattr(clock, "_steadiness", clock.Steadiness())
    # Which successes are drawn depends on their keys, which are random.
    monkeypatch.setattr(standing, "ONE_SAMPLE_IN", 2**32)
    made = World(sandbox)
    monkeypatch.setattr(clock, "now_after", reading(made.now))
    monkeypatch.setattr(clock, "monotonic", lambda: time.monotonic() + made.ahead.total_seconds())
    sandbox.provider.clock = lambda: time.time() + made.ahead.total_seconds()
    return made
