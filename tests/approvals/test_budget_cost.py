"""What budgets cost, in statements and rows, and that their running totals stay exact."""

import random
from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from approvals.budgets import corrections, lines, spending, tallies, usage
from approvals.models import Budget, Correction, Spend, Tally
from foundation.ids import new_id
from operations.dispatch import queue, targets
from operations.dispatch.worker import Worker
from operations.models import Operation
from operations.states import State
from operations.writer import Change, changing
from tests.approvals.desk import refund, sends
from tests.approvals.test_budgets import budget, sent
from tests.operations.test_frozen_holders import frozen_after
from tests.operations.test_order import rows

on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="It counts rows")


def copies(op, count):
    """Younger ones, as the row stands."""
    made = []
    for number in range(1, count + 1):
        values = {field.attname: getattr(op, field.attname) for field in op._meta.concrete_fields}
        later = op.created_at + timedelta(microseconds=number)
        own = {"id": (id_ := new_id()), "key_hash": str(id_), "created_at": later}
        made.append(Operation(**values | own))
    return Operation.objects.bulk_create(made)


@contextmanager
def rows_touched(*, analyzed=True):
    """By table: rows read, and rows written."""

    def look():
        cursor.execute(
            """SELECT relname, seq_tup_read + (
                SELECT SUM(pg_stat_get_xact_tuples_returned(indexrelid))
                FROM pg_index WHERE indrelid = relid), n_tup_ins + n_tup_upd + n_tup_del
            FROM pg_stat_xact_user_tables
            WHERE relname IN ('approvals_spend', 'operations_operation')"""
        )
        return {name: counts for name, *counts in cursor.fetchall()}

    touched = {}
    with transaction.atomic(), connection.cursor() as cursor:
        if analyzed:
            cursor.execute("ANALYZE approvals_spend, operations_operation")
        cursor.execute("DISCARD PLANS")
        before = look()
        yield touched
        for name, (read, written) in look().items():
            touched[name] = read - before[name][0], written - before[name][1]


@on_postgresql
def test_a_send_reads_none_of_its_window(world):
    world.tool()
    made = budget(world, amount="5000", then="wait")
    first = refund(world, 1)
    world.work()
    earlier = copies(world.get(first), 1500)
    Spend.objects.bulk_create(
        Spend(budget=made, operation=op, at=world.now(), amount=1) for op in earlier
    )
    made.tallies.all().delete()
    assert not sent(world, 9000)
    refund(world, 1)
    with rows_touched() as touched:
        jobs = [job for job in world.claim() if job.work == "send"]
    read, written = touched["approvals_spend"]
    assert (len(jobs), written, Tally.objects.get().count) == (1, 1, 1502)
    assert read < 10


@on_postgresql
@pytest.mark.parametrize("analyzed", [True, False])
def test_a_send_and_a_sweep_touch_only_the_front_of_a_long_line(world, analyzed):
    """A line may form long before PostgreSQL next gathers statistics."""
    world.tool("payments.refund_unverifiable", name="payments.refund")
    budget(world, per="1m", count="1", then="wait")
    first, _, last = (refund(world, 1) for _ in range(3))
    world.work()
    copies(world.get(first), 1000)
    copies(world.get(last), 10)
    with connection.cursor() as cursor:
        # Earlier tests leave dead entries behind.
        cursor.execute("REINDEX TABLE operations_operation; ANALYZE operations_operation")
    copies(world.get(last), 2000)
    world.advance("61s")
    with rows_touched(analyzed=analyzed) as touched:
        assert len(world.claim()) == 1
        assert targets.wake_forgotten_waiters() == 0
        assert lines.wake_all_that_fit() == 0
    read, written = touched["operations_operation"]
    assert read < 600 and written <= 3


