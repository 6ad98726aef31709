"""The console's pages for accounts. `tests/access` presses each form twice, and on a stale page."""

import pytest
from django.contrib.sessions.models import Session
from django.core.cache import cache

from console.frame import drafts
from tenants import accounts
from tests.access.html_forms import form_at
from tests.approvals.desk import LARGE
from tests.console.people import console, press

SECRET = "s3cr3t-t0ken-value"
LIST = "/admin/tenants/account/"


@pytest.fixture
def admin(world):
    return world.add_person("root", "admin")


def address(world, name="acme"):
    return f"{LIST}{accounts.get_account(world.tenant.pk, name).pk}/"


def test_values_are_set_together_and_the_empty_ones_stay(world, admin):
    client = console(admin)
    press(client, f"{LIST}new/", name="acme", value_name="TOKEN", value=f" {SECRET} ")
    save = f"{address(world)}set_values/"
    press(client, save, new_name="TEAM", new_value="T1", **{"value-TOKEN": ""})
    assert accounts.read(world.tenant.pk, "acme").given == {"TOKEN": SECRET, "TEAM": "T1"}
    press(client, save, **{"value-TOKEN": "second", "value-TEAM": "T2"})
    assert accounts.read(world.tenant.pk, "acme").given == {"TOKEN": "second", "TEAM": "T2"}
    assert "at least one value" in press(client, save)


@pytest.mark.parametrize("mishap", ["none", "stale", "bad name", "removed", "signed out", "taken"])
def test_a_typed_value_is_in_no_page_message_or_draft(world, shops, admin, mishap, monkeypatch):
    client, base, kept = console(admin), address(world), []
    monkeypatch.setattr(drafts, "keep", lambda *draft: kept.append(draft))
    monkeypatch.setattr(cache, "set", lambda *entry: kept.append(entry))
    page, target = f"{base}change/", f"{base}set_values/"
    typed = {"value-TOKEN": SECRET, "new_name": "a b" if mishap == "bad name" else "B"}
    if mishap == "taken":
        page = target = f"{LIST}new/"
        typed = {"name": "acme", "value_name": "TOKEN", "value": SECRET}
    sent = form_at(client, page, target) | typed | {"new_value": SECRET}
    if mishap == "stale":
        shops.set("acme")
    elif mishap == "removed":
        accounts.remove_account(world.tenant.pk, "acme")
    elif mishap == "signed out":
        Session.objects.all().delete()
    answer = client.post(target, sent, follow=True)
    assert SECRET not in answer.text + str(kept) + str(client.cookies)
    stored = accounts.read(world.tenant.pk, "acme")
    assert (SECRET in str(stored and stored.given)) == (mishap == "none")


def test_removal_covers_no_more_than_the_page_showed(world, shops, admin):
    shops.tool()
    client, base = console(admin), address(world)
    page, target = f"{base}change/", f"{base}remove/"
    earlier = form_at(client, page, target)
    op = shops.refund("acme", amount=LARGE)
    assert "Nothing was done" in press(client, target, **earlier)
    assert str(op.pk) in client.get(page).text
    assert "1 cancelled before dispatch" in press(client, target, **form_at(client, page, target))


def test_a_held_account_shows_in_the_list_and_on_its_page(world, shops, admin):
    shops.tool()
    world.provider.revoke(shops.tokens["acme"])
    shops.refund("acme")
    world.settle(within="30s")
    client = console(admin)
    assert client.get(LIST).text.count(">held<") == 1
    assert [each.name for each in client.get(f"{LIST}?status=held").context["cl"].result_list] == [
        "acme"
    ]
    assert "credentials are refused" in client.get(f"{address(world)}change/").text
    assert "credentials are refused" not in client.get(f"{address(world, 'globex')}change/").text
