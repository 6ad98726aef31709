"""The console's form, in Chromium."""

import pytest
from playwright.sync_api import expect

from approvals.models import Amendment
from console.approvals import amendments
from tests.approvals.desk import approval_of
from tests.approvals.test_browser import DESKTOP, PHONE, look_over, open_inbox, press  # noqa: F401
from tests.tenants.people import quick_hashing  # noqa: F401

CHANGE = "Change, and ask for approval"


@pytest.fixture
def op(world, editable):
    arguments = {"charge": "ch_1", "amount": 900, "note": "a-secret"}
    return world.submit(editable(sensitive=["note"]), arguments)


@pytest.fixture
def open_form(world, op, open_inbox):  # noqa: F811
    def opened(**device):
        page = open_inbox(**device)
        page.goto(f"{page.url}{approval_of(world, op).pk}/change/")
        page.get_by_text("Change arguments instead").click()
        return page

    return opened


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_an_approver_changes_an_amount(world, op, second, open_form, device):
    page = open_form(**device)
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_hidden()
    expect(page.get_by_label("note")).to_have_value("")
    look_over(page)
    page.get_by_label("amount").fill("5.00")
    press(page, CHANGE)
    expect(page.get_by_text("is a whole number")).to_be_visible()

    page.get_by_label("amount").fill("500")
    page.get_by_label("Why", exact=True).fill("Only the lid broke.")
    with page.expect_request(lambda request: request.method == "POST") as sent:
        press(page, CHANGE)
    expect(page.get_by_role("heading", name="Changed by approver-1")).to_be_visible()
    expect(page.get_by_role("button", name="Approve", exact=True)).to_have_count(0)
    expect(page.get_by_role("button", name="Reject")).to_be_visible()
    look_over(page)

    form = {"Content-Type": "application/x-www-form-urlencoded"}
    again = page.request.post(sent.value.url, data=sent.value.post_data, headers=form)
    assert "Someone else must approve it" in again.text()
    assert [each.after for each in Amendment.objects.all()] == [{"amount": 500}]


def test_a_stale_form_changes_nothing(world, op, second, amend, open_form):
    page = open_form()
    page.get_by_label("amount").fill("500")
    amend(op, second, amount=700)

    press(page, CHANGE)

    expect(page.get_by_text("A new approval has taken this one's place")).to_be_visible()
    expect(page.get_by_role("heading", name="Changed since, by approver-2")).to_be_visible()
    expect(page.locator("del")).to_have_text("$9.00 (900 cents)")
    assert world.get(op).arguments["amount"] == 700


def test_text_that_was_left_alone_is_no_change(world, editable):
    op = world.submit(editable(), {"charge": "ch_1", "amount": 900, "note": "One\nTwo\r\n"})
    amount, note = amendments.fields_of(op)

    changed = amendments.changed_in({amount.key: "500", note.key: "One\r\nTwo\r\n"}, op)

    assert changed == {"amount": "500"}
