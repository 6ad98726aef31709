"""Real processes, and a provider that repeats every credential that it has ever been sent."""

import json
import subprocess
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import pytest

from sandbox.messages import Reply
from sandbox.provider import API_KEY
from sandbox.server import Sandbox
from sandbox.webhooks import WEBHOOK_SECRET
from tests.observability.history import tables_holding
from tests.observability.witnesses import Recorder
from tests.secrets.oauth_server import CLIENT_SECRET, FIRST_TOKEN, OAuthServer, notes_contract
from tests.secrets.tools import give
from tests.support.processes import eventually
from tests.support.servers import POSTGRES_BIN
from tests.support.tools import KEYED, REFUND, sandbox_contract

# Each value is searched for by these letters, which no escaping changes.
MARKER = "ZQX"
OLD, NEW, REFUSED = (f'tok/{MARKER}{age}+"9152"=' for age in ("old", "new", "refused"))
VALUES = {"TOKEN": OLD, "SHOP": f"shop-{MARKER}", "SIGNING": WEBHOOK_SECRET}
FAULTS = ("none", "drop_after", "error_after", "pending", "declined", "rate_limited")


class Parrot(Sandbox):
    def __init__(self):
        super().__init__()
        self.told = {}

    def answer(self, method, target, headers, body):
        sent = {name.lower(): value for name, value in headers.items()}
        self.told |= dict.fromkeys((sent["authorization"], sent["x-partner"], target[:15]))
        if REFUSED not in sent["authorization"]:
            sent["authorization"] = f"Bearer {API_KEY}"
        reply = super().answer(method, target.removeprefix(f"/{VALUES['SHOP']}"), sent, body)
        told = list(self.told)
        echo = " ".join(["You sent", *told, *(quote(each, safe="") for each in told)])
        if reply.status >= 400:
            spoken = Reply.error(reply.status, "echo", echo).body
        else:
            quoted = f'"echo": {json.dumps([echo, json.dumps(told)])}, "metadata"'
            spoken = reply.body.replace(b'"metadata"', quoted.encode())
        return replace(reply, body=spoken, headers=reply.headers | {"Request-Id": told[0]})


def refunds(partner):
    quick = {"first_delay": "50ms", "max_delay": "500ms"}
    return sandbox_contract(
        KEYED,
        account="acme",
        http={
            "base_url": "${PAYMENTS_URL}/${account.SHOP}",
            "headers": {
                "Authorization": "Bearer ${account.TOKEN}",
                "X-Partner": f"${{file:{partner}}}",
            },
        },
        webhook={"secret": "${account.SIGNING}"},
        compensation=None,
        lookup={"settle": "1s"},
        retry=quick,
        reconcile=quick,
        limits={"circuit": {"cool_down": "200ms"}},
    )


def leaks_in(places, *secrets):
    texts = {name: str(text) for name, text in places.items()}
    return {
        (name, secret): text[max(0, at - 200) : at + 40]
        for name, text in texts.items()
        for secret in (MARKER, WEBHOOK_SECRET, *secrets)
        if (at := text.find(secret)) >= 0
    }


@pytest.fixture(scope="module")
def run(open_stack, tmp_path_factory):
    (partner := tmp_path_factory.mktemp("secrets") / "partner").write_text(f"{MARKER}-file-1\n")
    with Parrot() as parrot, Recorder() as recorder, OAuthServer() as oauth:
        env = parrot.env | {
            "ONCELY_LOG_LEVEL": "debug",
            "OTEL_EXPORTER_OTLP_ENDPOINT": recorder.url,
            "OTEL_BSP_SCHEDULE_DELAY": "200",
        }
        with open_stack("production", env=env) as stack:
            stack.apply(refunds(partner), json.dumps(notes_contract(oauth.url)))
            stack.cli("callback", "add", f"{recorder.url}/callback")
            stack.cli("notify", "add", "desk", f"json://127.0.0.1:{recorder.port}/notify")
            admin = stack.add_person("person-1", "admin", "approver", "auditor")
            stack.add("worker")
            stack.start()
            yield SimpleNamespace(**locals())


