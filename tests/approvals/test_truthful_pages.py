"""What the approver's pages claim, and what their buttons do."""

import pytest

from approvals.budgets.services import Wish, set_budget
from approvals.models import Approval, Budget
from console.approvals import amounts, likeness, policies
from operations import planning
from recovery.workflows import starting
from recovery.workflows.requests import WorkflowRequest
from tests.approvals.desk import approval_of, approve, decide, refund, sends, standing
from tests.approvals.test_pages import BUDGETS, INBOX, browser_of, page_of, text
from tests.approvals.test_preconditions import TOOL, change_behind_our_back, set_limit
from tests.support import caches
from tests.support.tools import sandbox_contract

REFUND = {"charge": "ch_1", "amount": 20_000}


def found(world, person, op):
    findings = likeness.Search(person, world.now()).like(world.get(op))
    return {each.operation.pk: each.calls_for_care for each in findings.relatives}, findings.gaps


def ticked(world, *ops):
    return [f"{each.pk}:{each.digest}" for each in (approval_of(world, op) for op in ops)]


def test_a_twin_is_found_whoever_it_was_for_and_however_its_tool_differs(world, approver):
    tool = world.tool()
    renamed = world.tool(
        name="shop.refund",
        arguments={"properties": {"ref": {"type": "string"}, "why": {"type": "string"}}},
    )
    secret = world.tool(name="vault.refund", sensitive=["charge"])
    twins = [
        world.submit(tool, {**REFUND, "note": "Again"}, on_behalf_of="customer-2"),
        world.submit(tool, {"amount": 20_000.0, "charge": "CH_1"}),
        world.submit(renamed, {**REFUND, "why": "broken"}),
        world.submit(renamed, {"charge": "other", "ref": "ch_1", "amount": 20_000}),
        world.submit(secret, REFUND),
    ]
    cancelled = planning.cancel_operation("test", world.submit(tool, REFUND).pk)
    world.submit(tool, {"charge": "ch_10", "amount": 20_000})
    world.submit(secret, {"charge": "ch_2", "amount": 20_000})
    op = world.submit(tool, REFUND, on_behalf_of="customer-1")
    expected = {twin.pk: True for twin in twins} | {cancelled.pk: False}
    assert found(world, approver, op) == (expected, [])
    assert found(world, approver, twins[-1])[0][op.pk]


def test_a_page_says_what_was_not_searched(world, approver, monkeypatch):
    tool, _ = world.tool(), world.tool(name="billing.refund")
    first, *_, last = (world.submit(tool, REFUND, on_behalf_of=f"c-{n}") for n in range(4))
    type(first).objects.filter(pk=first.pk).update(arguments=None, purged_at=world.now())
    assert "purged, and could not" in text(browser_of(approver).get(page_of(last)))
    monkeypatch.setattr(likeness, "LATEST_CALLS", 3)
    monkeypatch.setattr(likeness, "MOST_COMPARED", 1)
    narrow = world.add_person("approver-3", "approver", tools="payments.*")
    page = text(browser_of(narrow).get(page_of(last)))
    for gap in ("only the latest 3 calls", "the latest 1 were compared", "that you cannot see"):
        assert gap in page


def test_one_request_whose_target_changed_is_left_undecided_too(world, approver):
    world.tool(TOOL)
    asked = approval_of(world, op := set_limit(world))
    change_behind_our_back(world)
    pressed = browser_of(approver).post(
        f"{INBOX}{asked.pk}/approve/", {"digest": asked.digest}, follow=True
    )
    assert "version changed. A new approval" in text(pressed)
    assert not asked.decisions.exists() and approval_of(world, op).is_pending


@pytest.mark.parametrize("obstacle", ["error", "rate"])
def test_a_target_that_cannot_be_read_is_said_to_be_and_is_read_before_the_send(
    world, approver, obstacle
):
    world.tool(TOOL, limits={"rate": {"count": 2 if obstacle == "rate" else 99, "per": "1m"}})
    op = set_limit(world)
    change_behind_our_back(world)
    if obstacle == "error":
        world.faults.add("lookup_error")
    form = {"ticked": ticked(world, op), "choice": "approve"}
    page = text(browser_of(approver).post(f"{INBOX}several/", form, follow=True))
    assert "could not be read just now" in page
    assert len(world.provider.reads("acc_1")) == (1 if obstacle == "rate" else 2)
    world.settle()
    assert (standing(world, op), sends(world, op)) == (("awaiting_approval", "approval_void"), [])


