"""A runner is a remote worker, under a worker's rules."""

from decimal import Decimal

import pytest

from oncely_client import NothingDone, Runner, current
from operations import pauses
from operations.models import Evidence, Loss, RunnerProcess, RunnerRead, RunningCall
from tests.failover.losing import lost

CREDIT = "billing.credit", {"account": "a-1", "amount": 5}


def test_a_call_is_collected_run_and_answered(world, fleet, books):
    remote = fleet.start(books.runner())
    op = world.submit(*CREDIT)
    world.work()
    assert (world.get(op).state, world.get(op).attempt_count) == ("ready", 0)

    [task] = remote.collect()
    assert world.get(op).state == "dispatching"
    assert op.attempts.get().worker.startswith("runner:billing:")
    remote.answer(remote.run(task))
    assert (world.get(op).state, [world.get(op).result]) == ("succeeded", books.of(op))


def test_a_function_is_told_of_its_operation(world, fleet):
    runner = Runner()

    @runner.tool("billing.who", timeout="10s")
    async def who(amount: Decimal):
        it = current()
        assert 0 < it.seconds_left() <= 10
        return [it.operation_id, it.tag, it.provider_key, it.on_behalf_of, str(amount)]

    remote = fleet.start(runner)
    op = world.submit("billing.who", '{"amount": 0.12345678901234567890123}', on_behalf_of="ann")
    remote.work()
    expected = [str(op.id), op.tag, op.provider_key, "ann", "0.12345678901234567890123"]
    assert world.get(op).result == expected


def test_with_no_runner_a_call_waits_and_spends_no_attempt(world, fleet, books):
    fleet.start(books.runner()).is_heard = False
    op = world.submit(*CREDIT)
    world.advance("3h")
    world.work()
    assert (world.get(op).state, world.get(op).attempt_count) == ("ready", 0)
    fleet.start(books.runner()).work()
    assert (world.get(op).state, len(books.of(op))) == ("succeeded", 1)


def test_the_guards_stand_before_a_runner(world, fleet, books):
    remote = fleet.start(books.runner(effect="financial", approval={"when": "args.amount > 100"}))
    large = world.submit("billing.credit", {"account": "a-1", "amount": 101})
    small = world.submit(*CREDIT)
    pauses.pause("test", tenant=world.tenant)
    assert remote.work() == 0
    pauses.resume("test", tenant=world.tenant)
    fleet.wait(5)
    assert (world.get(large).state, world.get(small).state) == ("awaiting_approval", "succeeded")
    assert len(books.credits) == 1


def test_runners_share_the_work_within_the_tools_limits(world, fleet, books):
    first, second = (fleet.start(books.runner(limits={"concurrency": 3})) for _ in range(2))
    ops = [world.submit("billing.credit", {"account": "a-1", "amount": n}) for n in range(5)]
    held = [(first, t) for t in first.collect(calls=1)] + [(second, t) for t in second.collect()]
    assert [remote for remote, _ in held] == [first, second, second]
    for remote, task in held:
        remote.answer(remote.run(task))
    fleet.wait(5)
    assert [len(books.of(op)) for op in ops] == [1] * 5


def test_nothing_done_fails_without_effect(world, fleet, books):
    remote = fleet.start(books.runner())
    op = world.submit("billing.credit", {"account": "nobody", "amount": 5})
    remote.work()
    op = world.get(op)
    assert (op.state, op.detail) == ("failed_without_effect", "No such account.")


@pytest.mark.parametrize(
    "rules",
    [
        [{"when": "response.json.status == 'failed'", "is": "failed"}],
        [{"when": "response.json.ok", "is": "succeeded"}, {"when": "true", "is": "failed"}],
    ],
)
@pytest.mark.parametrize(
    ("account", "state"), [("nobody", "failed_without_effect"), ("crash", "manual_review")]
)
def test_outcome_rules_read_only_what_was_returned(world, fleet, books, rules, account, state):
    fleet.start(books.runner(lookup=False, outcomes=rules))
    op = world.submit("billing.credit", {"account": account, "amount": 5})
    fleet.wait(60)
    assert world.get(op).state == state


