"""What is wrong or missing, the worst first. One fault in several tools is one finding."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from assurance.assess.facts import Facts
from assurance.assess.findings import authority, deployment, drills, outcomes
from assurance.assess.findings.finding import ASSESS, DRILL, ReviewFinding, Severity
from assurance.assess.markdown import NOT_PROVIDED
from assurance.assess.tool_facts import ToolFacts

# Within a severity, this is the order in which to act.
_RULES: tuple[Callable[[ToolFacts], Iterator[ReviewFinding]], ...] = (
    drills.refuted,
    outcomes.withdrawn_claims,
    outcomes.no_way_to_know,
    outcomes.short_key_window,
    outcomes.trusts_a_gateway,
    authority.only_observed,
    authority.nobody_to_approve,
    drills.untested,
    drills.beyond_a_drill,
    drills.unsteady,
    authority.new_key_new_effect,
    authority.unchecked_by_people,
    outcomes.weak_lookup,
    outcomes.open_books,
    outcomes.pending_for_ever,
    outcomes.broken_compensation,
    authority.nobody_to_recover,
    authority.exposed,
    outcomes.incidents,
    drills.gaps,
    drills.sandbox_is_live,
)


@dataclass(frozen=True)
class Item:
    """A finding in its place in one review."""

    facts: Facts
    label: str
    finding: ReviewFinding
    tools: list[ToolFacts]

    @property
    def is_blocker(self) -> bool:
        return self.finding.severity is Severity.BLOCKER

    @property
    def subject(self) -> str:
        return self.facts.names(self.tools) or "the deployment"

    @property
    def owner(self) -> str:
        owners = dict.fromkeys(tool.owner for tool in self.tools) or [self.facts.administrators]
        return "; ".join(sorted(owners, key=lambda owner: owner == NOT_PROVIDED))

    @property
    def verify(self) -> str:
        only = self.tools[0].contract.name if len(self.tools) == 1 else "TOOL"
        commands = {DRILL: f"drill {only}", ASSESS: "assess"}
        how = self.finding.verify
        if how == DRILL and not any(tool.can_be_drilled for tool in self.tools):
            return "By hand, since a drill cannot call a runner's function."
        return self.facts.command(commands[how]) if how in commands else how


def review(facts: Facts) -> list[Item]:
    found: dict[ReviewFinding, list[ToolFacts]] = {}
    for rule in _RULES:
        for tool in facts.tools:
            for finding in rule(tool):
                found.setdefault(finding, []).append(tool)
    found |= {finding: [] for finding in deployment.findings(facts)}

    items, numbers = [], Counter[Severity]()
    for finding in sorted(found, key=lambda each: list(Severity).index(each.severity)):
        numbers[finding.severity] += 1
        label = f"{finding.severity[0].upper()}{numbers[finding.severity]}"
        items.append(Item(facts, label, finding, found[finding]))
    return items
