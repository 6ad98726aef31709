"""What was sent, what was heard, and what exists at the provider."""

import pgtrigger
from django.db import models
from django.db.models import Q

from foundation.fields import JsonText
from operations.models.operation import Operation


class Attempt(models.Model):
    """One transmission, committed before its first byte. Its id is the fencing token."""

    id = models.UUIDField(primary_key=True)
    operation = models.ForeignKey(Operation, models.PROTECT, "attempts", db_index=False)
    number = models.IntegerField()
    worker = models.TextField()
    started_at = models.DateTimeField()
    send_by = models.DateTimeField()
    deadline = models.DateTimeField()
    lease_until = models.DateTimeField()
    # When it was answered, or its lease ran out.
    ended_at = models.DateTimeField(null=True)
    outcome = models.TextField(default="")
    cause = models.TextField(default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["operation", "number"], name="attempt_number_unique"),
            models.UniqueConstraint(
                fields=["operation"], condition=Q(ended_at__isnull=True), name="one_live_attempt"
            ),
        ]
        triggers = [pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete)]


class Evidence(models.Model):
    """One thing that was learned, or failed to be learned, about an operation."""

    id = models.UUIDField(primary_key=True)
    operation = models.ForeignKey(Operation, models.PROTECT, "evidence")
    attempt_number = models.IntegerField(null=True)
    at = models.DateTimeField()
    # An `operations.knowledge.Source`, and its rank: 1 is the strongest.
    source = models.TextField()
    rank = models.SmallIntegerField()
    # A `contracts.answers.Outcome`, or "absent", "nothing_yet" or "inconclusive".
    outcome = models.TextField()
    authoritative = models.BooleanField()
    # Whether it changed what is known.
    is_news = models.BooleanField()
    status = models.IntegerField(null=True)
    object_id = models.TextField(default="")
    request_id = models.TextField(default="")
    detail = models.TextField(default="")
    # With sensitive values masked.
    body = JsonText(null=True)

    class Meta:
        verbose_name_plural = "evidence"
        indexes = [
            models.Index(
                fields=["request_id"], condition=Q(request_id__gt=""), name="evidence_request_id"
            )
        ]
        triggers = [pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete)]


class Effect(models.Model):
    """One object at the provider. `object_id` is empty until the provider has named it."""

    id = models.UUIDField(primary_key=True)
    operation = models.ForeignKey(Operation, models.PROTECT, "effects", db_index=False)
    object_id = models.TextField()
    outcome = models.TextField()
    seen_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["operation", "object_id"], name="effect_unique")
        ]
        indexes = [
            models.Index(fields=["object_id"], name="effect_object_id"),
            models.Index(fields=["seen_at"], name="effect_seen_at"),
        ]
