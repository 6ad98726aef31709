from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.db import models
from django.db.models import Q
from django.utils import timezone

from foundation.ids import new_id
from tenants import DEFAULT_TENANT as DEFAULT_TENANT
from tenants.roles import Role, on_every_tool


class Tenant(models.Model):
    name = models.CharField(max_length=63, unique=True)
    # Hashes idempotency keys and audit events, so it never changes; only its wrapping does.
    wrapped_key = models.TextField()
    audit_chain = models.UUIDField(default=new_id, unique=True)
    audit_seq = models.IntegerField(default=0)
    audit_head = models.CharField(max_length=64, default="")

    def __str__(self) -> str:
        return self.name


class DataKey(models.Model):
    """Encrypts sensitive values. The newest seals; all of them open."""

    name = models.CharField(max_length=16, unique=True)
    wrapped_key = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)


class Account(models.Model):
    """One customer's secret values. Only `tenants.accounts` reads or changes them."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, "accounts", db_index=False)
    name = models.CharField(max_length=255)
    # Empty once it is removed. The row stays, so that a name never has one version twice.
    sealed = models.TextField(default="")
    # Shown in place of the values.
    value_names = models.JSONField(default=list)
    version = models.IntegerField(default=0)
    changed_at = models.DateTimeField(default=timezone.now)
    # These two belong to `tenants.oauth_tokens`. The first is sealed.
    issued = models.TextField(default="")
    refreshing_until = models.DateTimeField(null=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="account_name")]

    def __str__(self) -> str:
        return self.name


class Principal(AbstractBaseUser, PermissionsMixin):
    """An agent or a person, in one tenant."""

    class Kind(models.TextChoices):
        AGENT = "agent"
        PERSON = "person"

    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="principals")
    kind = models.CharField(max_length=6, choices=Kind)
    name = models.CharField(max_length=150)
    # People sign in without naming a tenant, so their names are unique across tenants.
    username = models.CharField(max_length=255, unique=True)
    email = models.EmailField(blank=True)
    acts_for = models.CharField(max_length=255, blank=True)
    # Globs, with commas between them: the accounts that an agent may call for and read.
    accounts = models.TextField(default="*")
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = BaseUserManager["Principal"]()

    USERNAME_FIELD = "username"

    def __str__(self) -> str:
        return self.name

    @property
    def label(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def is_agent(self) -> bool:
        return self.kind == self.Kind.AGENT

    @property
    def is_staff(self) -> bool:
        """Django's word for "may open the console"."""
        return not self.is_agent

    @cached_property
    def roles(self) -> frozenset[str]:
        """These pick the pages to show; `contracts.access` decides actions."""
        grants = self.grants.all()
        everywhere = {on_every_tool(grant.role) for grant in grants if grant.tools == "*"}
        return frozenset({grant.role for grant in grants} | everywhere)

    def get_full_name(self) -> str:
        return self.name


class OfKind(BaseUserManager[Any]):
    def get_queryset(self) -> models.QuerySet[Any]:
        return super().get_queryset().filter(kind=self.model._meta.model_name)


class Agent(Principal):
    objects: ClassVar[OfKind] = OfKind()

    class Meta:
        proxy = True
        ordering = ["username"]

    @property
    def status(self) -> str:
        if not self.is_active:
            return "revoked"
        return "active" if any(key.status == "live" for key in self.keys.all()) else "no live key"


class Person(Principal):
    objects: ClassVar[OfKind] = OfKind()

    class Meta:
        proxy = True
        ordering = ["username"]
        verbose_name_plural = "people"

    @property
    def status(self) -> str:
        return "active" if self.is_active else "deactivated"

    @property
    def group_names(self) -> list[str]:
        return sorted({membership.group.name for membership in self.memberships.all()})


class Source(models.TextChoices):
    """Who keeps a grant or a membership up to date."""

    MANUAL = "manual", "an administrator"
    SSO = "sso", "single sign-on"


class Grant(models.Model):
    """A role on every tool, present or future, whose name matches a glob."""

    principal = models.ForeignKey(Principal, models.CASCADE, related_name="grants")
    role = models.CharField(max_length=8, choices=Role)
    tools = models.CharField(max_length=255)
    source = models.CharField(max_length=6, choices=Source, default=Source.MANUAL)

    class Meta:
        ordering = ["role", "tools"]
        constraints = [
            models.UniqueConstraint(
                fields=["principal", "role", "tools", "source"], name="grant_once"
            )
        ]

    def __str__(self) -> str:
        return f"{self.role} on {self.tools}"


class ApproverGroup(models.Model):
    """People whom a contract's approval policy can name."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="approver_groups")
    name = models.CharField(max_length=63)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="group_name")]

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    group = models.ForeignKey(ApproverGroup, models.CASCADE, related_name="memberships")
    person = models.ForeignKey(Principal, models.CASCADE, related_name="memberships")
    source = models.CharField(max_length=6, choices=Source, default=Source.MANUAL)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["group", "person", "source"], name="member_once")
        ]


class ApiKey(models.Model):
    """An agent's key or a person's token. Only its hash is kept."""

    principal = models.ForeignKey(Principal, models.CASCADE, related_name="keys")
    digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=16)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.prefix}…"

    @property
    def status(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "live"

    @staticmethod
    def live_at(moment: datetime) -> Q:
        return Q(revoked_at=None) & (Q(expires_at=None) | Q(expires_at__gt=moment))
