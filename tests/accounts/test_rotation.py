"""New values, while a call is in doubt."""

import pytest

from reconciliation import witnesses
from recovery.compensation import offsets
from tenants import accounts
from tests.accounts.shops import TIERS


def in_doubt(world, shops, tool, fault):
    op = shops.refund("acme", fault, tool=tool)
    world.finish(world.claim())
    assert world.get(op).state == "outcome_unknown"
    return op


def with_a_success(world, shops, tool, shop="acme"):
    op = shops.refund(shop, tool=tool)
    world.settle(looks=True)
    return op


@pytest.mark.parametrize("fault", ["drop_before", "drop_after"])
@pytest.mark.parametrize("tier", TIERS)
def test_a_doubt_settles_by_itself_across_a_rotation(world, shops, tier, fault):
    tool = shops.tier(tier)
    with_a_success(world, shops, tool)
    op = in_doubt(world, shops, tool, fault)
    shops.set("acme")
    world.settle()
    assert (world.get(op).state, len(world.effects(op))) == ("succeeded", 1)


@pytest.mark.parametrize("tier", TIERS)
def test_another_customers_token_proves_no_absence_and_allows_no_resend(world, shops, tier):
    tool = shops.tier(tier)
    with_a_success(world, shops, tool)
    # What the new token can see was made under another of our accounts.
    with_a_success(world, shops, tool, "globex")
    op = in_doubt(world, shops, tool, "drop_after")
    shops.set("acme", customer="globex")
    world.settle()
    assert shops.standing(op) == ("manual_review", "credentials_changed")
    assert (world.get(op).attempt_count, len(world.effects(op))) == (1, 1)


def test_the_right_token_settles_the_case_at_once(world, shops):
    op = in_doubt(world, shops, shops.tier("verified"), "drop_after")
    shops.set("acme", customer="globex")
    world.settle()
    assert world.get(op).state == "manual_review"
    shops.set("acme")
    world.work()
    assert world.get(op).state == "succeeded"


def test_an_object_with_the_same_id_in_another_account_is_no_witness(world, shops):
    tool = shops.tier("key_only")
    [own] = world.effects(with_a_success(world, shops, tool))
    world.provider.ledgers["globex"].record(type(own)(**vars(own) | {"tag": "theirs"}))
    op = in_doubt(world, shops, tool, "drop_after")
    shops.set("acme", customer="globex")
    world.settle()
    assert (world.get(op).state, len(world.effects(op))) == ("manual_review", 1)


@pytest.mark.parametrize(("customer", "state"), [("acme", "succeeded"), ("globex", "accepted")])
def test_another_accounts_object_with_the_same_id_settles_nothing(world, shops, customer, state):
    op = shops.refund("acme", "pending", tool=shops.tier("key_only"))
    world.work()
    [own] = world.effects(op)
    theirs = {"tag": "theirs", "fields": {}, "status": "succeeded"}
    world.provider.ledgers["globex"].record(type(own)(**vars(own) | theirs))
    shops.set("acme", customer=customer)
    for _ in range(3):
        world.advance("1m")
        world.work()
    assert world.get(op).state == state


def test_an_offset_in_doubt_has_the_effect_that_it_offsets_for_a_witness(world, shops):
    shops.tool("payments.charge")
    op = with_a_success(world, shops, shops.tool())
    world.faults.add("drop_before")
    offsets.compensate(world.agent, op.pk)
    world.finish(world.claim())
    shops.set("acme")
    world.settle()
    assert (world.get(op).state, len(world.provider.ledger.offsets(str(op.pk)))) == (
        "compensated",
        1,
    )


def test_other_accounts_and_other_values_are_no_change_of_credentials(world, shops):
    op = in_doubt(world, shops, shops.tier("verified"), "drop_before")
    shops.set("globex")
    accounts.set_account(world.tenant.pk, "acme", {"UNUSED": "some-value"})
    world.settle()
    assert (world.get(op).state, len(world.effects(op))) == ("succeeded", 1)


def test_with_no_earlier_success_nothing_shows_whose_the_new_token_is(world, shops):
    op = in_doubt(world, shops, shops.tier("verified"), "drop_before")
    shops.set("acme")
    world.settle()
    assert shops.standing(op) == ("manual_review", "credentials_changed")


@pytest.mark.parametrize("tier", ["verified", "key_only"])
def test_a_backlog_of_later_calls_hides_no_witness(world, shops, tier, monkeypatch):
    monkeypatch.setattr(witnesses, "_NEAR", 3)
    tool = shops.tier(tier)
    with_a_success(world, shops, tool)
    op = in_doubt(world, shops, tool, "drop_before")
    for _ in range(3):
        shops.refund("acme", tool=tool)
    shops.set("acme")
    world.settle()
    assert (world.get(op).state, len(world.effects(op))) == ("succeeded", 1)
