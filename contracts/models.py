import pgtrigger
from django.db import models

from foundation.fields import JsonText


class Tool(models.Model):
    """A name that agents call. What it does is in its current contract version."""

    class Origin(models.TextChoices):
        FILES = "files", "a file"
        RUNNER = "runner", "a runner"
        MCP = "mcp", "`oncely mcp add`"

    tenant = models.ForeignKey("tenants.Tenant", models.PROTECT, related_name="tools")
    name = models.CharField(max_length=128)
    # Null only inside the transaction that stores the first version.
    current = models.ForeignKey("ContractVersion", models.PROTECT, null=True, related_name="+")
    # Only a tool that never came from anything but files is retired for lacking one.
    origin = models.TextField(choices=Origin.choices, default=Origin.FILES.value)
    # From then on it takes no new call. What it has begun goes on, and it can still offset.
    retired_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="tool_name_unique")]
        permissions = [
            ("call_tool", "Can call tool"),
            ("approve_tool", "Can approve calls of tool"),
            ("operate_tool", "Can work on cases of tool"),
            ("reveal_tool", "Can reveal sensitive values of tool"),
            ("pause_tool", "Can pause tool"),
        ]

    def __str__(self) -> str:
        return self.name


class ContractVersion(models.Model):
    """A contract as it was applied. Operations pin one, so it never changes."""

    tool = models.ForeignKey(Tool, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=64)
    document = JsonText()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tool", "number"], name="contract_version_unique")
        ]
        triggers = [
            pgtrigger.Protect(name="immutable", operation=pgtrigger.Update | pgtrigger.Delete)
        ]

    def __str__(self) -> str:
        return f"{self.tool} v{self.number}"
