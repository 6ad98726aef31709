"""Workers close the books by themselves, for each account, one run at a time."""

import threading
from datetime import timedelta

import pytest

from operations.models import Operation
from reconciliation.models import Books, Difference
from reconciliation.statements import progress, runs
from reconciliation.statements.schedule import Schedule
from reconciliation.statements.turns import Turn
from sandbox.ledger import Entry
from sandbox.provider import Provider
from sandbox.server import Sandbox
from sandbox.tokens import SharedProvider, customer_of
from tenants import accounts
from tests.assurance.drilling import oncely
from tests.chaos.books import judge
from tests.statements.office import cases, found
from tests.support.processes import eventually
from tests.support.tools import BY_STATUS, KEYED, REFUND, sandbox_contract


def run_due(schedule):
    for tool in schedule.due():
        schedule.close_books(tool)


def starts(provider):
    return [
        int(call.request.fields["from"]) for call in provider.calls if "from" in call.request.fields
    ]


def test_each_run_goes_on_from_the_last_complete_one(world, office):
    world.tool()
    office.refunds(2)
    one, another = Schedule(), Schedule()
    run_due(one)
    assert not starts(world.provider)

    world.advance("1h")
    run_due(one), run_due(another), run_due(Schedule("mail.*"))
    assert len(starts(world.provider)) == 1
    closed_until = Books.objects.get().closed_until
    assert world.now() - closed_until < timedelta(minutes=1)

    stranger = office.plant()
    world.advance("61m")
    world.faults.add("lookup_error")
    run_due(another)
    books = Books.objects.get()
    assert books.closed_until == closed_until and "500" in books.incomplete

    # A later period, read by hand, leaves a gap and so closes nothing.
    assert office.differences("--since", "10m") == []
    assert Books.objects.get().closed_until == closed_until

    world.advance("61m")
    run_due(one)
    assert starts(world.provider)[-1] == int(closed_until.timestamp()) - 300
    assert Difference.objects.get().object_id == stranger.id
    assert Books.objects.get().closed_until > closed_until + timedelta(hours=2)


def test_a_person_can_give_up_on_a_gap(world, office):
    world.tool()
    world.advance("3h")

    assert office.differences("--since", "10m", "--skip-gap") == []

    books = Books.objects.get()
    assert world.now() - books.opened_at < timedelta(minutes=11)
    assert world.now() - books.closed_until < timedelta(minutes=1)


def test_it_can_be_turned_off_and_ends_for_a_retired_tool(world):
    world.tool(name="by.hand", statement={"every": False})
    world.tool()
    oncely("tools", "retire", KEYED)
    for _ in range(3):
        world.advance("61m")
        run_due(Schedule())

    assert len(starts(world.provider)) == 1
    assert [each.due_at for each in progress.of_tools(world.tenant.tools.all())] == [None, None]


def test_one_run_at_a_time_and_a_dead_one_is_taken_over(world):
    books = runs.books_of(world.tenant.tools.get(name=world.tool()))
    world.advance("1h")
    assert Turn(books, timedelta(seconds=30), threading.Event()).begin()

    assert runs.go_on(books, threading.Event()) is None
    world.advance("2m")
    assert not runs.go_on(books, threading.Event()).incomplete


def test_a_worker_that_stops_leaves_the_run_to_another(world):
    books = runs.books_of(world.tenant.tools.get(name=world.tool()))
    world.advance("61m")
    (stopping := threading.Event()).set()

    assert runs.go_on(books, stopping).incomplete == "The worker stopped."

    run_due(Schedule())
    assert Books.objects.get().closed_until


def test_each_account_is_read_with_its_own_token(world, office, monkeypatch):
    provider = SharedProvider(clock=world.provider.clock)
    with Sandbox(provider) as shops:
        monkeypatch.setenv("PAYMENTS_URL", shops.url)
        for name in ("north", "south", "unused"):
            accounts.set_account(world.tenant.pk, name, {"TOKEN": provider.issue(name)})
        headers = {"Authorization": "Bearer ${account.TOKEN}"}
        world.tool(account="{{ operation.on_behalf_of }}", http={"headers": headers})
        office.refunds(2, on_behalf_of="north")
        vanished, _ = office.refunds(2, on_behalf_of="south")
        provider.ledgers["south"].erase(gone := provider.ledger.effects(str(vanished.id))[0])
        for name in ("north", "unused"):
            provider.ledgers[name].record(
                Entry("re_9", "refund", "", {}, "succeeded", gone.created)
            )

        report = office.reconcile()

        named = [(each["account"], each["object_id"]) for each in report["differences"]]
        assert named == [("north", "re_9"), ("south", gone.id)]
        assert list(cases()) == [vanished.id]
        assert "unused" not in map(customer_of, provider.calls)
        assert found(office.reconcile("--account", "unused")) == [("untagged", "re_9")]

        accounts.remove_account(world.tenant.pk, "south")
        world.advance("61m")
        provider.calls.clear()
        run_due(Schedule())
        assert sorted(map(customer_of, provider.calls)) == ["north", "unused"]

        def go_on(books, stopping, real=runs.go_on):
            if not failed:
                failed.append(books.account)
                raise RuntimeError
            return real(books, stopping)

        failed = []
        monkeypatch.setattr(runs, "go_on", go_on)
        world.advance("61m")
        provider.calls.clear()
        run_due(Schedule())
        assert sorted([*failed, *map(customer_of, provider.calls)]) == ["north", "unused"]


@pytest.mark.parametrize("ignore_keys", [False, True])
def test_after_random_faults_it_names_every_duplicate_and_nothing_else(world, office, ignore_keys):
    world.provider.ignore_keys = ignore_keys
    tools = [world.tool(), world.tool(name="key_only", **BY_STATUS)]
    # Jitter decides which call meets which fault, so one duplicate is not left to chance.
    world.faults.add("drop_after")
    office.refund(tool="key_only")
    world.settle()
    world.faults.at_random(0.5, seed=3, seconds=0.01)
    for tool in tools * 15:
        office.refund(tool=tool)
    world.settle()
    world.faults.clear()
    world.advance("10s")
    # A provider that forgets a key may decline the resend of a call that it has carried out.
    said_to_be_empty = Operation.objects.filter(state="failed_without_effect")
    late = sorted(effect.id for op in said_to_be_empty for effect in world.effects(op))

    reports = [office.reconcile(tool=tool) for tool in tools]
    books = judge(
        reports, {"": office.ledger}, dict(Operation.objects.values_list("tag", "tool__name"))
    )

    assert books.faults == ([f"late_effect: {late}"] if late and ignore_keys else [])
    assert bool(books.duplicates) == ignore_keys


def test_an_embedded_worker_reads_it_while_sending_goes_on(open_stack):
    with Sandbox(provider := Provider()) as sandbox:
        env = sandbox.env | {"ONCELY_SWEEP_INTERVAL": "100ms"}
        with open_stack("embedded", env=env) as stack:
            brisk = {"every": "1s", "settle": 0, "timeout": "1m"}
            stack.apply(sandbox_contract(KEYED, statement=brisk))
            provider.faults.add("lookup_hang", seconds=50)
            stack.start()
            eventually(lambda: starts(provider))

            op = stack.agent.start(KEYED, REFUND)

            stack.agent.wait_for(op, "succeeded")
            assert len(starts(provider)) == 1
