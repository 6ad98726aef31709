"""An observed tool holds nothing for approval or a budget, and still makes no second effect."""

from datetime import timedelta
from unittest.mock import Mock

import pytest

from approvals.budgets.services import Wish, set_budget
from approvals.models import Approval, Observation, Waiver
from approvals.observing import waivers
from assurance import diagnosis
from assurance.assess.report import assess
from assurance.explain import explain
from cli.commands.observing import enforce, observe
from foundation.errors import Refusal
from foundation.rows import select
from operations import pauses
from recovery.workflows import starting
from recovery.workflows.requests import WorkflowRequest
from tenants import services
from tests.access.html_forms import form_at
from tests.approvals.desk import LARGE, approve, refund, sends, standing
from tests.console.people import console, press
from tests.recovery.desk import CHARGE, Desk
from tests.rollout.commands import run, trail
from tests.support.tools import KEYED, UNVERIFIABLE

WAITS = ("awaiting_approval", "approval_required")
RULE = "This tool needs approval when args.amount > 10000. It takes 1 approver."
BIG = {"charge": "ch_1", "amount": LARGE}


def effects(world, *ops) -> list[int]:
    world.work()
    return [len(world.effects(op)) for op in ops]


def report(tool=KEYED) -> list[str]:
    return [line.strip() for line in run(observe, tool, "--report").splitlines()[1:]]


def test_an_observed_call_is_sent_and_counted_and_after_enforce_the_next_waits(world):
    world.tool()
    run(observe, KEYED)
    large, small = refund(world), refund(world, 5)
    assert effects(world, large, small) == [1, 1]
    assert not Approval.objects.exists()
    assert report() == [
        "Sent while observed: 2. Would have been held: 1.",
        f"1 held for approval. {RULE}",
    ]

    assert RULE in run(enforce, KEYED)
    later = refund(world)
    assert effects(world, later) == [0]
    assert standing(world, later) == WAITS
    assert run(enforce, KEYED) == f"{KEYED}: already enforced\n"
    assert [kind for kind, _ in trail(world, "observing")] == ["observing_began", "observing_ended"]
    assert "would have been held for approval" in str(explain(world.get(large)))
    assert "asked for no approval" not in str(explain(world.get(large)))


def test_each_rule_is_counted_apart_as_the_policy_is_tuned(world):
    world.tool(approval={"tiers": [{"above": 50_000, "approvers": 2, "groups": "finance"}]})
    run(observe, KEYED)
    assert effects(world, refund(world, 60_000), refund(world, 70_000), refund(world)) == [1] * 3
    world.tool(approval={"when": "args.amount > 30000"})
    assert effects(world, refund(world)) == [1]
    assert report() == [
        "Sent while observed: 4. Would have been held: 3.",
        "2 held for approval. The amount is above $500.00. It takes 2 approvers from finance.",
        f"1 held for approval. {RULE}",
    ]


def test_it_ends_by_itself_though_no_sweep_has_run(world):
    world.tool()
    run(observe, KEYED, "--for", "1h")
    world.advance("59m")
    assert refund(world).state == "ready"
    world.advance("1m")
    assert refund(world).state == "awaiting_approval"
    world.work()
    assert trail(world, "observing_ended") == [
        ("observing_ended", {"tool": KEYED, "reason": "time_ran_out"})
    ]


def test_observing_again_moves_the_end_and_after_it_begins_a_new_report(world):
    world.tool()
    run(observe, KEYED, "--for", "1h")
    effects(world, refund(world))
    run(observe, KEYED)
    world.advance("6d")
    effects(world, refund(world))
    assert report()[0] == "Sent while observed: 2. Would have been held: 2."
    world.advance("2d")
    run(observe, KEYED)
    assert (Observation.objects.count(), len(report())) == (2, 1)


