"""Telling people that a budget is reached."""

from datetime import timedelta

from approvals.budgets.usage import holder_of
from approvals.budgets.words import holder_in_words
from approvals.messages import amount_line
from approvals.models import Budget
from notifications.outbox import Topic, notify
from operations.models import Operation
from operations.writer import Change

_BETWEEN_ALERTS = timedelta(hours=1)


def announce_budget(change: Change, op: Operation, budget: Budget, detail: str) -> None:
    """Call it under the budgets' lock. A runaway agent makes one message, not one per call."""
    if budget.announced_at and change.now - budget.announced_at < _BETWEEN_ALERTS:
        return
    budget.announced_at = change.now
    change.update(budget, "announced_at")
    lines = [
        detail,
        f"Held back: {op.summary}",
        *amount_line(op),
        f"Asked by: {op.requester.label}",
    ]
    if budget.by:
        lines.append(f"For: {holder_in_words(budget, holder_of(budget, op))}")
    path = "/admin/approvals/budget/"
    notify(change, op, Topic.BUDGETS, f"Budget reached: {budget.name}", lines, path)
