"""Functions with ordinary mistakes, and deployments in the middle of a call."""

import pytest

from contracts import loading, versions
from oncely_client import Runner, current

CREDIT = "billing.credit", {"account": "a-1", "amount": 5}


def test_a_lookup_edited_since_a_call_was_sent_cannot_prove_its_absence(world, fleet, books):
    old = fleet.start(books.runner())
    world.confirm("billing.credit")
    op = world.submit(*CREDIT)
    old.run(*old.collect())
    old.is_heard = False
    deployed = books.runner(lookup=False)

    @deployed.tools["billing.credit"].lookup(settle="5s")
    def find(account, amount):
        return [each for each in books.credits if each.get("memo") == current().tag]

    fleet.start(deployed)
    fleet.wait(70)
    assert (world.get(op).state, len(books.of(op))) == ("outcome_unknown", 1)
    assert "not the one that this call was sent with" in world.get(op).detail


@pytest.mark.parametrize(("reads", "amount"), [("operation_id", 5), ("tag", 6)])
def test_a_lookup_that_matches_too_much_passes_off_no_earlier_effect(
    world, fleet, books, reads, amount
):
    runner = books.runner(lookup=False)

    @runner.tools["billing.credit"].lookup(settle="5s")
    def find(account, amount):
        getattr(current(), reads)  # For its log, or for a filter that the provider ignores.
        return books.credits

    remote = fleet.start(runner)
    world.submit(*CREDIT)
    fleet.wait(10)
    again = world.submit("billing.credit", {"account": "a-1", "amount": amount})
    [task] = remote.collect()
    remote.answer({"ticket": task.ticket, "outcome": "raised"})
    fleet.wait(30)
    assert (world.get(again).state, books.of(again)) == ("outcome_unknown", [])


def test_a_new_argument_fails_no_call_while_older_code_still_runs(world, fleet, books, tmp_path):
    old, runner = fleet.start(books.runner(lookup=False)), Runner()

    @runner.tool("billing.credit", timeout="10s")
    def credit(account: str, amount: int, currency: str = "usd"):
        return currency

    runner.write_contracts(tmp_path)
    versions.apply(world.tenant, loading.load(tmp_path), "administrator")
    op = world.submit(*CREDIT)
    assert (old.work(), fleet.start(runner).work()) == (0, 1)
    assert world.get(op).result == "usd"


def test_a_function_has_succeeded_only_once_what_is_lazy_in_it_has_run(world, fleet):
    runner, sent = Runner(), []

    def send(to):
        sent.append(to)
        return to

    @runner.tool("billing.mapped")
    def mapped():
        return map(send, "ab")

    @runner.tool("billing.yielded")
    async def yielded():
        yield send("c")

    remote = fleet.start(runner)
    ops = [world.submit(name, {}) for name in runner.tools]
    remote.work()
    assert [world.get(op).result for op in ops] == [["a", "b"], ["c"]]
    assert sorted(sent) == ["a", "b", "c"]


def test_a_large_result_is_whole(world, fleet):
    runner, text = Runner(), "x" * 1_500_000
    runner.tool("billing.export")(lambda: {"rows": {1: text}.values()})
    remote = fleet.start(runner)
    op = world.submit("billing.export", {})
    remote.work()
    assert world.get(op).result == {"rows": [text]}


def test_a_slow_functions_answer_is_not_a_second_effect_beside_the_one_found(world, fleet, books):
    slow = fleet.start(books.runner())
    op = world.submit(*CREDIT)
    reply = slow.run(*slow.collect())
    fleet.wait(45)
    slow.answer(reply | {"result": "Credited."})
    fleet.wait(10)
    assert (world.get(op).state, len(books.of(op))) == ("succeeded", 1)
