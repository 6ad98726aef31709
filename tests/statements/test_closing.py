"""Books are closed only as far as they were compared, and every difference can be closed."""

from datetime import timedelta

import pytest

from audit.models import Event
from connectors.lookups import statements
from contracts.loading.validation import Invalid, validate
from foundation import exact_json
from operations.models import Effect
from reconciliation.models import Books
from reconciliation.statements import periods
from reconciliation.statements.schedule import Schedule
from sandbox.messages import Reply
from sandbox.provider import Provider
from sandbox.server import Sandbox
from tests.assurance.drilling import oncely
from tests.statements.office import cases, incidents
from tests.statements.test_differences import NO_READS
from tests.statements.test_reading import ONE_PAGE, few, rewrite  # noqa: F401
from tests.statements.test_schedule import run_due, starts
from tests.support.tools import KEYED, sandbox_contract

BY_CHARGE = {"query": {"charge": "{{ args.charge }}"}}


@pytest.mark.parametrize("other", ["destination", "credentials"])
def test_another_accounts_list_closes_no_books(world, office, monkeypatch, other):
    world.tool()
    [op] = office.refunds(1)
    with Sandbox(Provider()) as elsewhere:
        if other == "destination":
            monkeypatch.setenv("PAYMENTS_URL", elsewhere.url)
        else:
            world.tool(http={"headers": {"X-Account-Key": "${OTHER_KEY}"}})
            monkeypatch.setenv("OTHER_KEY", "another-accounts-key")
            monkeypatch.setenv("PAYMENTS_KEY", "another-accounts-key")
            rewrite(world, monkeypatch, lambda *_: {"data": [], "has_more": False})

        assert f"{op.id}, which was sent to another" in office.why_incomplete()
        assert not Books.objects.get().closed_until

        assert office.differences("--trust") == []
    assert Books.objects.get().closed_until and not cases()


def test_a_list_that_shows_none_of_what_exists_is_incomplete(world, office, monkeypatch):
    world.tool()
    office.refunds(2)
    assert office.differences() == []
    rewrite(world, monkeypatch, lambda _, body: body | {"data": []})

    assert "which exists. It lists no effect" in office.why_incomplete()


def burst(world, office, number):
    """Refunds that are all made in one second, on a list of one page with no stated end."""
    world.tool(**NO_READS, statement=ONE_PAGE)
    ops = office.refunds(number)
    second = int(Effect.objects.order_by("seen_at")[number // 2].seen_at.timestamp())
    for op in ops:
        office.entry(op).created = second
    return ops


def test_a_page_that_is_cut_off_just_after_a_burst_is_incomplete(world, office, monkeypatch):
    burst(world, office, 10)
    office.plant()
    rewrite(world, monkeypatch, lambda _, body: {"data": body["data"][:10]})

    assert "It ends after 10 objects" in office.reconcile()["statements"][0]["detail"]


def test_what_is_missing_from_a_burst_on_one_page_is_named(world, office, monkeypatch):
    gone, stranger = office.vanish(burst(world, office, 12)[0]), office.plant()
    rewrite(world, monkeypatch, lambda _, body: {"data": body["data"]})

    assert office.differences() == [("missing", gone.id), ("untagged", stranger.id)]


def test_a_lookup_and_a_statement_that_have_never_worked_prove_nothing(world, office):
    nowhere = {"query": {"charge": "ch_none"}}
    world.tool(confirmed=False, lookup=nowhere, statement=nowhere, status=None)
    office.refunds(2)

    assert "never been seen to list an effect" in office.why_incomplete()


def test_a_later_period_does_not_hide_why_the_books_are_behind(world, office, few):  # noqa: F811
    world.tool()
    for op in office.refunds(3):
        office.vanish(op)
    world.advance("2h")
    run_due(Schedule())

    assert office.differences("--since", "10m") == []
    assert Books.objects.get().incomplete and incidents() == ["statement_doubted"]

    assert office.differences("--since", "10m", "--skip-gap") == []
    assert not Books.objects.get().incomplete and not incidents()


def test_a_short_lived_list_is_read_in_time_and_what_dropped_out_is_a_gap(world, office):
    world.tool(statement={"max_age": "30m"})
    schedule = Schedule()
    for _ in range(2):
        world.advance("15m")
        run_due(schedule)
    assert len(starts(world.provider)) == 2
    assert not Event.objects.filter(kind="statement_skipped")

    world.advance("5h")
    run_due(schedule)

    assert world.now() - Books.objects.get().opened_at < timedelta(minutes=30)
    assert Event.objects.filter(kind="statement_skipped").count() == 1


def test_the_list_of_a_call_with_no_effect_is_read_if_it_exists(world, office, monkeypatch):
    world.tool(statement=BY_CHARGE)
    op, _ = office.refund("rejected"), office.refund("rejected")
    office.settle()
    entry = office.plant(str(op.id), charge="ch_1")
    refusal = Reply.error(500, "server_error", "Oops.")
    rewrite(world, monkeypatch, lambda r, body: body if r.fields["charge"] == "ch_1" else refusal)
    assert not office.reconcile()["complete"]

    refusal = Reply.error(404, "not_found", "No such charge.")
    assert office.differences() == [("late_effect", entry.id)]


def test_pages_that_do_not_move_on_are_not_read_for_ever(world, office, monkeypatch):
    monkeypatch.setattr(statements, "_MOST_IDLE_PAGES", 3, raising=False)
    ignored = {"starting_after": None, "page": "{{ page + 1 }}"}
    world.tool(statement={"query": {"limit": 1}, "next": ignored, "max_pages": 20})
    office.refunds(2)

    assert "nothing new" in office.why_incomplete()
    assert len(starts(world.provider)) == 4


def test_a_later_call_with_no_effect_excuses_no_missing_one(world, office):
    same = {"target": "the shop"}
    world.tool(**same)
    other = world.tool(name="other", **same)
    _, op = office.refunds(2)
    office.refund("rejected", tool=other)
    office.settle()
    entry = office.vanish(op)

    assert office.differences() == [("missing", entry.id)]


def test_all_differences_of_a_kind_are_explained_at_once(world, office):
    world.tool()
    twin = office.double(*office.refunds(1))
    office.plant(), office.plant()
    office.differences()

    result = oncely("reconcile", KEYED, "--explain-all", "untagged", "The shop's own.")

    assert result.stdout == "Explained 2 differences.\n"
    assert office.differences() == [("duplicate", twin.id)]
    assert Event.objects.filter(kind="difference_explained").count() == 2


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"statement": {"max_age": "3s"}}, "longer than `settle`"),
        ({"statement": {"object_id": "item.card"}, "sensitive_result": ["card"]}, "is sensitive"),
    ],
)
def test_a_mistaken_section_is_refused(changes, words):
    with pytest.raises(Invalid, match=words):
        validate(exact_json.loads(sandbox_contract(KEYED, **changes)))


def test_effects_that_share_a_time_are_each_expected_across_batches(world, office, monkeypatch):
    monkeypatch.setattr(periods, "AT_ONCE", 2)
    world.tool()
    _, *ops = office.refunds(5)
    Effect.objects.update(seen_at=world.now() - timedelta(minutes=1))

    gone = [("missing", office.vanish(op).id) for op in ops]

    assert office.differences() == sorted(gone)
