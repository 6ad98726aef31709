import pytest
from click.testing import CliRunner

from approvals.budgets import tallies
from approvals.budgets.services import Wish, remove_budget, set_budget, warnings_about
from approvals.models import Budget, Spend
from cli.commands.budgets import budget as command
from foundation.errors import Refusal
from operations.models import Operation
from recovery.workflows import starting
from recovery.workflows.requests import WorkflowRequest
from tenants import services
from tests.approvals.desk import refund, sends, standing

STOPPED = ("cancelled_before_dispatch", "over_budget")


def budget(world, name="daily", per="24h", **wish):
    return set_budget(world.tenant, Wish(name, per, **wish))


def sent(world, *arguments, **options):
    op = refund(world, *arguments, **options)
    world.work()
    return bool(sends(world, op))


def test_amounts_add_up_within_a_sliding_window(world):
    world.tool()
    budget(world, amount="1000")
    assert sent(world, 600)
    world.advance("12h")
    assert [sent(world, amount) for amount in (401, 400, 1)] == [False, True, False]
    world.advance("12h1m")
    assert [sent(world, amount) for amount in (601, 600)] == [False, True]


def test_the_agent_is_told_which_budget_stopped_it(world):
    world.tool()
    budget(world, count="0")
    op = refund(world, 1)
    world.work()
    assert standing(world, op) == STOPPED
    assert "Budget daily allows 0 calls per 1d" in world.get(op).detail


def test_a_budget_covers_only_its_agent_tools_and_tenant(world):
    world.tool()
    other_tool, other_agent = world.tool(name="billing.refund"), world.add_agent("agent-2")
    set_budget(services.add_tenant("other"), Wish("daily", "24h", count="0"))
    budget(world, count="1", agent="agent-1", tools="payments.*")
    assert [sent(world, 1), sent(world, 1)] == [True, False]
    assert sent(world, 1, other_tool) and sent(world, 1, agent=other_agent)


def test_a_call_that_one_budget_stops_takes_nothing_from_another(world):
    world.tool()
    budget(world, "calls", count="2")
    budget(world, "money", amount="100")
    ops = [refund(world, amount) for amount in (60, 60, 30)]
    world.work()
    assert [len(sends(world, op)) for op in ops] == [1, 0, 1]


def test_doubt_counts_as_spent_and_proof_of_nothing_gives_it_back(world):
    tool = world.tool("payments.refund_verified")
    budget(world, count="1")
    world.faults.add("rejected", "drop_before")
    assert [sent(world, 1, tool), sent(world, 1, tool), sent(world, 1, tool)] == [True, True, False]
    world.settle()
    assert len(world.provider.ledger.effects()) == 1


def test_a_resend_after_the_window_needs_room_again(world):
    world.tool()
    budget(world, per="1m", count="1")
    world.faults.add("drop_before")
    slow = refund(world, 1)
    world.finish(world.claim())
    world.advance("2m")
    quick = refund(world, 1)
    world.settle()
    assert sorted(len(world.effects(op)) for op in (slow, quick)) == [0, 1]


def test_a_velocity_limit_makes_calls_wait_their_turn(world):
    world.tool()
    budget(world, per="minute", count="2", then="wait")
    ops = [refund(world, 1) for _ in range(5)]
    world.work()
    assert [standing(world, op) for op in ops].count(("ready", "over_budget")) == 3
    world.settle()
    times = [entry.created for entry in world.provider.ledger.effects()]
    assert len(times) == 5
    # The ledger's times trail the attempts' by however long a call takes.
    assert all(later - earlier > 50 for earlier, later in zip(times, times[2:], strict=False))


def test_a_call_that_can_never_fit_does_not_wait_and_removal_frees_those_that_do(world):
    world.tool()
    budget(world, amount="100", then="wait")
    huge, _, waiting = (refund(world, amount) for amount in (101, 100, 100))
    world.work()
    assert standing(world, huge) == STOPPED
    remove_budget(world.tenant, "Daily")
    world.settle(within="1m")
    assert len(world.effects(waiting)) == 1


