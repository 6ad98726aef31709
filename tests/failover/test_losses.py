"""Workers notice that the database went back in time, and nothing is sent twice."""

from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

import pytest
from django.db import OperationalError, transaction

from cli.commands import controls
from foundation.errors import Refusal
from notifications import channels
from notifications.models import Notification
from operations import pauses, planning
from operations.dispatch.worker import Worker
from operations.losses import doubting, memory
from operations.models import CheckIn, Loss, LostCall, Pause
from tests.failover.losing import lost, restart, run
from tests.observability.test_metrics import in_another_thread
from tests.support.processes import eventually
from tests.support.tools import KEYED, REFUND, UNVERIFIABLE, VERIFIED

TIERS = (KEYED, VERIFIED, UNVERIFIABLE)
KEY_ONLY = {"lookup": None, "status": None, "webhook": None}


def ask(world, tool, charge, **arguments):
    return world.submit(tool, {**REFUND, "charge": charge, **arguments}, key=charge)


def made(world, charge) -> int:
    return len(world.provider.ledger.effects(charge))


def resume(world, within="3h"):
    world.work()
    assert run(controls.resume).endswith("Nothing is paused.\n")
    world.settle(within=within)


@pytest.mark.parametrize("remembers", ["in memory", "in a file"])
def test_nothing_sent_in_the_lost_time_is_sent_again(world, settings, tmp_path, remembers):
    if remembers == "in memory":
        (blocked := tmp_path / "a file").touch()
        settings.ONCELY_HOME = blocked
    channels.add_channel(world.tenant, "desk", "json://127.0.0.1:9", tools="mail.*")
    tools = [world.tool(base, marked_by="tag") for base in TIERS]
    sent = [ask(world, tool, f"sent {tool}") for tool in tools]
    unsent = [ask(world, tool, f"unsent {tool}") for tool in tools]
    scheduled = world.submit(tools[2], REFUND, not_before=world.now() + timedelta(days=1))
    for op in unsent:
        world.faults.add("drop_before", on=op.tag)
    with lost():
        world.finish(world.claim())
    if remembers == "in a file":
        restart(world)

    world.finish(world.claim())
    world.settle(within="10m")
    assert Pause.objects.get().reason == doubting.REASON
    assert "paused" in Notification.objects.get().title
    assert [world.get(op).state for op in sent] == ["succeeded", "succeeded", "manual_review"]
    assert [len(world.effects(op)) for op in unsent] == [0, 0, 0]
    assert "now in doubt: 6" in run(controls.lost)

    resume(world, within="2d")
    assert [len(world.effects(op)) for op in (*sent, *unsent, scheduled)] == [1, 1, 1, 1, 1, 0, 1]
    assert world.get(unsent[2]).state == "manual_review"
    restart(world)
    world.work()
    assert not Pause.objects.exists()


@pytest.mark.postgres
def test_a_repeat_that_is_being_stored_while_the_loss_is_recorded_happens_once(world):
    tool = world.tool(VERIFIED, marked_by="tag")
    with lost():
        ask(world, tool, "ch_1")
        world.finish(world.claim())

    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            op = ask(world, tool, "ch_1")
            look = pool.submit(in_another_thread, world.worker.watch.look)
            eventually(LostCall.objects.exists, "the lost call to be on record")
            wait([look], timeout=0.5)
        look.result()

    assert world.get(op).state == "outcome_unknown"
    resume(world)
    assert (world.get(op).state, made(world, "ch_1")) == ("succeeded", 1)


