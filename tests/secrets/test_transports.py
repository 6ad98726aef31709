"""An account's values in each transport."""

import json
import sys
from pathlib import Path

import pytest
from aiosmtpd.smtp import AuthResult

from connectors.python import Succeeded, secret
from tenants import accounts
from tests.http.scripted import reply
from tests.observability.history import tables_holding
from tests.providers.mail_server import serving_mail
from tests.secrets.tools import again, bearer, call, document, elsewhere, give, tokens_heard

SHOPS = ("acme", "globex")
BY_SHOP = "{{ args.shop }}"


@pytest.fixture
def each_shop(world):
    """Calls the tool for two accounts, whose tokens must then be stored nowhere in the clear."""

    def run(url="", **changes):
        world.apply(document(url, account=BY_SHOP, **changes))
        for shop in SHOPS:
            give(world, shop, TOKEN=f"token-of-{shop}", USER=f"user-of-{shop}")
        ops = [call(world, shop=shop) for shop in SHOPS]
        assert [op.state for op in ops] == ["succeeded"] * 2
        assert tables_holding("token-of-") | tables_holding("user-of-") == set()
        return ops

    return run


def test_http(server, each_shop):
    server.script(reply({"id": "t1", "by": "user-of-acme"}), reply({"id": "t2"}))
    each_shop(server.url, http=bearer("${account.TOKEN}"))
    assert tokens_heard(server) == ["token-of-acme", "token-of-globex"]


def test_client_credentials(world, server, each_shop, restart):
    grant = {"token_url": server.url, "client_id": "one", "client_secret": "${account.TOKEN}"}
    server.script(*(reply({"access_token": f"access-{n}"}) for n in (1, 1, 2, 2)))
    each_shop(server.url, http={"oauth2": grant})
    assert tokens_heard(server)[1::2] == ["access-1", "access-2"]
    restart()
    server.script(reply({"access_token": "access-3"}), reply({"id": "t3", "was": "access-1"}))
    assert call(world, shop="acme").result == {"id": "t3", "was": "[redacted]"}
    assert tables_holding("access-") == set()


def test_aws(server, each_shop):
    keys = {"access_key_id": "${account.USER}", "secret_access_key": "${account.TOKEN}"}
    service = {"service": "sqs", "region": "eu-west-1", "endpoint_url": server.url, **keys}
    each_shop(**elsewhere("aws", service, {"action": "ListQueues"}))
    assert [token.split("=")[1].split("/")[0] for token in tokens_heard(server)] == [
        "user-of-acme",
        "user-of-globex",
    ]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_smtp(each_shop, monkeypatch):
    logins = []

    def authenticator(*arguments):
        logins.append(tuple(arguments[-1]))
        return AuthResult(success=True)

    with serving_mail(monkeypatch, authenticator=authenticator, auth_require_tls=False):
        server = {"host": "127.0.0.1", "port": "${SMTP_PORT}", "security": "none"}
        server |= {"sender": "${account.USER}@example.com"}
        server |= {"username": "${account.USER}", "password": "${account.TOKEN}"}
        mail = {"to": "a@example.com", "subject": "Hello", "text": "Hello"}
        each_shop(**elsewhere("smtp", server, mail))
    assert logins == [(f"user-of-{s}".encode(), f"token-of-{s}".encode()) for s in SHOPS]


def whose():
    return Succeeded({"shop": secret("TOKEN").rpartition("-")[2], "echo": secret("TOKEN")})


def test_python(each_shop):
    module = {"module": __name__, "secrets": {"TOKEN": "${account.TOKEN}"}}
    ops = each_shop(**elsewhere("python", module, {"function": "whose"}))
    assert [op.result for op in ops] == [{"shop": shop, "echo": "[redacted]"} for shop in SHOPS]


# The least of a server, which starts far sooner than one on the SDK.
MCP_SERVER = """
import json, os, sys
for asked in map(json.loads, sys.stdin):
    said = {"shop": os.environ["TOKEN"].rpartition("-")[2], "environment": dict(os.environ)}
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "whose", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "whose", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [], "structuredContent": said},
    }.get(asked["method"])
    if "id" in asked:
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


def test_mcp(each_shop, tmp_path):
    Path(script := f"{tmp_path}/server.py").write_text(MCP_SERVER)
    server = {"command": [sys.executable, script], "env": {"TOKEN": "${account.TOKEN}"}}
    ops = each_shop(**elsewhere("mcp", server, {"tool": "whose"}))
    assert [op.result["shop"] for op in ops] == list(SHOPS)
    assert not any(name in json.dumps(ops[0].result) for name in ("ONCELY_", "PAYMENTS_"))


@pytest.mark.parametrize(
    ("url", "value"),
    [
        ("{origin}/shops/${account.PART}", "../admin"),
        ("{origin}/shops/${account.PART}", ".."),
        ("{origin}/shops/${account.PART}", "%2e%2e"),
        ("{origin}/shops/${account.PART}", "a?admin=1"),
        ("{origin}${account.PART}", "/admin"),
        ("http://127.0.0${account.PART}:{port}", ".1"),
        ("http://${account.PART}.1:{port}", "127.0.0.1:{port}/x"),
        ("http://${account.PART}.1:{port}", "user@127.0.0"),
    ],
)
def test_a_value_cannot_move_the_request(world, server, url, value):
    port = str(server.server_address[1])
    url = url.replace("{origin}", server.url).replace("{port}", port)
    world.apply(document(url, account="acme"))
    give(world, PART=value.replace("{port}", port))
    op = call(world)
    assert "another host or path" in op.detail and op.state == "ready" and not server.heard


def test_a_destination_is_pinned_without_showing_the_value(world, server):
    world.apply(document(server.url + "/shops/${account.PART}", account="acme"))
    server.script(reply({}, 429, retry_after=1))
    give(world, PART="Shop-4471")
    op = call(world)
    assert op.destination.startswith(server.url + "/shops/${account.PART} #")
    give(world, PART="Shop-9999")
    assert again(world, op).reason == "destination_changed"
    assert [each.target for each in server.heard] == ["/shops/Shop-4471/things"]
    assert tables_holding("Shop-") == set()


def test_a_missing_or_unfit_value_holds_only_its_own_account(world, server):
    world.apply(document(server.url, account=BY_SHOP, http=bearer("${account.TOKEN}")))
    give(world, "lacking", TOKN="misspelt")
    give(world, "broken", TOKEN="a\r\nX-Admin: yes")
    give(world, "acme", TOKEN="good")
    lacking, broken, good = (call(world, shop=shop) for shop in ("lacking", "broken", "acme"))
    assert "has no value TOKEN" in lacking.detail and "line break" in broken.detail
    assert good.state == "succeeded" and tokens_heard(server) == ["good"]
    give(world, "lacking", TOKEN="mended")
    assert again(world, lacking).state == "succeeded"


def test_a_claim_reads_all_its_accounts_at_once(world, server, monkeypatch):
    world.apply(document(server.url, account=BY_SHOP, http=bearer("${account.TOKEN}")))
    for number in range(8):
        give(world, f"shop-{number}", TOKEN="good")
        world.submit("things.make", {"shop": f"shop-{number}"})
    reads, read_many = [], accounts.read_many
    monkeypatch.setattr(accounts, "read_many", lambda *a: reads.append(a) or read_many(*a))
    assert (len(world.claim()), len(reads)) == (8, 1)
