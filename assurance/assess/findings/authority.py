"""Findings about what an agent can do unchecked, and who is there when a person is needed."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from assurance.assess.findings.finding import ReviewFinding, Severity, finding
from assurance.assess.markdown import Basis
from assurance.assess.tool_facts import ToolFacts
from assurance.explain.record import when
from contracts.approval_policy import NEED_APPROVAL_BY_DEFAULT
from contracts.format.contract import EffectKind
from tenants.roles import Action

_LOOKS_SENSITIVE = re.compile(
    r"passw|secret|api_?key|private_?key|(access|auth|refresh)_?token|card_?number|"
    r"account_?number|(^|_)(cvc|cvv|iban|ssn|pin)$",
    re.IGNORECASE,
)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def only_observed(tool: ToolFacts) -> Iterator[ReviewFinding]:
    if tool.observation:
        yield finding("only_observed", Severity.RISK, until=when(tool.observation.until))


def nobody_to_approve(tool: ToolFacts) -> Iterator[ReviewFinding]:
    for needed, groups in tool.quorums:
        if len(tool.approvers_among(groups)) < needed:
            yield finding(
                "nobody_to_approve", Severity.RISK, tool=tool, needed=needed, groups=groups
            )
            return


def nobody_to_recover(tool: ToolFacts) -> Iterator[ReviewFinding]:
    if tool.writes and (have := len(tool.holders[Action.OPERATE])) < 2:
        yield finding("nobody_to_recover", Severity.RISK, operators=have)


def new_key_new_effect(tool: ToolFacts) -> Iterator[ReviewFinding]:
    # An approver who sees every call stands between an agent and a second effect.
    is_guarded = tool.contract.duplicates or tool.asks_always
    if tool.is_consequential and not is_guarded:
        yield finding("new_key_new_effect", Severity.RISK, Basis.ASSUMED)


def unchecked_by_people(tool: ToolFacts) -> Iterator[ReviewFinding]:
    contract = tool.contract
    if contract.effect not in NEED_APPROVAL_BY_DEFAULT or tool.asks_always or tool.budgets:
        return
    if not tool.quorums:
        yield finding("unlimited", Severity.RISK, tool=tool)
    elif contract.effect is EffectKind.FINANCIAL:
        yield finding("many_small_calls", Severity.RISK)


def exposed(tool: ToolFacts) -> Iterator[ReviewFinding]:
    contract = tool.contract
    names = contract.arguments.get("properties", {})
    if bare := [n for n in names if _LOOKS_SENSITIVE.search(n) and n not in contract.sensitive]:
        yield finding("looks_sensitive", Severity.RISK, Basis.ASSUMED, bare=bare)
    url = urlsplit(tool.destination or "")
    if url.scheme == "http" and url.hostname not in _LOOPBACK:
        yield finding("no_tls", Severity.RISK, host=url.hostname)
