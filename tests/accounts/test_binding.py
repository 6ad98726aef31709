"""An operation keeps to its account, in all that is sent for it and all that it is compared by."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import terms
from assurance.drill.results import Check
from connectors.preview import preview
from foundation.errors import Refusal
from operations import batches, fingerprints
from operations.models import Operation
from operations.requests import Submission
from recovery.compensation import offsets
from recovery.workflows import starting
from recovery.workflows.requests import WorkflowRequest
from tests.accounts.shops import BY_ARGUMENT
from tests.approvals.desk import LARGE, approval_of, approve, refusal_of
from tests.assurance.drilling import run_checks
from tests.console.people import console
from tests.support.tools import KEYED, REFUND


def step(shop, charge="ch_1"):
    return {"tool": KEYED, "arguments": {"charge": charge, "amount": 1, "shop": shop}}


def start(world, *steps, key="k"):
    return starting.submit(world.agent, key, WorkflowRequest(steps=steps)).workflow


def test_lookups_status_reads_preconditions_and_offsets_use_its_token(world, shops):
    shops.tool()
    # Left to itself, the offset's contract would name another account.
    shops.tool("payments.charge", account="globex")
    limit = shops.tool("accounts.set_limit", approval={"when": False})
    ops = [shops.refund("acme", "drop_after"), shops.refund("acme", "pending")]
    ops.append(world.submit(limit, {"account": "a", "limit": 1}, on_behalf_of="acme"))
    world.settle()
    assert {world.get(op).state for op in ops} == {"succeeded"}
    offsets.compensate(world.agent, ops[0].pk)
    world.settle()

    assert world.get(ops[0]).state == "compensated"
    reads = {(c.request.segments[1], len(c.request.segments)) for c in world.provider.reads("v1")}
    assert reads >= {("refunds", 2), ("refunds", 3), ("accounts", 3)}
    assert shops.callers() == {"acme"}


@pytest.mark.parametrize(
    ("shop", "code"),
    [
        ("initech", "unknown_account"),
        ("ACME", "unknown_account"),
        ("a\0b", "unknown_account"),
        ("x" * 5000, "unknown_account"),
        (" ", "invalid_arguments"),
        (None, "invalid_arguments"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_an_unknown_account_is_refused_and_leaves_the_key_unused(world, shops, shop, code):
    tool = shops.tool(**BY_ARGUMENT)
    with pytest.raises(Refusal) as refused:
        world.submit(tool, REFUND | {"shop": shop}, key="k")
    assert (refused.value.code.name, refused.value.extra["field"]) == (code, "shop")
    assert world.submit(tool, REFUND | {"shop": " acme\n"}, key="k").account == "acme"


def test_an_account_is_usable_as_soon_as_it_is_set_and_may_be_a_number(world, shops):
    tool = shops.tool(**BY_ARGUMENT)
    assert refusal_of(world.submit, tool, REFUND | {"shop": 42}) == "unknown_account"
    shops.set("42")
    assert world.submit(tool, REFUND | {"shop": 42}).account == "42"


def test_duplicates_and_targets_count_within_an_account(world, shops):
    shops.tool(duplicates={"same": ["charge"]}, target="{{ args.charge }}")
    first = shops.refund("acme", "pending", charge="ch_1")
    other = shops.refund("globex", charge="ch_1")
    assert refusal_of(lambda: shops.refund("acme", charge="ch_1", amount=1)) == "duplicate_intent"
    assert first.target_hash != other.target_hash
    world.work()
    assert world.get(other).attempt_count == world.get(first).attempt_count == 1


def test_with_no_account_the_hashes_are_those_that_were_always_stored(world):
    tool = world.tool(duplicates={"same": ["charge"]}, target="{{ args.charge }}")
    op = world.submit(tool, REFUND)
    assert op.target_hash == fingerprints.keyed(op.tenant_id, "target", "ch_1")
    assert op.twin_hash == fingerprints.keyed(op.tenant_id, "twin", tool, {"charge": "ch_1"})


def test_an_approval_shows_and_covers_the_account_and_outlasts_a_rotation(world, shops):
    shops.tool(account="acme")
    approver, op = world.add_person("ann", "approver"), shops.refund("", amount=LARGE)
    approval = approval_of(world, op)
    page = console(approver).get(f"/admin/approvals/approval/{approval.pk}/change/").text
    assert "<dt>Account</dt>" in page and "acme" in page
    assert world.api(approver).get(f"/api/v1/approvals/{approval.pk}").json()["account"] == "acme"
    agreed = terms.stored(approval)
    del agreed[terms.TARGET_STATE]
    assert terms.covers(approval, op, agreed)
    op.account = "globex"
    assert not terms.covers(approval, op, agreed)

    approve(world, approver, op)
    shops.set("acme")
    world.settle()
    assert world.get(op).state == "succeeded"


@pytest.mark.parametrize(
    ("changes", "ending"),
    [
        ({"description": "Reworded."}, "succeeded"),
        ({"account": "globex"}, "cancelled_before_dispatch"),
        (
            {"account": None, "http": {"headers": {"Authorization": "${PAYMENTS_KEY}"}}},
            "cancelled_before_dispatch",
        ),
    ],
)
def test_a_new_contract_never_sends_it_for_another_account(world, shops, changes, ending):
    shops.tool()
    op = shops.refund("acme")
    shops.tool(**changes)
    world.settle()
    assert (world.get(op).state, world.get(op).account) == (ending, "acme")
    assert shops.callers() <= {"acme"}


def test_a_workflow_with_an_unknown_account_in_a_later_step_does_nothing(world, shops):
    shops.tool(**BY_ARGUMENT)
    earlier = {"$from": "step1.result.id"}
    for later in (step("initech"), step("initech", earlier)):
        assert refusal_of(start, world, step("acme"), later) == "unknown_account"
    start(world, step("acme"), step("globex", earlier))
    world.settle()
    assert [len(world.provider.ledgers[shop].effects()) for shop in ("acme", "globex")] == [1, 1]


def test_a_later_step_keeps_its_account_under_a_new_contract(world, shops):
    shops.tool(**BY_ARGUMENT)
    shops.tool("payments.charge")
    workflow = start(world, step("acme"), step("globex", "ch_2"))
    shops.tool(**BY_ARGUMENT | {"account": "acme"})
    world.settle()
    workflow.refresh_from_db()
    assert (workflow.state, world.provider.sends("ch_2")) == ("compensated", [])


def test_a_step_may_take_its_account_from_an_earlier_result(world, shops):
    shops.tool(**BY_ARGUMENT)
    start(world, step("acme", "globex"), step({"$from": "step1.result.charge"}))
    world.settle()
    assert len(world.provider.ledgers["globex"].effects("ch_1")) == 1


@pytest.mark.parametrize("kind", ["sensitive", "immaterial"])
def test_the_account_is_not_named_by_a_hidden_or_ignored_argument(shops, kind):
    with pytest.raises(Exception, match=f"cannot read `shop`, which is `{kind}`"):
        shops.tool(**BY_ARGUMENT, **{kind: ["shop"]})


def test_operations_show_their_account_and_are_filtered_by_it(world, shops):
    shops.tool()
    mine, other = shops.refund("acme"), shops.refund("globex")
    listed = world.api().get("/api/v1/operations?account=acme").json()["results"]
    assert [(each["id"], each["account"]) for each in listed] == [(str(mine.pk), "acme")]
    page = console(world.add_person("al", "auditor")).get(
        "/admin/operations/operation/?account=acme"
    )
    assert str(mine.pk) in page.text and str(other.pk) not in page.text


def test_a_batch_for_many_accounts_costs_no_more_queries_than_one_for_two(world, shops):
    tool, names = shops.tool(), [f"shop-{number}" for number in range(20)]
    for name in names:
        shops.set(name)

    def queries(key, accounts):
        requests = [Submission(tool=tool, arguments=REFUND, on_behalf_of=n) for n in accounts]
        batch = [batches.Asked(world.agent, key + r.on_behalf_of, r, "") for r in requests]
        with CaptureQueriesContext(connection) as captured:
            batches.submit_all(batch)
        return len(captured)

    queries("first", names)
    assert queries("many", names) <= queries("two", names[:2])
    assert Operation.objects.count() == 42


def test_a_preview_names_the_account_and_shows_no_value(world, shops):
    shops.tool()
    contract = shops.refund("acme").contract
    shown = preview(contract, REFUND, "acme")
    assert shown["account"] == "acme" and shops.tokens["acme"] not in json.dumps(shown)


def test_a_drill_uses_the_sandboxs_credentials_and_no_customers(world, shops):
    shops.tool("payments.charge")
    results = run_checks(world, shops.tool(), Check.COMPENSATION)
    assert [result.verdict for result in results.values()] == ["passed", "passed"]
    assert shops.callers() == {""}
