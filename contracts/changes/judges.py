"""The ways in which a change to one key can weaken a tool."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from contracts import currencies
from contracts.approval_policy import NEED_APPROVAL_BY_DEFAULT, strictest_tier
from contracts.changes import templates
from contracts.format import EffectKind
from contracts.format.approval import Approval, Tier


@dataclass(frozen=True)
class Edit:
    """A key's two values, which differ, and the sections that hold them. None is absent."""

    old: Any
    new: Any
    before: Any
    after: Any


@dataclass(frozen=True)
class Judge:
    """A section's own judge is asked when it comes or goes; otherwise those of its keys are."""

    weakens: Callable[[Edit], bool]
    risk: str


def never(_: Edit) -> bool:
    return False


def always(_: Edit) -> bool:
    return True


def unless_added(edit: Edit) -> bool:
    return edit.old is not None


def unless_removed(edit: Edit) -> bool:
    return edit.new is not None


def if_less(edit: Edit) -> bool:
    return bool(edit.new < edit.old)


def if_more(edit: Edit) -> bool:
    """No value is no limit."""
    return edit.new is None or (edit.old is not None and edit.new > edit.old)


def unless_longer(edit: Edit) -> bool:
    """No value is some other key's, so it cannot be ordered."""
    return edit.old is None or edit.new is None or edit.new < edit.old


def if_any_lost(edit: Edit) -> bool:
    return not set(edit.old) <= set(edit.new)


def if_any_gained(edit: Edit) -> bool:
    return not set(edit.new) <= set(edit.old)


def unless_reordered(edit: Edit) -> bool:
    return set(edit.old) != set(edit.new)


def if_uncovered(edit: Edit) -> bool:
    """`card` covers `card.number`."""
    return not all(any(f"{old}.".startswith(f"{new}.") for new in edit.new) for old in edit.old)


def if_taken_more_lightly(edit: Edit) -> bool:
    is_demoted = edit.old in NEED_APPROVAL_BY_DEFAULT and edit.new not in NEED_APPROVAL_BY_DEFAULT
    return is_demoted or edit.old is EffectKind.FINANCIAL or edit.new is EffectKind.READ


def if_fewer_twins_are_refused(edit: Edit) -> bool:
    """False refuses none, and no rule refuses an identical call while one is in doubt."""
    return edit.old is not False and (not edit.new or edit.new.then == "ask")


def if_twins_must_share_more(edit: Edit) -> bool:
    """What is the same as it stands is the same through any filter."""
    old, new = edit.before, edit.after
    return not set(new.names) <= set(old.names) or any(
        name not in new.filters
        or templates.meaning_of(old.filters[name]) != templates.meaning_of(new.filters[name])
        for name in old.filters.keys() & new.names
    )


def if_amounts_are_read_anew(edit: Edit) -> bool:
    """Naming a currency for the first time changes nothing, unless calls could be in others."""
    return edit.old is not None or currencies.varies(edit.before) > currencies.varies(edit.after)


def if_window_is_used_longer(edit: Edit) -> bool:
    return bool(edit.after.window - edit.new > edit.before.window - edit.old)


def if_asking(edit: Edit) -> bool:
    return bool(edit.new == "ask")


def unless_it_holds_more_often(edit: Edit) -> bool:
    return not templates.covers(edit.new, edit.old)


def unless_it_holds_less_often(edit: Edit) -> bool:
    return edit.old is not None and edit.old.source is not True


def if_others_may_approve(edit: Edit) -> bool:
    return _admits_others(edit.old, edit.new)


def if_any_amount_needs_less(edit: Edit) -> bool:
    """A currency without tiers gets the strictest of all, so its first tier may ask less."""
    old, new = edit.before, edit.after
    floors = (*old.tiers, *new.tiers)
    pairs = [(_tier_above(old, floor), _tier_above(new, floor)) for floor in floors]
    if old.tiers and new.tiers:
        named, names = ({tier.currency for tier in policy.tiers} for policy in (old, new))
        if named != names or (None in named and len(named) > 1):
            return True
        pairs.append((strictest_tier(old), strictest_tier(new)))
    for was, now in pairs:
        if was and not now and new.when.source is not True:
            return True
        (approvers, groups), (new_approvers, new_groups) = old.asks(was), new.asks(now)
        may_have_asked = was or old.when.source is not False
        if may_have_asked and (new_approvers < approvers or _admits_others(groups, new_groups)):
            return True
    return False


def _tier_above(policy: Approval, floor: Tier) -> Tier | None:
    """The one that applies to an amount just above `floor`."""
    own = (tier for tier in reversed(policy.tiers) if tier.currency == floor.currency)
    return next((tier for tier in own if tier.above <= floor.above), None)


def _admits_others(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    """With no groups, anyone may."""
    return bool(old) and not (new and set(new) <= set(old))
