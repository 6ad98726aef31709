"""An agent that is pinned to a person reaches that person's operations, and no others."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from mcp import types

from api import urls
from api.mcp import catalogue, handlers
from audit.models import Event
from recovery.workflows import starting
from recovery.workflows.requests import WorkflowRequest
from tenants import services

TOOL = "payments.refund"
ARGUMENTS = {"charge": "ch_1", "amount": 900}


@pytest.fixture
def pinned(world):
    world.tool(duplicates={"same": ["charge"], "then": "refuse"})
    world.tool("payments.charge")
    return world.add_agent("pinned", acts_for="ann")


def made_for(world, person, charge):
    """An operation and a workflow, by an agent that has no pin."""
    op = world.submit(TOOL, {**ARGUMENTS, "charge": charge}, on_behalf_of=person)
    steps = [{"tool": TOOL, "arguments": {**ARGUMENTS, "charge": f"{charge}_{n}"}} for n in "ab"]
    request = WorkflowRequest(steps=steps, on_behalf_of=person)
    return {"operations": op.pk, "workflows": starting.submit(world.agent, charge, request)[0].pk}


def test_every_route_that_takes_an_id_holds_the_pin(world, pinned):
    own = made_for(world, "ann", "ch_1")
    others = [made_for(world, who, f"ch_{who}") for who in ("bob", "Ann", "")]
    world.settle()
    api, events = world.api(pinned), Event.objects.count()

    def status(route, ids):
        path = str(route.pattern)
        method = api.post if hasattr(route.callback.cls, "post") else api.get
        address = "/" + path.replace("<str:id>", str(ids[path.split("/")[2]]))
        return method(address, headers={"Prefer": "wait=1"}).status_code

    taking_ids = tuple(f"api/v1/{kind}/<" for kind in own)
    routes = [route for route in urls.urlpatterns if str(route.pattern).startswith(taking_ids)]
    assert {status(route, ids) for route in routes for ids in others} == {404}
    assert Event.objects.count() == events

    listed = api.get("/api/v1/operations").json()["results"]
    assert [op["on_behalf_of"] for op in listed] == ["ann"] * 3
    assert api.get("/api/v1/operations?on_behalf_of=bob").json()["results"] == []
    [workflow] = api.get("/api/v1/workflows").json()["results"]
    assert workflow["id"] == str(own["workflows"])
    assert {status(route, own) for route in routes} == {200}


def test_a_new_pin_covers_a_compensation_that_the_agent_asked_for(world, pinned):
    op = world.submit(TOOL, ARGUMENTS, agent=pinned)
    world.settle()
    api = world.api(pinned)
    compensation = api.post(f"/api/v1/operations/{op.pk}/compensate").json()["compensation"]
    assert api.get(f"/api/v1/operations/{compensation['id']}").status_code == 200
    services.pin_agent(pinned, "bob")
    assert api.get(f"/api/v1/operations/{compensation['id']}").status_code == 404


def over_mcp(agent, name, arguments):
    async def body():
        return json.dumps({"params": {"arguments": arguments}}).encode()

    request = SimpleNamespace(user=agent, headers={"Prefer": "wait=0"}, body=body)
    call = types.CallToolRequestParams(name=name, arguments=arguments)
    return asyncio.run(handlers._answer(request, call)).structured_content


@pytest.mark.parametrize("person", ["ann", "bob"])
def test_a_refusal_names_only_an_operation_that_the_agent_may_read(world, pinned, person):
    op = world.submit(TOOL, ARGUMENTS, key="taken", on_behalf_of=person)
    api, call = world.api(pinned), {"tool": TOOL, "arguments": {**ARGUMENTS, "amount": 5}}

    def post(path, body, key):
        return api.post(f"/api/v1/{path}", body, format="json", headers={"Idempotency-Key": key})

    answers = []
    for key, code in (("taken", "idempotency_conflict"), ("new", "duplicate_intent")):
        alone = post("operations", call, key).json()
        batch = post("operations/batch", {"operations": [{**call, "idempotency_key": key}]}, key)
        told = over_mcp(pinned, TOOL, {**call["arguments"], "idempotency_key": key})
        [item] = batch.json()["results"]
        assert alone["code"] == item["problem"]["code"] == code
        # A model's key counts only in its own conversation, so there it is new.
        assert told["refused"] == "duplicate_intent"
        answers += [alone, item, told]
    answers.append(post("workflows", {"steps": [call, call]}, "steps").json())
    answers.append(over_mcp(pinned, catalogue.STATUS_TOOL.name, {"operation_id": str(op.pk)}))

    assert {str(op.pk) in json.dumps(answer) for answer in answers} == {person == "ann"}
    assert Event.objects.filter(chain=op.pk, kind="twin_refused").count() >= 3
    replay = post("operations", {"tool": TOOL, "arguments": ARGUMENTS}, "taken")
    assert replay.status_code == (200 if person == "ann" else 422)