def test_an_amount_that_is_unknown_or_negative_makes_no_room(world):
    world.tool(amount="0 - args.amount")
    unnamed = world.tool(name="payments.unnamed", amount=None)
    harmless = world.tool(name="notes.add", amount=None, effect="write")
    assert warnings_about(budget(world, amount="100")) == [
        "payments.unnamed names no `amount`, so this budget stops every call of it."
    ]
    assert [sent(world, 80), sent(world, 80)] == [True, False]
    assert [sent(world, 1, unnamed), sent(world, 1, harmless)] == [False, True]


def test_an_amount_limit_over_tools_with_no_amount_is_warned_of(world):
    world.tool(name="notes.add", amount=None, effect="write")
    [warning] = warnings_about(budget(world, amount="100", count="5"))
    assert "limits nothing" in warning
    assert warnings_about(budget(world, count="5")) == []


def three_steps(world):
    world.tool("payments.charge", approval={"when": False})
    steps = [
        {"tool": world.tool(name=f"step.{n}"), "arguments": {"charge": f"ch_{n}", "amount": 10}}
        for n in range(3)
    ]
    starting.submit(world.agent, "k", WorkflowRequest(steps=steps))


@pytest.mark.parametrize(
    "wish",
    [{"count": "2"}, {"amount": "25"}, {"count": "0", "tools": "step.2,payments.charge"}],
)
def test_unwinding_is_never_held_by_the_budget_that_caused_it(world, wish):
    three_steps(world)
    budget(world, **wish)
    world.settle()
    offsets = Operation.objects.exclude(parent=None)
    assert [len(world.effects(offset)) for offset in offsets] == [1, 1]
    assert Spend.objects.filter(operation__in=offsets).count() == 2
    assert not sent(world, 10, "step.2")


def test_a_budget_on_offsets_alone_still_holds_them(world):
    three_steps(world)
    budget(world, "steps", count="2", tools="step.*")
    budget(world, "charges", count="0", tools="payments.charge")
    world.settle()
    assert standing(world, Operation.objects.exclude(parent=None).earliest("id")) == STOPPED
    assert len(world.provider.ledger.effects()) == 2


def test_fractions_add_up_exactly(world):
    world.tool(amount="args.amount / 100")
    budget(world, amount="0.3")
    assert [sent(world, cents) for cents in (10, 10, 10, 1)] == [True, True, True, False]


def test_a_new_budget_counts_what_was_sent_before_it(world):
    world.tool()
    assert sent(world, 500)
    world.advance("2h")
    world.faults.add("rate_limited")
    refund(world, 70)
    world.settle()
    budget(world, per="1h", amount="100")
    assert [sent(world, 31), sent(world, 30)] == [False, True]

    tallies.forget_what_left_the_window()
    assert Spend.objects.count() == 2
    world.advance("2h")
    tallies.forget_what_left_the_window()
    assert Spend.objects.count() == 0


def test_a_mistaken_budget_is_refused_with_the_cause(world):
    for wish, cause in [
        ({}, "needs a count"),
        ({"count": "-1"}, "cannot be the count"),
        ({"amount": "1,000"}, "no separators"),
        ({"amount": "NaN"}, "cannot be the amount"),
        ({"count": "1", "per": "60"}, "cannot be the window"),
        ({"count": "1", "per": "0"}, "longer than 0"),
        ({"count": "1", "agent": "agent-9"}, "no agent"),
        ({"count": "1", "name": "a b"}, "cannot name"),
    ]:
        with pytest.raises(Refusal, match=cause):
            budget(world, **wish)
    assert not Budget.objects.exists()


def test_the_command_sets_lists_and_removes(world):
    def run(*arguments):
        return CliRunner().invoke(command, arguments, catch_exceptions=False)

    world.tool()
    run("set", "daily", "--per", "day", "--count", "5", "--amount", "1000", "--agent", "agent-1")
    assert sent(world, 250)
    row = " ".join(run("list").stdout.splitlines()[1].split())
    assert row == "daily agent-1 * 5 calls and $10.00 per 1d stop 1 $2.50"
    run("remove", "daily")
    assert len(run("list").stdout.splitlines()) == 1
