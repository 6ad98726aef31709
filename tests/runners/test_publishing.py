"""What a runner's key can do, and what it cannot."""

import pytest
from django.urls import get_resolver
from rest_framework.test import APIClient

from assurance import diagnosis
from contracts import loading, versions
from contracts.models import Tool
from operations import standing
from operations.runners import keys
from tenants import services
from tests.console.people import console
from tests.runners.remote import Remote
from tests.support.tools import sandbox_contract

CREDIT = "billing.credit", {"account": "a-1", "amount": 5}
STRICT = {"effect": "financial", "approval": {"when": True}}


def version():
    return Tool.objects.get(name="billing.credit").current.number


def refused(fleet, runner, status=403) -> str:
    response = Remote(fleet.key, runner).publish()
    assert response.status_code == status, response.content
    return response.json()["detail"]


def test_agents_see_the_docstring_and_the_hints_and_a_restart_adds_no_version(world, fleet, books):
    for _ in range(2):
        fleet.start(books.runner())
    [tool] = world.api().get("/api/v1/tools").json()["results"]
    assert (tool["description"], tool["guarantee"]) == ("Credit an account.", "verified")
    assert tool["input_schema"]["properties"]["amount"] == {"type": "integer"}
    assert version() == 1


def test_a_mistake_names_its_tool_and_key(fleet, books):
    detail = refused(fleet, books.runner(aproval={"when": True}), 400)
    assert detail.startswith("billing.credit: aproval: is not a known key")
    assert not Tool.objects.exists()


@pytest.mark.parametrize(
    "weaker",
    [
        {"effect": "financial", "approval": {"when": False}},
        {"effect": "write"},
        {**STRICT, "effect": "read"},
        {**STRICT, "lookup": False},
    ],
)
def test_a_runner_cannot_weaken_a_tool_and_an_administrator_can(
    world, fleet, books, weaker, tmp_path
):
    fleet.start(books.runner(**STRICT))
    assert "cannot weaken" in refused(fleet, books.runner(**weaker))
    assert version() == 1

    books.runner(**weaker).write_contracts(tmp_path)
    versions.apply(world.tenant, loading.load(tmp_path), "administrator")
    fleet.start(books.runner(**weaker))
    assert version() == 2


def test_an_old_runner_that_starts_again_runs_under_the_stricter_contract(world, fleet, books):
    old = fleet.start(books.runner())
    fleet.start(books.runner(**STRICT))
    assert old.publish().json() == {"kept": ["billing.credit"]}
    assert world.submit(*CREDIT).state == "awaiting_approval"


def test_code_that_cannot_keep_the_contracts_promise_gets_no_calls(world, fleet, books):
    old = fleet.start(books.runner(lookup=False))
    new = fleet.start(books.runner())
    world.submit(*CREDIT)
    assert (old.work(), new.work()) == (0, 1)
    assert old.publish().status_code == 403


def test_an_edited_lookup_must_be_confirmed_again(world, fleet, books):
    fleet.start(books.runner())
    world.confirm("billing.credit")
    edited = books.runner(lookup=False)

    @edited.tools["billing.credit"].lookup(settle="5s")
    def find(account, amount):
        return []

    fleet.start(edited)
    tool = Tool.objects.get()
    assert standing.lookup_status(tool.pk, tool.current_id) == "declared"


def test_it_cannot_take_over_another_kind_of_tool_or_collect_its_calls(world, fleet, books):
    world.tool(name="billing.credit")
    op = world.submit("billing.credit", {"charge": "ch_1", "amount": 5})
    assert "is not a runner's" in refused(fleet, books.runner())
    assert (Remote(fleet.key, books.runner()).collect(), world.get(op).state) == ([], "ready")


def test_it_keeps_to_its_own_tools_and_tenant(world, fleet, books):
    remote = fleet.start(books.runner())
    mail = Remote(keys.add(world.tenant, "mail", "mail.*"), books.runner())
    foreign = Remote(keys.add(services.add_tenant("foreign"), "billing"), books.runner())
    assert "key is for mail.*" in mail.publish().json()["detail"]
    op = world.submit(*CREDIT)
    assert mail.collect() == foreign.collect() == []
    reply = remote.run(*remote.collect())
    for other, ticket in [
        (mail, reply["ticket"]),
        (foreign, reply["ticket"]),
        (remote, "é:\ud800"),
    ]:
        assert other.post("answer", {**reply, "ticket": ticket}).status_code == 400
    assert world.get(op).state == "dispatching"


def test_it_publishes_no_other_transport_setting_or_offset(world, fleet, books):
    world.tool(name="billing.refund")
    offset = {"tool": "billing.refund", "arguments": {"charge": "ch_1", "amount": 1}}
    assert "compensation.tool" in refused(fleet, books.runner(compensation=offset))
    document = loading.parse(sandbox_contract("payments.refund", name="billing.other")).document
    response = Remote(fleet.key, None).post("publish", {"contracts": [document]})
    assert response.status_code == 403
    assert "and no `http`" in response.json()["detail"]
    assert "webhook.secret: only an administrator" in response.json()["detail"]


def test_its_key_opens_no_other_route_and_ends_when_revoked(world, fleet, books):
    client = APIClient(headers={"Authorization": f"Bearer {fleet.key}"})
    [api] = [each for each in get_resolver().url_patterns if "api.urls" in str(each)]
    statuses = {}
    for route in api.url_patterns:
        if (path := f"/{route.pattern}").startswith("/api/v1/") and "/runner/" not in path:
            statuses[path] = client.post(path.replace("<", "").replace(">", "")).status_code
    assert len(statuses) > 30 and set(statuses.values()) == {401}

    remote = fleet.start(books.runner())
    keys.revoke(keys.get(world.tenant, "billing"))
    assert remote.publish().status_code == 401


def test_the_console_and_the_doctor_say_when_no_runner_is_alive(world, fleet, books):
    browser = console(world.add_person("operator-1", "operator"))
    remote = fleet.start(books.runner())
    pages = ["/admin/", f"/admin/contracts/tool/{Tool.objects.get().pk}/change/"]
    world.submit(*CREDIT)

    def said():
        symptoms = [symptom.message for _, symptom in diagnosis.of_a_migrated_database()]
        texts = [*(browser.get(page).text for page in pages), " ".join(symptoms)]
        return ["No runner" in text for text in texts]

    assert said() == [False] * 3
    world.advance("2m")
    assert said() == [True] * 3
    remote.collect(calls=0)
    assert said() == [False] * 3