@pytest.mark.parametrize("per", ["1h", "30d"])
def test_waiters_write_nothing_while_nothing_happens(world, per):
    world.tool("payments.refund_unverifiable", name="payments.refund")
    budget(world, per=per, by="on_behalf_of", count="1", then="wait")
    for name in "aaabbb":
        refund(world, 1, on_behalf_of=name)
    world.work()
    before = rows()
    with CaptureQueriesContext(connection) as queries:
        for _ in range(3):
            world.advance("10m")
            assert corrections.apply_all() + lines.wake_all_that_fit() == 0
            assert world.claim() == []
    assert rows() == before
    assert not [
        each for each in queries if "FOR " in each["sql"] or "approvals_tally SET" in each["sql"]
    ]


@pytest.mark.parametrize("wish", [{"count": "99"}, {"count": "1", "by": "on_behalf_of"}])
def test_a_claim_takes_as_many_statements_for_many_calls_as_for_few(world, wish):
    world.tool()
    world.worker = Worker("worker", 64)

    def statements(customers):
        for name in [*customers, *customers]:
            refund(world, 1, on_behalf_of=name)
        with CaptureQueriesContext(connection) as queries:
            jobs = world.claim()
        world.finish(jobs)
        assert len(jobs) >= len(customers)
        return len(queries)

    statements("z")
    without = statements("yx")
    budget(world, then="wait", **wish)
    statements("w")
    few, many = statements("ab"), statements("cdefghijkl")
    assert few == many <= without + 12


@on_postgresql
def test_a_worker_that_must_give_way_has_taken_no_call(world, monkeypatch):
    world.tool()
    budget(world, count="9", then="wait")
    op = refund(world, 1)

    def lock():
        spending.lock_budgets(Change("other"), op.tool_id, "payments.refund")

    with frozen_after(lock), monkeypatch.context() as patch:
        patch.setattr(queue, "take_due", taken := Mock(return_value=[]))
        assert world.claim() == []
    taken.assert_not_called()
    world.settle()
    assert len(sends(world, op)) == 1


@on_postgresql
def test_an_empty_call_is_recorded_though_its_budget_is_held_and_then_makes_room(world):
    world.tool()
    budget(world, count="1", then="wait")
    world.faults.add("rejected")
    empty, waiting = refund(world, 1), refund(world, 1)
    jobs = world.claim()
    with frozen_after(lambda: Budget.objects.select_for_update().get()):
        world.finish(jobs)
        world.work()
        assert (world.get(empty).state, sends(world, waiting)) == ("failed_without_effect", [])
    world.work()
    assert (len(sends(world, waiting)), Correction.objects.count()) == (1, 0)


def test_a_share_is_taken_again_when_the_proof_falls(world):
    world.tool()
    budget(world, amount="100")
    world.faults.add("rejected")
    empty = refund(world, 60)
    world.work()
    assert sent(world, 30)
    with changing("test") as change:
        change.move(change.lock(empty.id), State.MANUAL_REVIEW, "late_effect")
    assert [sent(world, 11), sent(world, 10)] == [False, True]


def test_the_running_totals_agree_with_the_window_whatever_happens(world):
    dice = random.Random(1)
    world.tool(amount="args.amount / 10", limits={"circuit": {"failures": 1000}})
    made = budget(world, per="10m", by="on_behalf_of", amount="15", then="wait")
    for _ in range(30):
        world.faults.add(dice.choice(["none", "none", "rejected", "drop_before", "rate_limited"]))
        refund(world, dice.randint(1, 90), on_behalf_of=dice.choice("ab"))
        world.advance(timedelta(seconds=dice.choice([1, 40, 200, 200, 1000, -30])))
        world.work()
        if dice.random() < 0.2:
            tallies.forget_what_left_the_window()
        now = max([world.now(), *(each.since + made.window for each in Tally.objects.all())])
        summed = dict(usage.by_holder(made, now))
        for holder, tally in tallies.read(made, "ab", now).items():
            assert tallies.total(tally) == summed.get(holder, usage.Usage())
            assert tally.amount <= 15
    assert Spend.objects.exists()
