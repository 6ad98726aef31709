"""Failovers, restores and outages on real processes, judged by the provider's ledger."""

import shutil
import sqlite3
from contextlib import ExitStack, closing

import pytest

from sandbox.server import Sandbox
from tests.stack.rig import AT_REST, LOOKUP, QUICK, Rig
from tests.support.processes import eventually
from tests.support.replication import DATABASE, Replicated
from tests.support.servers import REDIS_SERVER, Redis
from tests.support.stack import Stack
from tests.support.tools import KEYED, UNVERIFIABLE, VERIFIED, sandbox_contract

on_servers = [pytest.mark.postgres, pytest.mark.skipif(not REDIS_SERVER, reason="needs Redis")]
TIERS = ("keyed", "verified", "unverifiable")
SLOW = {"call": {"timeout": "4s"}}
CONTRACTS = [
    sandbox_contract(base, name=name, marked_by="tag", **QUICK | changes)
    for name, base, changes in [
        ("keyed", KEYED, LOOKUP),
        ("verified", VERIFIED, LOOKUP),
        ("unverifiable", UNVERIFIABLE, {}),
        ("slow", VERIFIED, LOOKUP | SLOW),
        ("single", UNVERIFIABLE, {"limits": {"concurrency": 1}}),
        ("payments.charge", "payments.charge", LOOKUP),
    ]
]
# A function of the same name, earlier on the search path, stands in for the server's clock.
SETTABLE_CLOCK = f"""
    CREATE TABLE step AS SELECT interval '0' AS ahead;
    CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql
        AS 'SELECT pg_catalog.clock_timestamp() + ahead FROM step';
    ALTER DATABASE {DATABASE} SET search_path = public, pg_catalog
"""


def ask(rig, calls) -> list[str]:
    return [
        rig.agent.submit(tool, {"charge": key, "amount": 900}, key=key)
        .raise_for_status()
        .json()["id"]
        for key, tool in calls.items()
    ]


def states(rig, ids) -> list[str]:
    return [rig.agent.wait_for(each, *AT_REST)["state"] for each in ids]


def made(rig, calls) -> list[int]:
    return [len(rig.provider.ledger.effects(key)) for key in calls]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("failover")
    with ExitStack() as cleanup:
        enter = cleanup.enter_context
        sandbox, database = enter(Sandbox()), enter(Replicated())
        database.ask(SETTABLE_CLOCK)
        env = {**sandbox.env, "ONCELY_LEASE_MARGIN": "1s"}
        stack = enter(Stack(home, database_url=database.url, redis=enter(Redis(home)), env=env))
        stack.apply(*CONTRACTS)
        rig = Rig(stack.start(), sandbox)
        assert states(rig, ask(rig, {f"first {tool}": tool for tool in (*TIERS, "slow")}))
        yield rig, database


class TestOnPostgreSQL:
    pytestmark = on_servers

    def test_a_promoted_replica_that_lagged_doubles_nothing(self, site):
        rig, database = site
        stored = {f"stored {n}": TIERS[n % 3] for n in range(15)}
        calls = stored | {f"new {n}": "keyed" for n in range(5)}
        rig.stack.worker.stop()
        ask(rig, stored)
        with database.losing():
            rig.stack.worker.start()
            assert states(rig, ask(rig, calls)) == ["succeeded"] * 20

        eventually(lambda: rig.agent.get("/tools").is_success, "the API to be back")
        eventually(lambda: database.ask("SELECT 1 FROM operations_pause"), "the pause")
        ids = ask(rig, calls)
        assert "Nothing is paused" in rig.stack.cli("resume").stdout
        assert states(rig, ids) == [
            "manual_review" if tool == "unverifiable" else "succeeded" for tool in calls.values()
        ]
        assert made(rig, calls) == [1] * 20
        assert states(rig, ask(rig, {"afterwards": "unverifiable"})) == ["succeeded"]

    def test_a_cancel_before_any_worker_has_looked_does_not_say_that_nothing_was_sent(self, site):
        rig, database = site
        call = {"cancelled": "verified"}
        with database.losing():
            assert states(rig, ask(rig, call)) == ["succeeded"]
            rig.stack.worker.freeze()
        eventually(lambda: rig.agent.get("/tools").is_success, "the API to be back")
        ids = ask(rig, call)
        answer = rig.agent.post(f"/operations/{ids[0]}/cancel").raise_for_status().json()
        rig.stack.worker.thaw()
        assert (answer["settled"], answer["reason"]) == (False, "cancelled")
        assert (states(rig, ids), made(rig, call)) == (["succeeded"], [1])
        assert "Nothing is paused" in rig.stack.cli("resume").stdout

    def test_a_clock_that_steps_forward_during_a_call_doubles_nothing(self, site):
        rig, database = site
        call = rig.refund("slow", "late_effect", seconds=4)
        call.wait_until_sent()
        database.ask("UPDATE step SET ahead = interval '90 seconds'")
        assert call.outcome() == ("succeeded", "applied", 1)
        assert len(call.sends) == 1 < len(call.lookups)

    def test_a_dead_workers_lease_ends_while_redis_is_down(self, site):
        rig, _ = site
        first = rig.refund("single", "hang", seconds=600)
        first.wait_until_sent()
        rig.stack.worker.freeze()
        rig.stack.redis.kill()
        second = rig.refund("single")
        rig.stack.worker.restart()
        assert second.outcome() == ("succeeded", "applied", 1)
        assert first.outcome() == ("manual_review", "unknown", 1)
        rig.sandbox.release()
        rig.stack.start()


def test_an_embedded_database_that_is_put_back_from_a_copy_doubles_nothing(open_stack, sandbox):
    with open_stack(env=sandbox.env) as stack:
        rig, path, copy = Rig(stack, sandbox), stack.home / "oncely.sqlite3", stack.home / "copy"
        stack.apply(*CONTRACTS)
        calls = {tool: tool for tool in TIERS}
        assert rig.agent
        with closing(sqlite3.connect(path)) as database:
            database.execute("VACUUM INTO ?", [str(copy)])
        stack.start()
        assert states(rig, first := ask(rig, calls)) == ["succeeded"] * 3
        stack.web.kill()
        for stale in stack.home.glob("oncely.sqlite3*"):
            stale.unlink()
        shutil.copy(copy, path)

        stack.start()
        eventually(lambda: "went back in time" in stack.logs, "the alarm")
        listed = stack.cli("lost").stdout
        assert all(each in listed for each in first)
        assert ask(rig, calls) == first
        assert states(rig, first) == ["succeeded", "succeeded", "manual_review"]
        assert made(rig, calls) == [1, 1, 1]
