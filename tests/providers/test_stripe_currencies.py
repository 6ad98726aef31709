import pytest


@pytest.mark.parametrize("stated", ["right", "wrong"])
def test_a_refund_is_sent_only_in_the_currency_that_people_were_shown(stripe, run, stated):
    charge = stripe.charge()
    [real] = {each["currency"] for each in stripe.listed("charges") if each["id"] == charge}
    currency = real.upper() if stated == "right" else "krw"

    op = run("stripe.refund", {"charge": charge, "amount": 900, "currency": currency})

    refunds = len(stripe.listed("refunds", charge=charge))
    expected = (1, "provider_confirmed") if stated == "right" else (0, "precondition_failed")
    assert (refunds, op.reason, op.currency) == (*expected, currency.upper())
