"""`oncely drill`, judged by its exit status, what it stores and the provider's ledger."""

from collections import Counter
from xml.etree import ElementTree

import pytest

from assurance.drill import throwaway
from assurance.drill.junit import junit
from assurance.drill.plan import Plan
from assurance.drill.results import Check, Result, Verdict
from assurance.models import Drill
from contracts.loading import parse
from foundation.errors import Refusal
from operations.models import Operation
from tests.assurance.drilling import BRIEF, oncely, subject
from tests.providers.calls import shipped_text


def verdicts():
    return {result["check"]: result["verdict"] for result in Drill.objects.get().results}


def repeated(world):
    counts = Counter(entry.tag for entry in world.provider.ledger.effects())
    return sum(count > 1 for count in counts.values())


def test_the_honest_contract_passes_in_a_database_of_its_own(world, tmp_path, monkeypatch):
    world.tool("payments.charge")
    name = world.tool("payments.refund", confirmed=False, **BRIEF)
    monkeypatch.setenv("PAYMENTS_KEY", "the-live-key")

    run = oncely("drill", name, "--strict", "--junit", str(tmp_path / "drill.xml"))

    assert run.exit_code == 0, run.output
    assert verdicts() == dict.fromkeys(Check, "passed")
    assert "The lookup is confirmed." in run.output
    assert "21/21" in run.output
    assert not Operation.objects.exists()
    assert len(world.provider.ledger.effects(kind="charge")) == 2
    assert repeated(world) == 0
    assert not any("the-live-key" in str(call.request.headers) for call in world.provider.calls)
    suite = ElementTree.parse(tmp_path / "drill.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite)) == ("21", "0", 21)
    assert "| At most one effect *[confirmed]* |" in oncely("assess", "--strict").output


def test_a_key_that_the_provider_ignores_fails(world, in_this_database):
    world.provider.ignore_keys = True
    name = world.tool(**BRIEF, lookup=None, status=None, webhook=None)

    run = oncely("drill", name)

    assert run.exit_code == 1
    assert "under the same key, sent twice, made 2 effects" in run.output
    found = verdicts()
    assert found["key"] == found["lost_answer"] == found["crash_after"] == "failed"
    assert found["call"] == found["lost_request"] == "passed"
    assert repeated(world) >= 3
    review = oncely("assess", "--strict")
    assert review.exit_code == 1
    assert "B1. The provider does not honour the key" in review.output
    assert "The key is withdrawn" in run.output
    world.faults.add("drop_after")
    op = world.submit(name, {"charge": "ch_1", "amount": 900})
    world.settle()
    assert (world.get(op).state, len(world.effects(op))) == ("manual_review", 1)


def test_a_lookup_that_matches_nothing_fails(world, in_this_database, impatient):
    lookup = {"match": "item.metadata.order == operation.id", "settle": "300ms"}
    name = world.tool("payments.refund_verified", **BRIEF, lookup=lookup)

    run = oncely("drill", name)

    assert run.exit_code == 1
    assert "`match` is false for the very object" in run.output
    found = verdicts()
    assert (found["lookup"], found["lost_answer"]) == ("failed", "inconclusive")
    assert "The lookup is withdrawn" in run.output
    assert repeated(world) == 0
    assert found["settle"] == found["absence"] == "inconclusive"


def test_a_settle_shorter_than_the_lag_fails(world, in_this_database):
    world.provider.payments.lag = 4
    name = world.tool(
        "payments.refund_verified", **BRIEF, lookup={"settle": "300ms"}, sandbox={"fill": 1}
    )

    run = oncely("drill", name)

    assert run.exit_code == 1
    assert "`settle` is 300ms, but the effect was still missing" in run.output
    assert (verdicts()["lookup"], verdicts()["settle"]) == ("passed", "failed")


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"sandbox": None}, "has no `sandbox` section"),
        ({"sandbox": {"arguments": {"amount": 0}}}, "`sandbox.arguments` of payments.refund"),
        ({"sandbox": {"arguments": {"amount": "{{ 1 / 0 }}"}}}, "`sandbox.arguments` of"),
        ({"sandbox": {"http": {"base_url": "${NO_SUCH_URL}"}}}, "NO_SUCH_URL is not set"),
        ({"name": "payments.refunds"}, "did you mean"),
    ],
)
def test_what_is_not_a_usable_sandbox_is_refused(world, changes, complaint):
    world.tool(**changes)

    run = oncely("drill", "payments.refund")

    assert run.exit_code == 1
    assert complaint.lower() in run.output.lower()
    assert not world.provider.calls
    assert not Drill.objects.exists()


def test_a_sandbox_that_would_borrow_the_hosts_aws_account_is_refused(world):
    def destination(**named):
        arguments = {"queue_url": "http://127.0.0.1:1/q.fifo", "group_id": "g", "body": "b"}
        sandbox = {
            "aws": {"service": "sqs", "region": "eu-west-1", **named},
            "arguments": arguments,
        }
        return Plan(
            parse(shipped_text("aws.sqs_send_fifo", sandbox=sandbox)), None, 1
        ).destination()

    for named in ({}, {"endpoint_url": "${NO_SUCH_URL:-}"}):
        with pytest.raises(Refusal, match="this host's own account"):
            destination(**named)
    assert destination(endpoint_url="http://127.0.0.1:1").endswith("at http://127.0.0.1:1")


def test_the_drills_process_gets_no_live_setting_or_credential(world, monkeypatch):
    monkeypatch.setenv("ONCELY_REDIS_URL", "redis://live")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector")

    passed_on = throwaway.environment(subject(world, world.tool()).plan, "/somewhere")

    assert {"PAYMENTS_SANDBOX_URL", "PAYMENTS_SANDBOX_KEY"} <= passed_on.keys()
    assert not passed_on.keys() & {
        "PAYMENTS_URL",
        "PAYMENTS_KEY",
        "ONCELY_DATABASE_URL",
        "ONCELY_SECRET_KEY",
        "ONCELY_REDIS_URL",
        "OTEL_EXPORTER_OTLP_ENDPOINT",
    }


def test_a_drill_whose_process_dies_passes_nothing(world, monkeypatch):
    monkeypatch.setattr("sys.executable", "false")

    assert oncely("drill", world.tool()).exit_code == 1
    assert set(verdicts().values()) == {"inconclusive"}


@pytest.mark.parametrize(("flags", "status"), [((), 0), (("--strict",), 1)])
def test_a_check_that_was_not_run_fails_only_a_strict_drill(world, monkeypatch, flags, status):
    results = [Result(Check.CALL, Verdict.PASSED, ""), Result(Check.KEY, Verdict.NOT_RUN, "")]
    monkeypatch.setattr(throwaway, "run", lambda plan: results)

    run = oncely("drill", world.tool(), *flags)

    assert run.exit_code == status
    assert "1 not run, 1 passed" in run.output


def test_junit_tells_the_verdicts_apart_and_holds_any_text():
    results = [Result(Check.CALL, verdict, "<b> \x00 \x1b & é") for verdict in Verdict]

    suite = ElementTree.fromstring(junit("notes.add", results)).find("testsuite")

    assert [case[0].tag for case in suite] == ["failure", "error", "skipped", "system-out"]
    assert suite[0][0].get("message") == "<b> [U+0000] [U+001B] & é"
    assert [suite.get(name) for name in ("failures", "errors", "skipped")] == ["1", "1", "1"]
