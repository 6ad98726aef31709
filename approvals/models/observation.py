from django.db import models
from django.db.models import Q

from operations.models import Operation


class Observation(models.Model):
    """A time in which a tool's calls are not held for approval or a budget."""

    tool = models.ForeignKey("contracts.Tool", models.PROTECT, "observations")
    actor = models.TextField()
    since = models.DateTimeField()
    until = models.DateTimeField()
    # Its end is in the audit trail. It stops counting at `until`, whether or not this is set yet.
    is_over = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tool"], condition=Q(is_over=False), name="one_open_observation"
            )
        ]

    def __str__(self) -> str:
        return str(self.tool)


class Waiver(models.Model):
    """A rule that would have held a call, which was sent because its tool was observed."""

    class Kind(models.TextChoices):
        APPROVAL = "approval", "held for approval"
        BUDGET_WAIT = "budget_wait", "delayed by a budget"
        BUDGET_STOP = "budget_stop", "stopped by a budget"

    observation = models.ForeignKey(Observation, models.PROTECT, "waivers", db_index=False)
    operation = models.ForeignKey(Operation, models.PROTECT, "+")
    kind = models.TextField(choices=Kind.choices)
    # In words, with nothing of the call in them.
    rule = models.TextField()
    at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["observation", "at"], name="waiver_by_time")]
