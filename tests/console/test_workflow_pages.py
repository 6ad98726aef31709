"""In a browser: what compensating, and the pages of cases, say and then do."""

import pytest
from playwright.sync_api import expect

from recovery.cases import claims
from recovery.models import Note, Workflow
from recovery.workflows import unwinding
from tests.console.calls import CASES, url
from tests.console.people import signed_in
from tests.console.test_browser import click
from tests.recovery.desk import CHARGE, KEYED, UNVERIFIABLE, Desk
from tests.recovery.test_workflows import ledger, operation, start, step
from tests.support.browser import assert_accessible


@pytest.fixture
def desk(world):
    return Desk(world)


@pytest.fixture
def visit(desk, live_server, new_page):
    """Opens a row's page, or an address, in an operator's own browser."""
    pages = {}

    def opened(row, person=desk.first):
        if person not in pages:
            pages[person] = signed_in(new_page(), live_server.url, person)
        pages[person].goto(live_server.url + (row if isinstance(row, str) else url(row)))
        return pages[person]

    return opened


def shows(page, *texts):
    for text in texts:
        expect(page.locator("body")).to_contain_text(text)


def test_a_person_sees_what_will_be_compensated_and_chooses(desk, world, visit):
    world.faults.add("drop_after", on="z")
    finished = start(world, step("a"), step("b"), step("c"))
    stuck = start(world, step("y"), step("z", UNVERIFIABLE))
    world.settle()
    workflow = Workflow.objects.get(pk=finished["id"])

    other = visit(workflow, desk.second)
    page = visit(operation(world, finished, 2))
    shows(page, "Only this step is compensated")
    page.get_by_label("Nobody has compensated").check()
    click(page, "Compensate only this step")
    shows(visit(workflow), "compensated by itself")
    world.settle()
    assert [entry for entry in ledger(world) if entry[0] == "-"] == ["-c"]

    other.get_by_label("Nobody has compensated").check()
    click(other, "Compensate the workflow")
    shows(other, "`b`, `a` would now be compensated. Nothing was done.")

    unknown = operation(world, stuck, 1)
    shows(visit(desk.case(unknown)), "Its workflow then compensates `y`.")
    desk.remedy(unknown, "abandon")
    page = visit(Workflow.objects.get(pk=stuck["id"]))
    shows(page, "Will be compensated: Refund $9.00 of y", "so it is left alone")
    assert_accessible(page)
    page.get_by_label("Nobody has compensated").check()
    click(page, "Compensate the workflow")
    world.settle()
    assert [entry for entry in ledger(world) if entry[0] == "-"] == ["-c", "-y"]
    expect(page.get_by_role("link", name="Show it")).to_be_visible()


def test_a_result_is_asked_for_or_supplied_later_and_nothing_typed_is_lost(desk, world, visit):
    world.faults.add("drop_after", on="a")
    workflow = start(world, step("a", UNVERIFIABLE), step("b", note={"$from": "a.result.id"}))
    alone = desk.in_review()
    page = visit(desk.case(first := operation(world, workflow, 0)))
    click(page, "Claim this case")
    page.get_by_role("radio", name="Mark succeeded").check()
    shows(page, "Later steps of its workflow use a.result.id")
    page.get_by_label("Evidence", exact=True).fill("Row 7")
    click(page, "Propose")
    shows(page, "Give the provider's object")
    expect(page.get_by_label("Evidence", exact=True)).to_have_value("Row 7")
    claims.take_over(desk.second, desk.case(first).id, "Shift change")
    click(page, "Propose")
    shows(page, "operator-2 holds this case", "Row 7")

    page.get_by_label("Note", exact=True).fill("Rang the bank")
    form = page.get_by_role("button", name="Add note").evaluate(
        "({form}) => [form.action, Object.fromEntries(new FormData(form))]"
    )
    for _ in range(2):
        page.request.post(form[0], form=form[1])
    assert Note.objects.filter(text="Rang the bank").count() == 1

    desk.remedy(alone, "mark_succeeded")
    page = visit(alone)
    page.get_by_role("link", name="Supply the result").click()
    page.get_by_label("The provider's object").fill(f'{{"id": "{world.effects(alone)[0].id}"}}')
    page.get_by_label("Evidence", exact=True).fill("Row 8")
    assert_accessible(page)
    click(page, "Propose the result")
    page = visit(f"{CASES}?show=to_confirm", desk.second)
    page.get_by_role("link", name=alone.summary).click()
    page.get_by_label("I have checked").check()
    click(page, "Confirm the result")
    desk.compensate(alone)
    world.settle()
    assert len(desk.offsets_in_ledger(alone)) == 1


def test_a_case_shows_the_parts_done_and_never_an_empty_form(desk, world, visit):
    partial = world.submit(world.tool("payments.payout"), {"recipients": ["ann", "closed-bo"]})
    world.tool(KEYED, compensation={"deadline": "10m"})
    world.tool(CHARGE, idempotency=None, lookup=None, status=None)
    workflow = start(world, step("a"))
    world.settle()
    world.faults.add("drop_after")
    unwinding.compensate(desk.first, workflow["id"])
    world.settle()

    page = visit(desk.case(partial))
    expect(page.locator("dt:text-is('Done') + dd")).to_contain_text("ann")
    expect(page.locator("dt:text-is('Not done') + dd")).to_contain_text("closed-bo")
    shows(visit(Workflow.objects.get()), "Halted")
    page = visit(f"{CASES}group/?tool={KEYED}&cause=compensation_overdue")
    shows(page, "No remedy is possible yet")
    page = visit(desk.case(op := operation(world, workflow, 0)))
    click(page, "Claim this case")
    expect(page.get_by_role("button", name="Propose")).to_have_count(0)
    page.get_by_role("link", name="Go to its compensation").click()
    shows(page, "Whether attempt 1 took effect.")
    desk.remedy(desk.offset_of(op), "abandon")
    assert "did not succeed" not in visit(desk.case(op)).content()


def test_a_group_keeps_its_ticks_and_declines_in_bulk(desk, world, visit):
    left, *chosen = (desk.in_review() for _ in range(3))
    group = f"{CASES}group/?tool={UNVERIFIABLE}&cause=unverifiable"
    page = visit(group)
    page.get_by_role("checkbox", name=left.summary).uncheck()
    page.get_by_role("radio", name="Mark failed").check()
    page.get_by_label("Evidence", exact=True).fill("Not in the export")
    click(page, "Propose for the selected")
    for _ in range(2):
        expect(page.get_by_role("checkbox", name=left.summary)).not_to_be_checked()
        page.reload()

    page = visit(group, desk.second)
    page.get_by_role("checkbox", name=chosen[0].summary).uncheck()
    click(page, "Decline for the selected")
    shows(page, "`reason` must not be empty")
    expect(page.get_by_role("checkbox", name=chosen[0].summary)).not_to_be_checked()
    page.get_by_label("Why not").fill("That export is a day old")
    assert_accessible(page)
    click(page, "Decline for the selected")
    assert [bool(desk.case(op).proposal) for op in (left, *chosen)] == [False, True, False]
