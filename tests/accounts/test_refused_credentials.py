"""What follows a 401 or a 429, for one account and for the others."""

import pytest

from notifications import channels
from notifications.models import Notification
from operations.accounts.services import set_account
from operations.models import Incident
from sandbox.provider import API_KEY

DEAD = "a-token-that-was-revoked"


def signed_with(setting):
    return {"headers": {"Authorization": f"Bearer {setting}"}}


@pytest.fixture
def tool(world):
    return world.tool(account="{{ operation.on_behalf_of }}", http=signed_with("${account.TOKEN}"))


def give(world, account, token):
    set_account(world.tenant.pk, account, {"TOKEN": token}, "test")


def refunds(world, tool, account, count):
    arguments = ({"charge": f"ch_{account}{n}", "amount": 900} for n in range(count))
    return [world.submit(tool, each, on_behalf_of=account) for each in arguments]


def outcomes(world, ops):
    return {(world.get(op).state, len(world.effects(op))) for op in ops}


def test_a_dead_token_holds_its_own_calls_and_tells_people_until_it_is_replaced(world, tool):
    channels.add_channel(world.tenant, "mail", "mailto://127.0.0.1:1?from=a@example.com")
    give(world, "acme", DEAD)
    give(world, "globex", API_KEY)
    held, others = refunds(world, tool, "acme", 5), refunds(world, tool, "globex", 5)
    # Past the retry deadline, and the number of attempts, that a contract has by default.
    world.settle(within="5h")
    assert (outcomes(world, held), outcomes(world, others)) == ({("ready", 0)}, {("succeeded", 1)})
    incident = Incident.objects.get(closed_at=None)
    assert (incident.kind, incident.account) == ("credentials_refused", "acme")
    assert "the account acme" in Notification.objects.get().body
    assert sum(world.get(op).attempt_count for op in held) < 100

    give(world, "acme", API_KEY)
    world.advance("2s")
    world.work()
    assert outcomes(world, held) == {("succeeded", 1)}
    assert not Incident.objects.filter(closed_at=None).exists()


def test_refusals_of_a_token_that_is_already_replaced_open_no_circuit(world, tool):
    give(world, "acme", DEAD)
    ops = refunds(world, tool, "acme", 5)
    under_way = world.claim()
    give(world, "acme", API_KEY)
    world.finish(under_way)
    assert not Incident.objects.exists()
    world.advance("1s")
    world.work()
    assert outcomes(world, ops) == {("succeeded", 1)}


def test_a_call_waits_for_a_file_to_get_its_new_token(world, tmp_path):
    (token := tmp_path / "token").write_text(DEAD)
    [op] = refunds(world, world.tool(http=signed_with(f"${{file:{token}}}")), "", 1)
    world.settle(within="1m")
    assert outcomes(world, [op]) == {("ready", 0)}
    token.write_text(f"{API_KEY}\n")
    world.settle(within="1m")
    assert outcomes(world, [op]) == {("succeeded", 1)}


def test_a_call_that_expires_under_a_dead_token_has_no_effect(world, tool):
    give(world, "acme", DEAD)
    [op] = refunds(world, tool, "acme", 1)
    world.settle(within="1m")
    world.advance("8d")
    world.work()
    assert (outcomes(world, [op]), world.get(op).reason) == (
        {("failed_without_effect", 0)},
        "expired",
    )


def test_a_401_on_a_resend_does_not_clear_the_doubt(world, tool):
    give(world, "acme", API_KEY)
    world.faults.add("drop_before")
    world.faults.add("unauthorized", times=1000)
    [op] = refunds(world, tool, "acme", 1)
    world.settle(within="1m")
    assert world.get(op).attempt_count > 1
    assert not world.get(op).settled


def test_each_account_has_a_rate_and_a_slowdown_of_its_own(world):
    limits = {"rate": {"count": 2, "per": "1h"}}
    tool = world.tool(account="{{ operation.on_behalf_of }}", limits=limits)
    for account in "abc":
        give(world, account, API_KEY)
    world.faults.add("rate_limited", seconds=600)
    throttled = refunds(world, tool, "a", 1)
    world.work()
    throttled += refunds(world, tool, "a", 2)[1:]
    others = [refunds(world, tool, account, 3) for account in "bc"]
    world.work()
    assert outcomes(world, throttled) == {("ready", 0)}
    assert [sum(len(world.effects(op)) for op in ops) for ops in others] == [2, 2]


def test_an_account_that_never_answers_leaves_slots_for_the_others(world, tool):
    give(world, "slow", API_KEY)
    give(world, "quick", API_KEY)
    refunds(world, tool, "slow", 60)
    while world.claim():
        pass
    [op] = refunds(world, tool, "quick", 1)
    world.finish(world.claim())
    assert outcomes(world, [op]) == {("succeeded", 1)}
