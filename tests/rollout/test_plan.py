"""`oncely tools plan`."""

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from approvals.models import Approval
from cli.commands.tools import tools
from tenants import vault
from tests.approvals.desk import approval_of, approve, refund
from tests.rollout.commands import run
from tests.support.tools import KEYED, sandbox_contract

GUARDED = {
    "sensitive": ["note"],
    "target": "{{ args.charge }}",
    "duplicates": {"same": ["charge"]},
}
WEAKENINGS = {
    "The guarantee falls": {"idempotency": None},
    "`approval.when`": {"approval": {"when": False}},
    "`lookup.settle`": {"lookup": {"settle": "1s"}},
    "`idempotency.window`": {"idempotency": {"window": "2d"}},
    "`duplicates.within`": {"duplicates": {"same": ["charge"], "within": "1m"}},
    "`target`": {"target": None},
    "`arguments.amount.minimum`": {"arguments": {"properties": {"amount": {"minimum": None}}}},
    "`sensitive`": {"sensitive": None},
    "`http.base_url`": {"http": {"base_url": "https://elsewhere.example"}},
}


@pytest.fixture
def written(tmp_path):
    def write(**changes):
        (tmp_path / "contracts").mkdir(exist_ok=True)
        (tmp_path / "contracts/refund.yaml").write_text(sandbox_contract(KEYED, **changes))
        return tmp_path / "contracts"

    return write


def test_strict_exits_1_on_each_kind_of_weakening_and_writes_nothing(world, written):
    world.tool(**GUARDED)
    refund(world)
    with transaction.atomic(), CaptureQueriesContext(connection) as queries:
        if connection.vendor == "postgresql":
            connection.cursor().execute("SET TRANSACTION READ ONLY")
        assert f"{KEYED}: unchanged\n" in run(tools, "plan", written(**GUARDED), "--strict")
        for words, change in WEAKENINGS.items():
            folder = written(**GUARDED | change)
            assert f"  weakens  {words}" in run(tools, "plan", folder, "--strict", status=1)
        assert "weakens" in run(tools, "plan", folder)
    assert not [q for q in queries if q["sql"].lstrip().startswith(("INSERT", "UPDATE", "DELETE"))]
    assert world.tenant.tools.get().versions.count() == 1


def test_new_and_stricter_tools_pass_and_are_described(world, written):
    said = run(tools, "plan", written(), "--strict")
    assert f"{KEYED}: new, financial, keyed, approval when args.amount > 10000\n" in said
    assert "holds no tools to compare with" in said
    world.tool()
    assert run(tools, "plan", written(approval={"approvers": 2}), "--strict").splitlines() == [
        f"{KEYED}: would become version 2",
        "  changes  `approval.approvers` changes from 1 to 2.",
        "Weakenings: 0. Approvals that would be void: 0.",
    ]
    assert "which means the same" in run(tools, "plan", written(effect="Financial"))


def test_a_new_name_hides_no_weakening(world, written):
    world.tool()
    lax = {"name": "payments.pay_back", "approval": {"when": False}}
    said = run(tools, "plan", written(**lax), "--prune", "--strict", status=1)
    assert f"from `{KEYED}` to `payments.pay_back`" in said and "weakens  `approval.when`" in said
    for harmless in ({"name": lax["name"]}, lax | {"call": {"path": "/v1/credits"}}):
        assert "would be retired" in run(tools, "plan", written(**harmless), "--prune", "--strict")


@pytest.mark.parametrize(
    ("change", "void"),
    [
        ({"owner": "treasury"}, []),
        ({"approval": {"when": False}}, []),
        ({"approval": {"approvers": 2}}, [0, 1, 2]),
        ({"approval": {"tiers": [{"above": 25_000, "approvers": 2}]}}, [1, 2]),
        ({"call": {"form": {"reason": "asked"}}}, [0, 1, 2]),
        ({"http": {"headers": {"X-Version": "2"}}}, [0, 1, 2]),
        ({"arguments": {"properties": {"amount": {"maximum": 25_000}}}}, [1, 2]),
    ],
)
def test_it_names_just_the_approvals_that_applying_then_voids(world, written, change, void):
    world.tool(sensitive=["note"])
    ann = world.add_person("ann", "approver")
    approve(world, ann, done := refund(world))
    world.work()
    ops = [refund(world, amount) for amount in (20_000, 30_000, 40_000)]
    approve(world, ann, ops[2])
    approvals = [approval_of(world, op).pk for op in (*ops, done)]

    said = run(tools, "plan", folder := written(sensitive=["note"], **change))
    assert [place for place, each in enumerate(approvals) if str(each) in said] == void

    run(tools, "apply", folder)
    for each in Approval.objects.filter(pk__in=approvals[:2]):
        body = {"digest": each.digest}
        world.api(ann).post(f"/api/v1/approvals/{each.pk}/approve", body, format="json")
    world.work()
    assert [place for place, op in enumerate(ops) if not world.effects(op)] == void


def test_a_host_without_the_workers_variables_plans_the_same(world, written, monkeypatch):
    world.tool()
    refund(world)
    monkeypatch.setenv("PAYMENTS_URL", "https://ci.example")
    monkeypatch.delenv("PAYMENTS_KEY")
    assert "void: 0." in run(tools, "plan", written(owner="treasury"), "--strict")


def test_without_the_master_secret_it_still_judges_and_counts_approvals(world, written, settings):
    world.tool()
    refund(world)
    settings.SECRET_KEY = "the key that a CI host made up for itself"
    vault.forget()
    said = run(tools, "plan", written(lookup={"settle": "1s"}), "--strict", status=1)
    assert "Weakenings: 1. Approvals that would be void: up to 1;" in said
