from django.db import models
from django.db.models import Q


class ModelCall(models.Model):
    """A model's call, and the operation that answers it. The ids give a conversation's order."""

    # Keyed hashes: of the conversation, of the key within it, and of the key as a program's.
    conversation = models.TextField()
    key_hash = models.TextField()
    plain_key_hash = models.TextField()
    agent = models.ForeignKey("tenants.Principal", models.PROTECT, "+", db_index=False)
    operation = models.ForeignKey("operations.Operation", models.PROTECT, "+", db_index=False)
    # Nothing was run for it: the operation is an earlier call's.
    is_repeat = models.BooleanField(default=False)
    # Empty for a read or a repeat.
    write_fingerprint = models.TextField(default="")
    # It had no key, and the model has not been given its outcome. A repeat asks for that.
    is_unanswered = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["key_hash"], name="model_call_by_key"),
            models.Index(fields=["plain_key_hash"], name="model_call_by_plain_key"),
            models.Index(
                fields=["conversation", "id"],
                condition=Q(write_fingerprint__gt=""),
                name="model_call_writes",
            ),
            models.Index(
                fields=["conversation", "write_fingerprint", "id"],
                condition=Q(write_fingerprint__gt=""),
                name="model_call_same_writes",
            ),
        ]

    def __str__(self) -> str:
        return f"call {self.pk}"
