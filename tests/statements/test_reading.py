"""A statement that fails, is cut short, is mistaken, or is read while calls go on."""

import time
from dataclasses import replace

import pytest
from django.db import connection

from reconciliation.statements import judging
from sandbox.messages import Reply
from tests.assurance.drilling import oncely
from tests.statements.office import cases, found, incidents, rows_of
from tests.statements.test_differences import NO_READS
from tests.support.tools import KEYED

ONE_PAGE = {"more": False, "next": None}


@pytest.fixture
def few(monkeypatch):
    monkeypatch.setattr(judging, "FEW", 2)


def rewrite(world, monkeypatch, change):
    """`change` is given each request for a statement's page and its body, and returns a body."""
    handle = world.provider.handle

    def handler(request):
        reply = handle(request)
        if "from" not in request.fields:
            return reply
        body = change(request, reply.json())
        return body if isinstance(body, Reply) else Reply.of(body)

    monkeypatch.setattr(world.provider, "handle", handler)


def test_one_that_is_not_read_to_its_end_reports_nothing_as_missing(world, office, monkeypatch):
    world.tool(statement={"query": {"limit": 2}})
    office.vanish(office.refunds(5)[-1])
    second_pages = [
        (Reply.error(500, "server_error", "Oops."), "500"),
        (Reply(200, b"<h1>Back soon</h1>", {"Content-Type": "text/html"}), "cannot read"),
        ({"data": [], "has_more": False, "error": "Timed out."}, "reports a failure"),
        ({"data": [], "has_more": None}, "neither true nor false"),
        ({"data": [], "has_more": False, "total": 40}, "`total` says that it goes on"),
        ({"data": [{"status": "succeeded"}], "has_more": False}, "has no id"),
        (Reply.of({"data": [], "has_more": False}, headers={"Age": "60"}), "cache"),
        (Reply.error(429, "slow", "Slow down.", {"Retry-After": "3000"}), "429"),
    ]
    rewrite(world, monkeypatch, lambda r, body: page if "starting_after" in r.fields else body)
    for page, words in second_pages:  # noqa: B007
        assert words in office.why_incomplete()
    assert "incomplete" in oncely("reconcile", KEYED).stdout


def test_what_an_incomplete_statement_does_show_is_reported(world, office, monkeypatch):
    world.tool()
    doubled, vanished = office.refunds(2)
    twin, _ = office.double(doubled), office.vanish(vanished)
    rewrite(world, monkeypatch, lambda _, body: body | {"incomplete_results": True})

    report = office.reconcile()

    assert not report["complete"]
    assert found(report) == [("duplicate", twin.id)]


def test_an_object_on_two_pages_is_one_object(world, office, monkeypatch):
    world.tool(statement={"query": {"limit": 2}})
    ops = office.refunds(5)
    first = office.entry(ops[0]).document()
    rewrite(world, monkeypatch, lambda _, body: body | {"data": [first, *body["data"]]})

    report = office.reconcile()

    assert not report["differences"] and report["statements"][0]["objects"] == 5


def test_one_page_with_no_stated_end_is_tested_in_halves(world, office, monkeypatch):
    world.tool(statement=ONE_PAGE)
    ops = office.refunds(5)
    ops += office.refunds(7)
    cap = 100
    rewrite(world, monkeypatch, lambda _, body: {"data": body["data"][:cap]})
    assert office.differences() == []

    cap = 10
    world.tool(statement=ONE_PAGE | {"padding": "6m"})
    stranger = office.plant()
    report = office.reconcile()

    assert found(report) == [("untagged", stranger.id)]
    assert report["statements"][0]["objects"] == 13
    assert not cases()


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"tag": "item.metadata.tag"}, "has an operation's tag, but not at item.metadata.tag"),
        ({"query": {"charge": "ch_none"}}, "4 operations succeeded, and are not in it"),
        ({"query": {"from": "{{ period.start * 1000 }}"}}, "are not in it"),
        ({"path": "/v1/charges"}, "are not in it"),
        ({"outcomes": [{"is": "failed"}]}, "state it gives otherwise"),
    ],
)
def test_a_mistaken_statement_opens_no_case(world, office, few, mistake, words):
    world.tool(**NO_READS, statement=mistake)
    ops = office.refunds(4)
    before = rows_of(ops)

    assert words in office.why_incomplete()
    assert rows_of(ops) == before
    assert incidents() == ["statement_doubted"]

    world.tool(**NO_READS)
    assert office.differences() == incidents() == []


def test_a_filter_that_hides_a_part_is_found_out_by_asking(world, office, few):
    world.tool(statement={"when": "item.charge > 'ch_3'"})
    office.refunds(8)

    assert "leaves out effects that exist" in office.why_incomplete()


