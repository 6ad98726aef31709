"""Calls whose keys a model or a framework made up, or that have none."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from foundation.errors import Refusal
from operations import conversations, planning
from operations.requests import Conversation, Submission, parse

INVENTED = "123e4567-e89b-12d3-a456-426614174000"


@pytest.fixture
def tool(world):
    return world.tool("payments.refund_unverifiable")


@pytest.fixture
def call(world, tool):
    def call(amount, key=None, *, agent=None, turn="", thread="", wait=True, **fields):
        arguments = {"charge": "ch_1", "amount": amount}
        request = parse(Submission, {"tool": tool, "arguments": arguments, **fields})
        within = Conversation(thread=thread, turn=turn)
        taken = conversations.submit(agent or world.agent, key, request, "", within)
        if wait:
            world.settle()
        conversations.note_answer(taken, world.get(taken.operation))
        return taken

    return call


def amounts(world):
    world.settle()
    return [effect.fields["amount"] for effect in world.provider.ledger.effects("ch_1")]


@pytest.mark.parametrize("keys", [[None] * 4, "wxyz"])
def test_a_a_b_a_is_three_writes(world, call, keys):
    repeated = [call(amount, key).repeated for amount, key in zip([1, 1, 2, 1], keys, strict=True)]

    assert repeated == [False, True, False, False]
    assert amounts(world) == [1, 2, 1]


def test_a_repeat_of_an_unsettled_call_is_not_run_whatever_came_between(world, call):
    first, _, again = (call(amount, wait=False) for amount in (1, 2, 1))

    assert (again.repeated, again.operation.id) == (True, first.operation.id)
    assert sorted(amounts(world)) == [1, 2]


def test_without_a_key_a_repeat_is_how_a_model_learns_what_became_of_a_call(world, call):
    first, second, third = (call(amount, wait=False).operation.id for amount in (1, 2, 3))
    planning.cancel_operation("test", second)
    world.settle()

    assert [call(amount).operation.id for amount in (1, 2, 3)] == [first, second, third]
    assert not call(1).repeated
    assert sorted(amounts(world)) == [1, 1, 3]


def test_a_write_that_follows_the_outcome_ends_the_asking(world, call):
    call(1, wait=False)
    world.settle()
    call(2)

    assert not call(1).repeated


def test_a_replayed_repeat_stays_a_repeat(world, call):
    for amount, key in [(1, "a"), (1, "b"), (2, "c")]:
        call(amount, key)
        world.settle()

    assert call(1, "b").repeated
    assert amounts(world) == [1, 2]


def test_a_write_that_did_nothing_may_be_asked_again_and_hides_no_other(world, call):
    planning.cancel_operation("test", call(1, "a", wait=False).operation.id)
    assert not call(1).repeated
    world.settle()
    planning.cancel_operation("test", call(2, "b", wait=False).operation.id)

    assert call(1).repeated
    assert amounts(world) == [1]


def test_reads_always_run_and_are_no_writes(world, call):
    reader = world.tool("payments.list_refunds")
    read = parse(Submission, {"tool": reader, "arguments": {"charge": "ch_1"}})
    call(1)
    world.settle()

    reads = [conversations.submit(world.agent, key, read) for key in (None, None, "a", "b")]

    assert len({each.operation.id for each in reads}) == 4
    assert call(1).repeated


def test_repeats_that_the_contract_means_are_run(world, call):
    world.tool("payments.refund_unverifiable", duplicates=False)
    call(1), call(1)

    assert amounts(world) == [1, 1]


def test_only_a_conversation_without_a_name_ends_by_itself(world, call):
    call(1), call(2, run_id="ticket-81")
    world.settle()
    world.advance("13h")

    assert (call(1).repeated, call(2, run_id="ticket-81").repeated) == (False, True)


def test_an_invented_key_counts_only_in_one_agents_conversation(world, call, tool):
    other = world.add_agent("agent-2")
    places = [{}, {"agent": other}, {"run_id": "r"}, {"thread": "t"}, {"on_behalf_of": "ann"}]
    world.submit(tool, {"charge": "ch_1", "amount": 1}, key=INVENTED, agent=world.add_agent("3"))

    made = [call(1, INVENTED, **place).operation.id for place in places]

    assert [call(1, INVENTED, **place).operation.id for place in places] == made
    assert amounts(world) == [1] * 6
    with pytest.raises(Refusal, match="other arguments"):
        call(2, INVENTED)


def test_a_call_id_never_conflicts(world, call):
    first, second = (call(amount, "call_0", turn="1").operation.id for amount in (1, 2))
    world.settle()

    assert call(1, "call_0", turn="1").operation.id == first != second
    assert sorted(amounts(world)) == [1, 2]


@pytest.mark.parametrize("turn", ["", "1"])
def test_a_key_that_was_stored_as_a_programs_replays_for_its_agent(world, call, tool, turn):
    stored = world.submit(tool, {"charge": "ch_1", "amount": 1}, key="k", run_id="r")
    world.settle()
    call(2, "other", run_id="r", turn=turn)
    world.settle()

    again = [call(1, "k", run_id="r", turn=turn) for _ in range(2)]

    assert [(each.operation.id, each.replayed) for each in again] == [(stored.id, True)] * 2
    assert amounts(world) == [1, 2]


def test_a_stored_call_id_stands_for_one_turn_only(world, call, tool):
    world.submit(tool, {"charge": "ch_1", "amount": 1}, key="call_0", run_id="r")
    for turn, amount in enumerate([1, 2, 1]):
        call(amount, "call_0", run_id="r", turn=str(turn))
        world.settle()

    assert amounts(world) == [1, 2, 1]


def test_racing_repeats_make_one_write(world, call):
    def race(key):
        try:
            return call(1, key, wait=False).operation.id
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(race, [None, None, None, "a", "a", "b", "c", "d"]))) == 1
    assert amounts(world) == [1]
