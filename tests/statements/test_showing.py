"""Statements in the console, the metrics, the drill and the review."""

import csv
import io

import pytest

from assurance.drill.results import Check, Verdict
from assurance.telemetry.metrics import scrape
from reconciliation.models import Difference
from tests.assurance.drilling import oncely, run_checks, short_leases  # noqa: F401
from tests.console.people import console, press
from tests.support.tools import KEYED


@pytest.fixture
def books(world, office):
    """The address of a tool's page, with two differences open."""
    world.tool()
    office.double(office.refunds(2)[0])
    office.plant().id = '=HYPERLINK("x")<b>'
    office.differences()
    return f"/admin/statements/{world.tenant.tools.get().pk}/"


def test_an_operator_sees_and_explains_differences(world, books):
    operator, late = (console(world.add_person(name, "operator")) for name in ("ann", "bob"))
    assert "Differs" in operator.get("/admin/statements/").text
    page = operator.get(books).text
    assert "_twin" in page and "&lt;b&gt;" in page and "Not closed yet" not in page
    twin, stranger = Difference.objects.order_by("id").values_list("id", flat=True)

    assert "Tick the differences" in press(operator, books, explanation="Known.")
    assert "1 to 2,000" in press(operator, books, id=stranger, explanation=" ")
    assert press(operator, books, id=stranger, explanation="Known.") == "Explained 1 difference."
    assert "nothing was done" in press(late, books, id=stranger, explanation="Other.")
    assert "1 had been closed" in press(late, books, id=[twin, stranger], explanation="Other.")

    assert Difference.objects.get(pk=stranger).explanation == "Known."
    assert "Known." in operator.get(f"{books}?show=closed").text
    assert "Agrees" in operator.get(books).text
    world.advance("3h")
    assert "Overdue" in operator.get(books).text


def test_the_export_holds_no_formula(world, books):
    auditor = console(world.add_person("ann", "auditor"))
    oncely("reconcile", KEYED, "--explain", '=HYPERLINK("x")<b>', "+1 for this")

    text = b"".join(auditor.get(f"{books}csv/")).decode("utf-8-sig")

    twin, stranger = csv.DictReader(io.StringIO(text))
    assert (twin["kind"], twin["status"], bool(twin["case"])) == ("duplicate", "open", True)
    assert (stranger["object_id"][:2], stranger["explanation"]) == ("'=", "'+1 for this")


def test_metrics_and_the_review_tell_of_open_books(world, books):
    def gauge(name):
        lines = scrape().decode().splitlines()
        return [float(line.split()[-1]) for line in lines if line.startswith(f"oncely_{name}")]

    assert gauge("statement_differences") == [1, 1]
    assert gauge("statement_overdue_seconds") == [0]
    world.advance("3h")
    assert gauge("statement_overdue_seconds") == [pytest.approx(7200, abs=120)]
    assert "Open differences from the provider's statement: 2." in oncely("assess").stdout


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({}, "It was complete"),
        ({"tag": "item.tag"}, "not at item.tag"),
        ({"query": {"charge": "ch_none"}}, "which exists"),
        ({"object_id": "item.created"}, "another id"),
        ({"outcomes": [{"is": "failed"}]}, "lists it as failed"),
    ],
)
def test_a_drill_finds_a_mistaken_statement(world, short_leases, mistake, words):  # noqa: F811
    world.tool(statement={"settle": 0, **mistake})

    result = run_checks(world, KEYED, Check.STATEMENT)[Check.STATEMENT]

    assert result.verdict is (Verdict.FAILED if mistake else Verdict.PASSED)
    assert words in result.detail
