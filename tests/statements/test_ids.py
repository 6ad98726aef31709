"""Which object is whose, where an answer, a lookup and a statement name it differently."""

from dataclasses import replace

import pytest

from reconciliation.models import Difference
from tests.statements.office import cases, incidents, rows_of
from tests.statements.test_differences import NO_READS
from tests.statements.test_reading import rewrite
from tests.support.tools import BY_STATUS, VERIFIED

OWN_IDS = {"object_id": "'line_' ~ item.id"}
NO_ID = {"call": {"object_id": None}, "status": None}


def test_an_id_learned_from_the_statement_makes_no_double_of_the_others(world, office):
    world.tool(statement=OWN_IDS)
    doubled, *others = office.refunds(3)
    twin, before = office.double(doubled), rows_of(others)

    for _ in range(3):
        assert office.differences() == [("duplicate", f"line_{twin.id}")]
    assert rows_of(others) == before


@pytest.mark.parametrize("statement", [OWN_IDS, {"object_id": "item.id"}])
def test_a_lookup_may_have_another_kind_of_id_than_the_answer(world, office, statement):
    world.tool(lookup=OWN_IDS, statement=statement, status=None)
    office.refund("drop_after")
    office.refunds(2)

    assert office.differences() == office.differences() == []
    assert not cases()


def test_the_twin_of_an_effect_with_no_id_is_reported_once_and_withdraws_the_key(world, office):
    world.tool(**BY_STATUS | NO_ID)
    op = office.refund("drop_after")
    office.settle()
    assert (world.get(op).attempt_count, world.get(op).known.live) == (2, [""])
    first, twin = office.entry(op), office.double(op)

    assert office.differences() == office.differences() == [("duplicate", twin.id)]
    assert Difference.objects.count() == 1
    assert world.get(op).known.live == [first.id, twin.id]
    assert incidents() == ["key_withdrawn"]


def test_a_missing_effect_with_no_id_is_named_by_its_result(world, office):
    world.tool(**NO_READS | NO_ID)
    gone = office.vanish(office.refunds(2)[0])

    assert office.differences() == office.differences() == [("missing", gone.id)]
    assert Difference.objects.count() == 1


@pytest.mark.parametrize("older", ["pending", "failed", "untagged"])
def test_an_objects_older_line_may_come_last(world, office, monkeypatch, older):
    world.tool(**NO_READS, statement={"order": "item.sequence" if older == "failed" else None})
    op = office.refund("drop_after")
    office.settle()
    change = {"tag": ""} if older == "untagged" else {"status": older}
    line = replace(office.entry(op), sequence=0, **change).document()
    rewrite(world, monkeypatch, lambda _, body: body | {"data": [*body["data"], line]})

    assert office.differences() == []
    assert world.get(op).state == "succeeded"


def test_a_tag_may_follow_any_text(world, office):
    world.tool(**NO_READS, statement={"tag": "'ref' ~ item.metadata.operation"})
    twin = office.double(*office.refunds(1))

    assert office.differences() == [("duplicate", twin.id)]


def test_an_operation_that_is_only_mentioned_does_not_put_the_tag_in_doubt(world, office):
    world.tool()
    world.tool(VERIFIED)
    [theirs] = office.refunds(1, tool=VERIFIED)
    one = office.plant(note=f"Asked for after {theirs.id}")
    assert office.differences() == [("untagged", one.id)]

    [own] = office.refunds(1)
    office.differences()
    world.advance("2h")
    another = office.plant(note=f"Asked for after {own.id}")
    assert office.differences("--since", "1h") == [("untagged", another.id)]


@pytest.mark.parametrize(("status", "state"), [("pending", "manual_review"), ("succeeded",) * 2])
def test_with_no_rules_it_settles_only_what_the_call_would_call_done(world, office, status, state):
    world.tool(**NO_READS, statement={"outcomes": None})
    op = office.refund("drop_after")
    office.settle()
    office.entry(op).status = status

    assert office.differences() == []
    assert world.get(op).state == state
