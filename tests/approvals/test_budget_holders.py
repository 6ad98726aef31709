"""Budgets for each customer or account."""

import time
from functools import partial

import pytest
from click.testing import CliRunner

from approvals.budgets import tallies
from approvals.budgets.services import warnings_about
from cli.commands.budgets import budget as command
from foundation.errors import Refusal
from operations import planning
from operations.dispatch.worker import Worker
from operations.models import Operation
from tenants import accounts
from tests.approvals.desk import at_once, refund, sends, standing
from tests.approvals.test_budgets import STOPPED, budget, sent
from tests.approvals.test_races import linger_after


def race(workers, until):
    def work(worker):
        finished, give_up = [], time.monotonic() + 60
        while (finished or not until()) and time.monotonic() < give_up:
            for job in list(worker.claim()):
                job.run()
                finished.append(job)
            worker.record(finished)

    at_once(*(partial(work, worker) for worker in workers))


def none_is_due():
    return not Operation.objects.filter(state="ready", line="").exists()


@pytest.mark.parametrize("then", ["stop", "wait"])
def test_a_b_and_a_give_two_effects_however_workers_race(world, monkeypatch, then):
    tools = [world.tool(name=f"refund.{number}") for number in range(3)]
    budget(world, by="on_behalf_of", count="1", then=then)
    # Yesterday's call leaves a tally, which only the budget's lock keeps workers from sharing.
    assert sent(world, 1, tools[0], on_behalf_of="a")
    world.advance("25h")
    world.work()
    linger_after(monkeypatch, tallies, "read")
    a, b, again = (refund(world, 1, t, on_behalf_of=w) for t, w in zip(tools, "aba", strict=True))
    race([Worker(f"worker:{n}", 2, tools[n % 3]) for n in range(6)], none_is_due)
    assert len(world.provider.ledger.effects()) == 1 + 2
    assert len(world.effects(b)) == len(world.effects(a) + world.effects(again)) == 1


def test_a_new_spelling_or_no_name_gets_no_new_limit(world):
    world.tool()
    assert sent(world, 1, on_behalf_of="Kim Lee")
    budget(world, by="On-Behalf-Of", count="1")
    for name in ("kim lee", " KIM  LEE ", "\uff2bim Lee", "Kim\u200b Lee"):
        assert not sent(world, 1, on_behalf_of=name), name
    nameless = [sent(world, 1), sent(world, 1), sent(world, 1, on_behalf_of=" ")]
    assert nameless == [True, False, False]
    assert sent(world, 1, on_behalf_of="\ufdfa" * 200)


def test_each_account_has_its_own_limit(world):
    world.tool()
    [warning] = warnings_about(budget(world, by="account", amount="100"))
    assert "share one limit" in warning
    world.tool(account="{{ operation.on_behalf_of }}")
    for name in ("north", "south"):
        accounts.set_account(world.tenant.pk, name, {"TOKEN": "secret-token"}, actor="test")
    calls = [("north", 60), ("south", 60), ("north", 41), ("north", 40)]
    ops = [refund(world, amount, on_behalf_of=name) for name, amount in calls]
    world.work()
    assert [len(sends(world, op)) for op in ops] == [1, 1, 0, 1]
    assert standing(world, ops[2]) == STOPPED


def test_a_customer_at_their_limit_holds_up_no_other(world):
    world.tool()
    budget(world, "all", per="1m", count="1", then="wait")
    budget(world, "each", by="on_behalf_of", count="1", then="wait")
    ops = [refund(world, 1, on_behalf_of=name) for name in "aaaabc"]
    world.settle(within="4m")
    assert [len(sends(world, op)) for op in ops] == [1, 0, 0, 0, 1, 1]
    world.settle(within="25h")
    assert [len(sends(world, op)) for op in ops] == [1, 1, 0, 0, 1, 1]


def test_a_shared_line_moves_past_a_customers_calls_without_waiting_for_a_sweep(world):
    world.tool()
    budget(world, "all", per="1m", count="1", then="wait")
    budget(world, "each", by="on_behalf_of", count="1", then="wait")
    *_, last = (refund(world, 1, on_behalf_of=name) for name in "zaaaab")
    world.work()
    world.advance("61s")
    world.work()
    world.advance("61s")
    for _ in range(4):
        world.finish(world.claim())
    assert len(sends(world, last)) == 1


@pytest.mark.parametrize(
    ("limits", "fault"),
    [
        ({"rate": {"count": 1, "per": "10m"}}, "none"),
        ({"circuit": {"failures": 1, "cool_down": "10m"}}, "drop_before"),
    ],
)
def test_an_account_that_takes_no_send_keeps_no_room_from_the_others(world, limits, fault):
    world.tool(account="{{ operation.on_behalf_of }}", limits=limits)
    for name in ("east", "north", "south"):
        accounts.set_account(world.tenant.pk, name, {"TOKEN": "secret-token"}, actor="test")
    budget(world, per="1m", count="1", then="wait")
    assert sent(world, 1, on_behalf_of="east")
    ops = [refund(world, 1, on_behalf_of=name) for name in ("north", "north", "north", "south")]
    world.faults.add(fault)

    def effects_after(*waits):
        for wait in waits:
            world.advance(wait)
            world.work()
        return [len(world.effects(op)) for op in ops[1:]]

    assert effects_after("0s", "61s", "61s") == [0, 0, 1]
    assert effects_after(*["11m"] * 4) == [1, 1, 1]


def two_full_budgets(world):
    """Each has a stream of its own, and they never have room at the same moment."""
    for name in ("a", "b", "ab"):
        world.tool(name=name)
    budget(world, "first", per="1m", count="1", tools="a,ab", then="wait")
    budget(world, "second", per="1m", count="1", tools="b,ab", then="wait")
    for name in "ab":
        assert sent(world, 1, name)
        world.advance("25s")
    both = refund(world, 1, "ab")
    return both, [refund(world, 1, name) for name in "ab" * 6]


def test_two_full_budgets_do_not_pass_a_call_back_and_forth(world):
    both, others = two_full_budgets(world)
    world.settle(within="3m")
    assert len(sends(world, both)) == 1
    world.settle()
    assert all(len(sends(world, op)) == 1 for op in others)


def test_room_that_was_kept_for_a_cancelled_call_goes_to_the_next(world):
    both, (next_up, *_) = two_full_budgets(world)
    world.work()
    world.advance("11s")
    world.work()
    assert not sends(world, next_up)
    planning.cancel_operation("test", both.id)
    world.work()
    assert len(sends(world, next_up)) == 1


def test_the_command_names_who_is_nearest_the_limit(world):
    def run(*arguments):
        return CliRunner().invoke(command, arguments, catch_exceptions=False)

    world.tool()
    options = "--per day --amount 25000 --currency usd --by on_behalf_of"
    assert "$250.00 per 1d for each on_behalf_of" in run("set", "each", *options.split()).stderr
    assert sent(world, 100, on_behalf_of="al") and sent(world, 900, on_behalf_of="bo")
    assert run("list").stdout.split()[-3:] == ["1", "$9.00", "bo"]
    with pytest.raises(Refusal, match="by on_behalf_of or account"):
        budget(world, count="1", by="customer")
