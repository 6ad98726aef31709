"""Each way in which a provider's list and Oncely's records can differ."""

from datetime import timedelta
from uuid import uuid4

import pytest

from assurance.retention.purging import purge
from audit.models import Event
from notifications import channels
from notifications.models import Notification
from operations.models import Operation
from reconciliation.models import Difference
from tests.assurance.drilling import oncely
from tests.recovery.desk import Desk
from tests.statements.office import cases, incidents, rows_of
from tests.support.tools import BY_STATUS, KEYED, VERIFIED, sandbox_contract

NO_READS = {"lookup": None, "status": None, "webhook": None, "idempotency": None}


@pytest.mark.parametrize("marked_by", ["tag", "id"])
def test_a_double_a_stranger_and_a_vanished_effect_are_named(world, office, marked_by):
    world.tool(marked_by=marked_by, statement={"query": {"limit": 3}})
    doubled, vanished, *others = ops = office.refunds(8)
    before = rows_of(ops)
    assert oncely("reconcile", KEYED).exit_code == 0
    assert rows_of(ops) == before

    before = rows_of(others)
    planted = office.double(doubled), office.vanish(vanished), office.plant()
    result = oncely("reconcile", KEYED)

    assert result.exit_code == 1
    named = [line.split()[:2] for line in result.stdout.splitlines()[:3]]
    kinds = ("duplicate", "missing", "untagged")
    assert named == [[kind, entry.id] for kind, entry in zip(kinds, planted, strict=True)]
    assert cases() == {doubled.id: "duplicate_effect", vanished.id: "effect_missing"}
    assert rows_of(others) == before
    assert not incidents()


def test_a_difference_is_reported_once_and_explained_on_the_record(world, office):
    world.tool()
    channels.add_channel(world.tenant, "finance", "json://127.0.0.1:9", actor="test")
    doubled, vanished, _ = ops = office.refunds(3)
    office.double(doubled), office.vanish(vanished)
    stranger = office.plant()
    first = office.differences()
    told, before = Notification.objects.count(), rows_of(ops)
    assert Notification.objects.filter(title__startswith="3 new differences").count() == 1

    again = office.reconcile()["differences"]
    assert [each["new"] for each in again] == [False] * 3
    assert (Difference.objects.count(), Notification.objects.count()) == (3, told)
    assert rows_of(ops) == before

    assert oncely("reconcile", KEYED, "--explain", stranger.id, " ").exit_code == 1
    assert oncely("reconcile", KEYED, "--explain", stranger.id, "Made by Ann.").exit_code == 0
    assert oncely("reconcile", KEYED, "--explain", stranger.id, "Or by Bob.").exit_code == 1
    assert office.differences() == first[:2]
    [event] = Event.objects.filter(kind="difference_explained")
    assert (event.data["object"], event.data["why"]) == (stranger.id, "Made by Ann.")


@pytest.mark.parametrize(
    ("tool", "changes", "fault", "incident"),
    [
        (KEYED, BY_STATUS, "drop_after", "key_withdrawn"),
        (VERIFIED, {}, "drop_before", "lookup_distrusted"),
    ],
)
def test_a_second_effect_withdraws_what_allowed_the_resend(
    world, office, tool, changes, fault, incident
):
    world.tool(tool, **changes)
    op = office.refund(fault, tool=tool)
    office.settle()
    assert (world.get(op).state, world.get(op).attempt_count) == ("succeeded", 2)

    twin = office.double(op)

    assert office.differences(tool=tool) == [("duplicate", twin.id)]
    assert cases() == {op.id: "duplicate_effect"}
    assert incidents() == [incident]


def test_a_second_effect_is_found_when_the_first_is_before_the_period(world, office):
    world.tool()
    [op] = office.refunds(1)
    world.advance("3d")
    twin = office.plant(str(op.id), charge=op.arguments["charge"])

    assert office.differences() == [("duplicate", twin.id)]

    twin.status = "failed"
    assert office.differences() == []


def test_a_success_that_the_provider_shows_on_asking_is_no_difference(world, office):
    world.tool()
    ops = office.refunds(3)
    office.entry(ops[0]).created -= 3 * 86400
    before = rows_of(ops)

    report = office.reconcile()

    assert report["complete"] and not report["differences"]
    assert report["statements"][0]["left_out"] == 1
    assert rows_of(ops) == before


@pytest.mark.parametrize("reads", [BY_STATUS, NO_READS, {"status": None}])
def test_a_vanished_effect_opens_a_case_however_it_can_be_asked_for(world, office, reads):
    world.tool(**reads)
    op, _ = office.refunds(2)
    entry = office.vanish(op)

    assert office.differences() == [("missing", entry.id)]
    assert cases() == {op.id: "effect_missing"}
    assert world.get(op).effect == "unknown"


