"""What one person needs to know to decide on one approval. Each answer is worked out on demand."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from django.utils.timesince import timeuntil

from approvals import amending, decisions, eligibility, guard, terms
from approvals.models import Approval, Decision
from approvals.representation import sees_whole_values
from console.approvals import amendments, amounts, policies
from console.approvals.likeness import Findings, Relative, Search
from console.frame import words
from contracts.format import Contract
from contracts.templates import TemplateFailure
from foundation.durations import format_duration
from operations import payloads
from operations.guidance import PROMISES
from operations.models import Operation
from operations.states import BEFORE_A_SEND, EffectStatus, State
from recovery.workflows import preview
from tenants.models import Principal

_ABSENT = "(not there)"
_TONES = {"rejected": "bad", "revoked": "bad", "pending": "info"}


class Argument(NamedTuple):
    name: str
    value: Any
    description: str
    is_sensitive: bool


class Difference(NamedTuple):
    place: str
    before: Any
    after: Any


@dataclass
class Briefing:
    person: Principal
    approval: Approval
    now: datetime
    # The briefings of one page share theirs.
    search: Search | None = None

    @property
    def op(self) -> Operation:
        return self.approval.operation

    @property
    def contract(self) -> Contract:
        return self.op.contract

    @property
    def tone(self) -> str:
        return _TONES.get(self.approval.status, "neutral")

    @property
    def time_left(self) -> str:
        if self.approval.expires_at - self.now < timedelta(minutes=1):
            return "under a minute left"
        left = timeuntil(self.approval.expires_at, self.now, depth=1)
        return " ".join([*left.split(), "left"])  # Django's no-break space would show as a label.

    @property
    def urgency(self) -> str:
        left = self.approval.expires_at - self.now
        if left < timedelta(minutes=15):
            return "bad"
        return "warn" if left < timedelta(hours=2) else "neutral"

    @cached_property
    def objection(self) -> str:
        return eligibility.objection(self.person, self.approval, self.op)

    @cached_property
    def decisions(self) -> list[Decision]:
        return list(self.approval.decisions.all())

    @property
    def has_decided(self) -> bool:
        return any(decision.person_id == self.person.pk for decision in self.decisions)

    @property
    def can_decide(self) -> bool:
        return self.approval.is_pending and not self.objection and not self.has_decided

    @cached_property
    def can_only_reject(self) -> bool:
        """They have amended it."""
        return bool(self.approval.is_pending and self.objection) and self._may_stop_it

    @cached_property
    def fields(self) -> list[amendments.Field]:
        """What they may change."""
        fields = amendments.fields_of(self.op)
        is_open = fields and not (self.is_replaced or amending.obstacle(self.op, self.approval))
        return fields if is_open and self._may_stop_it else []

    @property
    def has_other_approvers(self) -> bool:
        return any(p != self.person for p in eligibility.possible_approvers(self.approval, self.op))

    @cached_property
    def amended(self) -> list[amendments.Made]:
        return amendments.made_to(self.op, self.approval)

    @property
    def _may_stop_it(self) -> bool:
        return not eligibility.objection(self.person, self.approval, self.op, to_approve=False)

    @property
    def can_revoke(self) -> bool:
        in_time = self.approval.is_live and self.op.state in decisions.REVOCABLE
        return in_time and bool(self.decisions) and not self.objection and not self.can_decide

    @cached_property
    def candidates(self) -> list[Principal]:
        """Who could still give an approval that is missing."""
        possible = eligibility.possible_approvers(self.approval, self.op)
        decided = {decision.person_id for decision in self.decisions}
        return [person for person in possible if person.pk not in decided]

    @cached_property
    def standing(self) -> list[Principal]:
        return eligibility.standing_approvers(self.approval, self.op)

    @property
    def lacks_approvers(self) -> bool:
        return len(self.standing) + len(self.candidates) < self.approval.needed

    @property
    def is_asked_again(self) -> bool:
        return self.op.reason in guard.REASONS_FOR_ASKING_AGAIN.values()

    @property
    def is_replaced(self) -> bool:
        return self.op.approval_id != self.approval.id

    @cached_property
    def agreed(self) -> terms.Terms:
        return self._fit_to_show(terms.stored(self.approval))

    @property
    def why(self) -> str:
        return policies.reason_in_words(self.approval.why, self.contract, self._masked)

    @property
    def arguments(self) -> list[Argument]:
        masked = self._masked
        whole = payloads.read(self.op).arguments if self._sees_whole_values else masked
        return [
            Argument(
                name,
                amounts.shown(self.contract, name, value, whole),
                amounts.description_of(self.contract, name),
                value != masked.get(name),
            )
            for name, value in (whole or {}).items()
        ]

    @property
    def amount(self) -> str:
        """For a list. Empty unless it is an argument that everyone may see."""
        name = amounts.amount_argument(self.contract)
        value = self._masked.get(name)
        shown = amounts.shown(self.contract, name, value, self._masked)
        return "" if shown == value else str(shown)

    @property
    def target_state(self) -> list[tuple[str, Any]]:
        state = self.agreed.get(terms.TARGET_STATE)
        if isinstance(state, dict):
            return [(name.replace("_", " "), value) for name, value in state.items()]
        return [] if state is None else [("state", state)]

    @property
    def may_have_arrived(self) -> bool:
        return self.approval.is_pending and self.op.effect == EffectStatus.UNKNOWN

    @property
    def promise(self) -> str:
        return PROMISES[self.contract.guarantee]

    @property
    def can_be_offset(self) -> bool:
        offset = self.contract.compensation
        return offset is not None and self.offset_condition_holds is not False

    @cached_property
    def offset_condition_holds(self) -> bool | None:
        """None while it depends on the provider's answer."""
        offset = self.contract.compensation
        if offset is None or offset.when is None:
            return True
        if offset.when.mentions("result") or offset.when.mentions("parts"):
            return None
        try:
            return bool(offset.when.evaluate(payloads.scope_of(self.op)))
        except TemplateFailure:
            return False

    @property
    def offset_condition(self) -> str:
        """Empty unless it is still open."""
        offset = self.contract.compensation
        if offset is None or self.offset_condition_holds is not None:
            return ""
        return policies.condition_in_words(str(offset.when), self.contract, self._masked)

    @property
    def offset_window(self) -> str:
        offset = self.contract.compensation
        return format_duration(offset.within) if offset and offset.within else ""

    @cached_property
    def earlier(self) -> Approval | None:
        before = self.op.approvals.filter(requested_at__lt=self.approval.requested_at)
        return before.order_by("-requested_at").first()

    @property
    def differences(self) -> list[Difference]:
        if self.earlier is None:
            return []
        before = dict(_leaves(self._fit_to_show(terms.stored(self.earlier))))
        after = dict(_leaves(self.agreed))
        return [
            Difference(place, before.get(place, _ABSENT), after.get(place, _ABSENT))
            for place in {**before, **after}
            if before.get(place, _ABSENT) != after.get(place, _ABSENT)
        ]

    @cached_property
    def findings(self) -> Findings:
        return (self.search or Search(self.person, self.now)).like(self.op)

    @property
    def twin(self) -> Relative | None:
        """The latest that did or may yet take effect."""
        return next((each for each in self.findings.relatives if each.calls_for_care), None)

    @cached_property
    def if_rejected(self) -> str:
        """Rejecting a step turns its workflow back."""
        if not self.can_decide or self.op.effect != EffectStatus.NONE:
            return ""
        return preview.after(self.op, State.CANCELLED_BEFORE_DISPATCH, self.now)

    @property
    def effect(self) -> str:
        return words.EFFECTS[self.op.effect]

    @property
    def awaits_its_send(self) -> bool:
        return self.op.state in BEFORE_A_SEND

    @property
    def _masked(self) -> dict[str, Any]:
        return self.op.arguments or {}

    @property
    def _sees_whole_values(self) -> bool:
        return sees_whole_values(self.approval, self.objection)

    def _fit_to_show(self, agreed: terms.Terms) -> terms.Terms:
        hidden = () if self._sees_whole_values else ("request",)
        return {name: value for name, value in agreed.items() if name not in hidden}


def _leaves(value: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and (value or not place):
        for name, member in value.items():
            yield from _leaves(member, f"{place}.{name}" if place else name.replace("_", " "))
    else:
        yield place, value
