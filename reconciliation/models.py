from datetime import datetime

from django.db import models
from django.db.models import Q


class Delivery(models.Model):
    """A provider's event, kept once however often it came."""

    tool = models.ForeignKey("contracts.Tool", models.PROTECT, "+", db_index=False)
    environment = models.TextField(default="")
    event_id = models.TextField()
    received_at = models.DateTimeField(db_index=True)
    # Until its operation is found: what it showed, encrypted, and when to look for that again.
    sealed = models.TextField(default="")
    due_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [
            models.UniqueConstraint(
                fields=["tool", "environment", "event_id"], name="delivered_once"
            )
        ]
        indexes = [
            models.Index(
                fields=["due_at"], condition=Q(due_at__isnull=False), name="delivery_unmatched"
            )
        ]


class Books(models.Model):
    """How far a tool's records, for one account, have been compared with its statement."""

    tool = models.ForeignKey("contracts.Tool", models.PROTECT, "+", db_index=False)
    environment = models.TextField()
    account = models.TextField(default="")
    # Complete runs have covered the time between these two, with no gap.
    opened_at = models.DateTimeField()
    closed_until = models.DateTimeField(null=True)

    # When the latest run began, and why it was incomplete, if it was.
    run_at = models.DateTimeField(null=True)
    incomplete = models.TextField(default="")
    scheduled_at = models.DateTimeField(null=True)
    # The run under way. A dead one's lease runs out.
    lease_id = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)
    # People have been told of the differences that were found by then.
    announced_at = models.DateTimeField(null=True)

    # What has been learned of the statement that has this hash.
    digest = models.TextField(default="")
    is_confirmed = models.BooleanField(default=False)
    has_the_same_ids = models.BooleanField(default=False)
    longest_page = models.IntegerField(default=0)

    class Meta:
        verbose_name_plural = "books"
        constraints = [
            models.UniqueConstraint(fields=["tool", "environment", "account"], name="books_unique")
        ]

    @property
    def frontier(self) -> datetime:
        """Where the next scheduled run begins."""
        return self.closed_until or self.opened_at


class Difference(models.Model):
    """One thing on which a statement and Oncely disagree, kept once however often it is seen."""

    class Kind(models.TextChoices):
        DUPLICATE = "duplicate"
        MISSING = "missing"
        LATE_EFFECT = "late_effect"
        CONTRADICTION = "contradiction"
        UNREADABLE = "unreadable"
        UNTAGGED = "untagged"
        UNKNOWN_TAG = "unknown_tag"

    class Status(models.TextChoices):
        OPEN = "open"
        EXPLAINED = "explained"
        # Its operation's case was closed.
        RESOLVED = "resolved"
        # A later statement agreed.
        CLEARED = "cleared"

    books = models.ForeignKey(Books, models.PROTECT, "differences", db_index=False)
    # A hash of what it is about. A cleared one gives it up, so that a relapse is news.
    key = models.TextField(null=True)  # noqa: DJ001
    kind = models.TextField(choices=Kind.choices)
    # Which of the provider's lists, where the statement reads arguments: those, as JSON.
    place = models.TextField(default="")
    object_id = models.TextField()
    operation = models.ForeignKey(
        "operations.Operation", models.PROTECT, "+", null=True, db_index=False
    )
    detail = models.TextField()
    # When the first and the latest run that saw it began.
    found_at = models.DateTimeField()
    seen_at = models.DateTimeField()

    status = models.TextField(choices=Status.choices, default=Status.OPEN.value)
    closed_at = models.DateTimeField(null=True)
    explained_by = models.TextField(default="")
    explanation = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key"], name="difference_once")]
        indexes = [models.Index(fields=["books", "status", "id"], name="difference_by_books")]
