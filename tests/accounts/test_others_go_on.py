"""One account's trouble, objects and events are not another's."""

import hmac
import json
from datetime import timedelta

import pytest

from approvals.budgets.services import Wish, set_budget
from operations.accounts import services
from operations.dispatch.worker import Worker
from operations.incidents import open_incident
from operations.models import Gate, Incident, Runner
from operations.runners import collecting
from operations.runners.messages import Collection
from operations.writer import changing
from tests.http.scripted import Scripted, reply
from tests.runners.remote import Books, Fleet
from tests.secrets.tools import call, document, give

BY_SHOP = "{{ args.shop }}"


@pytest.fixture
def server(world):
    for shop in ("acme", "globex"):
        give(world, shop, TOKEN=f"token-of-{shop}")
    with Scripted() as scripted:
        yield scripted


def hold(world, op):
    until = world.now() + timedelta(days=1)
    Gate.objects.create(tool=op.tool, account=op.account, open_until=until)


def test_held_accounts_with_older_calls_take_no_turn_from_the_others(world, shops):
    shops.tool()
    world.worker = Worker("worker:small", 4)
    for name in (f"held-{number}" for number in range(8)):
        shops.set(name)
        hold(world, shops.refund(name))
    op = shops.refund("acme")
    for _ in range(4):
        world.finish(world.claim())
        # As if each turn took so long that every held account is to be looked at again.
        world.advance("2s")
    assert world.get(op).state == "succeeded"


def test_a_held_account_keeps_its_place_on_a_shared_budget_and_holds_up_no_other(world, shops):
    shops.tool()
    set_budget(world.tenant, Wish("all", per="1h", count="1", then="wait"))
    shops.refund("globex")
    world.work()
    held, other = shops.refund("acme"), shops.refund("globex")
    world.work()
    hold(world, held)
    world.settle(within="90m")
    assert [world.get(op).state for op in (held, other)] == ["ready", "succeeded"]
    world.settle(within="2d")
    assert world.get(held).state == "succeeded"


def test_several_accounts_that_wait_do_not_keep_a_runner_asking(world, shops, monkeypatch):
    with Fleet(world, monkeypatch) as fleet:
        remote = fleet.start(Books().runner(account="{{ args.account }}"))
        for shop in shops.tokens:
            hold(world, world.submit("billing.credit", {"account": shop, "amount": 5}))
        tools = {name: tool.offers for name, tool in remote.runner.tools.items()}
        asked = Collection(process=remote.id, tools=tools, calls=8)
        handout = collecting.collect(Runner.objects.get(), asked)
    assert handout.interest.calls_of and not collecting.with_news([handout.interest])


def test_an_incident_of_its_statement_does_not_show_an_account_as_held(world, shops):
    shops.tool()
    with changing("test") as change:
        open_incident(change, shops.refund("acme").version, Incident.Kind.UNKNOWN_TAG, "", "acme")
    assert services.holds(world.tenant.pk) == {}


def test_another_accounts_object_of_one_id_hides_no_earlier_call(world, server):
    lookup = {"path": "/things", "items": "response.json", "match": "item.name == args.name"}
    arguments = {"properties": {"name": {"type": "string"}}}
    sending = {"json": {"name": "{{ args.name }}"}, "object_id": "response.json.id"}
    world.apply(
        document(
            server.url,
            account=BY_SHOP,
            arguments=arguments,
            call=sending,
            lookup=lookup | {"more": False, "settle": "1h"},
        )
    )
    for shop, name in (("acme", "a"), ("globex", "b")):
        server.script(reply({"id": 1, "name": name}), reply([{"id": 1, "name": name}]))
        call(world, shop=shop, name=name)
    server.script(reply({}, 500), reply([{"id": 1, "name": "a"}]))
    op = call(world, shop="acme", name="a")
    world.settle(within="10s")
    assert world.get(op).check_count and world.get(op).effect == "unknown"


def test_under_a_shared_secret_a_numbered_object_needs_its_account_named(
    world, server, client, monkeypatch
):
    monkeypatch.setenv("SIGNING", "one-for-all-shops")
    webhook = {
        "signature": {"header": "X-Signature"},
        "secret": "${SIGNING}",
        "event_id": "event.number",
        "outcomes": [{"when": "item.id", "is": "succeeded"}],
    }
    sending = {"object_id": "response.json.id"}
    world.apply(document(server.url, account=BY_SHOP, webhook=webhook, call=sending))
    server.script(reply({"id": 1001}, 202))
    op, effects = call(world, shop="acme"), []
    for query in ("", "?account=globex", "?account=acme"):
        body = json.dumps({"number": 1, "id": 1001}).encode()
        signature = hmac.digest(b"one-for-all-shops", body, "sha256").hex()
        address = f"/webhooks/default/things.make{query}"
        assert client.post(address, body, "application/json", HTTP_X_SIGNATURE=signature).json()
        effects.append(world.get(op).effect)
    assert effects == ["unknown", "unknown", "applied"]
