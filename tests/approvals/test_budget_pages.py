"""Budgets for each customer, in the console."""

import pytest
from playwright.sync_api import expect

from approvals.models import Budget
from tenants import services
from tests.approvals.desk import refund
from tests.approvals.test_browser import DESKTOP, PHONE, look_over, open_inbox, press  # noqa: F401
from tests.approvals.test_budgets import budget
from tests.approvals.test_truthful_pages import BUDGETS, browser_of, text
from tests.tenants.people import quick_hashing  # noqa: F401


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_page_shows_who_is_nearest_the_limit(open_inbox, world, approver, device):  # noqa: F811
    world.tool()
    services.add_grant(approver, "admin")
    names = ["", "<b>Kim</b>", "x" * 90, "al", "bo", "cy@example.com", "di"]
    for amount, name in zip((7, 9, 8, 1, 2, 6, 5), names, strict=True):
        refund(world, amount * 1000, on_behalf_of=name)
    world.work()
    budget(world, "won", amount="1500000", currency="krw", count="100", then="wait")
    page = open_inbox(**device)
    page.goto(page.url.split("/admin/")[0] + f"{BUDGETS}new/")
    page.get_by_label("Name").fill("goodwill")
    page.get_by_label("Most in amounts").fill("10000")
    page.get_by_label("Currency").fill("usd")
    page.get_by_label("The limit is for").select_option("on_behalf_of")
    look_over(page)
    press(page, "Save")
    card = page.locator("section", has_text="goodwill")
    nearest = ["<b>kim</b>", "x" * 90, "calls with no on_behalf_of", "cy@example.com", "di"]
    expect(card.locator(".a-holder")).to_have_text(nearest)
    expect(card).to_contain_text("$90.00 of $100.00")
    expect(card).to_contain_text("And 2 more")
    expect(page.get_by_text("₩0 of ₩1,500,000")).to_be_visible()
    look_over(page)


def test_a_form_that_is_stale_or_would_mix_currencies_changes_nothing(world):
    world.tool()
    world.tool(name="won", currency="krw")
    admin = browser_of(world.add_person("admin-1", "admin"))
    budget(world, amount="100", currency="usd")
    change = f"{BUDGETS}new/?name=daily"
    wish = {"name": "daily", "amount": "9", "per": "1d", "tools": "*", "then": "stop"}
    wish["version"] = admin.get(change).context["version"]
    assert "cannot add one currency to another" in text(admin.post(change, wish))

    budget(world, amount="100", currency="usd", by="account")
    told = text(admin.post(change, wish | {"currency": "usd"}))
    assert "now allows all agents $1.00 per 1d for each account" in told
    assert Budget.objects.values_list("max_amount", "currency", "by").get() == (
        100,
        "USD",
        "account",
    )
