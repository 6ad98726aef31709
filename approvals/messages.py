"""What is said about approvals."""

from approvals.eligibility import objection, possible_approvers
from approvals.models import Approval
from foundation import clock, money
from notifications.delivery import ChannelSender
from notifications.models import Channel, Notification
from notifications.outbox import Topic, notify
from operations.models import Operation
from operations.writer import Change

# The reminder comes when this much of the time to decide is left.
_REMIND_WITH = 1 / 4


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
        *amount_line(op),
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


def amount_line(op: Operation) -> list[str]:
    if op.amount is None or not op.currency:
        return []
    return [f"Amount: {money.show(op.amount, op.currency)}"]
