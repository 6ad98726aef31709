"""The benchmark's judges: the provider's ledger, the fault counts and the targets."""

import pytest
import urllib3

from benchmarks import tables
from benchmarks.provider import running_provider
from benchmarks.report import markdown
from benchmarks.results import Results
from benchmarks.scenarios.faults import judge
from benchmarks.targets import judge_targets
from benchmarks.work import Verdict


@pytest.fixture
def results(tmp_path):
    return Results(tmp_path / "results.json")


def fill(results, table, row, figures):
    for column, value in figures.items():
        results.add(table, row, column, value)


def measured(results):
    return [(each.value, each.status) for each in judge_targets(results) if each.value is not None]


@pytest.mark.parametrize(("headers", "effects"), [({"Idempotency-Key": "k"}, 1), ({}, 2)])
def test_a_resend_after_a_lost_answer_doubles_the_effect_only_without_a_key(headers, effects):
    call = {"json": {"reference": "r", "tag": "t"}, "headers": headers, "retries": False}
    with running_provider() as provider:
        url = f"{provider.url}/lost"
        with pytest.raises(urllib3.exceptions.ProtocolError):
            urllib3.request("POST", url, **call)
        assert urllib3.request("POST", url, **call).status == 200
        assert provider.ledger.effects == {"r": effects}
        assert len(urllib3.request("GET", f"{url}?tag=t").json()["data"]) == effects


def test_a_verdict_is_wrong_when_the_ledger_contradicts_it():
    right = [(1, Verdict.SUCCEEDED), (0, Verdict.FAILED), (2, Verdict.SUCCEEDED)]
    wrong = [(1, Verdict.FAILED), (0, Verdict.SUCCEEDED)]
    assert judge([*right, *wrong, (1, Verdict.UNKNOWN), (1, None)]) == {
        "operations": 7,
        "duplicates": 1,
        "wrong verdicts": 2,
        "left to a person": 1,
        "no verdict": 1,
    }


def test_oncely_is_held_against_the_faster_rival(results):
    rates = {tables.BARE: 300, "DBOS": 200, "Temporal": 50, "Celery": 900}
    for manner in (tables.SUBMIT, tables.DRAIN):
        fill(results, tables.THROUGHPUT, f"{manner}, instant provider", rates)
    fill(results, tables.LATENCY, tables.MEDIAN, {tables.BARE: 25, "DBOS": 30, "Temporal": 20})
    assert measured(results) == [(1.5, "met"), (1.5, "missed"), (1.25, "missed")]


def test_no_target_is_judged_while_a_rival_is_missing(results):
    fill(results, tables.LATENCY, tables.MEDIAN, {tables.BARE: 5, "Temporal": 20})
    assert {target.status for target in judge_targets(results)} == {"not measured"}


def test_history_is_judged_by_its_worst_row(results):
    fill(results, tables.HISTORY_RATE, tables.SUBMIT, {"0": 110, "10": 105, "100": 100})
    fill(results, tables.HISTORY_PAGES, "flat", {"0": 10, "10": 10, "100": 10})
    fill(results, tables.HISTORY_PAGES, "growing", {"0": 10, "10": 19, "100": 20})
    assert measured(results) == [(1.1, "met"), (2, "missed")]


def test_a_later_run_replaces_only_what_it_measures(results, tmp_path):
    fill(results, tables.LATENCY, tables.MEDIAN, {tables.BARE: 99, "DBOS": 30})
    fill(results, tables.WAITERS, tables.MEDIAN, {"0": 4, "500": 5})
    results.save()
    later = Results(tmp_path / "results.json")
    for value in (12, 10, 17):
        later.add(tables.LATENCY, tables.MEDIAN, tables.BARE, value)
    fill(later, tables.WAITERS, tables.MEDIAN, {"0": 8, "20": 9})
    assert "| median | 12 (10 to 17) | 30 |" in markdown(later)
    assert later.medians(tables.WAITERS, tables.MEDIAN) == {"0": 8, "20": 9}