def test_no_value_shows_anywhere(run):
    stack, agent, recorder, oauth = run.stack, run.stack.agent, run.recorder, run.oauth
    answers, ids = [], []

    def put(**values):
        answers.append(run.admin.put("/accounts/acme", json={"values": values}))
        answers[-1].raise_for_status()

    def start(fault, amount=900):
        charge = f"ch_{len(ids)}"
        run.parrot.provider.faults.add(fault, on=charge, seconds=0.3)
        ids.append(agent.start(KEYED, {"charge": charge, "amount": amount}))
        return ids[-1]

    def finish():
        return [agent.wait_for(each, "succeeded", "failed_without_effect") for each in ids]

    put(**VALUES, CLIENT_SECRET=CLIENT_SECRET, REFRESH_TOKEN=FIRST_TOKEN)
    for fault in FAULTS:
        start(fault)
    finish()

    put(TOKEN=REFUSED)
    start("none")
    eventually(lambda: b"acme failed" in b"".join(recorder.bodies("/notify")), "word of the 401s")
    put(TOKEN=NEW)
    approval = agent.wait_for(start("drop_after", amount=20_000), "awaiting_approval")["approval"]
    run.admin.act(f"/approvals/{approval['id']}/approve", digest=approval["digest"])
    finish()

    # Two workers, and each refresh token works once.
    for _ in range(2):
        oauth.expire_access()
        ids += [agent.start("notes.add", {"text": f"{len(ids)}-{n}"}) for n in range(8)]
        ended = finish()
    assert len(oauth.notes) == len(set(oauth.notes)) == 16
    assert oauth.presented == [token.refresh_token for token in oauth.tokens[:-1]]

    for event in list(run.parrot.provider.events):
        answers.append(event.deliver(f"{stack.url}/webhooks/default/{KEYED}").raise_for_status())
    eventually(lambda: len(recorder.bodies("/callback")) >= len(ids), "the callbacks")
    reports = ("audit export", "account list", "doctor", f"explain {ids[6]}")
    dump = [POSTGRES_BIN / "pg_dump", stack.database_url]
    places = {
        "dump": subprocess.run(dump, capture_output=True, check=True).stdout,
        "logs": stack.logs,
        "metrics": httpx.get(f"{stack.url}/metrics", trust_env=False).raise_for_status().text,
        "traces": eventually(lambda: recorder.bodies("/v1/traces"), "traces"),
        "notifications": recorder.bodies("/notify"),
        "callbacks": recorder.bodies("/callback"),
        "API": [ended, *map(agent.events, ids), run.admin.read(f"/approvals/{approval['id']}")],
        "answers": [answer.text for answer in answers],
        **{report: stack.cli(*report.split(), check=False).stdout for report in reports},
    }
    assert all(places.values()) and "You sent Bearer [redacted]" in str(places["API"])
    issued = [token.refresh_token for token in oauth.tokens] + [oauth.tokens[-1].access_token]
    assert leaks_in(places, CLIENT_SECRET, *issued) == {}


def test_nor_on_a_page_nor_once_it_is_replaced(world, client, monkeypatch, tmp_path):
    with Parrot() as parrot:
        monkeypatch.setenv("PAYMENTS_URL", parrot.url)
        world.apply(refunds(partner := tmp_path / "partner"))
        ops = []
        for number, token in enumerate((OLD, NEW, REFUSED)):
            partner.write_text(f"{MARKER}-file-{number}")
            give(world, **VALUES | {"TOKEN": token})
            parrot.provider.faults.add("declined" if number else "drop_after")
            ops.append(world.submit(KEYED, REFUND | {"charge": f"ch_{number}"}))
            world.settle(within="10s")
        ops.append(world.submit(KEYED, REFUND | {"amount": 20_000}))
        world.settle(within="1m")
    person = world.add_person("person-1", "admin", "operator", "approver", "auditor")
    client.force_login(person, "django.contrib.auth.backends.ModelBackend")
    addresses = [
        "",
        "tenants/account/",
        "operations/operation/",
        f"contracts/tool/{ops[0].tool_id}/change/",
        f"approvals/approval/{world.get(ops[-1]).approval_id}/change/",
        *(f"operations/operation/{op.pk}/change/" for op in ops),
    ]
    pages = {address: client.get(f"/admin/{address}") for address in addresses}
    assert {address: page.status_code for address, page in pages.items()} == dict.fromkeys(
        pages, 200
    )
    texts = {address: page.text for address, page in pages.items()}
    assert "You sent Bearer [redacted]" in str(texts)
    assert leaks_in(texts) == {} and tables_holding(MARKER) == set()
