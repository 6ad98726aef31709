"""Who must agree before a call is sent."""

from datetime import timedelta
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, Field

from contracts.format.base import AnyCase, Count, Expression, OneOrMany, PositiveDuration, Section
from contracts.format.currency import Code

Groups = Annotated[tuple[Annotated[str, Field(min_length=1), AnyCase], ...], OneOrMany]


class Tier(Section):
    """What a larger amount needs, whatever `when` says. Unset keys are the section's."""

    above: Annotated[Decimal, Field(ge=0)]
    currency: Code | None = None
    """Of `above`. Needed where the contract's calls may be in different currencies."""
    approvers: Count | None = None
    groups: Groups | None = None


def _ascending(tiers: tuple[Tier, ...]) -> tuple[Tier, ...]:
    if len({(tier.above, tier.currency) for tier in tiers}) < len(tiers):
        raise ValueError("two tiers have the same `above`")
    return tuple(sorted(tiers, key=lambda tier: tier.above))


class Approval(Section):
    when: Expression = Expression(True)
    """A condition that cannot be evaluated requires approval."""
    approvers: Count = 1
    """How many different people must approve."""
    groups: Groups = ()
    """Each approver must be in one of these."""
    tiers: Annotated[tuple[Tier, ...], OneOrMany, AfterValidator(_ascending)] = ()
    """The highest one that the contract's `amount` is above, in its currency, applies."""
    editable: Annotated[tuple[str, ...], OneOrMany] = ()
    """Arguments that an approver may change. Someone else must then approve."""
    require_on_behalf_of: bool = False
    """Refuse a call that does not say for whom it is made."""
    decide_within: PositiveDuration = timedelta(hours=24)
    valid_for: PositiveDuration = timedelta(hours=1)

    def asks(self, tier: Tier | None) -> tuple[int, tuple[str, ...]]:
        """How many approvers, and of which groups."""
        groups = self.groups if tier is None or tier.groups is None else tier.groups
        return (tier and tier.approvers) or self.approvers, groups
