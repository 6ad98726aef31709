"""A contract reaches only what the installation has given its tenant."""

import json

import pytest
from django.core.exceptions import ImproperlyConfigured

from assurance.drill.plan import Plan
from config.settings.tenants import _reach
from connectors.preview import preview
from contracts.loading import parse
from contracts.versions import contract_of
from foundation.errors import Refusal
from tenants.services import add_tenant
from tests.secrets.tools import again, bearer, call, document, elsewhere, tokens_heard

NOT_GIVEN, OURS = "has not been given to the tenant", "Oncely's own"
URL = "https://things.example"


@pytest.fixture
def second(world, settings, monkeypatch, tmp_path):
    for name in ("first", "second", "second-2"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "token").write_text(f"file-of-{name}")
        monkeypatch.setenv(f"{name.upper()}_TOKEN", f"variable-of-{name}")
    (tmp_path / "second" / "link").symlink_to(tmp_path / "first" / "token")
    monkeypatch.setenv("FIRST_NOTE", "a note")
    settings.ONCELY_TENANT_REACH = (("second", "SECOND_*"), ("second", f"{tmp_path}/second"))
    return add_tenant("second")


def test_each_tenant_has_its_own(world, server, second, tmp_path):
    agent = world.add_agent("theirs", tenant=second)
    for name, tenant, caller in (("first", None, None), ("second", second, agent)):
        for reference in (f"${{{name.upper()}_TOKEN}}", f"${{file:{tmp_path}/{name}/token}}"):
            world.apply(document(server.url, http=bearer(reference)), tenant=tenant)
            call(world, caller)
        other = None if tenant else second
        with pytest.raises(Refusal, match=NOT_GIVEN):
            world.apply(document(server.url, http=bearer(reference)), tenant=other)
    assert tokens_heard(server) == [
        f"{kind}-of-{name}" for name in ("first", "second") for kind in ("variable", "file")
    ]


AWS = {"service": "sqs", "region": "eu-west-1", "endpoint_url": URL}
ACTION = {"action": "ListQueues"}
ROUTES = [
    {"http": bearer("${FIRST_TOKEN}")},
    {"http": {"headers": {"X-Note": "${FIRST_NOTE:-none}"}}},
    {"http": {"base_url": URL + "/${FIRST_TOKEN}"}},
    {"http": bearer("${file:TMP/first/token}")},
    {"http": bearer("${file:TMP/second/../first/token}")},
    {"http": bearer("${file:TMP/second/link}")},
    {"http": bearer("${file:TMP/second-2/token}")},
    {"http": {"cert_file": "TMP/first/token"}},
    {"http": {"cert_file": "TMP/second/token", "key_file": "TMP/second/link"}},
    {"webhook": {"secret": "${FIRST_TOKEN}", "outcomes": [{"when": "item.id", "is": "succeeded"}]}},
    {"sandbox": {"http": {"base_url": URL, **bearer("${FIRST_TOKEN}")}}},
    elsewhere("mcp", {"command": "a-server"}, {"tool": "make"}),
    elsewhere("python", {"module": "billing"}, {"function": "make"}),
    elsewhere("aws", AWS, ACTION),
    elsewhere("aws", AWS | {"profile": "first"}, ACTION),
]


def test_every_route_is_refused_at_apply_and_open_to_the_default_tenant(world, second, tmp_path):
    for changes in ROUTES:
        text = document(URL, **changes).replace("TMP", str(tmp_path))
        with pytest.raises(Refusal, match=NOT_GIVEN):
            world.apply(text, tenant=second)
        if "second/token" not in text:
            world.apply(text)


