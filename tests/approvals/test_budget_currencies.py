"""No budget adds one currency to another."""

import os

import pytest

from approvals.budgets.services import warnings_about
from approvals.models import Budget, Spend
from assurance import diagnosis
from cli.commands.tools import tools
from contracts import versions
from foundation.errors import Refusal
from notifications.channels import add_channel
from notifications.models import Notification
from tests.approvals.desk import refund, sends
from tests.approvals.test_budgets import budget
from tests.contracts.test_money import ANY_CURRENCY, UNDECLARED
from tests.providers.calls import shipped_text
from tests.rollout.commands import run

FREELY = {"approval": {"when": False}, "duplicates": False}


def pay(world, amount, currency, tool="payments.refund"):
    """True if it was sent, or else why not."""
    arguments = {"charge": "ch_1", "amount": amount} | ({"currency": currency} if currency else {})
    op = world.submit(tool, arguments)
    world.work()
    return bool(sends(world, op)) or world.get(op).detail


def test_a_budget_in_one_currency_leaves_the_others_to_theirs(world):
    world.tool(**ANY_CURRENCY, **FREELY)
    assert pay(world, 50_000, "krw") is True
    budget(world, "dollars", amount="100000", currency="usd")
    budget(world, "won", amount="150000", currency=" KRW")
    assert [pay(world, 90_000, "krw"), pay(world, 20_000, "USD")] == [True, True]
    assert [pay(world, 80_000, "Usd"), pay(world, 10**6, "eur")] == [True, True]
    assert "dollars allows $1,000.00 per 1d, and has no room" in pay(world, 1, "usd")
    assert "won allows ₩150,000 per 1d, and has no room" in pay(world, 10_001, "krw")


@pytest.mark.parametrize("currency", ["dollars", "xyz", "$", 840, None])
def test_a_currency_that_cannot_be_told_slips_past_no_budget(world, currency):
    world.tool(**ANY_CURRENCY, **FREELY)
    budget(world, count="1", currency="usd")
    assert pay(world, 1, currency) is True
    assert "1 call in USD per 1d, and has no room" in pay(world, 1, currency)
    budget(world, amount="100", currency="usd")
    assert "no known `currency`" in pay(world, 1, currency)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (ANY_CURRENCY, "other takes any currency. Name the budget's currency"),
        (UNDECLARED, "add `currency: args.currency`"),
        ({"currency": "krw"}, "other is in KRW, payments.refund is in USD"),
        ({"currency": None}, "other is in none named"),
    ],
)
def test_a_budget_that_would_add_currencies_is_refused(world, other, cause):
    world.tool()
    world.tool(name="other", **other)
    budget(world, count="5")
    with pytest.raises(Refusal, match=cause):
        budget(world, amount="100")
    assert Budget.objects.get().max_amount is None


def test_a_mistaken_currency_is_refused_or_warned_of(world):
    world.tool()
    with pytest.raises(Refusal, match="cannot be the currency"):
        budget(world, amount="1", currency="uds")
    [warning] = warnings_about(budget(world, amount="1", currency="eur"))
    assert "None of its tools is in EUR" in warning
    world.tool(name="bare", currency=None, **FREELY)
    [warning] = warnings_about(budget(world, amount="100", currency="usd"))
    assert warning.startswith("bare names no `currency`")
    assert "no known `currency`" in pay(world, 1, None, "bare")


def test_an_amount_in_dollars_is_not_taken_for_cents(world):
    with pytest.raises(Refusal, match="write 25000"):
        budget(world, amount="250.00", currency="usd")


def test_a_retired_tool_has_no_say_in_a_budgets_currency(world):
    world.tool(currency=None, **FREELY)
    world.tool(name="old", currency=None)
    budget(world, amount="1000")
    versions.retire(world.tenant, ["old"], "test")
    world.tool(**FREELY)
    assert pay(world, 600, None) is True
    assert budget(world, amount="1000").currency == "USD"


def test_apply_and_doctor_tell_of_calls_that_an_earlier_budget_will_stop(world, tmp_path):
    budget(world, amount="100000")
    (file := tmp_path / "charge.yaml").write_text(shipped_text("stripe.payment_intent"))
    warning = "Budget daily: stripe.payment_intent takes any currency"
    assert warning in run(tools, "apply", file)
    assert warning in str(list(diagnosis.of_a_migrated_database()))
    with pytest.raises(Refusal, match="cannot add one currency to another"):
        budget(world, amount="100000")


def test_a_contract_that_comes_after_the_budget_is_not_added_to_it(world):
    world.tool(**FREELY)
    made = budget(world, amount="100000")
    world.tool(name="won", currency="krw", **FREELY)
    assert "cannot add KRW" in pay(world, 90_000, None, "won")
    assert pay(world, 100_000, None) is True
    assert warnings_about(made) == ["won is in KRW, so this budget stops every call of it."]


def test_a_budget_goes_on_when_its_contract_comes_to_name_a_currency(world):
    world.tool(currency=None, **FREELY)
    budget(world, amount="1000")
    assert pay(world, 600, None) is True
    world.tool(**FREELY)
    assert pay(world, 400, None) is True
    assert "allows $10.00 per 1d, and has no room" in pay(world, 1, None)


def test_a_budget_and_a_contract_as_an_earlier_release_left_them(world):
    world.tool(**UNDECLARED, **FREELY)
    budget(world, count="9")
    assert [pay(world, 90_000, "krw"), pay(world, 5_000, "usd")] == [True, True]
    Budget.objects.update(max_count=None, max_amount=100_000)
    Budget.objects.get().tallies.all().delete()

    assert pay(world, 20_000, "usd") is True
    assert "an amount of 100000 in USD per 1d, and cannot add KRW" in pay(world, 1, "krw")
    assert pay(world, 75_000, "USD") is True
    assert "has no room" in pay(world, 1, "usd")


def test_a_call_that_goes_all_the_same_adds_no_foreign_amount(world, monkeypatch):
    world.tool(**FREELY)
    budget(world, amount="100")
    world.tool(name="won", currency="krw", **FREELY)
    monkeypatch.setattr("approvals.budgets.spending._unwinds", lambda *_: True)
    assert pay(world, 90_000, None, "won") is True
    assert Spend.objects.get().amount == 0


def test_people_are_told_in_money(world):
    world.tool(summary="A refund")
    add_channel(world.tenant, "team", os.environ["PAYMENTS_URL"].replace("http", "json"))
    refund(world, 25_000)
    budget(world, amount="500", by="on_behalf_of")
    refund(world, 900, on_behalf_of="Kim")
    world.work()
    told = str(list(Notification.objects.values()))
    assert all(each in told for each in ("Amount: $250.00", "allows $5.00", "$9.00", "For: kim"))
