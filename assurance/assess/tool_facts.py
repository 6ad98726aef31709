"""What the review knows of one tool."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from approvals.models import Budget, Observation
from assurance.assess.markdown import NOT_PROVIDED, Basis, code, text
from assurance.drill.plan import reads_the_tag
from assurance.drill.results import FAULTS, PILLARS, Check, Result, Verdict, checks_for
from assurance.models import Drill
from connectors import calls, runner
from contracts.answers import Outcome
from contracts.approval_policy import NEED_APPROVAL_BY_DEFAULT, policy_of
from contracts.format import Contract, Guarantee
from contracts.format.approval import Approval
from contracts.format.contract import Claim, EffectKind
from contracts.format.environment import NotConfigured
from contracts.format.rules import AnswerRule
from contracts.models import ContractVersion
from contracts.versions import contract_of
from notifications.models import Channel
from operations import standing
from operations.models import Incident, Operation, Standing
from operations.standing import Status
from recovery.cases.urgency import priority_of, target_of
from tenants.models import Principal
from tenants.roles import Action

_TESTED_BY = {Claim.LOOKUP: Check.LOOKUP, Claim.KEY: Check.KEY}
_CRASHES = (Check.CRASH_BEFORE, Check.CRASH_AFTER)


@dataclass(frozen=True, eq=False)
class ToolFacts:
    version: ContractVersion
    offset_version: ContractVersion | None
    # Of all its versions, the newest first.
    drills: list[Drill]
    holders: dict[Action, list[Principal]]
    budgets: list[Budget]
    channels: list[Channel]
    incidents: list[Incident]
    observation: Observation | None
    is_paused: bool

    @property
    def contract(self) -> Contract:
        return contract_of(self.version.pk)

    @property
    def offset(self) -> Contract | None:
        return contract_of(self.offset_version.pk) if self.offset_version else None

    @property
    def name(self) -> str:
        return code(self.contract.name)

    @property
    def owner(self) -> str:
        return text(self.contract.owner) or NOT_PROVIDED

    @property
    def writes(self) -> bool:
        return self.contract.effect is not EffectKind.READ

    @property
    def can_be_drilled(self) -> bool:
        return self.contract.transport != runner.NAME

    @property
    def is_consequential(self) -> bool:
        return self.contract.effect not in (EffectKind.READ, EffectKind.WRITE)

    @property
    def horizon(self) -> timedelta:
        """How long after the first attempt Oncely may still be retrying or finding out."""
        return self.contract.retry.deadline + self.contract.reconcile.deadline

    @property
    def key_life(self) -> timedelta:
        """How long after the first attempt the provider's key still makes a resend safe."""
        key = self.contract.idempotency
        usable = key.window - max(key.margin, self.contract.timeout) if key else timedelta()
        return max(usable, timedelta())

    @property
    def sends_its_id(self) -> bool:
        return reads_the_tag(self.contract.call)

    @property
    def hears_of_reversals(self) -> bool:
        return bool(self.contract.webhook or self.contract.recheck)

    @property
    def stakes(self) -> tuple[bool, ...]:
        """Lowest where a wrong claim does most harm: `verified` has no second defence."""
        tier = self.contract.guarantee
        return (
            tier is Guarantee.UNVERIFIABLE,
            not self.is_consequential,
            tier is not Guarantee.VERIFIED,
            self.asks_always,
        )

    @property
    def case_target(self) -> timedelta:
        """For an ordinary case: no large amount, and no harm known."""
        priority = priority_of(Operation(version_id=self.version.pk), cause="")
        return target_of(self.contract, priority)

    @property
    def rules_of_no_effect(self) -> list[AnswerRule]:
        rules = self.contract.call.outcomes if self.writes else ()
        return [rule for rule in rules if rule.outcome in (Outcome.FAILED, Outcome.RETRY)]

    @property
    def policy(self) -> Approval:
        return policy_of(self.contract)

    @property
    def asks(self) -> str:
        if self.asks_always:
            return "always"
        policy, twins = self.policy, self.contract.duplicates
        when = [f"when {code(policy.when)}"] if isinstance(policy.when.source, str) else []
        lowest = {tier.currency or "": tier.above for tier in reversed(policy.tiers)}
        when += [f"above {above:f} {currency}".strip() for currency, above in lowest.items()]
        when += ["for a repeat"] if twins and twins.then == "ask" else []
        return ", or ".join(when) or "never"

    @property
    def asks_always(self) -> bool:
        policy = self.contract.approval
        if policy is None:
            return self.contract.effect in NEED_APPROVAL_BY_DEFAULT
        return policy.when.source is True

    @property
    def quorums(self) -> list[tuple[int, tuple[str, ...]]]:
        """Each number of approvers, with their groups, that some call can need."""
        policy, twins = self.policy, self.contract.duplicates
        asks_sometimes = self.contract.approval and policy.when.source is not False
        asks = self.asks_always or asks_sometimes or (twins and twins.then == "ask")
        return [(policy.approvers, policy.groups)] * bool(asks) + [
            (
                tier.approvers or policy.approvers,
                policy.groups if tier.groups is None else tier.groups,
            )
            for tier in policy.tiers
        ]

    @cached_property
    def destination(self) -> str | None:
        try:
            return calls.destination(self.contract)
        except NotConfigured:
            return None

    @cached_property
    def standings(self) -> dict[Claim, Standing]:
        rows = {
            claim: standing.read(self.version.tool_id, self.version.pk, claim) for claim in Claim
        }
        return {claim: row for claim, row in rows.items() if row}

    @property
    def withdrawn(self) -> list[Claim]:
        return [claim for claim, row in self.standings.items() if row.status == Status.WITHDRAWN]

    @property
    def tier(self) -> str:
        """With the standing of what it rests on, as in "verified, lookup confirmed"."""
        shown = [
            f"{claim} {row.status}"
            for claim, row in self.standings.items()
            if claim is Claim.LOOKUP or claim in self.withdrawn
        ]
        return ", ".join([self.contract.guarantee, *shown])

    @property
    def own_drills(self) -> list[Drill]:
        return [drill for drill in self.drills if drill.version_id == self.version.pk]

    @cached_property
    def results(self) -> dict[Check, Result]:
        """Of the latest drill of this very version. Empty if there is none."""
        if not self.own_drills:
            return {}
        drill = self.own_drills[0]
        unrun = "It was not part of the drill."
        found = {
            check: Result(check, Verdict.NOT_RUN, unrun) for check in checks_for(self.contract)
        }
        found |= {result.check: result for result in map(Result.load, drill.results)}
        offset_changed = drill.offset_version_id != (self.offset_version and self.offset_version.pk)
        if drill.offset_version_id and offset_changed:
            detail = "The compensating tool's contract has changed since the drill."
            found[Check.COMPENSATION] = Result(Check.COMPENSATION, Verdict.NOT_RUN, detail)
        return found

    def having(self, *verdicts: Verdict) -> list[Result]:
        return [result for result in self.results.values() if result.verdict in verdicts]

    def basis(self, *checks: Check) -> Basis:
        """Of a claim in the contract that these checks test."""
        verdicts = {
            self.results[check].verdict if check in self.results else None for check in checks
        }
        if Verdict.FAILED in verdicts or any(
            _TESTED_BY[claim] in checks for claim in self.withdrawn
        ):
            return Basis.REFUTED
        return Basis.CONFIRMED if verdicts == {Verdict.PASSED} else Basis.DECLARED

    @property
    def guarantee_basis(self) -> Basis:
        faults = [
            r.check
            for r in self.results.values()
            if r.check in FAULTS and r.verdict is not Verdict.NOT_RUN
        ]
        pillars = [check for check in checks_for(self.contract) if check in PILLARS]
        return self.basis(*pillars, *_CRASHES, *faults)

    def approvers_among(self, groups: tuple[str, ...]) -> list[Principal]:
        return [
            person
            for person in self.holders[Action.APPROVE]
            if not groups or any(each.group.name in groups for each in person.memberships.all())
        ]

    def is_announced(self, topic: str) -> bool:
        return any(channel.wants(topic, self.contract.name) for channel in self.channels)