@pytest.mark.parametrize("fault", ["rejected", "cancelled"])
def test_an_effect_of_a_call_that_had_none_opens_a_case(world, office, fault):
    world.tool()
    op = office.refund(*[fault][: fault == "rejected"])
    if fault == "cancelled":
        world.api().post(f"/api/v1/operations/{op.id}/cancel")
    office.settle()
    assert world.get(op).effect == "none"
    office.plant(str(op.id), status="failed")
    assert office.differences() == []

    entry = office.plant(str(op.id))

    assert office.differences() == [("late_effect", entry.id)]
    assert cases() == {op.id: "late_effect" if fault == "rejected" else "unexpected_object"}


@pytest.mark.parametrize(
    ("faults", "status"), [((), "failed"), ((), "pending"), (("declined",), "succeeded")]
)
def test_a_state_that_contradicts_ours_opens_a_case(world, office, faults, status):
    world.tool()
    op = office.refund(*faults)
    office.settle()
    [entry] = office.ledger.entries(str(op.id))
    entry.status = status

    assert office.differences() == office.differences() == [("contradiction", entry.id)]
    assert list(cases()) == [op.id]


def test_a_state_that_no_rule_reads_is_reported_and_changes_nothing(world, office):
    world.tool()
    ops = office.refunds(1)
    (entry := office.entry(ops[0])).status, before = "disputed", rows_of(ops)

    assert office.differences() == [("unreadable", entry.id)]
    assert rows_of(ops) == before


def test_an_effect_of_a_call_in_doubt_settles_it(world, office):
    world.tool(**NO_READS)
    done, never_sent = office.refund("drop_after"), office.refund("drop_before")
    office.settle()
    assert len(cases()) == 2

    report = office.reconcile()

    assert not report["differences"] and report["statements"][0]["settled"] == 1
    assert world.get(done).state == "succeeded"
    assert world.get(done).result["id"] == office.entry(done).id
    assert list(cases()) == [never_sent.id]
    assert "statement" in oncely("explain", str(done.id)).stdout


def test_a_tag_of_our_kind_raises_an_incident_until_it_is_explained(world, office):
    world.tool()
    office.refunds(1)
    theirs = office.plant("order-17")
    assert office.differences() == [("untagged", theirs.id)]
    assert not incidents()

    lost = office.plant(uuid4().hex.upper())
    assert ("unknown_tag", lost.id) in office.differences()
    assert (incidents(), cases()) == (["unknown_tag"], {})

    oncely("reconcile", KEYED, "--explain", lost.id, "Staging made it.")
    assert not incidents()


def test_what_people_decided_in_its_case_is_not_put_to_them_again(world, office):
    desk = Desk(world)
    op, _ = office.refunds(2)
    office.vanish(op)
    assert office.differences()

    desk.remedy(op, "mark_succeeded")
    world.advance("1m")

    assert office.differences() == []
    assert world.get(op).state == "succeeded"
    assert Difference.objects.get().status == "resolved"


def test_tools_tenants_and_environments_may_share_one_list(world, office):
    world.tool()
    world.tool(VERIFIED)
    oncely("tenant", "add", "other")
    other = type(world.tenant).objects.get(name="other")
    world.apply(sandbox_contract(KEYED), tenant=other)
    own, staged = office.refunds(2)
    others = [
        *office.refunds(1, tool=VERIFIED),
        *office.refunds(1, agent=world.add_agent("theirs", tenant=other)),
        staged,
    ]
    Operation.objects.filter(pk=staged.pk).update(environment="staging")
    twins = [office.double(op) for op in others]

    report = office.reconcile()

    assert not report["differences"] and report["statements"][0]["operations"] == 1
    assert (cases(), incidents()) == ({}, [])
    assert office.differences("--tenant", "other") == [("duplicate", twins[1].id)]
    assert world.get(own).state == "succeeded"


def test_an_offset_may_remove_or_change_its_object(world, office):
    desk = Desk(world)
    removed, changed, doubled = ops = office.refunds(3)
    for op in ops:
        desk.compensate(op)
    office.settle()
    assert {world.get(op).state for op in ops} == {"compensated"}
    office.vanish(removed)
    twin = office.double(doubled)
    office.entry(changed).status = "failed"

    assert office.differences() == [("duplicate", twin.id)]
    assert office.differences(tool="payments.charge") == []


def test_a_purged_operation_is_still_matched(world, office):
    world.tool()
    doubled, vanished, _ = office.refunds(3)
    assert purge(timedelta(seconds=1)) == 3
    assert office.differences() == []

    twin, gone = office.double(doubled), office.vanish(vanished)

    assert office.differences() == [("duplicate", twin.id), ("missing", gone.id)]


def test_a_sensitive_value_is_not_stored_by_a_statement(world, office):
    world.tool(
        **NO_READS,
        sensitive=["note"],
        compensation=None,
        call={"form": {"memo": "{{ args.note }}"}},
    )
    world.faults.add("drop_after")
    op = world.submit(KEYED, {"charge": "ch_1", "amount": 5, "note": "4242424242424242"})
    office.settle()

    assert office.differences() == []

    op = world.get(op)
    assert op.state == "succeeded" and op.result["memo"]
    assert "42424242" not in str([op.result, *op.evidence.values()])
