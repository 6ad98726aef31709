"""Which callers share a turn."""

import asyncio

import pytest

from foundation import gathering
from foundation.gathering import Gathering


@pytest.fixture
def turns(monkeypatch):
    """Each seems to take an hour, so a pause ends only when the callers have come."""
    hours = iter(range(0, 10**9, 3600))
    monkeypatch.setattr(gathering, "monotonic", lambda: next(hours))
    monkeypatch.setattr(gathering, "_LONGEST_PAUSE_SECONDS", 3600)
    return []


def doubling(turns):
    async def serve_all(items):
        turns.append(items)
        await asyncio.sleep(0)
        return [2 * item for item in items]

    return Gathering(serve_all)


def run(work):
    return asyncio.run(asyncio.wait_for(work, 30))


def test_a_lone_caller_never_waits(turns):
    async def one_by_one(gathered):
        return [await gathered.serve("lane", number) for number in range(3)]

    assert run(one_by_one(doubling(turns))) == [0, 2, 4]
    assert turns == [[0], [1], [2]]


def test_a_crowd_that_comes_back_one_by_one_shares_the_next_turn(turns):
    gathered = doubling(turns)

    async def twice(number):
        await gathered.serve("lane", number)
        await asyncio.sleep(number / 1000)
        return await gathered.serve("lane", number)

    async def crowd():
        return await asyncio.gather(*map(twice, range(5)))

    assert run(crowd()) == [0, 2, 4, 6, 8]
    assert list(map(len, turns)) == [5, 5]


def test_whoever_follows_a_crowd_that_has_left_is_served(turns, monkeypatch):
    monkeypatch.setattr(gathering, "_LONGEST_PAUSE_SECONDS", 0.01)

    async def last(gathered):
        await asyncio.gather(*(gathered.serve("lane", number) for number in range(5)))
        return await gathered.serve("lane", 21)

    assert run(last(doubling(turns))) == 42


def test_a_caller_that_is_cancelled_costs_the_others_nothing(turns):
    async def one_leaves(gathered):
        first, second = (asyncio.create_task(gathered.serve("lane", n)) for n in (1, 2))
        await asyncio.sleep(0)
        first.cancel()
        return await second

    assert run(one_leaves(doubling(turns))) == 4