def test_what_was_stored_earlier_is_refused_at_use(world, server, second, tmp_path, settings):
    agent, few = world.add_agent("theirs", tenant=second), settings.ONCELY_TENANT_REACH
    everything = tuple(("second", e) for e in ("*", "/", "mcp:command", "python:*", "aws:*"))
    for changes in (each for each in ROUTES if not each.keys() & {"webhook", "sandbox"}):
        settings.ONCELY_TENANT_REACH = everything
        text = document(server.url, **changes).replace("TMP", str(tmp_path))
        world.apply(text.replace(URL, server.url), tenant=second)
        settings.ONCELY_TENANT_REACH = few
        op = call(world, agent)
        assert (op.reason, op.attempt_count) == ("not_configured", 0) and NOT_GIVEN in op.detail
    assert server.heard == []


def test_a_held_call_goes_once_the_variable_is_given(world, server, second, settings):
    settings.ONCELY_TENANT_REACH = given = (("*", "FIRST_TOKEN"),)
    world.apply(document(server.url, http=bearer("${FIRST_TOKEN}")), tenant=second)
    settings.ONCELY_TENANT_REACH = ()
    op = call(world, world.add_agent("theirs", tenant=second))
    assert not server.heard
    settings.ONCELY_TENANT_REACH = given
    assert again(world, op).state == "succeeded"


def test_an_empty_aws_key_does_not_fall_back_on_the_host(world, server, second):
    connection = AWS | {"endpoint_url": server.url, "access_key_id": "${SECOND_KEY_ID:-}"}
    world.apply(document(URL, **elsewhere("aws", connection, ACTION)), tenant=second)
    assert "aws:default" in call(world, world.add_agent("theirs", tenant=second)).detail


def test_a_default_serves_while_the_variable_is_unset(world, server, second):
    world.apply(document(f"${{NOBODYS_URL:-{server.url}}}"), tenant=second)
    assert call(world, world.add_agent("theirs", tenant=second)).state == "succeeded"


def test_a_drill_has_its_tenants_reach(world, second, settings):
    settings.ONCELY_TENANT_REACH = (("*", "FIRST_TOKEN"),)
    sandbox = {"http": {"base_url": URL, **bearer("${FIRST_TOKEN}")}}
    [applied] = world.apply(document(URL, sandbox=sandbox), tenant=second)
    plan = Plan(contract_of(applied.version.pk), None, 1)
    assert plan.destination() == URL
    settings.ONCELY_TENANT_REACH = ()
    with pytest.raises(Refusal, match=NOT_GIVEN):
        plan.destination()


def test_no_tenant_reaches_oncelys_own_secrets(world, server, settings, monkeypatch, tmp_path):
    settings.ONCELY_TENANT_REACH = (("*", "*"), ("*", "/"))
    monkeypatch.setenv("RENAMED", settings.SECRET_KEY)
    (tmp_path / "home").symlink_to(settings.ONCELY_HOME)
    for reference in (
        "${ONCELY_SECRET_KEY}",
        "${ONCELY_DATABASE_URL}",
        "${RENAMED}",
        f"${{file:{settings.ONCELY_HOME}/secret-key}}",
        f"${{file:{tmp_path}/home/secret-key}}",
    ):
        with pytest.raises(Refusal, match=OURS):
            world.apply(document(server.url, http=bearer(reference)))
    shown = json.dumps(preview(parse(document(URL + "/${ONCELY_SECRET_KEY}")), {}))
    assert OURS in shown and settings.SECRET_KEY not in shown

    (tmp_path / "copy").write_text(settings.SECRET_KEY)
    world.apply(document(server.url, http=bearer(f"${{file:{tmp_path}/copy}}")))
    assert OURS in call(world).detail and not server.heard


def test_the_setting_as_people_write_it(monkeypatch):
    monkeypatch.setenv("REACH", "Acme = ACME_*, /run/secrets/acme;\n *=SHARED_URL python:billing.*")
    assert _reach("REACH") == (
        ("acme", "ACME_*"),
        ("acme", "/run/secrets/acme"),
        ("*", "SHARED_URL"),
        ("*", "python:billing.*"),
    )
    for wrong in ("ACME_*", "acme=secrets/acme", "acme=", "acme=/run/*"):
        monkeypatch.setenv("REACH", wrong)
        with pytest.raises(ImproperlyConfigured, match="write it like"):
            _reach("REACH")
