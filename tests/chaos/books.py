"""At the end of a run: what `oncely reconcile` reports, against the provider's ledger."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass, field

TOOLS = ("keyed", "key_only", "verified", "payments.charge")
# The `settle` of the sandbox's statements.
SETTLE = 3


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


def close_books(stack, provider) -> Books:
    provider.faults.clear()
    time.sleep(SETTLE)
    reports = [stack.cli("reconcile", tool, "--json", check=False).stdout for tool in TOOLS]
    return judge(map(json.loads, reports), provider.ledger, stack.cli("lost").stdout)


def judge(reports, ledger, lost="") -> Books:
    """The only true differences are second effects, and calls that a failover lost for good."""
    books, named = Books(), defaultdict(set)
    for report in reports:
        [statement] = report["statements"]
        books.operations += statement["operations"]
        books.faults += [statement["detail"]] if not report["complete"] else []
        for each in report["differences"]:
            named[each["kind"]].add(each["object_id"])
    orphans = {entry.id for entry in ledger.entries() if entry.tag in lost}
    by_tag = defaultdict(set)
    for entry in ledger.effects():
        if entry.id not in orphans:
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
