import pytest

from approvals.budgets.services import Wish, set_budget
from connectors import reads
from contracts.answers import Reading


@pytest.mark.parametrize("stated", ["right", "wrong"])
def test_a_refund_is_sent_only_in_the_currency_that_people_were_shown(stripe, run, stated):
    charge = stripe.charge()
    [real] = {each["currency"] for each in stripe.listed("charges") if each["id"] == charge}
    currency = real.upper() if stated == "right" else "krw"

    op = run("stripe.refund", {"charge": charge, "amount": 900, "currency": currency})

    refunds = len(stripe.listed("refunds", charge=charge))
    expected = (1, "provider_confirmed") if stated == "right" else (0, "precondition_failed")
    assert (refunds, op.reason, op.currency) == (*expected, currency.upper())


def test_a_refund_that_states_no_currency_reads_no_charge(stripe, run, monkeypatch):
    # A restricted key may be able to refund, and not to read charges.
    monkeypatch.setattr(reads, "read_precondition", lambda _: Reading(holds=None))
    charge = stripe.charge()

    op = run("stripe.refund", {"charge": charge, "amount": 900})

    assert (op.state, op.summary) == ("succeeded", f"Refund 900 minor units of {charge}")


def test_won_are_not_added_to_cents(world, stripe, run):
    for code in ("usd", "krw"):
        set_budget(world.tenant, Wish(code, "24h", amount="100000", currency=code))
    calls = [(90_000, "krw"), (20_000, "usd"), (80_001, "usd")]

    ops = [
        run("stripe.payment_intent", stripe.card_holder() | {"amount": n, "currency": code})
        for n, code in calls
    ]

    assert [op.summary.split()[1] for op in ops] == ["₩90,000", "$200.00", "$800.01"]
    assert [op.reason for op in ops] == ["provider_confirmed"] * 2 + ["over_budget"]
