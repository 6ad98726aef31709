"""Findings from what drills saw, and from their absence."""

from collections.abc import Iterator

from assurance.assess.findings.finding import ReviewFinding, Severity, finding
from assurance.assess.markdown import Basis
from assurance.assess.tool_facts import ToolFacts
from assurance.drill.plan import written
from assurance.drill.results import FAULTS, PILLARS, Check, Result, Verdict
from contracts.format import Guarantee
from contracts.format.contract import Claim
from operations.standing import Status


def refuted(tool: ToolFacts) -> Iterator[ReviewFinding]:
    failed = {result.check: result for result in tool.having(Verdict.FAILED)}
    faults = [result for result in failed.values() if result.check in FAULTS]
    # One cause is one finding, however many checks it fails.
    causes = [check for check in PILLARS if check in failed]
    if Check.KEY in failed:
        failed.pop(Check.KEY_RACE, None)
    for check, result in failed.items():
        if check not in FAULTS:
            also = faults if causes[:1] == [check] else []
            yield finding(
                "failed_claim", Severity.BLOCKER, Basis.REFUTED, result=result, faults=also
            )
    if faults and not causes:
        yield finding("failed_faults", Severity.BLOCKER, Basis.REFUTED, faults=faults)


def untested(tool: ToolFacts) -> Iterator[ReviewFinding]:
    if tool.results or not tool.writes or not tool.can_be_drilled:
        return
    relies_on_provider = tool.contract.guarantee is not Guarantee.UNVERIFIABLE
    severity = Severity.RISK if relies_on_provider else Severity.ADVICE
    yield finding("untested", severity, Basis.UNKNOWN, tool=tool)


def beyond_a_drill(tool: ToolFacts) -> Iterator[ReviewFinding]:
    if tool.can_be_drilled or not tool.writes or tool.contract.guarantee is Guarantee.UNVERIFIABLE:
        return
    lookup = tool.standings.get(Claim.LOOKUP)
    is_confirmed = lookup is not None and lookup.status == Status.CONFIRMED
    severity = Severity.ADVICE if is_confirmed else Severity.RISK
    yield finding("beyond_a_drill", severity, Basis.UNKNOWN, tool=tool, lookup=lookup)


def unsteady(tool: ToolFacts) -> Iterator[ReviewFinding]:
    earlier = [
        result.check
        for drill in tool.own_drills[1:]
        for result in map(Result.load, drill.results)
        if result.verdict is Verdict.FAILED and result.check is not Check.CALL
    ]
    if checks := [each for each in dict.fromkeys(earlier) if tool.basis(each) is not Basis.REFUTED]:
        yield finding("unsteady", Severity.RISK, Basis.UNKNOWN, tool=tool, checks=checks)


def gaps(tool: ToolFacts) -> Iterator[ReviewFinding]:
    if tool.basis(Check.CALL) is Basis.REFUTED:
        return
    reasons: dict[tuple[Verdict, str], list[Check]] = {}
    for result in tool.having(Verdict.INCONCLUSIVE, Verdict.NOT_RUN):
        reasons.setdefault((result.verdict, result.detail), []).append(result.check)
    if reasons and not tool.having(Verdict.FAILED):
        severity = Severity.RISK if tool.having(Verdict.INCONCLUSIVE) else Severity.ADVICE
        yield finding("gaps", severity, Basis.UNKNOWN, reasons=reasons)


def sandbox_is_live(tool: ToolFacts) -> Iterator[ReviewFinding]:
    contract = tool.contract
    live = written(contract, contract.transport)
    if (
        tool.writes
        and contract.sandbox
        and live == written(contract, "sandbox", contract.transport)
    ):
        yield finding("sandbox_is_live", Severity.RISK)
