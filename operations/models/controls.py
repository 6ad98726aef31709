"""What holds back a whole tool, or its calls for one account."""

from django.db import models
from django.db.models import Q

from foundation.fields import JsonText


class Gate(models.Model):
    """A tool's circuit and recent requests, for one account. Made when first needed."""

    tool = models.ForeignKey("contracts.Tool", models.PROTECT, "+", db_index=False)
    account = models.TextField(default="")
    failures = models.IntegerField(default=0)
    auth_failures = models.IntegerField(default=0)
    # Set while the circuit is open. Once it has passed, one call may test the provider.
    open_until = models.DateTimeField(null=True)
    # The provider asked us to wait.
    slowed_until = models.DateTimeField(null=True)
    # Requests since then, while the tool picks up speed.
    since_slowdown = models.IntegerField(null=True)
    # The kind of job that began last, so that sends and checks take turns.
    last_work = models.TextField(default="")
    # A statement's read is in flight, at most until then.
    reading_until = models.DateTimeField(null=True)
    # Reads count too.
    sends = JsonText(default=list)
    retries = JsonText(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tool", "account"], name="gate_unique")]


class Pause(models.Model):
    """The kill switch. With no tool it covers the tenant, and with no tenant everything."""

    tenant = models.ForeignKey("tenants.Tenant", models.PROTECT, "+", null=True)
    tool = models.ForeignKey("contracts.Tool", models.PROTECT, "+", null=True)
    actor = models.TextField()
    reason = models.TextField(default="")
    created_at = models.DateTimeField(auto_now_add=True)


class Incident(models.Model):
    """Something wrong with a tool as a whole, or with its calls for one account."""

    class Kind(models.TextChoices):
        CIRCUIT_OPEN = "circuit_open"
        CREDENTIALS_REFUSED = "credentials_refused"
        PROCESSING_FAILED = "processing_failed"
        LOOKUP_WITHDRAWN = "lookup_distrusted", "Lookup withdrawn"
        KEY_WITHDRAWN = "key_withdrawn"
        UNKNOWN_TAG = "unknown_tag"
        STATEMENT_DOUBTED = "statement_doubted"

    tool = models.ForeignKey("contracts.Tool", models.PROTECT, "incidents")
    version = models.ForeignKey("contracts.ContractVersion", models.PROTECT, "+")
    account = models.TextField(default="")
    kind = models.TextField(choices=Kind.choices)
    detail = models.TextField()
    opened_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["version", "kind", "account"],
                condition=Q(closed_at__isnull=True),
                name="one_open_incident",
            )
        ]
