"""An event speaks only for the accounts whose secret signed it."""

import hmac
import json

import pytest

from reconciliation import webhook_accounts
from tests.http.scripted import reply
from tests.observability.history import tables_holding
from tests.secrets.tools import again, call, document, give

WEBHOOK = {
    "signature": {"header": "X-Signature", "secret_encoding": "hex"},
    "secret": "${account.SIGNING}",
    "event_id": "event.number",
    "tag": "item.tag",
    "outcomes": [{"when": "item.id", "is": "succeeded"}],
}
SECRETS = {"acme": "aa" * 16, "globex": "bb" * 16}


@pytest.fixture
def post(world, server, client):
    world.apply(document(server.url, account="{{ args.shop }}", webhook=WEBHOOK))
    server.script(reply({"id": "thing_1"}, 202))
    for name, secret in SECRETS.items():
        give(world, name, SIGNING=secret, TOKEN=f"token-of-{name}")
    give(world, "careless", SIGNING="not hex")
    give(world, "unsigned", TOKEN="has no signing secret")

    def post(secret, query="", **event):
        body = json.dumps({"number": 1, "id": "thing_1", **event}).encode()
        signature = hmac.digest(bytes.fromhex(secret), body, "sha256").hex()
        address = f"/webhooks/default/things.make{query}"
        return client.post(address, body, "application/json", HTTP_X_SIGNATURE=signature)

    return post


@pytest.mark.parametrize("names", [lambda op: {"tag": op.tag}, lambda op: {"tag": str(op.pk)}])
def test_one_accounts_event_settles_no_other_accounts_call(world, post, names):
    op = call(world, shop="acme")
    assert post(SECRETS["globex"], **names(op)).status_code == 200
    assert post(SECRETS["globex"], "?account=acme", **names(op)).status_code == 401
    assert post("cc" * 16, **names(op)).status_code == 401
    assert again(world, op).effect == "unknown"
    # The other's event had the same id, and this is no repeat of it.
    assert post(SECRETS["acme"], **names(op), note="token-of-acme").status_code == 200
    assert world.get(op).state == "succeeded" and tables_holding("token-of-acme") == set()


def test_accounts_may_have_objects_of_one_id(world, server, post):
    world.apply(
        document(
            server.url,
            account="{{ args.shop }}",
            webhook=WEBHOOK,
            call={"object_id": "response.json.id"},
        )
    )
    ours, theirs = call(world, shop="acme"), call(world, shop="globex")
    post(SECRETS["acme"])
    assert (world.get(ours).effect, again(world, theirs).effect) == ("applied", "unknown")


def test_past_the_limit_the_address_must_name_the_account(world, post, monkeypatch):
    monkeypatch.setattr(webhook_accounts, "MOST_ACCOUNTS", 3)
    op = call(world, shop="acme")
    assert "?account=NAME" in post(SECRETS["acme"], tag=op.tag).json()["detail"]
    post(SECRETS["acme"], "?account=acme", tag=op.tag)
    assert world.get(op).state == "succeeded"


def test_a_secret_that_all_accounts_share_may_be_in_a_file(world, server, post, tmp_path):
    webhook = WEBHOOK | {"secret": f"${{file:{tmp_path}/signing}}"}
    world.apply(document(server.url, account="{{ args.shop }}", webhook=webhook))
    op = call(world, shop="acme")
    assert post("cc" * 16, tag=op.tag).status_code == 503
    (tmp_path / "signing").write_text("cc" * 16 + "\n")
    post("cc" * 16, tag=op.tag, note="token-of-acme")
    assert world.get(op).state == "succeeded" and tables_holding("token-of-acme") == set()
