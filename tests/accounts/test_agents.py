"""An agent that is held to some accounts."""

from uuid import uuid4

import pytest

from operations.models import Operation
from tenants import names, services
from tenants.models import Account
from tests.accounts.shops import BY_ARGUMENT
from tests.approvals.desk import LARGE, refusal_of
from tests.support.tools import KEYED, REFUND
from tests.tenants.test_commands import oncely


@pytest.fixture
def narrow(world, shops):
    shops.tool(**BY_ARGUMENT)
    shops.tool("payments.charge")
    return world.add_agent("narrow", accounts="ac*, eu-?")


def call(shop, **more):
    return {"tool": KEYED, "arguments": REFUND | {"shop": shop} | more}


def post(api, path, body=None, key=None):
    headers = {"Idempotency-Key": key or uuid4().hex}
    return api.post(f"/api/v1/{path}", body, format="json", headers=headers)


def test_another_account_is_forbidden_alike_whether_or_not_it_exists(world, narrow):
    api = world.api(narrow)
    real, unreal = (post(api, "operations", call(shop), "k") for shop in ("globex", "initech"))
    assert (real.status_code, unreal.status_code) == (403, 403)
    assert real.text == unreal.text.replace("initech", "globex")
    batch = {"operations": [call(shop) | {"idempotency_key": shop} for shop in ("globex", "acme")]}
    assert [r["status"] for r in post(api, "operations/batch", batch).json()["results"]] == [
        403,
        202,
    ]
    assert post(api, "workflows", {"steps": [call("acme"), call("globex")]}).status_code == 403
    assert post(api, "operations", call("acme"), "k").status_code == 202
    assert set(Operation.objects.values_list("account", flat=True)) == {"acme"}


def test_another_accounts_operation_cannot_be_read_replayed_cancelled_or_compensated(world, narrow):
    wide, api = world.api(), world.api(narrow)
    done = post(wide, "operations", call("globex"), "k").json()["id"]
    held = post(wide, "operations", call("globex", amount=LARGE)).json()["id"]
    own = post(wide, "operations", call("acme")).json()["id"]
    world.settle()
    answers = [
        api.get(f"/api/v1/operations/{done}"),
        api.get(f"/api/v1/operations/{done}/events"),
        post(api, f"operations/{done}/compensate"),
        post(api, f"operations/{held}/cancel"),
    ]
    assert [answer.status_code for answer in answers] == [403] * 4
    assert not any("globex" in answer.text for answer in answers)
    assert post(api, "operations", call("globex"), "k").status_code == 403
    conflict = post(api, "operations", call("acme"), "k")
    assert conflict.status_code == 422 and done not in conflict.text
    assert [each["id"] for each in api.get("/api/v1/operations").json()["results"]] == [own]
    assert (world.get(done).state, world.get(held).state) == ("succeeded", "awaiting_approval")


def test_a_workflow_is_out_of_reach_if_any_step_is_even_one_that_has_not_begun(world, narrow):
    wide, api = world.api(), world.api(narrow)
    body = {"steps": [call("acme"), call("globex")]}
    mixed = post(wide, "workflows", body, "k").json()["id"]
    own = post(wide, "workflows", {"steps": [call("acme")]}).json()["id"]
    assert api.get(f"/api/v1/workflows/{mixed}").status_code == 403
    assert post(api, f"workflows/{mixed}/compensate").status_code == 403
    assert post(api, "workflows", body, "k").status_code == 403
    assert [each["id"] for each in api.get("/api/v1/workflows").json()["results"]] == [own]


def test_the_accounts_are_checked_again_before_each_send(world, narrow):
    world.faults.add("rate_limited")
    retried = world.submit(**call("acme"), agent=narrow)
    world.work()
    unsent = world.submit(**call("acme", charge="ch_2"), agent=narrow)
    oncely("agent accounts narrow globex")
    world.settle()
    assert {world.get(op).reason for op in (retried, unsent)} == {"authority_revoked"}
    assert world.provider.ledger.effects() == []


def test_the_command_sets_the_globs_and_refuses_bad_ones(world):
    oncely("agent add clerk --accounts acme --accounts eu-*")
    assert services.get_agent(world.tenant, "clerk").accounts == "acme,eu-*"
    assert "acme,eu-*" in oncely("agent list")
    for bad in ("", "a/b", "[z-a]", "[ab", "(a)"):
        assert refusal_of(names.account_globs, bad) == "invalid_request"


def test_the_database_and_python_read_a_glob_alike(world):
    some = ["a.b", "axb", "a+b", "aab", "a|b", "a", "b", "A", "é1", "eu-1", "eu-12"]
    Account.objects.bulk_create(Account(tenant=world.tenant, name=name) for name in some)
    for written in ("a.b", "a+b", "a|b", "a", "a*", "eu-?", "[a-c]", "[!a]*", "é?,b", "*b"):
        globs = names.account_globs(written).split(",")
        found = Account.objects.filter(name__regex=names.as_regex(globs))
        assert {each.name for each in found} == {n for n in some if names.covers(globs, n)}, written
