import pgtrigger
from django.db import models

from approvals.models.approval import Approval
from foundation.fields import JsonText
from operations.models import Operation


class Amendment(models.Model):
    """A person's change to an operation's arguments, which ended the approval that they saw."""

    approval = models.OneToOneField(Approval, models.PROTECT, related_name="amendment")
    operation = models.ForeignKey(Operation, models.PROTECT, "amendments")
    person = models.ForeignKey("tenants.Principal", models.PROTECT, "+")
    at = models.DateTimeField()
    # A keyed hash of what the person sent, to know a repeat by.
    request_hash = models.TextField()
    # The changed arguments, with sensitive values masked. A null stands for an absent one.
    before = JsonText(null=True)
    after = JsonText(null=True)
    comment = models.TextField(default="")

    class Meta:
        ordering = ["id"]
        triggers = [pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete)]

    def __str__(self) -> str:
        return f"amendment {self.pk}"

    @property
    def changes(self) -> list[tuple[str, object, object]]:
        """Each argument's name, and its value before and after. Empty once purged."""
        return [(name, was, self.after[name]) for name, was in (self.before or {}).items()]
