"""Whose word counts on an approval."""

from django.db.models import Exists, OuterRef, QuerySet

from approvals.models import Amendment, Approval, Decision
from approvals.naming import is_named_in
from contracts.access import may, permitted_tools
from operations.models import Operation
from tenants.models import Principal
from tenants.permissions import holders_of
from tenants.roles import Action
from tenants.services import is_member


def objection(
    person: Principal, approval: Approval, op: Operation, *, to_approve: bool = True
) -> str:
    """Why this person may not decide, as of now. Empty if they may.

    Whoever amended the call may still stop it, or amend it again.
    """
    if person.is_agent:
        return "Agents never decide on approvals."
    if not may(person.pk, Action.APPROVE, op.tool_id):
        return f"You are not an approver of {op.contract.name}."
    if conflict := conflict_of_interest(person, op):
        return conflict
    if to_approve and person.pk in _amenders(op):
        return "You changed this, so someone else must approve it."
    if approval.groups and not is_member(person.pk, approval.groups):
        return f"This needs a member of {' or '.join(approval.groups)}."
    return ""


def conflict_of_interest(person: Principal, op: Operation) -> str:
    if person.pk == op.requester_id:
        return "You asked for this, so someone else must decide."
    if is_named_in(person, op.on_behalf_of):
        return "This was asked for on your behalf, so someone else must decide."
    return ""


def _amenders(op: Operation) -> set[int]:
    return set(op.amendments.values_list("person", flat=True)) if op.amended_fingerprint else set()


def waiting_for(person: Principal) -> QuerySet[Approval]:
    """The pending approvals to which `objection` has none, and that still lack their word."""
    pending = Approval.objects.filter(
        tenant=person.tenant_id,
        status=Approval.Status.PENDING,
        tool__in=permitted_tools(person, Action.APPROVE),
    )
    # Every page of the console asks, so the usual answer comes first.
    if not (found := list(pending.values_list("groups", "operation__on_behalf_of").distinct())):
        return pending.none()
    joined = set(person.memberships.values_list("group__name", flat=True))
    for groups in {tuple(groups) for groups, _ in found if groups and joined.isdisjoint(groups)}:
        pending = pending.exclude(groups=list(groups))
    if own := {text for _, text in found if is_named_in(person, text)}:
        pending = pending.exclude(operation__on_behalf_of__in=own)
    amended = Amendment.objects.filter(operation=OuterRef("operation"), person=person)
    decided = Decision.objects.filter(approval=OuterRef("pk"), person=person)
    return pending.exclude(operation__requester=person).filter(~Exists(amended), ~Exists(decided))


def standing_approvers(approval: Approval, op: Operation) -> list[Principal]:
    """Those who approved, and could still."""
    approved = approval.decisions.filter(choice=Decision.Choice.APPROVE).select_related("person")
    return [each.person for each in approved if not objection(each.person, approval, op)]


def possible_approvers(approval: Approval, op: Operation) -> list[Principal]:
    people = holders_of(Action.APPROVE, op.tenant_id, op.tool_id)
    if approval.groups:
        people = people.filter(memberships__group__name__in=approval.groups).distinct()
    people = people.exclude(pk__in=_amenders(op))
    return [person for person in people if not conflict_of_interest(person, op)]
