"""At the end of a run: what `oncely reconcile` reports, against the provider's ledger."""

import json
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tests.chaos.plan import MISTAKES

TOOLS = {"keyed", "key_only", "verified", "payments.charge", *MISTAKES}
TOOLS |= {"shop.keyed", "shop.verified", "shop.charge"}
# The `settle` of the sandbox's statements.
SETTLE = 3
_USED = "SELECT name FROM contracts_tool WHERE id IN (SELECT tool_id FROM operations_operation)"


@dataclass
class Books:
    operations: int = 0
    duplicates: int = 0
    lost_commits: int = 0
    faults: list[str] = field(default_factory=list)

    @property
    def figures(self) -> dict[str, int]:
        return {
            "operations matched in statements": self.operations,
            "  second effects that they named": self.duplicates,
            "  lost commits that they named": self.lost_commits,
            "  false or missed differences": len(self.faults),
        }


def read_statements(stack, database, provider) -> list[dict]:
    def read(tool):
        run = stack.cli("reconcile", tool, "--json", check=False)
        assert run.stdout, f"{tool}: {run.stderr}"
        return json.loads(run.stdout)

    provider.faults.clear()
    time.sleep(SETTLE)
    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(read, sorted(TOOLS & {name for (name,) in database.ask(_USED)})))


def named_as_extra(reports) -> set[str]:
    """The objects that a statement calls a second effect, or nobody's."""
    return {
        each["object_id"]
        for report in reports
        for each in report["differences"]
        if each["kind"] in ("duplicate", "unknown_tag")
    }


def judge(reports, ledgers, tools_by_tag, lost="") -> Books:
    """The only true differences are second effects, and calls that a failover lost for good.

    `ledgers` are by account. The differences of mistaken contracts are left to the verdict.
    """
    books, named, lists = Books(), defaultdict(set), set()
    for report in reports:
        kind = "charge" if report["tool"].endswith("charge") else "refund"
        for statement in report["statements"]:
            books.operations += statement["operations"]
            books.faults += [] if statement["complete"] else [statement["detail"]]
            lists.add((statement["account"] or "", kind))
        for each in () if report["tool"] in MISTAKES else report["differences"]:
            named[each["kind"]].add(each["object_id"])

    lost_tags, judged = set(lost.split()), {report["tool"] for report in reports} - set(MISTAKES)
    orphans, by_tag = set(), defaultdict(set)
    for account, kind in lists:
        for entry in ledgers[account].entries(kind=kind):
            if entry.tag in lost_tags:
                orphans.add(entry.id)
            elif entry.status != "failed" and tools_by_tag.get(entry.tag) in judged:
                by_tag[entry.tag].add(entry.id)

    duplicates, unknown = named.pop("duplicate", set()), named.pop("unknown_tag", set())
    books.duplicates, books.lost_commits = len(duplicates), len(unknown)
    books.faults += [
        f"{sorted(ids)} are one call's, and {len(ids & duplicates)} are named as duplicates"
        for ids in by_tag.values()
        if len(ids & duplicates) != len(ids) - 1
    ]
    books.faults += [f"lost, or named as lost, but not both: {each}" for each in unknown ^ orphans]
    books.faults += [f"{kind}: {sorted(ids)}" for kind, ids in named.items()]
    return books
