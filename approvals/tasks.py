from datetime import timedelta

from approvals.budgets import tallies
from approvals.messages import sender
from foundation.periodic import every
from notifications import delivery


@every(timedelta(seconds=2))
def deliver_notifications() -> None:
    sender.deliver_due()


@every(timedelta(hours=1))
def tidy_up() -> None:
    tallies.forget_what_left_the_window()
    delivery.drop_orphans()
