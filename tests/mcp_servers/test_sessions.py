"""Servers that stay up, die, hang and are shared."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from connectors.mcp import calling, pool
from operations.dispatch.worker import Worker
from tenants import accounts
from tests.mcp_servers.conftest import SERVER, is_running
from tests.support.processes import child_environment, eventually


def run(world, tool="notes.look", fields=None, **arguments):
    op = world.submit(tool, arguments, **fields or {})
    world.work()
    return world.get(op)


def state(world, **options):
    return run(world, **options).result["structuredContent"]


@pytest.mark.usefixtures("over_each_transport")
def test_calls_share_a_session_and_a_slow_one_holds_up_no_other(notes, world):
    slow = world.submit("notes.add", {"then": "wait"})
    with ThreadPoolExecutor() as threads:
        (job,) = world.claim()
        running = threads.submit(job.run)
        eventually(lambda: notes.ledger)
        assert [state(world)["calls"] for _ in "12"] == [2, 3]
        (notes.folder / "go").touch()
        running.result()
    world.worker.record([job])
    assert world.get(slow).state == "succeeded"


def test_a_server_that_dies_is_started_again_and_its_call_is_in_doubt(notes, world):
    notes.add("--trust-annotations")
    first = state(world)["pid"]
    op = run(world, "notes.add", then="die")
    assert state(world)["pid"] != first
    world.settle()
    assert (world.get(op).state, world.get(op).effect) == ("manual_review", "unknown")
    assert [call["name"] for call in notes.ledger] == ["look", "add", "look"]


def test_a_server_that_went_while_idle_causes_no_doubt(notes, world):
    notes.add("--trust-annotations")
    os.kill(state(world)["pid"], signal.SIGKILL)
    op = run(world, "notes.add")
    assert (op.state, op.attempt_count) == ("succeeded", 1)


def test_a_session_that_the_server_forgot_causes_no_doubt(notes, world, url):
    notes.add("--trust-annotations", source=[url])
    state(world)
    for session in notes.folder.glob("session-*"):
        session.unlink()
    op = run(world, "notes.add")
    assert (op.state, op.attempt_count) == ("succeeded", 1)


def test_a_late_answer_is_heard_and_the_session_lives_on(notes, world):
    notes.add("--trust-annotations", "--timeout", "2s")
    pid = state(world)["pid"]
    op = run(world, "notes.add", then="wait")
    assert (op.effect, op.known.running) == ("unknown", {1})
    (notes.folder / "go").touch()
    eventually(lambda: world.work() or world.get(op).state == "succeeded")
    assert state(world)["pid"] == pid


@pytest.mark.parametrize(("then", "limit"), [("freeze", "PROBE_SECONDS"), ("wait", "LATE_SECONDS")])
def test_a_call_that_hangs_counts_as_running_until_its_server_is_stopped(
    notes, world, monkeypatch, then, limit
):
    monkeypatch.setattr(calling, limit, 0.2)
    monkeypatch.setattr("connectors.mcp.stdio._SECONDS_TO_EXIT", 0.1)
    notes.add("--trust-annotations", "--timeout", "1s")
    pid = state(world)["pid"]
    op = run(world, "notes.add", then=then)
    eventually(lambda: world.work() or not world.get(op).known.running)
    assert not is_running(pid)
    assert (world.get(op).effect, state(world)["calls"]) == ("unknown", 1)


def test_an_idle_server_is_stopped_with_all_that_it_started(notes, world, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.1)
    notes.add("--trust-annotations")
    seen = state(world, then="spawn")
    eventually(lambda: not is_running(seen["pid"]) and not is_running(seen["child"]))


def test_a_worker_that_is_killed_leaves_no_server(notes):
    script = """
import time
from connectors.mcp.stdio import Program
program = Program(["sh", "-c", "trap '' TERM; sleep 600 & echo $! >child; wait"], {}, "")
time.sleep(600)
"""
    child = notes.folder / "child"
    with subprocess.Popen([sys.executable, "-c", script], env=child_environment()) as it:
        try:
            eventually(lambda: child.exists() and child.read_text())
        finally:
            it.kill()
    eventually(lambda: not is_running(int(child.read_text())))


def test_each_account_has_a_session_and_new_credentials_get_a_new_one(notes, world):
    for name in ("ann", "bob"):
        accounts.set_account(world.tenant.pk, name, {"TOKEN": f"token-of-{name}"})
    notes.add("--trust-annotations", "--account=ann", "--env=NOTES_TOKEN=${account.TOKEN}")
    ann, bob, again = (state(world, fields={"on_behalf_of": it}) for it in ("ann", "bob", "ann"))
    assert ann["pid"] == again["pid"] != bob["pid"]
    assert ann["token"] == "[redacted]"
    assert b"token-of-bob" in Path(f"/proc/{bob['pid']}/environ").read_bytes()

    accounts.set_account(world.tenant.pk, "ann", {"TOKEN": "a-newer-token"})
    assert state(world, fields={"on_behalf_of": "ann"})["calls"] == 1
    eventually(lambda: not is_running(ann["pid"]))
    assert is_running(bob["pid"])


def test_only_so_many_idle_sessions_are_kept(notes, world, monkeypatch):
    monkeypatch.setattr(pool, "MOST_IDLE_SESSIONS", 1)
    for name in ("notes", "more"):
        notes.add("--trust-annotations", name=name, source=["--", *SERVER])
    first, second = state(world)["pid"], state(world, tool="more.look")["pid"]
    eventually(lambda: not is_running(first))
    assert is_running(second)


def test_one_worker_takes_a_servers_calls_until_it_stops_or_its_lease_ends(notes, world):
    notes.add("--trust-annotations")
    first, second = world.worker, Worker("worker:second", 8)
    state(world)

    def works(worker):
        world.worker = worker
        world.advance("2s")
        return run(world, "notes.add").state == "succeeded"

    assert (works(second), works(first)) == (False, True)
    assert works(Worker("worker:given-some-tools", 8, "notes.a*"))
    first.sessions.release()
    assert (works(second), works(first)) == (True, False)
    world.advance("1m")
    assert works(first)
