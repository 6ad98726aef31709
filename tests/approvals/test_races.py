"""Decisions and sends that collide, each on its own connection."""

import time
from functools import partial

import pytest

from approvals import decisions
from approvals.budgets import tallies
from approvals.budgets.services import Wish, set_budget
from operations.dispatch.worker import Worker
from reconciliation import sweeps
from tests.approvals.desk import (
    approval_of,
    approve,
    at_once,
    decide,
    refund,
    refusal_of,
    sends,
    standing,
)

ROUNDS = 6


def linger_after(monkeypatch, module, name):
    """Widens the gap between a check and the write that rests on it."""
    real = getattr(module, name)

    def lingering(*arguments):
        found = real(*arguments)
        time.sleep(0.03)
        return found

    monkeypatch.setattr(module, name, lingering)


def trying(person, approval, choice):
    return partial(refusal_of, decide, person, approval, choice)


def in_either_order(turn, *acts):
    """The thread that starts last leaves the barrier first, so they take turns at it."""
    return at_once(*acts) if turn % 2 else at_once(*acts[::-1])[::-1]


@pytest.fixture(autouse=True)
def slow_decisions(monkeypatch):
    linger_after(monkeypatch, decisions, "_refusal")


def test_approve_against_reject(world, approver, second):
    world.tool()
    for turn in range(ROUNDS):
        approval = approval_of(world, op := refund(world))
        acts = trying(approver, approval, "approve"), trying(second, approval, "reject")
        refusals = tuple(in_either_order(turn, *acts))
        world.work()
        assert approval.decisions.count() == 1
        assert (*refusals, approval_of(world, op).status, len(sends(world, op))) in (
            (None, "approval_closed", "approved", 1),
            ("approval_closed", None, "rejected", 0),
        )


def test_approve_against_expiry(world, approver):
    world.tool(approval={"decide_within": "10m"})

    def expire(delay):
        time.sleep(delay)
        world.advance("10m")
        sweeps.sweep()

    for turn in range(ROUNDS):
        approval = approval_of(world, op := refund(world))
        refusal, _ = at_once(trying(approver, approval, "approve"), partial(expire, turn / 100))
        world.work()
        approval.refresh_from_db()
        assert (refusal, approval.status, world.get(op).state, len(sends(world, op))) in (
            (None, "approved", "succeeded", 1),
            ("approval_closed", "expired", "cancelled_before_dispatch", 0),
        )
        assert approval.decisions.count() == len(sends(world, op))


def test_revoke_against_dispatch(world, approver):
    world.tool()

    def dispatch(delay):
        time.sleep(delay)
        return world.claim()

    for turn in range(ROUNDS):
        approval = approve(world, approver, op := refund(world))
        revoke = trying(approver, approval, "revoke")
        refusal, jobs = in_either_order(turn, revoke, partial(dispatch, turn // 2 / 100))
        world.finish(jobs)
        world.work()
        approval.refresh_from_db()
        assert (refusal, approval.status, world.get(op).state, len(sends(world, op))) in (
            (None, "revoked", "awaiting_approval", 0),
            ("already_sent", "approved", "succeeded", 1),
        )


def test_one_person_counts_once_and_two_at_once_make_the_quorum(world, approver, second):
    world.tool(approval={"approvers": 2})
    alone, together = refund(world), refund(world)
    approval = approval_of(world, alone)
    assert at_once(*[trying(approver, approval, "approve")] * 6) == [None] * 6
    both = [trying(each, approval_of(world, together), "approve") for each in (approver, second)]
    assert at_once(*both) == [None, None]
    world.work()
    assert (approval.decisions.count(), world.get(alone).state) == (1, "awaiting_approval")
    assert (len(sends(world, alone)), len(sends(world, together))) == (0, 1)


@pytest.mark.parametrize("limit", [{"count": "7"}, {"amount": "750"}])
def test_a_budget_is_exact_however_many_workers_race(world, monkeypatch, limit):
    tools = [world.tool(name=f"payments.refund_{number}") for number in range(3)]
    set_budget(world.tenant, Wish("shared", per="1h", **limit))
    ops = [refund(world, 100, tool) for tool in tools for _ in range(8)]
    linger_after(monkeypatch, tallies, "read")

    def work(worker):
        jobs = list(worker.claim())
        for job in jobs:
            job.run()
        worker.record(jobs)

    at_once(*(partial(work, Worker(f"worker:{n}", 4, tools[n % 3])) for n in range(6)))
    world.work()
    assert len(world.provider.ledger.effects()) == 7
    assert [standing(world, op)[1] for op in ops].count("over_budget") == 17
