import pytest

from sandbox.ledger import Entry, Ledger
from tests.chaos import books
from tests.chaos.plan import FUNCTION, NEEDS_APPROVAL, SMALL, Intent
from tests.chaos.run import run
from tests.chaos.verdict import Record, Verdict
from tests.support.servers import POSTGRES_BIN, REDIS_SERVER


@pytest.mark.skipif(not (POSTGRES_BIN and REDIS_SERVER), reason="PostgreSQL or Redis is missing")
@pytest.mark.timeout(400)
def test_a_short_run_is_safe(tmp_path):
    result = run(tmp_path, count=300, seed=1, pause=0.1)
    verdict = Verdict(result.record)
    assert not result.errors
    assert verdict.safe, verdict.faults
    assert result.audit_intact
    assert result.books.operations > 100 and not result.books.faults, result.books
    assert result.losses_noticed and result.record.lost_keys
    assert verdict.doubtful > 10 and verdict.mistaken["operations"] > 5
    functions = [each.charge for each in result.record.intents if each.tool == FUNCTION]
    assert sum(bool(result.record.ledger.effects(each, kind="refund")) for each in functions) > 20
    assert verdict.self_settled > verdict.doubtful * 0.9


@pytest.mark.parametrize(
    ("history", "refunds", "offsets", "amount", "found"),
    [
        ("succeeded", 1, 0, SMALL, None),
        ("succeeded compensated", 1, 1, SMALL, None),
        ("succeeded", 2, 0, SMALL, "duplicate effects"),
        ("succeeded compensated", 1, 2, SMALL, "duplicate effects"),
        ("outcome_unknown", 1, 0, SMALL, "lost operations"),
        ("", 0, 0, SMALL, "lost operations"),
        ("succeeded", 0, 0, SMALL, "wrong verdicts"),
        ("failed_without_effect manual_review succeeded", 1, 0, SMALL, "wrong verdicts"),
        ("succeeded compensated", 1, 0, SMALL, "wrong verdicts"),
        ("succeeded", 1, 1, SMALL, "wrong verdicts"),
        ("succeeded", 1, 0, NEEDS_APPROVAL, "effects without approval"),
    ],
)
def test_the_verdict_finds_each_kind_of_fault(history, refunds, offsets, amount, found):
    ledger = Ledger()
    for number in range(refunds):
        ledger.record(Entry(f"re_{number}", "refund", "op", {"charge": "c"}, "succeeded", 0))
    for number in range(offsets):
        ledger.record(Entry(f"ch_{number}", "charge", "undo", {"reverses": "re_0"}, "succeeded", 0))
    histories = {"op": history.split()} if history else {}
    record = Record([Intent("c", "keyed", amount)], {"c": {"op"}}, histories, set(), ledger)
    faults = Verdict(record).faults
    assert [name for name, stories in faults.items() if stories] == ([found] if found else [])


@pytest.mark.parametrize(("reported", "is_a_fault"), [("tag-1", False), ("", True)])
def test_an_effect_that_a_failover_lost_must_be_reported(reported, is_a_fault):
    ledger = Ledger()
    ledger.record(Entry("re_1", "refund", "tag-1", {"charge": "c"}, "succeeded", 0))
    intents = [Intent("c", "keyed", forgotten=True)]
    record = Record(intents, {"c": {"op"}}, {}, set(), ledger, {"c"}, reported)
    assert Verdict(record).safe != is_a_fault


def refunded(times) -> Ledger:
    ledger = Ledger()
    for n in range(times):
        ledger.record(Entry(f"re_{n}", "refund", "tag", {"charge": "c"}, "succeeded", 100 + n))
    return ledger


SILENT = "unreported duplicates of mistaken contracts"


@pytest.mark.parametrize(
    ("tool", "refunds", "told_at", "named", "found"),
    [
        ("filtered", 1, {}, set(), None),
        ("filtered", 2, {}, set(), SILENT),
        ("filtered", 2, {"op": 102}, set(), None),
        ("filtered", 2, {"op": 100.5}, set(), SILENT),
        ("filtered", 2, {"another": 102}, {"re_9"}, SILENT),
        ("filtered", 2, {}, {"re_1"}, None),
        ("filtered", 3, {}, {"re_1"}, SILENT),
        ("keyed", 2, {"op": 102}, {"re_1"}, "duplicate effects"),
    ],
)
def test_only_a_report_excuses_a_duplicate_and_only_a_mistaken_contracts(
    tool, refunds, told_at, named, found
):
    record = Record(
        [Intent("c", tool)], {"c": {"op"}}, {"op": ["succeeded"]}, set(), refunded(refunds)
    )
    record.told_at, record.named_in_statements = told_at, named
    verdict = Verdict(record)
    assert [name for name, stories in verdict.faults.items() if stories] == [found] * bool(found)
    assert verdict.passed == (not found)


@pytest.mark.parametrize(
    ("refunds", "kinds", "lost", "is_a_fault"),
    [
        (1, [], "", False),
        (2, ["duplicate"], "", False),
        (1, ["unknown_tag"], "tag", False),
        (2, [], "", True),
        (1, ["duplicate"], "", True),
        (1, ["missing"], "", True),
        (1, ["unknown_tag"], "", True),
        (1, [], "tag", True),
    ],
)
def test_a_statement_must_name_each_true_difference_and_no_other(refunds, kinds, lost, is_a_fault):
    report = {
        "tool": "keyed",
        "statements": [{"account": None, "complete": True, "operations": 1}],
        "differences": [{"kind": kind, "object_id": "re_0"} for kind in kinds],
    }
    judged = books.judge([report], {"": refunded(refunds)}, {"tag": "keyed"}, lost)
    assert bool(judged.faults) == is_a_fault
