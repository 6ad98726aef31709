"""A credential is replaced, wherever it stands and however its refusal is worded."""

import pytest

from connectors import calls
from operations import credentials
from operations.accounts.services import set_account
from operations.models import Incident
from tenants.models import Account, DataKey
from tenants.oauth_tokens import Store
from tests.approvals.desk import approve
from tests.http.scripted import reply
from tests.secrets.tools import again, bearer, call, document, elsewhere, give
from tests.tenants.test_commands import oncely

SIGNED = {"account": "acme", "http": bearer("${account.TOKEN}")}
ALWAYS, BY_ID = {"when": True}, {"object_id": "response.json.id"}


@pytest.fixture(autouse=True)
def acme(world):
    give(world, TOKEN="123:the-old-one", USER="user-of-acme")


def renew(world):
    set_account(world.tenant.pk, "acme", {"TOKEN": "456:the-new-one"}, "test")


def test_a_token_in_the_path_is_no_part_of_the_destination(world, server):
    world.apply(document(server.url + "/bot${account.TOKEN}", account="acme", approval=ALWAYS))
    server.script(reply({}, 401), reply({"id": "t1"}))
    approve(world, world.add_person("ann", "approver"), op := call(world))
    world.work()
    renew(world)
    assert again(world, op).state == "succeeded"
    assert server.heard[-1].target == "/bot456:the-new-one/things"


@pytest.mark.parametrize(
    ("changes", "stays"),
    [
        (elsewhere("mcp", {"command": "a-server --token=${account.TOKEN}"}, {"tool": "a"}), True),
        (elsewhere("mcp", {"url": "https://a.example/${account.TOKEN}/mcp"}, {"tool": "a"}), True),
        ({"http": {"base_url": "https://${account.TOKEN}.example/v1"}}, False),
    ],
)
def test_only_a_token_that_chooses_the_host_is_pinned(world, changes, stays):
    world.apply(document("", account="acme", **changes))
    op, destinations = world.submit("things.make", {}), set()
    for token in ("the-old-one", "the-new-one"):
        give(world, TOKEN=token)
        destinations.add(calls.destination(credentials.contract_for(op)))
    assert (len(destinations) == 1) == stays


def test_one_approval_is_enough_where_a_file_holds_the_address(world, server, tmp_path):
    (tmp_path / "url").write_text(server.url)
    world.apply(document(f"${{file:{tmp_path}/url}}", approval=ALWAYS, **SIGNED))
    approve(world, world.add_person("ann", "approver"), op := call(world))
    assert again(world, op).state == "succeeded"


@pytest.mark.parametrize(
    ("status", "code", "ending"),
    [
        (403, "InvalidClientTokenId", "succeeded"),
        (400, "ExpiredTokenException", "succeeded"),
        (400, "AccessDeniedException", "failed_without_effect"),
    ],
)
def test_aws_says_by_its_code_whether_other_keys_would_do(world, server, status, code, ending):
    keys = {"access_key_id": "${account.USER}", "secret_access_key": "${account.TOKEN}"}
    service = {"service": "sqs", "region": "eu-west-1", "endpoint_url": server.url, **keys}
    world.apply(document("", account="acme", **elsewhere("aws", service, {"action": "ListQueues"})))
    server.script(reply({"__type": code}, status), reply({}))
    op = call(world)
    renew(world)
    assert again(world, op).state == ending


@pytest.mark.parametrize("is_named", [True, False])
def test_a_403_that_a_rule_calls_unauthorized_counts_as_a_401(world, server, is_named):
    rule = {"status": 403, "is": "failed"} | ({"cause": "unauthorized"} if is_named else {})
    world.apply(document(server.url, call={"outcomes": [rule]}, **SIGNED))
    server.script(reply({}, 403), reply({"id": "t1"}))
    op = call(world)
    renew(world)
    assert again(world, op).state == ("succeeded" if is_named else "failed_without_effect")


