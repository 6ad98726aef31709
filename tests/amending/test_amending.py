"""Changing a call's arguments instead of rejecting it."""

import json
from datetime import timedelta
from functools import partial

import pytest
from django.core import serializers

from api.mcp import replies
from approvals import amending, terms
from approvals.budgets.services import Wish, set_budget
from approvals.eligibility import waiting_for
from approvals.models import Amendment, Approval
from assurance.explain import people
from assurance.explain.record import Record
from assurance.retention import purging
from audit.models import Event
from contracts.loading.validation import Invalid, validate
from foundation.errors import Refusal
from oncely_client import results, toolkit
from operations import conversations
from operations.models import Operation
from operations.requests import Submission
from recovery.compensation.offsets import compensate
from recovery.workflows import starting
from recovery.workflows.requests import WorkflowRequest
from tenants import accounts
from tests.approvals.desk import approval_of, approve, at_once, decide, refusal_of, standing
from tests.support.tools import sandbox_contract

ASKED = {"charge": "ch_1", "amount": 900}
LESS = {"charge": "ch_1", "amount": 500}
SAME = {"same": ["charge", "amount"], "within": "24h", "then": "refuse"}


def sent(world, field="amount"):
    world.settle()
    return [entry.fields[field] for entry in world.provider.ledger.effects("ch_1")]


def refused(act, *arguments, **more):
    return refusal_of(partial(act, *arguments, **more))


def test_900_amended_to_500_is_sent_once_after_a_second_person_approves(
    world, editable, approver, second
):
    op = world.submit(tool := editable(), ASKED, key="k")
    old = approval_of(world, op)
    body = {"digest": old.digest, "arguments": {"amount": 500}, "comment": "Only the lid."}

    new, again = (
        world.api(approver).post(f"/api/v1/approvals/{old.pk}/amend", body, format="json").json()
        for _ in range(2)
    )

    assert new == again
    assert (new["status"], new["arguments"]) == ("pending", LESS)
    assert [(it["before"], it["after"]) for it in new["amendments"]] == [
        ({"amount": 900}, {"amount": 500})
    ]
    assert refused(decide, second, old, "approve") == "stale_digest"
    assert refused(approve, world, approver, op) == "forbidden"
    assert [waiting_for(each).count() for each in (approver, second)] == [0, 1]
    assert sent(world) == []

    approve(world, second, op)

    assert sent(world) == [500]
    assert world.submit(tool, ASKED, key="k").id == op.id
    assert refused(world.submit, tool, LESS, key="k") == "idempotency_conflict"
    assert sent(world) == [500]


def test_the_agent_and_the_record_are_told_what_was_sent(world, editable, amend, second):
    op = world.submit(editable(), ASKED)
    amend(op, amount=700, note="Lid")
    amend(op, amount=500)
    approve(world, second, op)
    world.settle()
    op = world.get(op)

    view = world.api().get(f"/api/v1/operations/{op.pk}").json()
    outcome = results.read_outcome(view)

    assert (view["arguments"]["amount"], outcome.amendment.asked["amount"]) == (500, 900)
    for told in (view, replies.status(op).structured_content, toolkit._shown(outcome)):
        assert told["amendment"]["changed_to"] == {"amount": 500, "note": "Lid"}
        assert told["guidance"].startswith("A person changed")
    assert "approver-1 changed amount from 700 to 500" in " ".join(people.intent(Record(op)))
    events = Event.objects.filter(chain=op.pk, kind="amended").order_by("seq")
    assert [(it.actor, it.data["arguments"]) for it in events] == [
        ("person:approver-1", ["amount", "note"]),
        ("person:approver-1", ["amount"]),
    ]

    world.settle(looks=True)
    world.advance("2d")
    purging.purge(timedelta(days=1))
    assert [each.changes for each in Amendment.objects.all()] == [[], []]


@pytest.mark.parametrize(
    ("changed", "named"),
    [
        ({"charge": "ch_2"}, "`charge` cannot be changed"),
        ({"charge": None, "amount": 500}, "`charge` cannot be changed"),
        ({"amuont": 500}, "amount"),
        ({"amount": 0}, "at least 1"),
        ({"amount": None}, "required"),
        ({"amount": "900"}, "changes nothing"),
        ({}, "changes nothing"),
    ],
)
def test_a_refused_change_leaves_the_approval_standing(world, editable, amend, changed, named):
    op = world.submit(editable(), ASKED)

    with pytest.raises(Refusal, match=named):
        amend(op, **changed)

    assert (Approval.objects.get().status, world.get(op).arguments) == ("pending", ASKED)


