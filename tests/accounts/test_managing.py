"""Setting, listing and removing accounts, by command and over REST."""

import pytest
from click.testing import CliRunner

from audit.models import Event
from cli.main import main
from operations.models import Incident
from recovery.compensation import offsets
from recovery.models import Case
from tenants import accounts, services
from tenants.models import Account, DataKey
from tests.approvals.desk import LARGE, refusal_of
from tests.support.tools import VERIFIED
from tests.tenants.test_commands import oncely

SECRET = "s3cr3t-t0ken-value"


def account(*arguments, stdin=None):
    return CliRunner().invoke(main, ["account", *arguments], input=stdin, catch_exceptions=False)


@pytest.fixture
def admin(world):
    return world.api(world.add_person("root", "admin"))


def put(api, name, values):
    return api.put(f"/api/v1/accounts/{name}", {"values": values}, format="json")


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [
        (["TOKEN=a=b#c"], None),
        (["TOKEN"], "a=b#c\r\n"),
        (["TOKEN=-"], "\ufeffa=b#c"),
        ([], '# Ours\n\nexport TOKEN="a=b#c"\n'),
        (["--file", "TOKEN=token.txt"], None),
    ],
)
def test_each_way_of_giving_a_value(world, arguments, stdin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "token.txt").write_text("a=b#c\n")
    run = account("set", "acme", *arguments, stdin=stdin)
    assert run.exit_code == 0, run.output
    assert accounts.read(world.tenant.pk, "acme").given == {"TOKEN": "a=b#c"}


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["acme", SECRET], None, "A value's name"),
        ([f"TOKEN={SECRET}", "A=b"], None, "An account's name"),
        (["acme"], SECRET, "Line 1 of stdin"),
        (["acme"], "", "at least one value"),
        (["acme", "TOKEN="], None, "empty"),
        (["acme", "A", "B"], SECRET, "one value at most"),
        (["acme", f"A={SECRET}", "A=2"], None, "twice"),
        (["acme", "A"], b"\xff" + SECRET.encode(), "not UTF-8"),
        (["acme", "A"], f"{SECRET}\0", "cannot be printed"),
        (["acme", "A"], SECRET * 1000, "longer than"),
        (["acme", "--file", f"A={SECRET}"], None, "cannot be read"),
        (["acme", "--unset", "A"], None, "leaves 0"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_the_cause_and_not_the_value(world, arguments, stdin, cause):
    run = account("set", *arguments, stdin=stdin)
    assert run.exit_code and cause in run.stderr and SECRET not in run.output
    assert not Account.objects.exists()


def test_values_are_merged_versioned_and_never_read_back(world, admin):
    answers = [
        put(admin, "ann@example.com", {"TOKEN": SECRET, "TEAM": 7}),
        put(admin, "ann@example.com", {"TOKEN": SECRET}),
        put(admin, "ann@example.com", {"OTHER": SECRET, "TEAM": None}),
        admin.get("/api/v1/accounts/ann@example.com"),
    ]
    assert [answer.json()["version"] for answer in answers] == [1, 1, 2, 2]
    assert answers[-1].json()["value_names"] == ["OTHER", "TOKEN"]
    bad = [
        put(admin, "acme", values) for values in (SECRET, [SECRET], {"A": [SECRET]}, {SECRET: "a"})
    ]
    assert {answer.status_code for answer in bad} == {400}

    events = Event.objects.filter(kind__startswith="account.")
    assert [(e.kind, e.actor) for e in events.order_by("seq")] == [
        ("account.added", "person:root"),
        ("account.changed", "person:root"),
    ]
    shown = [
        *(a.text for a in [*answers, *bad, admin.get("/api/v1/accounts")]),
        oncely("account list"),
    ]
    assert SECRET not in str([shown, list(events.values()), list(Account.objects.values())])


def test_an_agent_gets_a_403_on_every_account_route(world, shops):
    api = world.api()
    for name in ("acme", "initech"):
        path = f"/api/v1/accounts/{name}"
        answers = [api.get("/api/v1/accounts"), api.get(path), put(api, name, {}), api.delete(path)]
        assert {answer.status_code for answer in answers} == {403}


def test_each_tenant_has_its_own_accounts(world, shops):
    other = services.add_tenant("other")
    tool = shops.tool(tenant=other, http={"base_url": "https://example.com"})
    agent = world.add_agent("theirs", tenant=other)
    assert refusal_of(lambda: shops.refund("acme", tool=tool, agent=agent)) == "unknown_account"


def test_rotating_the_data_key_reseals_accounts(world, shops):
    oncely("keys rotate")
    newest = DataKey.objects.latest("pk").name
    assert all(each.sealed.startswith(f"{newest}:") for each in Account.objects.all())
    assert accounts.read(world.tenant.pk, "acme").given == {"TOKEN": shops.tokens["acme"]}


def test_a_held_account_is_shown_until_it_has_new_values(world, shops, admin):
    shops.tool()
    world.provider.revoke(shops.tokens["acme"])
    ops = [shops.refund("acme") for _ in range(4)]
    world.settle(within="5s")
    assert "credentials are refused" in oncely("account list")
    listed = admin.get("/api/v1/accounts").json()["results"]
    assert [(each["unsettled"], bool(each["held"])) for each in listed] == [(4, True), (0, False)]
    assert put(admin, "acme", {"TOKEN": world.provider.issue("acme")}).json()["held"] is None
    world.settle(within="5s")
    assert {world.get(op).state for op in ops} == {"succeeded"}


def test_removal_says_what_is_unsettled_and_by_force_strands_nothing(world, shops, admin):
    shops.tool(VERIFIED)
    shops.tool("payments.charge")
    shops.tool()
    done, offset = shops.refund("acme"), shops.refund("acme")
    world.settle(looks=True)
    doubtful = shops.refund("acme", "drop_after", tool=VERIFIED)
    pending = shops.refund("acme", "pending")
    world.finish(world.claim())
    flying = shops.refund("acme")
    jobs = world.claim()
    waiting, ready = shops.refund("acme", amount=LARGE), shops.refund("acme")
    others = shops.refund("globex")
    offsets.compensate(world.agent, offset.pk)

    refused = account("remove", "acme")
    assert refused.exit_code and all(str(op.pk) in refused.stderr for op in (doubtful, ready))
    problem = admin.delete("/api/v1/accounts/acme").json()
    assert (problem["code"], problem["unsettled"]) == ("account_in_use", 7)

    assert str(waiting.pk) in oncely("account remove acme --force")
    world.finish(jobs)
    world.settle(within="10s")
    assert shops.standing(waiting) == ("cancelled_before_dispatch", "account_removed")
    assert shops.standing(ready) == ("cancelled_before_dispatch", "account_removed")
    assert {world.get(op).state for op in (done, flying, others)} == {"succeeded"}
    cases = Case.objects.filter(closed_at=None).values_list("operation", flat=True)
    assert set(cases) >= {doubtful.pk, pending.pk}
    assert world.get(offset).state in ("manual_review", "succeeded")
    assert Account.objects.get(name="acme").sealed == "" and "acme" not in oncely("account list")
    assert refusal_of(shops.refund, "acme") == "unknown_account"
    assert refusal_of(offsets.compensate, world.agent, done.pk) == "unknown_account"

    world.advance("1m")
    shops.set("acme")
    world.work()
    assert {world.get(op).state for op in (doubtful, pending)} == {"succeeded"}
    assert Account.objects.get(name="acme").version == 3


def test_removing_a_held_account_ends_its_calls_and_its_incident(world, shops, admin):
    shops.tool()
    world.provider.revoke(shops.tokens["acme"])
    for _ in range(4):
        shops.refund("acme")
    world.settle(within="5s")
    stopped = admin.delete("/api/v1/accounts/acme?force=true").json()["operations"]
    assert [each["state"] for each in stopped] == ["failed_without_effect"] * 4
    assert not Incident.objects.filter(closed_at=None).exists()
    assert admin.delete("/api/v1/accounts/acme").status_code == 404


def test_a_call_that_slips_in_beside_a_removal_is_stopped_before_its_send(world, shops):
    shops.tool()
    op = shops.refund("acme")
    accounts.remove_account(world.tenant.pk, "acme")
    world.work()
    assert shops.standing(op) == ("cancelled_before_dispatch", "account_removed")


def test_a_replay_outlasts_the_account(world, shops):
    shops.tool()
    op = shops.refund("acme", charge="ch_1", key="k")
    world.settle()
    oncely("account remove acme")
    world.settle(looks=True)
    assert shops.refund("acme", charge="ch_1", key="k").pk == op.pk
    assert (world.get(op).state, Incident.objects.count()) == ("succeeded", 0)
