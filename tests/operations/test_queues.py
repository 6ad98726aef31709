"""What a claim costs does not depend on what is idle, or on how long a queue is."""

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from contracts.models import Tool
from operations import batches
from operations.batches import Asked
from operations.dispatch import queue
from operations.models import Operation
from operations.requests import Submission
from operations.states import Work
from operations.twins import HasATwin

ROWS_READ = """SELECT SUM(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'public'::regnamespace"""
FULL = {"target": "charge:{{ args.charge }}", "duplicates": {"same": ["charge", "amount"]}}


def batch_of(world, tool, *calls):
    asked = [
        Asked(world.agent, f"key-{key}", Submission(tool=tool, arguments=arguments), "")
        for key, arguments in calls
    ]
    return batches.submit_all(asked)


def refunds(numbers):
    return [(number, {"charge": f"ch_{number}", "amount": 900}) for number in numbers]


def statements(work):
    with CaptureQueriesContext(connection) as captured:
        work()
    return len(captured)


def work_for_heads():
    """Rows and index entries read on PostgreSQL, and steps of SQLite's machine."""
    if connection.vendor == "sqlite":
        steps = []
        connection.connection.set_progress_handler(lambda: steps.append(1), 1)
        queue.heads([Work.SEND, Work.CHECK])
        connection.connection.set_progress_handler(None, 1)
        return len(steps)
    with connection.cursor() as cursor:
        # Earlier tests leave dead entries and statistics behind.
        for table in ("operations_operation", "contracts_tool"):
            cursor.execute(f"REINDEX TABLE {table}; ANALYZE {table}")
    # Between transactions PostgreSQL may hand its counts in, and start again from nothing.
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(ROWS_READ)
        [before] = cursor.fetchone()
        queue.heads([Work.SEND, Work.CHECK])
        cursor.execute(ROWS_READ)
        return cursor.fetchone()[0] - before


def test_finding_the_heads_costs_the_same_beside_idle_tools_and_a_long_queue(world):
    tool = world.tool()
    batch_of(world, tool, *refunds(range(100)))
    few = work_for_heads()
    Tool.objects.bulk_create(Tool(tenant=world.tenant, name=f"idle.{n}") for n in range(500))
    for start in range(100, 600, 100):
        batch_of(world, tool, *refunds(range(start, start + 100)))
    assert 0 < work_for_heads() <= 2 * few


def test_calls_with_nothing_in_common_share_their_statements(world):
    tool = world.tool(**FULL)
    batch_of(world, tool, *refunds(range(12)))
    world.settle(looks=True)

    def cost(numbers):
        submitted = statements(lambda: batch_of(world, tool, *refunds(numbers)))
        return submitted, statements(lambda: world.finish(world.claim()))

    (few_submitted, few_sent), (submitted, sent) = cost(range(20, 22)), cost(range(30, 42))
    assert submitted <= few_submitted + 1
    assert sent <= few_sent + 4
    assert set(Operation.objects.values_list("state", flat=True)) == {"succeeded"}


@pytest.mark.parametrize("earlier", [True, False])
def test_a_twin_is_refused_inside_a_shared_commit(world, earlier):
    tool = world.tool(**FULL)
    first, other = refunds([1, 2])
    calls = [first, other, (3, first[1])]
    results = batch_of(world, tool, calls.pop(0)) if earlier else []
    original, _, twin = results + batch_of(world, tool, *calls)
    assert isinstance(twin, HasATwin)
    assert twin.twin_id == original.operation.id
    assert Operation.objects.count() == 2


def test_one_batch_on_one_target_is_sent_in_its_order_whatever_goes_alone(world):
    tool = world.tool(target=FULL["target"])
    amounts = [(1, 1), (2, "bad"), (2, 2), (3, 3), (1, 1), (4, 4)]
    batch_of(world, tool, *((key, {"charge": "ch_1", "amount": n}) for key, n in amounts))
    world.settle()
    sent = Operation.objects.order_by("first_attempt_at")
    assert [op.arguments["amount"] for op in sent] == [1, 2, 3, 4]


def test_a_new_rule_does_not_hide_an_identical_call_that_is_in_doubt(world):
    tool = world.tool("payments.refund_unverifiable")
    world.faults.add("drop_after")
    [first] = batch_of(world, tool, *refunds([1]))
    world.settle()
    world.tool("payments.refund_unverifiable", duplicates={"same": ["charge"]})
    [again] = batch_of(world, tool, (2, refunds([1])[0][1]))
    assert again.twin_id == first.operation.id
