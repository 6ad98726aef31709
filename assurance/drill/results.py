"""The checks that a drill can make, and what came of them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, Self

from assurance.drill.plan import state_asked_for
from contracts.format import Contract, Guarantee
from contracts.format.contract import Claim


class Check(StrEnum):
    CALL = auto()
    KEY = auto()
    KEY_RACE = auto()
    LOOKUP = auto()
    SETTLE = auto()
    ABSENCE = auto()
    VARIANTS = auto()
    PAGING = auto()
    CHANGED = auto()
    STATUS = auto()
    STATEMENT = auto()
    COMPENSATION = auto()
    LOST_REQUEST = auto()
    LOST_ANSWER = auto()
    LATE_REQUEST = auto()
    ERROR_BEFORE = auto()
    ERROR_AFTER = auto()
    RATE_LIMITED = auto()
    LOOKUP_OUTAGE = auto()
    CRASH_BEFORE = auto()
    CRASH_AFTER = auto()


CLAIMS = {
    Check.CALL: "A plain call succeeds, and asking again sends nothing",
    Check.KEY: "The provider honours its idempotency key",
    Check.KEY_RACE: "The key holds when two requests arrive together",
    Check.LOOKUP: "The lookup finds the effect",
    Check.SETTLE: "The effect shows within `settle`",
    Check.ABSENCE: "The lookup finds nothing for a call that was never sent",
    Check.VARIANTS: "The lookup finds the effect, whatever the arguments",
    Check.PAGING: "The lookup finds an effect beyond the first page",
    Check.CHANGED: "The lookup finds an object that has since changed",
    Check.STATUS: "The status read shows the effect",
    Check.STATEMENT: "The statement lists the effect, with its tag and its id",
    Check.COMPENSATION: "The compensation goes through",
}
FAULTS = {
    Check.LOST_REQUEST: "The request is lost",
    Check.LOST_ANSWER: "The provider acts, and its answer is lost",
    Check.LATE_REQUEST: "The request arrives after the timeout",
    Check.ERROR_BEFORE: "A gateway answers 503 without forwarding",
    Check.ERROR_AFTER: "The provider acts, and a gateway answers 502",
    Check.RATE_LIMITED: "The first attempt gets a 429",
    Check.LOOKUP_OUTAGE: "The answer is lost while the lookup is down",
    Check.CRASH_BEFORE: "The worker dies before it sends",
    Check.CRASH_AFTER: "The worker dies before it records the answer",
}
TITLES = CLAIMS | FAULTS
# The claims on whose word Oncely sends a call again.
OF_THE_KEY = (Check.KEY, Check.KEY_RACE)
OF_THE_LOOKUP = (
    Check.LOOKUP,
    Check.SETTLE,
    Check.ABSENCE,
    Check.VARIANTS,
    Check.PAGING,
    Check.CHANGED,
)
PILLARS = OF_THE_KEY + OF_THE_LOOKUP


def checks_for(contract: Contract) -> list[Check]:
    """The checks that bear on a contract. A claim that it does not make is not among them."""
    writes = contract.guarantee is not Guarantee.READ
    lookup = contract.lookup if writes else None
    proves_absence = lookup and lookup.proves_absence
    bears = {
        Check.KEY: writes and contract.idempotency,
        Check.KEY_RACE: writes and contract.idempotency,
        Check.LOOKUP: lookup,
        Check.SETTLE: proves_absence,
        Check.VARIANTS: proves_absence,
        Check.PAGING: proves_absence,
        Check.CHANGED: proves_absence and (contract.compensation or state_asked_for(contract)),
        Check.ABSENCE: lookup,
        Check.STATUS: writes and contract.status,
        Check.STATEMENT: writes and contract.statement,
        Check.COMPENSATION: writes and contract.compensation,
        Check.LOOKUP_OUTAGE: lookup,
    }
    return [check for check in Check if bears.get(check, True)]


class Verdict(StrEnum):
    """From the worst to the best."""

    FAILED = auto()
    # It ran, and what it saw establishes neither.
    INCONCLUSIVE = auto()
    NOT_RUN = auto()
    PASSED = auto()

    @property
    def words(self) -> str:
        return self.replace("_", " ")


@dataclass(frozen=True)
class Result:
    check: Check
    verdict: Verdict
    detail: str
    seconds: float = 0
    # Set where a failure shows that a resend on this claim's word can repeat an effect.
    refutes: Claim | None = None

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        check, verdict = Check(stored["check"]), Verdict(stored["verdict"])
        refutes = Claim(stored["refutes"]) if stored.get("refutes") else None
        return cls(check, verdict, stored["detail"], stored["seconds"], refutes)


def summary(results: Collection[Result]) -> str:
    """Like "1 failed, 15 passed"."""
    counts = Counter(result.verdict for result in results)
    return ", ".join(f"{counts[verdict]} {verdict.words}" for verdict in Verdict if counts[verdict])
