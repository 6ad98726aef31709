"""Amounts know their currency, and are never compared across currencies."""

import json
from decimal import Decimal

import pytest

from contracts.approval_policy import requirement
from contracts.loading.validation import Invalid, validate
from contracts.templates import TextTemplate
from foundation import money
from operations.models import Operation
from recovery.cases.urgency import priority_of
from recovery.models import Priority
from tests.support.tools import sandbox_contract

TAKES_A_CURRENCY = {"properties": {"currency": {}}}
ANY_CURRENCY = {"arguments": TAKES_A_CURRENCY, "currency": "args.currency"}
# As 0.1.0 had it.
UNDECLARED = {"arguments": TAKES_A_CURRENCY, "currency": None}


def contract(**changes):
    return validate(json.loads(sandbox_contract("payments.refund", **changes)))


@pytest.mark.parametrize(
    ("amount", "currency", "shown"),
    [
        (25_000, "usd", "$250.00"),
        (90_000, " Krw", "₩90,000"),
        (-1, "EUR", "-€0.01"),
        (0, "usd", "$0.00"),
        (0.5, "usd", "$0.005"),
        (1000, "cad", "CA$10.00"),
        (5120, "kwd", "KWD 5.120"),
        (1045, "huf", "HUF 10.45"),
        (1_000_000, "idr", "IDR 10,000.00"),
        (80_045, "twd", "NT$800.45"),
        (500, "isk", "500 minor units of ISK"),
        (500, "ugx", "500 minor units of UGX"),
        (500, "xyz", "500 minor units of xyz"),
        (500, None, "500 minor units"),
        ("a lot", "usd", "a lot"),
        (10**30 + 1, "usd", f"${10**28:,}.01"),
    ],
)
def test_a_headline_shows_money_and_guesses_nothing(amount, currency, shown):
    arguments = {"amount": amount} | ({"currency": currency} if currency else {})
    headline = TextTemplate("{{ args.amount | money(args.currency) }}")
    assert headline.render({"args": arguments}) == shown


def test_a_stored_amount_is_shown_without_its_padding():
    assert money.show(Decimal("90000.00000000"), "KRW") == "₩90,000"
    assert money.show(Decimal("1E+3"), "USD") == "$10.00"


@pytest.mark.parametrize("written", ["usd", "USD", "'usd'", "{{ 'Usd' }}"])
def test_a_currency_may_be_a_plain_code(written):
    assert contract(currency=written).currency.fixed == "USD"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"currency": "uds"}, "three-letter code"),
        ({"currency": "dollars"}, "three-letter code"),
        ({"currency": 840}, "three-letter code"),
        ({"currency": "args.currency"}, "no argument `currency`"),
        ({**ANY_CURRENCY, "sensitive": "currency"}, "stored unencrypted"),
        ({"approval": {"tiers": {"above": 1, "currency": "$"}}}, "three-letter code"),
        ({"currency": None, "approval": {"tiers": {"above": 1, "currency": "usd"}}}, "needs the"),
        ({"recovery": {"large_amount": {"uds": 5}}}, "three-letter code"),
    ],
)
def test_a_mistaken_currency_is_refused_with_the_cause(changes, cause):
    with pytest.raises(Invalid, match=cause):
        contract(**changes)


def approvers(changes, tiers, amount, currency):
    tool = contract(approval={"when": False, "tiers": tiers}, **changes)
    needed = requirement(tool, {"args": {"amount": amount, "currency": currency}})
    return needed.approvers if needed else 0


@pytest.mark.parametrize(
    ("amount", "currency", "needed"),
    [
        (90_000, "krw", 0),
        (90_000, "USD", 2),
        (1_000_001, "krw", 1),
        (1_000_001, "usd", 3),
        (1, "eur", 3),
        (1, "xyz", 3),
        (1, None, 3),
    ],
)
def test_tiers_compare_within_a_currency_and_any_other_takes_the_top(amount, currency, needed):
    tiers = [
        {"above": 10_000, "currency": "usd", "approvers": 2},
        {"above": 100_000, "currency": "usd", "approvers": 3},
        {"above": 1_000_000, "currency": "KRW"},
    ]
    assert approvers(ANY_CURRENCY, tiers, amount, currency) == needed


@pytest.mark.parametrize("changes", [ANY_CURRENCY, UNDECLARED])
def test_a_tier_without_a_currency_is_not_compared_with_just_any(changes):
    assert approvers(changes, [{"above": 100_000, "approvers": 2}], 99_000, "kwd") == 2


@pytest.mark.parametrize(
    ("changes", "large", "currency", "is_large"),
    [
        ({}, None, "usd", True),
        (ANY_CURRENCY, None, "usd", True),
        (ANY_CURRENCY, None, "krw", False),
        (UNDECLARED, None, "krw", False),
        (UNDECLARED, None, "usd", True),
        (ANY_CURRENCY, {"usd": 1, "krw": 1_000_000}, "krw", False),
        (ANY_CURRENCY, {"usd": 1_000_000, "krw": 150_000}, "krw", True),
    ],
)
def test_a_case_is_large_in_its_own_currency(monkeypatch, changes, large, currency, is_large):
    tool = contract(recovery={"large_amount": large}, **changes)
    monkeypatch.setattr(Operation, "contract", tool)
    arguments = {"currency": currency}
    code = tool.currency.code({"args": arguments}) if tool.currency else ""
    op = Operation(amount=Decimal(150_000), arguments=arguments, currency=code)
    assert priority_of(op, "unknown") == (Priority.URGENT if is_large else Priority.HIGH)
