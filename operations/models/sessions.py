from django.db import models


class SessionLease(models.Model):
    """Which worker talks to a provider that keeps state in its session."""

    name = models.TextField(primary_key=True)
    worker = models.TextField()
    until = models.DateTimeField()
