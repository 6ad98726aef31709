"""Until every worker has looked for a loss, a call that is stopped is not said to be unsent."""

import pytest

from operations import planning
from operations.evidence import escalate
from operations.models import CheckIn
from operations.writer import changing
from tests.failover.losing import lost
from tests.support.tools import REFUND, VERIFIED


def change_the_server():
    assert CheckIn.objects.update(era="the old server")


def cancel(desk, op):
    planning.cancel_operation("test", op.id)


def reject(desk, op):
    desk.decide(op, "reject")


@pytest.mark.parametrize(("stop", "reason"), [(cancel, "cancelled"), (reject, "rejected")])
@pytest.mark.parametrize("was_sent", [True, False])
def test_a_stop_holds_at_once_and_its_verdict_waits(world, desk, stop, reason, was_sent):
    op = world.submit(world.tool(VERIFIED, approval={"when": True}), REFUND)
    world.work()
    with lost():
        if was_sent:
            desk.decide(op)
            world.work()
    change_the_server()

    stop(desk, op)
    stopped = world.get(op)
    assert (stopped.state, stopped.reason) == ("awaiting_approval", reason)

    world.advance("10s")
    world.settle()
    ending = "succeeded" if was_sent else "cancelled_before_dispatch"
    assert (world.get(op).state, len(world.effects(op))) == (ending, was_sent)
    states = {event.data["state"] for event in desk.events(op, "moved")}
    assert was_sent != ("cancelled_before_dispatch" in states)


def test_a_cancelled_call_is_not_sent_though_it_is_approved_meanwhile(world, desk):
    op = world.submit(world.tool(VERIFIED, approval={"when": True}), REFUND)
    world.work()
    change_the_server()
    cancel(desk, op)
    desk.decide(op)
    world.advance("10s")
    world.settle()
    assert (world.get(op).reason, world.provider.calls) == ("cancelled", [])


def test_a_case_is_not_closed_over_a_compensation_that_may_have_been_sent(world, desk):
    op = desk.done()
    desk.compensate(op)
    with changing("test") as change:
        escalate(change, change.lock(op.id), "compensation_overdue")
    assert "mark_succeeded" in desk.legal(op)
    change_the_server()
    assert "must be settled first" in desk.why_not(op, "mark_succeeded")