def test_calls_that_already_wait_are_not_let_loose(world):
    world.tool()
    set_budget(world.tenant, Wish("hourly", "1h", count="1", then="wait"))
    asked, first, queued = refund(world), refund(world, 1), refund(world, 2)
    assert effects(world, asked, first, queued) == [0, 1, 0]
    assert "already await approval still do: 1" in run(observe, KEYED)
    assert effects(world, asked, queued, refund(world)) == [0, 0, 1]
    world.advance("2h")
    assert effects(world, asked, queued) == [0, 1]
    assert standing(world, asked) == WAITS


@pytest.mark.parametrize("ending", ["enforce", "time"])
def test_a_call_that_is_not_yet_sent_when_it_ends_waits_and_is_not_counted(world, ending):
    world.tool()
    run(observe, KEYED, "--for", "1h")
    pauses.pause("test", world.tenant)
    op = refund(world)
    assert op.state == "ready"
    run(enforce, KEYED) if ending == "enforce" else world.advance("1h")
    pauses.resume("test", world.tenant)
    assert effects(world, op) == [0]
    assert standing(world, op) == WAITS
    assert not Waiver.objects.exists()
    approve(world, world.add_person("ann", "approver"), op)
    assert effects(world, op) == [1]


def test_a_resend_is_counted_once_and_after_the_end_needs_approval(world):
    world.tool()
    run(observe, KEYED)
    world.faults.add("drop_before")
    retried = refund(world)
    world.settle()
    assert (world.get(retried).attempt_count, Waiver.objects.count()) == (2, 1)

    world.faults.add("drop_before")
    doubted = refund(world)
    world.finish(world.claim())
    run(enforce, KEYED)
    world.settle(within="10m")
    assert (standing(world, doubted), world.effects(doubted)) == (WAITS, [])


def test_every_guard_against_a_second_effect_stays(world):
    world.tool(duplicates={"same": ["charge"], "then": "ask"})
    world.tool(name="refusing", duplicates={"same": ["charge"]})
    world.tool(UNVERIFIABLE)
    run(observe, "*")
    first, replay, twin = (world.submit(KEYED, BIG, key=key) for key in "aab")
    assert replay.pk == first.pk
    assert effects(world, first, twin) == [1, 0]
    assert standing(world, twin) == WAITS

    world.submit("refusing", BIG)
    world.work()
    world.faults.add("drop_after")
    doubted = world.submit(UNVERIFIABLE, BIG)
    world.settle()
    assert (world.get(doubted).state, len(sends(world, doubted))) == ("manual_review", 1)
    for tool in ("refusing", UNVERIFIABLE):
        with pytest.raises(Refusal, match="Do not ask again"):
            world.submit(tool, BIG)


@pytest.mark.parametrize(("then", "fate"), [("stop", "stopped"), ("wait", "delayed")])
def test_a_budget_holds_nothing_and_what_is_spent_still_counts(world, then, fate):
    world.tool()
    set_budget(world.tenant, Wish("daily", "24h", amount="1000", then=then))
    run(observe, KEYED)
    assert effects(world, refund(world, 600), refund(world, 600)) == [1, 1]
    assert report()[1:] == [f"1 {fate} by a budget. Budget daily."]
    run(enforce, KEYED)
    op = refund(world, 1)
    assert effects(world, op) == [0]
    assert world.get(op).reason == "over_budget"


def test_an_offset_goes_by_its_own_tool(world):
    desk = Desk(world)
    world.tool(CHARGE, approval={"when": True})
    run(observe, KEYED)
    first, second = desk.done(), desk.done()
    desk.compensate(first)
    run(observe, CHARGE)
    desk.compensate(second)
    world.settle(within="10m")
    assert [len(desk.offsets_in_ledger(op)) for op in (first, second)] == [0, 1]


