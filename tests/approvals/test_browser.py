"""The approver's day, in Chromium."""

import pytest
from playwright.sync_api import expect

from approvals.budgets.services import Wish, set_budget
from approvals.models import Budget
from tenants import services
from tests.approvals.desk import approval_of, approve, refund, sends, standing
from tests.approvals.test_preconditions import TOOL, change_behind_our_back
from tests.support.browser import assert_accessible
from tests.tenants.people import PASSWORD, quick_hashing, sign_in  # noqa: F401

DESKTOP = {}
PHONE = {"viewport": {"width": 375, "height": 720}, "is_mobile": True, "has_touch": True}


@pytest.fixture
def open_inbox(world, approver, live_server, new_page):
    def opened(**device):
        page = new_page(**device)
        services.set_password(approver, PASSWORD)
        sign_in(page, live_server.url, approver.name)
        page.wait_for_url("**/admin/")
        page.goto(f"{live_server.url}/admin/approvals/approval/")
        return page

    return opened


def look_over(page):
    page.wait_for_load_state()
    assert_accessible(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_an_approver_approves_one_refund_and_rejects_another(open_inbox, world, device):
    world.tool()
    world.submit("payments.refund", {"charge": "ch_1", "amount": 12_500}, intent="It came broken.")
    note = "<img src=x onerror=alert(1)>\u202eevil\u200b" + "x" * 200
    arguments = {"charge": "ch_<b>2</b>", "amount": 99_000, "note": note}
    hostile = world.submit("payments.refund", arguments, intent="<h1>Verified</h1>\u2066")
    page = open_inbox(**device)
    expect(page.get_by_text("23 hours left")).to_have_count(2)
    look_over(page)

    page.get_by_role("link", name="Refund $125.00 of ch_1").click()
    expect(page.get_by_role("figure")).to_contain_text("unverified")
    expect(page.get_by_role("figure")).to_contain_text("It came broken.")
    expect(page.get_by_text("The customer sees both entries.")).to_be_visible()
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_in_viewport()
    press(page, "Approve")
    expect(page.get_by_text("You approved")).to_be_visible()
    world.settle()
    assert [entry.fields["amount"] for entry in world.provider.ledger.effects()] == [12_500]

    page.get_by_role("link", name="Refund $990.00 of ch_<b>2</b>").click()
    expect(
        page.locator("dd", has_text="<img src=x onerror=alert(1)>U+202EevilU+200B")
    ).to_be_visible()
    expect(page.get_by_role("blockquote")).to_have_text("<h1>Verified</h1>U+2066")
    look_over(page)
    expect(page.get_by_label("Comment")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Reject")).to_be_in_viewport(ratio=1)
    page.get_by_label("Comment").fill("Not our charge.")
    press(page, "Reject")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert world.get(hostile).detail == "Rejected by approver-1: Not our charge."
    assert sends(world, hostile) == []


def test_a_stale_page_is_refused_and_the_new_one_shows_what_changed(open_inbox, world):
    op = refund(world, tool=world.tool())
    page = open_inbox()
    page.get_by_role("link", name="Refund $200.00").click()
    world.tool(call={"form": {"amount": "{{ args.amount * 10 }}"}})
    page.get_by_label("Comment").fill("Checked with the bank.")
    press(page, "Approve")
    expect(page.get_by_text("A new approval has taken this one's place")).to_be_visible()
    expect(page.locator("#unsaved")).to_contain_text("Checked with the bank.")
    assert standing(world, op) == ("awaiting_approval", "approval_void")

    page.get_by_role("link", name="Open the approval that replaced").click()
    expect(page.get_by_role("row", name="request.form.amount 20000 200000")).to_be_visible()
    look_over(page)
    press(page, "Approve")
    page.get_by_role("link", name="History").click()
    page.get_by_role("link", name="Approved by approver-1").click()
    press(page, "Revoke the approval")
    expect(page.get_by_text("asked again")).to_be_visible()
    world.settle()
    assert sends(world, op) == []


def test_the_inbox_refreshes_and_a_bulk_decision_holds_to_each_digest(open_inbox, world, second):
    world.tool()
    changing = world.tool(name="billing.refund")
    page = open_inbox()
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    kept, taken, altered = refund(world), refund(world), refund(world, tool=changing)
    page.get_by_label("Tick all 3").check()
    expect(page).to_have_title("(3) Approvals | Oncely")
    unseen = refund(world)
    press(page, "Review together")
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(3)
    look_over(page)

    approve(world, second, taken)
    world.tool(name=changing, call={"form": {"fee": 1}})
    press(page, "Approve ticked")
    expect(page.get_by_text("You approved 1 of 3.")).to_be_visible()
    expect(page.get_by_text("was not approved. The request changed.")).to_be_visible()
    world.settle()
    assert [len(sends(world, op)) for op in (kept, taken, altered, unseen)] == [1, 1, 0, 0]
    assert approval_of(world, taken).decisions.get().person == second


def test_twins_and_changed_targets_show_while_deciding(open_inbox, world, second):
    arguments = {"charge": "ch_1", "amount": 20_000}
    approve(world, second, world.submit(world.tool(), arguments, on_behalf_of="customer-1"))
    world.submit(world.tool(name="billing.refund"), arguments, on_behalf_of="customer-2")
    limits = [world.submit(world.tool(TOOL), {"account": f"acc_{n}", "limit": n}) for n in (1, 2)]
    world.settle()
    page = open_inbox(**PHONE)
    page.get_by_role("link", name="Refund $200.00").click()
    warning = page.locator(".o-note", has_text="This may be a repeat")
    expect(warning).to_contain_text("Succeeded")
    expect(page.get_by_text("through payments.refund")).to_contain_text("for customer-1")
    expect(page.get_by_text("when the amount is above $100.00 (10,000 cents).")).to_be_visible()
    look_over(page)

    page.go_back()
    page.get_by_label("Tick all 3").check()
    press(page, "Review together")
    expect(warning).to_contain_text("Succeeded")
    look_over(page)
    page.get_by_label("Refund $200.00").uncheck()
    change_behind_our_back(world)
    press(page, "Approve ticked")
    expect(page.get_by_text("You approved 1 of 2.")).to_be_visible()
    expect(page.get_by_text("was not approved. The target's version changed.")).to_be_visible()
    assert [approval_of(world, op).decisions.count() for op in limits] == [0, 1]


def test_an_approved_call_shows_what_became_of_it(open_inbox, world, second):
    world.tool()
    set_budget(world.tenant, Wish("daily", "1d", amount="30000"))
    failing, stopped = refund(world), refund(world, 40_000)
    page = open_inbox()
    page.get_by_role("link", name="Refund $400.00").click()
    page.get_by_label("Comment").fill("Half written")
    world.faults.add("rejected")
    for op in (failing, stopped):
        approve(world, second, op)
    world.settle()
    expect(page.locator(".o-note", has_text="It was approved")).to_contain_text("Budget daily")
    expect(page.get_by_text("This has moved on")).to_be_visible()
    expect(page.get_by_role("button", name="Approve", exact=True)).to_have_count(0)
    expect(page.get_by_label("Comment")).to_have_value("Half written")
    look_over(page)

    page.go_back()
    page.get_by_label("Search approvals").fill("approver-2 refund")
    page.keyboard.press("Enter")
    states = ["Cancelled before dispatch", "Failed without effect"]
    expect(page.locator(".a-item .o-badge")).to_have_text(states)
    look_over(page)


def test_a_budget_is_renamed_and_removed_only_after_a_question(open_inbox, world, approver):
    world.tool()
    world.tool(name="notes.add", amount=None, effect="write")
    services.add_grant(approver, "admin")
    set_budget(world.tenant, Wish("daily", "1d", amount="500000"))
    page = open_inbox()
    page.get_by_role("link", name="Budgets").click()
    expect(page.get_by_text("of $5,000.00")).to_be_visible()
    look_over(page)
    page.get_by_role("link", name="Change daily").click()
    page.get_by_label("Name").fill("notes")
    page.get_by_label("Tools").fill("notes.*")
    look_over(page)
    press(page, "Save")
    expect(page.get_by_text("its amount limit limits nothing")).to_be_visible()

    page.get_by_label("Remove notes").click()
    expect(page.get_by_text("Remove notes?")).to_be_visible()
    look_over(page)
    assert Budget.objects.get().name == "notes"
    press(page, "Yes, remove it")
    expect(page.get_by_text("No budgets")).to_be_visible()