def test_nothing_done_may_ask_for_another_try(world, fleet):
    runner, tries = Runner(), []

    @runner.tool("billing.busy")
    def busy():
        tries.append(world.now())
        if len(tries) == 1:
            raise NothingDone("Busy.", retry_after=7)

    fleet.start(runner)
    op = world.submit("billing.busy", {})
    fleet.wait(15)
    assert world.get(op).state == "succeeded"
    assert (tries[1] - tries[0]).total_seconds() >= 7


@pytest.mark.parametrize(("lookup", "state"), [(True, "succeeded"), (False, "manual_review")])
def test_any_other_exception_is_unknown_and_its_words_stay_home(world, fleet, books, lookup, state):
    remote = fleet.start(books.runner(lookup=lookup))
    op = world.submit("billing.credit", {"account": "crash", "amount": 5})
    remote.work()
    assert (world.get(op).state, world.get(op).effect) == ("outcome_unknown", "unknown")
    assert "ConnectionError" in world.get(op).detail
    fleet.wait(10)
    assert (world.get(op).state, len(books.of(op))) == (state, 1)
    assert "hunter2" not in str(list(Evidence.objects.values()))
    assert not RunnerRead.objects.exists()


def test_a_late_call_does_not_start_and_is_tried_again(world, fleet, books, monkeypatch):
    remote = fleet.start(books.runner(lookup=False))
    op = world.submit(*CREDIT)
    [task] = remote.collect()
    monkeypatch.setattr(task._since_asking, "seconds", lambda: 6)
    remote.answer(remote.run(task))
    assert (world.get(op).state, books.credits) == ("ready", [])
    fleet.wait(5)
    assert (world.get(op).state, len(books.of(op))) == ("succeeded", 1)


def test_an_answer_counts_once_however_often_it_comes(world, fleet, books):
    remote = fleet.start(books.runner())
    op = world.submit(*CREDIT)
    reply = remote.run(*remote.collect())
    remote.answer(reply)
    remote.answer(reply)
    remote.answer({**reply, "outcome": "nothing_done"})
    assert (world.get(op).state, op.evidence.count()) == ("succeeded", 1)


def test_a_lookup_that_was_never_confirmed_settles_a_killed_call(world, fleet, books):
    killed = fleet.start(books.runner())
    op = world.submit(*CREDIT)
    killed.run(*killed.collect())
    killed.is_heard = False
    fleet.start(books.runner())
    fleet.wait(35)
    op = world.get(op)
    assert (op.state, op.attempt_count, [op.result]) == ("succeeded", 1, books.of(op))


@pytest.mark.parametrize("is_confirmed", [True, False])
def test_a_call_killed_before_its_effect_is_resent_only_on_proof(world, fleet, books, is_confirmed):
    killed = fleet.start(books.runner())
    if is_confirmed:
        world.confirm("billing.credit")
    op = world.submit(*CREDIT)
    killed.collect()
    killed.is_heard = False
    fleet.start(books.runner())
    fleet.wait(50)
    expected = ("succeeded", 1) if is_confirmed else ("outcome_unknown", 0)
    assert (world.get(op).state, len(books.of(op))) == expected
    assert not RunningCall.objects.exists()


def test_a_killed_call_without_a_lookup_goes_to_a_person(world, fleet, books):
    killed = fleet.start(books.runner(lookup=False))
    op = world.submit(*CREDIT)
    killed.collect()
    killed.is_heard = False
    fleet.wait(35)
    assert (world.get(op).state, world.get(op).reason) == ("manual_review", "unverifiable")


@pytest.mark.parametrize("keys", [{}, {"lookup": False, "idempotency": {"window": "24h"}}])
def test_a_function_that_still_runs_is_not_absent(world, fleet, books, keys):
    slow, _ = fleet.start(books.runner(**keys)), fleet.start(books.runner(**keys))
    world.confirm("billing.credit")
    op = world.submit(*CREDIT)
    [task] = slow.collect()
    fleet.wait(90)
    assert (world.get(op).state, world.get(op).attempt_count) == ("outcome_unknown", 1)
    slow.answer(slow.run(task))
    assert (world.get(op).state, len(books.of(op))) == ("succeeded", 1)


