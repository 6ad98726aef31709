"""Findings about how a contract prevents a duplicate, learns an outcome and offsets an effect."""

from collections.abc import Iterator

from assurance.assess.findings.finding import ReviewFinding, Severity, finding
from assurance.assess.markdown import Basis
from assurance.assess.tool_facts import ToolFacts
from assurance.drill.plan import reads_the_tag
from contracts.answers import Outcome
from contracts.format import Guarantee
from operations import standing
from operations.models import Incident
from reconciliation.statements import progress

# A gateway gives these when it has passed the request on and heard nothing back.
_GATEWAY_STATUSES = frozenset({502, 504})
# `open_books` tells of these.
_OF_A_STATEMENT = (Incident.Kind.UNKNOWN_TAG, Incident.Kind.STATEMENT_DOUBTED)


def no_way_to_know(tool: ToolFacts) -> Iterator[ReviewFinding]:
    contract = tool.contract
    if contract.guarantee is not Guarantee.UNVERIFIABLE:
        return
    if contract.lookup or contract.webhook:
        yield finding("no_proof_of_absence", Severity.RISK)
    else:
        severity = Severity.BLOCKER if tool.is_consequential else Severity.RISK
        yield finding("no_way_to_know", severity, tool=tool)


def short_key_window(tool: ToolFacts) -> Iterator[ReviewFinding]:
    contract = tool.contract
    has_only_a_key = tool.writes and contract.idempotency and not contract.lookup
    if has_only_a_key and tool.key_life < tool.horizon:
        yield finding("short_key_window", Severity.BLOCKER, tool=tool)


def trusts_a_gateway(tool: ToolFacts) -> Iterator[ReviewFinding]:
    bare = {status for rule in tool.rules_of_no_effect if not rule.when for status in rule.status}
    if not (statuses := bare & _GATEWAY_STATUSES):
        return
    is_keyed = tool.contract.guarantee is Guarantee.KEYED
    severity = Severity.RISK if is_keyed else Severity.BLOCKER
    yield finding("trusts_a_gateway", severity, statuses=statuses, is_keyed=is_keyed)


def withdrawn_claims(tool: ToolFacts) -> Iterator[ReviewFinding]:
    # The latest drill's own findings say more.
    told = {result.refutes for result in tool.results.values()}
    for claim in (claim for claim in tool.withdrawn if claim not in told):
        row = tool.standings[claim]
        yield finding(
            "withdrawn", Severity.BLOCKER, Basis.REFUTED, tool=tool, claim=claim, standing=row
        )


def incidents(tool: ToolFacts) -> Iterator[ReviewFinding]:
    for incident in tool.incidents:
        if incident.kind not in (*standing.INCIDENTS.values(), *_OF_A_STATEMENT):
            yield finding("incident", Severity.RISK, incident=incident)


def weak_lookup(tool: ToolFacts) -> Iterator[ReviewFinding]:
    contract, lookup = tool.contract, tool.contract.lookup
    if not (lookup and tool.writes):
        return
    if not reads_the_tag(lookup):
        yield finding("lookup_without_tag", Severity.RISK)
    if lookup.proves_absence and not lookup.settle:
        yield finding("no_lag_allowed", Severity.RISK)
    if lookup.max_age and lookup.max_age < tool.horizon:
        yield finding("provider_forgets", Severity.RISK, tool=tool)
    if not contract.call.object_id:
        yield finding("no_object_id", Severity.ADVICE)


def open_books(tool: ToolFacts) -> Iterator[ReviewFinding]:
    if tool.writes and tool.contract.lookup and not tool.contract.statement:
        yield finding("no_statement", Severity.ADVICE)
    for books in progress.of_tools([tool.version.tool]):
        if books.differences or books.incomplete:
            yield finding("open_books", Severity.RISK, Basis.CONFIRMED, books=books)


def pending_for_ever(tool: ToolFacts) -> Iterator[ReviewFinding]:
    contract = tool.contract
    may_be_pending = any(rule.outcome is Outcome.ACCEPTED for rule in contract.call.outcomes)
    if may_be_pending and not (contract.lookup or contract.status or contract.webhook):
        yield finding("pending_for_ever", Severity.RISK, tool=tool)


def broken_compensation(tool: ToolFacts) -> Iterator[ReviewFinding]:
    compensation, offset = tool.contract.compensation, tool.offset
    if compensation is None:
        return
    given = compensation.arguments.source
    schema = offset.arguments if offset and isinstance(given, dict) else {}
    missing = [
        key
        for key in schema.get("required", ())
        if key not in given and "default" not in schema.get("properties", {}).get(key, {})
    ]
    if offset is None or missing or offset.guarantee is Guarantee.UNVERIFIABLE:
        yield finding("broken_compensation", Severity.RISK, tool=tool, missing=missing)