@pytest.mark.parametrize("marked_by", ["tag", "id"])
@pytest.mark.parametrize("repeated", ["before it is noticed", "after the pause"])
def test_a_lost_call_whose_key_is_repeated_happens_once_in_every_tier(world, marked_by, repeated):
    tools = [world.tool(base, marked_by=marked_by) for base in TIERS]
    tools.insert(0, world.tool(name="key_only", marked_by=marked_by, **KEY_ONLY))
    with lost():
        first = [ask(world, tool, tool) for tool in tools]
        world.work()
    if repeated == "after the pause":
        resume(world)
        assert all(op.tag in run(controls.lost) for op in first)

    again = [ask(world, tool, tool) for tool in tools]
    resume(world)

    assert [made(world, tool) for tool in tools] == [1] * 4
    # Only a call that is marked by an id which it no longer has cannot be found.
    findable = "manual_review" if (marked_by, repeated[0]) == ("id", "b") else "succeeded"
    assert [world.get(op).state for op in again] == [findable] * 3 + ["manual_review"]
    assert not any(op.tag in run(controls.lost) for op in first)


def test_with_every_memory_gone_a_repeat_still_meets_the_providers_key(world):
    tool = world.tool(marked_by="tag")
    with lost():
        first = ask(world, tool, "ch")
        world.work()
    restart(world, files=False)
    again = ask(world, tool, "ch")
    world.work()
    assert (again.tag, again.provider_key) == (first.tag, first.provider_key)
    assert again.id != first.id and again.tag.replace("-", "") != again.provider_key
    assert (world.get(again).state, made(world, "ch")) == ("succeeded", 1)


def test_restore_check_stands_in_for_a_memory_that_is_gone(world):
    op = ask(world, world.tool(UNVERIFIABLE), "ch")
    with lost():
        world.work()
    restart(world, files=False)
    assert "now in doubt: 1" in run(controls.restore_check)
    resume(world)
    assert (world.get(op).state, made(world, "ch")) == ("manual_review", 1)


def test_a_worker_that_sent_nothing_notices_too(world):
    op = ask(world, world.tool(UNVERIFIABLE), "ch")
    bystander = Worker("worker:bystander", 8, "other.*")
    with lost():
        world.work()
        bystander.watch.look()
    restart(world, files=False)
    bystander.watch.look()
    resume(world)
    assert (world.get(op).state, made(world, "ch")) == ("manual_review", 1)


def test_a_lost_key_that_comes_back_with_other_arguments_goes_to_a_person(world):
    tool = world.tool(VERIFIED, marked_by="tag")
    with lost():
        ask(world, tool, "ch")
        world.work()
    resume(world)
    op = ask(world, tool, "ch", amount=5)
    world.settle()
    assert (world.get(op).reason, made(world, "ch")) == ("lost_in_restore", 1)


def test_a_repeat_is_not_sent_under_credentials_that_may_be_another_accounts(world, monkeypatch):
    tool = world.tool(marked_by="tag", **KEY_ONLY)
    with lost():
        ask(world, tool, "ch")
        world.work()
    monkeypatch.setenv("PAYMENTS_KEY", "another")
    resume(world)
    op = ask(world, tool, "ch")
    world.settle()
    assert (world.get(op).state, len(world.provider.calls)) == ("manual_review", 1)


@pytest.mark.parametrize("row", ["kept", "lost"])
def test_a_key_that_may_have_expired_since_is_not_relied_on(world, row):
    tool = world.tool(marked_by="tag", **KEY_ONLY)
    if row == "kept":
        ask(world, tool, "ch")
    with lost():
        ask(world, tool, "ch")
        world.work()
    world.advance("25h")
    resume(world)
    op = ask(world, tool, "ch")
    world.settle()
    assert (world.get(op).reason, made(world, "ch")) == ("key_expired", 1)


def test_a_call_that_was_cancelled_as_never_sent_is_put_right(world):
    op = ask(world, world.tool(VERIFIED), "ch")
    with lost():
        world.work()
    assert planning.cancel_operation("test", op.id).state == "cancelled_before_dispatch"
    world.settle()
    world.advance("1h")
    world.work()
    assert (world.get(op).state, made(world, "ch")) == ("succeeded", 1)


