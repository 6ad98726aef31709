"""Runners: who may publish and run tools, which processes do, and what they have in hand."""

from django.db import models

from foundation.fields import JsonText
from operations.models.operation import Operation


class Runner(models.Model):
    """A key for some tools. It is no principal, and so opens no other route."""

    tenant = models.ForeignKey("tenants.Tenant", models.PROTECT, "+", db_index=False)
    name = models.TextField()
    # Globs.
    tools = JsonText()
    # Of its key.
    digest = models.CharField(max_length=64, unique=True)
    is_revoked = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="runner_name")]

    @property
    def label(self) -> str:
        return f"runner:{self.name}"


class RunnerProcess(models.Model):
    """A process's latest report. The row stays until the process leaves, or is known to be gone."""

    id = models.UUIDField(primary_key=True)
    runner = models.ForeignKey(Runner, models.CASCADE, "processes")
    environment = models.TextField()
    # The process numbers its reports, so that one which was held up cannot replace a later one.
    number = models.BigIntegerField()
    tool_ids = JsonText()
    # The tags of the calls that it has collected, and not yet answered for.
    holding = JsonText()
    heard_at = models.DateTimeField()
    # Since when it has been heard without a gap.
    heard_since = models.DateTimeField()


class RunnerRead(models.Model):
    """A lookup or other read, from a worker's asking until that worker has the answer."""

    id = models.UUIDField(primary_key=True)
    tool = models.ForeignKey("contracts.Tool", models.PROTECT, "+", db_index=False)
    environment = models.TextField()
    expires_at = models.DateTimeField()
    is_collected = models.BooleanField(default=False)
    # Both are sealed.
    question = models.TextField()
    answer = models.TextField(default="")


class RunningCall(models.Model):
    """An operation whose function has outlasted its lease, and may still be running."""

    operation = models.OneToOneField(Operation, models.PROTECT, primary_key=True, related_name="+")