def test_approvals_are_found_by_what_people_know_of_them(world, approver):
    world.tool(sensitive=["note"])
    arguments = {"charge": "ch_Zürich", "amount": 123_450, "note": "hunter22"}
    op = world.submit(
        "payments.refund",
        arguments,
        key="order-77",
        on_behalf_of="José Ñ",
        intent="The kettle leaked",
        run_id="run-55",
    )
    refund(world)
    approval = decide(approver, approval_of(world, op), "reject", "Warranty lapsed")
    client = browser_of(approver)

    def listed(words):
        return [each.op.pk for each in client.get(INBOX, {"q": words}).context["briefings"]]

    for words in (
        *("kettle JOSE", "zurich", "1,234.50", "$1234.5", "123450", "order-77", "run-55"),
        *("warranty approver-1", "rejected refund", str(op.pk), str(approval.pk)),
        *(f"…{op.pk.hex[-12:]}", approval.digest[:12]),
    ):
        assert listed(words) == [op.pk], words
    for words in ("hunter22", "kettle toaster", "a(", "'"):
        assert listed(words) == [], words


def with_amount(description):
    arguments = {"properties": {"amount": {"description": description}}}
    return caches.parse(sandbox_contract("payments.refund", arguments=arguments, currency=None))


@pytest.mark.parametrize(
    ("description", "currency", "number", "shown"),
    [
        ("In cents.", None, 123_456, "123,456 cents (1,234.56)"),
        ("In cents.", "eur", -1, "-€0.01 (-1 cent)"),
        ("In US cents.", None, 100, "$1.00 (100 cents)"),
        ("In cents.", "jpy", 5000, "5,000 cents"),
        ("In the currency's smallest unit, such as cents.", None, 5000, "5,000 minor units"),
        ("In the currency's smallest unit, such as cents.", "jpy", 5000, "¥5,000"),
        ("In minor units.", "KWD", 5000, "KWD 5.000 (5,000 minor units)"),
        ("In minor units.", "isk", 5000, "5,000 minor units"),
        ("In dollars, not in cents.", "usd", 5000.5, "5,000.5"),
        ("", "usd", 5000, "5,000"),
        ("In cents.", None, 10**30 + 1, f"{10**30 + 1:,} cents ({10**28:,}.01)"),
    ],
)
def test_an_amount_claims_only_what_is_plain(description, currency, number, shown):
    contract = with_amount(description)
    assert amounts.shown(contract, "amount", number, {"currency": currency}) == shown
    assert amounts.shown(contract, "charge", 12345, {"currency": currency}) == 12345


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("args.amount > 10000", "the amount is above 10,000 cents (100.00)"),
        ("args.lines | length >= 10", "the length of the lines is at least 10"),
        (
            "args.a and (args.b == 'x' or not args.dry_run)",
            "the a is set and (the b is “x” or the dry run is not set)",
        ),
        ("not args.to.endswith('@x.io')", "the to does not end with “@x.io”"),
        ("args.a | round(2) > 1", "its contract's rule holds: args.a | round(2) > 1"),
    ],
)
def test_a_policy_is_put_in_words_or_else_quoted(condition, words):
    assert policies.condition_in_words(condition, with_amount("In cents."), {}) == words


def test_a_tier_is_named_with_its_unit(world, approver):
    op = refund(world, tool=world.tool(approval={"tiers": [{"above": 15_000}]}))
    assert "is above $150.00." in text(browser_of(approver).get(page_of(op)))


def test_a_budget_is_changed_or_removed_only_as_it_was_seen(world):
    admin = browser_of(world.add_person("admin-1", "admin"))
    daily, _ = (set_budget(world.tenant, Wish(name, "1d", "5")) for name in ("daily", "other"))
    change = f"{BUDGETS}new/?name=daily"
    seen = admin.get(change).context["version"]
    wish = {"name": "other", "count": "9", "per": "1d", "tools": "*", "then": "stop"}
    for address in (change, f"{BUDGETS}new/"):
        assert "already a budget named other" in text(admin.post(address, wish))

    set_budget(world.tenant, Wish("daily", "1d", "2"))
    stale = {**wish, "name": "daily", "version": seen}
    for address in (change, f"{BUDGETS}{daily.pk}/remove/"):
        assert "now allows all agents 2 calls" in text(admin.post(address, stale, follow=True))
    assert "removed or renamed" in text(admin.post(f"{BUDGETS}new/?name=gone", stale, follow=True))
    assert list(Budget.objects.values_list("name", "max_count")) == [("daily", 2), ("other", 5)]


def test_an_approved_call_that_is_held_says_why(world, approver):
    world.tool()
    set_budget(world.tenant, Wish("pace", "1h", "1", then="wait"))
    for op in (refund(world), refund(world)):
        approve(world, approver, op)
    world.work()
    page = text(browser_of(approver).get(page_of(op)))
    assert "waiting to be sent" in page and "Budget pace allows 1 call" in page


def test_a_step_says_what_rejecting_it_would_offset(world, approver):
    tool, _ = world.tool(), world.tool("payments.charge")
    small = {"name": "small", "tool": tool, "arguments": {**REFUND, "amount": 1}}
    steps = [small, {"tool": tool, "arguments": REFUND}]
    starting.submit(world.agent, "k", WorkflowRequest(steps=steps))
    world.settle()
    page = text(browser_of(approver).get(page_of(Approval.objects.get().operation)))
    assert "If you reject it" in page and "compensates `small`" in page