def test_a_step_that_begins_after_the_end_waits(world):
    world.tool()
    run(observe, KEYED)
    steps = [{"tool": KEYED, "arguments": BIG | {"charge": name}} for name in ("ch_a", "ch_b")]
    workflow, _ = starting.submit(world.agent, "k", WorkflowRequest(steps=steps))
    world.finish(world.claim())
    run(enforce, KEYED)
    world.work()
    states = [step.operation.state for step in workflow.steps.all()]
    assert states == ["succeeded", "awaiting_approval"]


def test_a_glob_covers_the_tenants_tools_of_the_moment(world):
    other = services.add_tenant("other")
    stranger = world.add_agent("stranger", tenant=other)
    world.tool(tenant=other), world.tool(), world.tool(name="mail.send")
    assert run(observe, "payments.*").startswith(f"{KEYED}: observed until")
    world.tool(name="payments.new")
    states = [refund(world, tool=tool).state for tool in (KEYED, "mail.send", "payments.new")]
    assert states == ["ready", "awaiting_approval", "awaiting_approval"]
    assert refund(world, agent=stranger).state == "awaiting_approval"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["payments.refnd"], "did you mean"),
        ([f"{KEYED},mail.*"], "matches `mail"),
        ([KEYED, "--for", "0"], "more than 0"),
        ([KEYED, "--for", "91d"], "at most 90d"),
    ],
)
def test_a_mistake_observes_nothing(world, words, complaint):
    world.tool()
    with pytest.raises(Refusal, match=complaint):
        run(observe, *words)
    assert not Observation.objects.exists()


def test_only_a_call_that_would_be_held_asks_whether_its_tool_is_observed(world, monkeypatch):
    def asks(amount):
        for _ in range(5):
            refund(world, amount)
        monkeypatch.setattr(waivers, "select", reads := Mock(wraps=select))
        assert len(world.claim()) == 5
        return reads.call_count

    world.tool()
    run(observe, KEYED)
    assert [asks(1), asks(LARGE)] == [0, 1]


def test_home_doctor_and_assess_say_so_until_it_ends(world):
    def told():
        symptoms = [symptom.message for _, symptom in diagnosis.of_a_migrated_database()]
        texts = (auditor.get("/admin/").text, " ".join(symptoms), assess(world.tenant).markdown())
        return ["is observed" in text for text in texts]

    world.tool()
    auditor = console(world.add_person("ann", "auditor"))
    assert told() == [False] * 3
    run(observe, KEYED)
    assert told() == [True] * 3
    world.advance("7d")
    assert told() == [False] * 3


def test_the_console_observes_reports_and_enforces(world):
    base = f"/admin/contracts/tool/{world.tenant.tools.get(name=world.tool()).pk}"
    admin, operator = (console(world.add_person(role, role)) for role in ("admin", "operator"))
    page, observing, enforcing = (f"{base}/{name}/" for name in ("change", "observe", "enforce"))
    stale = form_at(admin, page, observing)
    assert "not a duration" in press(admin, observing, length="7")
    assert "Observing" in press(admin, observing, length="2d", **form_at(admin, page, observing))
    observation = Observation.objects.get()
    assert observation.until - observation.since == timedelta(days=2)

    effects(world, op := refund(world), refund(world, 1))
    shown = operator.get(page).text
    assert "1 of the 2 calls" in shown and "args.amount &gt; 10000" in shown and str(op.pk) in shown
    assert observing not in shown
    assert "Enforcing" in press(operator, enforcing)
    assert "no longer observed" in press(operator, enforcing)
    assert "after this page was loaded" in press(admin, observing, length="2d", **stale)
    assert refund(world).state == "awaiting_approval"
    assert "1 of the 2 calls" in operator.get(page).text


def test_an_admin_of_some_tools_cannot_observe(world):
    tool = world.tenant.tools.get(name=world.tool())
    narrow = console(world.add_person("ann", "admin", tools="payments.*"))
    said = press(narrow, f"/admin/contracts/tool/{tool.pk}/observe/", length="1h")
    assert "Only an admin of every tool" in said
    assert not Observation.objects.exists()