def test_a_statement_that_has_never_listed_an_effect_proves_no_absence(world, office):
    world.tool(**NO_READS, statement={"query": {"charge": "ch_none"}})
    office.refunds(1)

    assert "never been seen to list an effect" in office.why_incomplete()


def test_a_person_can_say_that_the_statement_is_right(world, office, few):
    world.tool()
    for op in office.refunds(3):
        office.vanish(op)
    assert "--trust" in office.why_incomplete()

    assert len(office.differences("--trust")) == len(cases()) == 3
    assert len(office.differences()) == 3


def test_another_kind_of_id_makes_no_double(world, office):
    world.tool(statement={"object_id": "'line_' ~ item.id"})
    ops = office.refunds(3)
    before = rows_of(ops)
    assert office.differences() == []
    assert rows_of(ops) == before

    twin = office.double(ops[0])
    assert office.differences() == [("duplicate", f"line_{twin.id}")]


def test_several_lines_of_one_effect_are_one_object(world, office, few):
    world.tool()
    for op in office.refunds(3):
        office.double(op)
    assert "several objects" in office.why_incomplete()

    world.tool(statement={"object_id": "item.id | replace('_twin', '')"})
    assert office.differences() == []


@pytest.mark.parametrize("seconds", [-240, 240])
def test_the_providers_clock_may_be_off(world, office, seconds):
    world.tool(**NO_READS)
    for op in office.refunds(2):
        office.entry(op).created += seconds
    world.provider.payments.lag = -300

    report = office.reconcile("--since", "20s")

    assert report["complete"] and not report["differences"]
    assert report["statements"][0]["operations"] == 2


def test_a_call_that_began_before_the_period_and_ended_in_it_is_listed(world, office):
    world.tool(reconcile={"max_delay": "20m"})
    world.faults.add("pending", seconds=3600)
    office.refunds(1)

    report = office.reconcile("--since", "1m")

    assert report["statements"][0]["operations"] == 1 and not report["differences"]


def test_calls_in_flight_or_not_yet_listed_make_no_difference(world, office):
    world.tool(**NO_READS)
    office.refunds(1)
    flying = office.refund()
    [job] = world.claim()
    job.run()
    before = rows_of([flying])
    assert office.differences() == []
    assert rows_of([flying]) == before

    world.worker.record([job])
    world.provider.payments.lag = 2
    assert world.get(flying).state == "succeeded"
    assert office.differences() == []


def test_a_list_that_lags_behind_an_answer_contradicts_nothing(world, office, monkeypatch):
    world.tool(**NO_READS)
    op = office.refund()
    world.work()
    stale = replace(office.entry(op), status="pending").document()
    rewrite(world, monkeypatch, lambda _, body: body | {"data": [stale]})

    assert office.differences() == []


def test_its_reads_keep_to_the_rate_and_wait_out_a_429(world, office, monkeypatch):
    world.tool()
    office.refunds(4)
    world.tool(statement={"query": {"limit": 1}}, limits={"rate": {"count": 1, "per": "100ms"}})
    times = []

    def throttle(_, body):
        times.append(time.monotonic())
        return (
            Reply.error(429, "slow", "Slow.", {"Retry-After": "0.3"}) if len(times) == 2 else body
        )

    rewrite(world, monkeypatch, throttle)

    assert office.differences() == []
    assert len(times) == 5
    assert times[2] - times[1] >= 0.3
    assert times[-1] - times[0] >= 0.5


def test_its_read_counts_among_the_calls_in_flight(world, office, monkeypatch):
    world.tool(limits={"concurrency": 1})
    office.refunds(1)
    op, claimed = office.refund(), []

    def claim_meanwhile(_, body):
        claimed.extend(world.claim())
        connection.close()
        return body

    rewrite(world, monkeypatch, claim_meanwhile)

    assert office.differences() == claimed == []
    world.settle()
    assert world.get(op).state == "succeeded"


def test_a_statement_that_reads_arguments_has_a_list_for_each_value(world, office):
    by_charge = {"query": {"charge": "{{ args.charge }}"}, "covers": "args.charge != 'ch_3'"}
    world.tool(**NO_READS, statement=by_charge)
    first, _, uncovered = office.refunds(3)
    office.vanish(uncovered), office.plant(charge="ch_elsewhere")
    stranger = office.plant(charge=first.arguments["charge"])

    [difference] = office.reconcile()["differences"]

    assert (difference["object_id"], difference["list"]) == (stranger.id, '{"charge":"ch_1"}')


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["payments.refnd"], "payments.refund"),
        (["payments.payout"], "no `statement`"),
        ([KEYED, "--since", "1s"], "further than 3s"),
        ([KEYED, "--since", "soon"], "--since"),
        ([KEYED, "--account", "acme"], "no `account`"),
    ],
)
def test_bad_input_is_named(world, arguments, words):
    world.tool()
    world.tool("payments.payout")

    result = oncely("reconcile", *arguments)

    assert result.exit_code and words in result.stderr