@pytest.mark.parametrize(("fault", "state"), [("none", "succeeded"), ("rejected", "manual_review")])
def test_the_answer_to_a_lost_attempt_counts_only_if_it_shows_the_effect(world, fault, state):
    op = ask(world, world.tool(UNVERIFIABLE), "ch")
    world.faults.add(fault)
    with lost():
        jobs = world.claim()
    world.work()
    world.finish(jobs)
    assert world.get(op).state == state


def test_a_second_loss_that_takes_the_record_of_the_first_is_noticed(world):
    ask(world, world.tool(UNVERIFIABLE), "ch")
    with lost():
        with lost():
            world.work()
        resume(world)
    restart(world)
    world.work()
    assert Pause.objects.exists() and made(world, "ch") == 1


@pytest.mark.parametrize("stored", [True, False])
def test_a_commit_that_fails_or_is_not_acknowledged_is_no_alarm(world, monkeypatch, stored):
    op = ask(world, world.tool(), "ch")
    world.worker.watch.look()
    commit = transaction.get_connection().commit

    def broken():
        if stored:
            commit()
        raise OperationalError("server closed the connection")

    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(transaction.get_connection(), "commit", broken)
        world.claim()
    assert world.get(op).attempt_count == stored
    world.settle()
    restart(world)
    world.work()
    assert (world.get(op).state, Loss.objects.count()) == ("succeeded", 0)


def test_the_pause_is_not_lifted_before_the_doubt_is_on_record(world, monkeypatch):
    monkeypatch.setattr(doubting, "_AT_ONCE", 2)
    ops = [ask(world, world.tool(VERIFIED), f"ch_{number}") for number in range(5)]
    doubting.declare("worker:that-dies-now", 1)
    with pytest.raises(Refusal, match="not all in doubt"):
        pauses.resume("test", None)
    assert "now in doubt: 5" in run(controls.resume)
    assert {world.get(op).effect for op in ops} == {"unknown"}


@pytest.mark.parametrize("other_host", ["checks in", "never does"])
def test_after_a_change_of_server_work_waits_for_workers_elsewhere(world, other_host):
    op = ask(world, world.tool(), "ch")
    CheckIn.objects.create(memory="elsewhere", era="the old server", at=world.now())
    world.work()
    world.advance("40s")
    world.work()
    assert world.get(op).state == "ready"
    if other_host == "checks in":
        CheckIn.objects.update(era=CheckIn.objects.exclude(memory="elsewhere").get().era)
    else:
        world.advance("6s")
    world.work()
    assert world.get(op).state == "succeeded"


def test_files_are_bounded_and_a_torn_line_hides_nothing(world, settings, tmp_path, monkeypatch):
    settings.ONCELY_HOME = tmp_path
    monkeypatch.setattr(memory, "PER_FILE", 1)
    monkeypatch.setattr(memory, "KEPT_BYTES", 1000)
    tool = world.tool()
    with lost():
        for number in range(6):
            ask(world, tool, f"secret_{number}")
            world.work()
    files = list(tmp_path.glob("attempts/*/*"))
    assert 1 < len(files) < 6
    for path in files:
        assert "secret" not in path.read_text()
        path.write_text(path.read_text() + '["0192')
    restart(world)
    world.work()
    assert LostCall.objects.count() == sum(path.exists() for path in files) > 1


@pytest.mark.parametrize("heard", ["an answer", "a lookup"])
def test_what_is_heard_before_the_loss_is_noticed_settles_nothing_unsent(world, caplog, heard):
    op = ask(world, world.tool(VERIFIED), "ch")
    with lost():
        if heard == "a lookup":
            world.faults.add("drop_after")
            world.finish(world.claim())
            world.advance("10s")
        jobs = world.claim()
    world.finish(jobs)
    resume(world)
    assert (world.get(op).state, world.get(op).attempt_count) == ("succeeded", 1)
    assert made(world, "ch") == 1 and not any(each.exc_info for each in caplog.records)
