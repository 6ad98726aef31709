"""`oncely move`, with calls that are settled, in doubt and still to come."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from config.checks import MOVED
from sandbox.faults import Fault
from tests.accounts.shops import FOR_SHOPS
from tests.support.tools import sandbox_contract

REFUND = {"charge": "ch_1", "amount": 900}


def refusal(stack, *arguments):
    run = stack.cli(*arguments, check=False)
    assert run.returncode == 1 and "Traceback" not in run.stderr, run.stderr
    return run.stderr


def test_everything_moves_and_only_the_new_database_runs(open_stack, postgres_server, sandbox):
    with open_stack("embedded") as old:
        old.cli("account", "set", "acme", "TOKEN", stdin=sandbox.env["PAYMENTS_KEY"])
        acmes = FOR_SHOPS | {"account": "acme", "sensitive": ["charge"], "compensation": None}
        old.apply(
            sandbox_contract("payments.refund", **acmes),
            sandbox_contract("payments.refund_unverifiable", compensation=None),
        )
        old.start()
        done = old.agent.start("payments.refund", REFUND, key="k-1")
        old.agent.wait_for(done, "succeeded")
        sandbox.provider.faults.add(Fault.DROP_AFTER)
        doubtful = old.agent.start("payments.refund_unverifiable", REFUND | {"charge": "ch_2"})
        old.agent.wait_for(doubtful, "manual_review")
        old.cli("pause")
        waiting = old.agent.start("payments.refund", REFUND | {"charge": "ch_3"})
        before = {each: old.agent.operation(each) for each in (done, doubtful)}
        history = old.agent.events(done)

        with open_stack("production", env={"ONCELY_HOME": str(old.home)}) as new:
            assert "Stop `oncely up` first" in refusal(new, "move")
            old.web.stop()
            secret, new.env["ONCELY_SECRET_KEY"] = new.env["ONCELY_SECRET_KEY"], "another"
            assert "another master secret" in refusal(new, "move")
            new.env["ONCELY_SECRET_KEY"] = secret

            assert "Moved" in new.cli("move").stdout
            assert "was moved already" in refusal(new, "move")
            assert "was moved to PostgreSQL" in refusal(old, "up", "--port", old.port)
            with (
                closing(sqlite3.connect(old.home / "oncely.sqlite3")) as frozen,
                pytest.raises(sqlite3.IntegrityError, match="was moved"),
            ):
                frozen.execute("INSERT INTO audit_event DEFAULT VALUES")

            agent = new.start().client(old.agent.key)
            assert {each: agent.operation(each) for each in before} == before
            assert agent.events(done) == history
            replay = agent.submit("payments.refund", REFUND, key="k-1")
            assert (replay.status_code, replay.json()["id"]) == (200, done)
            new.cli("resume")
            agent.wait_for(waiting, "succeeded")
            assert "is intact" in new.cli("audit", "verify").stdout
    charges = [effect.fields["charge"] for effect in sandbox.provider.ledger.effects()]
    assert charges == ["ch_1", "ch_2", "ch_3"]


@pytest.mark.parametrize("obstacle", ["has agents, people or tools", "refuses a row of"])
def test_a_refused_move_changes_neither_database(open_stack, postgres_server, obstacle):
    with (
        open_stack("embedded") as old,
        open_stack("production", env={"ONCELY_HOME": str(old.home)}) as new,
    ):
        if obstacle == "refuses a row of":
            with closing(sqlite3.connect(old.home / "oncely.sqlite3")) as database, database:
                database.execute("UPDATE tenants_tenant SET name = ?", ["x" * 100])
        else:
            new.add_agent("agent-1")

        def tenants():
            with psycopg.connect(new.database_url) as database:
                return database.execute("SELECT * FROM tenants_tenant").fetchall()

        before = tenants()
        assert obstacle in refusal(new, "move")
        assert tenants() == before
        assert not (old.home / MOVED).exists()