def test_a_burst_of_refusals_does_not_put_off_the_first_trial(world, server):
    world.apply(document(server.url, **SIGNED))
    server.script(reply({}, 401))
    ops = [world.submit("things.make", {}) for _ in range(12)]
    world.work()
    server.script(reply({"id": "t1"}))
    world.settle(within="15s")
    assert {world.get(op).state for op in ops} == {"succeeded"}


@pytest.mark.parametrize("refusal", [reply({}, 401), reply({"error": "invalid_auth"})], ids=len)
def test_a_token_that_is_refused_at_the_precondition_holds_the_call_and_tells_people(
    world, server, refusal
):
    rule = {
        "status": 200,
        "when": "'error' in response.text",
        "is": "failed",
        "cause": "unauthorized",
    }
    sending = {"outcomes": [rule, {"status": 200, "is": "succeeded"}]}
    precondition = {"path": "/things/1", "require": "response.json.id == 't1'"}
    world.apply(document(server.url, call=sending, precondition=precondition, **SIGNED))
    server.script(refusal)
    op = call(world)
    world.settle(within="1m")
    assert world.get(op).state == "ready"
    assert Incident.objects.get(closed_at=None).kind == "credentials_refused"

    server.script(reply({"id": "t1"}))
    renew(world)
    world.work()
    assert world.get(op).state == "succeeded"
    assert not Incident.objects.filter(closed_at=None).exists()


@pytest.mark.parametrize("missing", [reply({"id": "t1"}, 404), reply({"error": "no"})], ids=len)
def test_a_status_read_that_finds_nothing_under_a_new_token_shows_no_failure(
    world, server, missing
):
    rules = [{"status": 404, "is": "failed"}, {"when": "item.error", "is": "failed"}]
    status = {"path": "/things/{{ object_id }}", "outcomes": rules}
    world.apply(document(server.url, call=BY_ID, status=status, **SIGNED))
    server.script(reply({"id": "t1"}, 202), missing)
    op = call(world)
    renew(world)
    assert again(world, op).effect == "unknown" and len(server.heard) > 1
    give(world, TOKEN="123:the-old-one")
    world.settle()
    assert world.get(op).state == "failed_without_effect"


@pytest.mark.parametrize(("earlier_id", "effect"), [("t1", "applied"), ("theirs", "unknown")])
def test_a_match_by_values_under_a_new_token_needs_a_witness(world, server, earlier_id, effect):
    lookup = {"path": "/things", "items": "response.json", "match": "item.shop == args.shop"}
    lookup |= {"more": False, "settle": "1h"}
    world.apply(document(server.url, call=BY_ID, lookup=lookup, **SIGNED))
    server.script(reply({"id": "t1", "shop": "a"}), reply([{"id": "t1", "shop": "a"}]))
    call(world, shop="a")
    server.script(reply({}, 500))
    op = call(world, shop="b")
    renew(world)
    server.script(reply([{"id": earlier_id, "shop": "a"}, {"id": "t2", "shop": "b"}]))
    assert again(world, op).effect == effect


def test_rotating_the_data_key_reseals_oauth_tokens(world):
    Store(world.tenant.pk, "acme").remember("an-access-token")
    oncely("keys rotate")
    assert Account.objects.get().issued.startswith(f"{DataKey.objects.latest('pk').name}:")


def test_a_token_may_be_kept_in_oncelys_home(world, server, settings):
    (token := settings.ONCELY_HOME / "a-providers-token").write_text("kept-at-home")
    try:
        world.apply(document(server.url, http=bearer(f"${{file:{token}}}")))
        assert call(world).state == "succeeded"
    finally:
        token.unlink()


@pytest.mark.parametrize("written", ["args.shop", "operation.on_behalf_of"])
def test_the_account_may_be_chosen_without_braces(world, server, written):
    world.apply(document(server.url, **SIGNED | {"account": written}))
    assert world.submit("things.make", {"shop": "acme"}, on_behalf_of="acme").account == "acme"