def test_an_editable_argument_must_exist():
    with pytest.raises(Invalid, match="amuont"):
        validate(json.loads(sandbox_contract("payments.refund", approval={"editable": "amuont"})))


def test_tiers_apply_afresh_and_no_amount_is_small_enough_to_skip_approval(
    world, editable, amend, second
):
    tiers = [{"above": 5000, "approvers": 2}]
    tool = editable(approval={"when": "args.amount > 800", "tiers": tiers})
    raised, lowered = world.submit(tool, ASKED), world.submit(tool, ASKED)

    assert [amend(raised, amount=6000).needed, amend(lowered, amount=1).needed] == [2, 1]
    assert approval_of(world, lowered).why == "A person changed this call."
    approve(world, second, raised)
    assert sent(world) == []


def test_an_earlier_approval_does_not_carry_over(world, editable, amend, approver, second):
    op = world.submit(editable(), ASKED)
    approve(world, second, op)

    amend(op, amount=500)

    assert (sent(world), standing(world, op)) == ([], ("awaiting_approval", "approval_void"))
    decide(approver, approval_of(world, op), "reject")
    assert standing(world, op) == ("cancelled_before_dispatch", "rejected")


def test_duplicates_are_of_what_was_asked_and_of_what_is_sent(world, editable, amend):
    tool = editable(duplicates=SAME)
    op, _ = world.submit(tool, ASKED), world.submit(tool, ASKED | {"amount": 700})

    assert refused(amend, op, amount=700) == "duplicate_intent"
    assert world.get(op).arguments == ASKED
    amend(op, note="It is no twin of itself.")
    amend(op, amount=500)
    assert [refused(world.submit, tool, it) for it in (ASKED, LESS)] == ["duplicate_intent"] * 2


def test_a_call_in_doubt_is_known_by_what_was_sent(world, editable, amend, second):
    op = world.submit(tool := editable("payments.refund_unverifiable"), ASKED)
    other = world.submit(tool, ASKED | {"amount": 700})
    amend(op, amount=500)
    approve(world, second, op)
    world.faults.add("drop_after")

    assert sent(world) == [500]
    assert refused(world.submit, tool, LESS) == "duplicate_intent"
    assert refused(amend, other, amount=500) == "duplicate_intent"
    assert refused(amend, op, amount=400) == "already_sent"


def test_a_model_that_asks_for_either_amount_again_is_repeating(world, editable, amend, second):
    def ask(arguments):
        return conversations.submit(world.agent, None, Submission(tool=tool, arguments=arguments))

    tool = editable()
    amend(op := ask(ASKED).operation, amount=500)
    approve(world, second, op)

    assert (sent(world), ask(ASKED).repeated, ask(LESS).repeated) == ([500], True, True)


def test_a_budget_counts_the_new_amount(world, editable, amend, second):
    op = world.submit(tool := editable(), ASKED)
    set_budget(world.tenant, Wish(name="day", tools=tool, amount="1000", per="1d"))
    amend(op, amount=2000)
    approve(world, second, op)

    assert (sent(world), world.get(op).reason) == ([], "over_budget")


def test_another_account_must_be_one_that_the_agent_may_use(world, editable, amend):
    for name in ("eu-1", "eu-2", "us-1"):
        accounts.set_account(world.tenant.pk, name, {"TOKEN": f"token-of-{name}"})
    agent = world.add_agent("eu", accounts="eu-*")
    op = world.submit(
        editable(account="{{ args.note }}", immaterial=[]), ASKED | {"note": "eu-1"}, agent=agent
    )

    codes = [refused(amend, op, note=name) for name in ("us-1", "eu-9", "eu-2")]

    assert (codes, world.get(op).account) == (["forbidden", "unknown_account", None], "eu-2")


def test_another_account_is_approved_once_and_at_its_own_address(world, editable, amend, second):
    for name, url in (("old", "http://127.0.0.1:1"), ("new", world.sandbox.env["PAYMENTS_URL"])):
        accounts.set_account(world.tenant.pk, name, {"URL": url})
    tool = editable(account="{{ args.note }}", immaterial=[], http={"base_url": "${account.URL}"})
    op = world.submit(tool, ASKED | {"note": "old"})
    world.work()

    amend(op, note="new")
    world.work()
    approve(world, second, op)

    assert sent(world) == [900]