def test_settle_is_counted_from_the_end_of_a_slow_function(world, fleet, books):
    slow = fleet.start(books.runner(reconcile={"first_delay": "2s", "max_delay": "2s"}))
    world.confirm("billing.credit")
    op = world.submit(*CREDIT)
    [task] = slow.collect()
    fleet.wait(40)
    slow.answer({"ticket": task.ticket, "outcome": "raised"})
    world.advance("2s")
    world.work()
    assert world.get(op).state == "outcome_unknown"
    fleet.wait(10)
    assert (world.get(op).state, world.get(op).attempt_count) == ("succeeded", 2)


def test_a_runner_is_not_taken_for_dead_while_oncely_itself_was_away(world, fleet, books):
    slow, other = fleet.start(books.runner()), fleet.start(books.runner())
    world.confirm("billing.credit")
    op = world.submit(*CREDIT)
    slow.collect()
    slow.is_heard = other.is_heard = False
    fleet.wait(60)
    other.is_heard = True
    fleet.wait(15)
    assert (world.get(op).state, world.get(op).attempt_count) == ("outcome_unknown", 1)


def test_a_runner_that_is_heard_again_stops_the_resend_of_its_call(world, fleet, books):
    cut_off, _ = fleet.start(books.runner()), fleet.start(books.runner())
    world.confirm("billing.credit")
    op = world.submit(*CREDIT)
    [task] = cut_off.collect()
    cut_off.is_heard = False
    fleet.wait(50, calls=False)
    assert (world.get(op).state, world.get(op).reason) == ("ready", "absence_proven")
    cut_off.is_heard = True
    fleet.wait(30)
    assert (world.get(op).state, world.get(op).attempt_count) == ("outcome_unknown", 1)
    cut_off.answer(cut_off.run(task))
    assert (world.get(op).state, len(books.of(op))) == ("succeeded", 1)


def test_a_second_effect_of_a_runner_that_was_frozen_opens_a_case(world, fleet, books):
    frozen, _ = fleet.start(books.runner()), fleet.start(books.runner())
    world.confirm("billing.credit")
    op = world.submit(*CREDIT)
    [task] = frozen.collect()
    frozen.is_heard = False
    fleet.wait(50)
    assert world.get(op).state == "succeeded"
    frozen.answer(frozen.run(task))
    assert len(books.of(op)) == 2
    assert (world.get(op).state, world.get(op).reason) == ("manual_review", "duplicate_effect")


def test_a_report_that_was_held_up_does_not_replace_a_later_one(world, fleet, books):
    remote = fleet.start(books.runner())
    op = world.submit(*CREDIT)
    remote.collect()
    remote.collect()
    remote.collect(number=1, holding=[])
    assert RunnerProcess.objects.get().holding == [op.tag]


@pytest.mark.parametrize("found", [None, {"data": []}, "none", ValueError(), NothingDone()])
def test_a_lookup_that_returns_no_list_proves_nothing(world, fleet, books, found):
    runner = books.runner(lookup=False)

    @runner.tools["billing.credit"].lookup(settle="0s")
    def find(account, amount):
        if isinstance(found, Exception):
            raise found
        return found

    remote = fleet.start(runner)
    world.confirm("billing.credit")
    op = world.submit("billing.credit", {"account": "crash", "amount": 5})
    remote.work()
    fleet.wait(25)
    op = world.get(op)
    assert (op.state, op.reason, op.attempt_count) == ("outcome_unknown", "lookup_inconclusive", 1)


def test_a_call_that_the_database_lost_while_it_ran_is_not_run_again(world, fleet, books):
    slow, _ = fleet.start(books.runner()), fleet.start(books.runner())
    world.confirm("billing.credit")
    with lost():
        world.submit(*CREDIT, key="k-1")
        [task] = slow.collect()
    fleet.wait(5)
    assert Loss.objects.count() == 1
    op = world.submit(*CREDIT, key="k-1")
    pauses.resume("operator", None)
    fleet.wait(60)
    assert (world.get(op).state, books.credits) == ("outcome_unknown", [])
    slow.answer(slow.run(task))
    fleet.wait(10)
    assert (world.get(op).state, len(books.of(op))) == ("succeeded", 1)
