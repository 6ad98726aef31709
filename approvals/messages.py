"""What is said about approvals and budgets."""

from datetime import timedelta

from approvals.budgets.usage import holder_of
from approvals.budgets.words import holder_in_words
from approvals.eligibility import objection, possible_approvers
from approvals.models import Approval, Budget
from foundation import clock, money
from notifications.delivery import ChannelSender
from notifications.models import Channel, Notification
from notifications.outbox import Topic, notify
from operations.models import Operation
from operations.writer import Change

# The reminder comes when this much of the time to decide is left.
_REMIND_WITH = 1 / 4
_BETWEEN_BUDGET_ALERTS = timedelta(hours=1)


class ApprovalAwareSender(ChannelSender):
    """Drops a message about an approval that no longer needs its reader."""

    def is_needed(self, destination: Channel, message: Notification) -> bool:
        approval, person = message.approval, message.person
        if approval and not (approval.is_pending and clock.now() < approval.expires_at):
            return False
        if approval and person:
            has_decided = approval.decisions.filter(person=person).exists()
            return not (has_decided or objection(person, approval, approval.operation))
        return super().is_needed(destination, message)


sender = ApprovalAwareSender()


def announce_approval(change: Change, op: Operation, approval: Approval) -> None:
    asker = op.requester.label + (f" for {op.on_behalf_of}" if op.on_behalf_of else "")
    lines = [
        f"Tool: {op.contract.name}",
        *([f"Account: {op.account}"] if op.account else []),
        *_amount(op),
        f"Asked by: {asker}",
        f"Decide by: {approval.expires_at:%d %b %Y %H:%M} UTC",
    ]
    reminder_at = approval.expires_at - (approval.expires_at - change.now) * _REMIND_WITH
    for heading, at in (("Approval needed", change.now), ("Approval expires soon", reminder_at)):
        notify(
            change,
            op,
            Topic.APPROVALS,
            f"{heading}: {op.summary}",
            lines,
            f"/admin/approvals/approval/{approval.id}/change/",
            people=lambda: possible_approvers(approval, op),
            approval_id=approval.id,
            at=at,
        )


def _amount(op: Operation) -> list[str]:
    if op.amount is None or not op.currency:
        return []
    return [f"Amount: {money.show(op.amount, op.currency)}"]


def announce_budget(change: Change, op: Operation, budget: Budget, detail: str) -> None:
    """Call it under the budgets' lock. A runaway agent makes one message, not one per call."""
    if budget.announced_at and change.now - budget.announced_at < _BETWEEN_BUDGET_ALERTS:
        return
    budget.announced_at = change.now
    change.update(budget, "announced_at")
    lines = [detail, f"Held back: {op.summary}", *_amount(op), f"Asked by: {op.requester.label}"]
    if budget.by:
        lines.append(f"For: {holder_in_words(budget, holder_of(budget, op))}")
    path = "/admin/approvals/budget/"
    notify(change, op, Topic.BUDGETS, f"Budget reached: {budget.name}", lines, path)