@pytest.mark.parametrize("is_approved", [False, True])
def test_the_newest_contract_says_what_is_editable(world, editable, amend, second, is_approved):
    op = world.submit(editable(approval={"editable": ["note"]}), ASKED)
    if is_approved:
        approve(world, second, op)
    editable(approval={"editable": ["amount"]})

    shown = world.api(second).get(f"/api/v1/approvals/{op.approval_id}").json()
    assert (shown["editable"], refused(amend, op, note="x")) == (["amount"], "invalid_arguments")
    amend(op, amount=500)
    approve(world, second, op)
    assert sent(world) == [500]


def test_a_mask_is_never_sent_in_place_of_a_value(world, editable, amend):
    card = {"arguments": {"properties": {"card": {"type": "object"}}}, "sensitive": "card.number"}
    tool = editable(**card, approval={"editable": "card"})
    op = world.submit(tool, ASKED | {"card": {"number": "4242424242424242", "year": 2030}})

    with pytest.raises(Refusal, match="holds a mask"):
        amend(op, card=op.arguments["card"] | {"year": 2031})
    assert amend(op, card={"number": "4242424242424242", "year": 2031}).is_pending


def test_another_currency_meets_its_own_tier(world, editable, amend):
    tiers = [{"above": 100, "currency": "eur", "approvers": 2}, {"above": 9999, "currency": "usd"}]
    tool = editable(currency="args.note", immaterial=[], approval={"tiers": tiers})
    op = world.submit(tool, ASKED | {"note": "usd"})

    assert (amend(op, note="eur").needed, world.get(op).currency) == (2, "EUR")


def test_another_target_is_read_before_anyone_is_asked(world, amend, second):
    tool = world.tool("accounts.set_limit", approval={"editable": ["account"]})
    first = world.submit(tool, {"account": "acc_2", "limit": 77})
    op = world.submit(tool, {"account": "acc_1", "limit": 5000})
    world.work()
    approve(world, second, first)
    world.settle()

    new = amend(op, account="acc_2")

    assert terms.stored(new)["target_state"] == {"current_limit": 77}
    assert world.get(op).target_hash == world.get(first).target_hash
    approve(world, second, op)
    world.settle()
    assert world.provider.ledger.effects("acc_1") == []
    assert [it.fields["limit"] for it in world.provider.ledger.effects("acc_2")] == [77, 5000]


def test_sensitive_values_stay_sealed(world, editable, amend, approver, second):
    tool = editable(sensitive=["note"], approval={"editable": ["note", "amount", "charge"]})
    op = world.submit(tool, ASKED | {"note": "old-secret"})
    approval = approval_of(world, op)

    assert refused(amend, op, note="x-secret", charge="old-secret") == "invalid_arguments"
    changed, comment = {"note": "new-secret"}, "Not old-secret but new-secret."
    amending.amend(approver, approval.pk, approval.digest, changed, comment)
    amend(op, note=world.get(op).arguments["note"], amount=500)

    shown = world.api(second).get(f"/api/v1/approvals/{world.get(op).approval_id}").json()
    assert shown["arguments"]["note"] == "new-secret"
    rows = [row for model in (Operation, Approval, Amendment, Event) for row in model.objects.all()]
    assert "-secret" not in serializers.serialize("json", rows)


def test_a_step_is_amended_and_its_compensation_cannot_be(world, editable, amend, second):
    world.tool("payments.charge", approval={"when": True, "editable": ["amount"]})
    steps = [{"tool": editable(), "arguments": ASKED}]
    starting.submit(world.agent, "workflow", WorkflowRequest(steps=steps))
    amend(step := Operation.objects.get(), amount=500)
    approve(world, second, step)
    assert sent(world) == [500]

    offset = world.get(compensate(world.agent, step.pk).compensation_id)

    assert offset.arguments["amount"] == 500
    assert refused(amend, offset, amount=1) == "invalid_arguments"


def test_racing_amendments_and_an_approval_have_one_winner(world, editable, approver, second):
    op, third = world.submit(editable(), ASKED), world.add_person("approver-3", "approver")
    seen = approval_of(world, op)
    change = partial(refusal_of, amending.amend)

    *codes, _ = at_once(
        lambda: change(approver, seen.pk, seen.digest, {"amount": 500}),
        lambda: change(second, seen.pk, seen.digest, {"amount": 600}),
        lambda: refusal_of(decide, third, seen, "approve"),
    )

    assert sorted(codes, key=bool) == [None, "stale_digest"]
    assert sent(world) == []
    approve(world, third, op)
    assert sent(world) == [[500, 600][codes.index(None)]]
