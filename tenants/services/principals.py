from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from foundation.errors import INVALID_REQUEST, NOT_FOUND, Refusal
from tenants import names, trail
from tenants.errors import NAME_TAKEN
from tenants.models import Principal, Tenant
from tenants.roles import Role
from tenants.services.grants import add_grant, spare_own_access
from tenants.services.keys import issue_key, revoke_key


@transaction.atomic
def add_agent(
    tenant: Tenant,
    name: str,
    tools: str = "*",
    *,
    acts_for: str = "",
    accounts: str = "*",
    expires_in: timedelta | None = None,
    actor: str = trail.COMMAND_LINE,
) -> tuple[Principal, str]:
    name = names.principal_name(name)
    username = _agent_username(tenant, name)
    limits = {"acts_for": names.acts_for(acts_for), "accounts": names.account_globs(accounts)}
    agent = _add(tenant, "agent", name, username, actor, **limits)
    add_grant(agent, Role.AGENT, tools, actor=actor)
    return agent, issue_key(agent, expires_in=expires_in, actor=actor)


@transaction.atomic
def add_person(
    tenant: Tenant,
    name: str,
    roles: Iterable[str],
    tools: str = "*",
    email: str = "",
    *,
    actor: str = trail.COMMAND_LINE,
) -> Principal:
    name = names.principal_name(name)
    person = _add(tenant, "person", name, names.fold(name), actor, email=names.mail_address(email))
    for role in roles:
        add_grant(person, role, tools, actor=actor)
    return person


def get_agent(tenant: Tenant, name: str) -> Principal:
    username = _agent_username(tenant, names.principal_name(name))
    return _get(username, f"There is no agent {name} in the tenant {tenant}.")


def get_person(name: str) -> Principal:
    return _get(names.fold(names.principal_name(name)), f"There is no person {name}.")


@transaction.atomic
def revoke_agent(agent: Principal, *, actor: str = trail.COMMAND_LINE) -> None:
    """For good: its keys stop working, and what it asked for and is not yet sent stays unsent."""
    _withdraw(agent, "agent.revoked", actor)


@transaction.atomic
def deactivate(person: Principal, *, actor: str = trail.COMMAND_LINE) -> None:
    spare_own_access(person, actor)
    _withdraw(person, "person.deactivated", actor)
    # Otherwise a stolen session would work again once the person is reactivated.
    for session in Session.objects.filter(expire_date__gt=timezone.now()):
        if session.get_decoded().get(SESSION_KEY) == str(person.pk):
            session.delete()


@transaction.atomic
def reactivate(person: Principal, *, actor: str = trail.COMMAND_LINE) -> None:
    _change(person, "person.reactivated", actor, is_active=True)


@transaction.atomic
def pin_agent(agent: Principal, acts_for: str, *, actor: str = trail.COMMAND_LINE) -> None:
    _change(agent, "agent.pinned", actor, acts_for=names.acts_for(acts_for))


@transaction.atomic
def set_accounts(agent: Principal, globs: str, *, actor: str = trail.COMMAND_LINE) -> None:
    _change(agent, "agent.accounts_set", actor, accounts=names.account_globs(globs))


@transaction.atomic
def set_email(person: Principal, email: str, *, actor: str = trail.COMMAND_LINE) -> None:
    _change(person, "person.email_set", actor, email=names.mail_address(email))


def set_password(person: Principal, password: str, *, actor: str = trail.COMMAND_LINE) -> None:
    try:
        validate_password(password, person)
    except ValidationError as error:
        raise Refusal(INVALID_REQUEST, " ".join(error.messages)) from None
    person.set_password(password)
    with transaction.atomic():
        trail.record(person.tenant_id, actor, "person.password_set", name=person.name)
        person.save(update_fields=["password"])


def _agent_username(tenant: Tenant, name: str) -> str:
    # No person's name holds a colon.
    return f"agent:{tenant.name}:{names.fold(name)}"


def _get(username: str, otherwise: str) -> Principal:
    try:
        return Principal.objects.get(username=username)
    except Principal.DoesNotExist:
        raise Refusal(NOT_FOUND, otherwise) from None


def _add(
    tenant: Tenant, kind: str, name: str, username: str, actor: str, **details: str
) -> Principal:
    trail.lock_tenant(tenant.pk)
    fields = {"tenant": tenant, "kind": kind, "name": name, "password": make_password(None)}
    principal, created = Principal.objects.get_or_create(
        username=username, defaults=fields | details
    )
    if not created:
        raise Refusal(NAME_TAKEN, f"The {kind} name {name} is taken; choose another.")
    trail.record(tenant.pk, actor, f"{kind}.added", name=name, **details)
    return principal


def _withdraw(principal: Principal, kind: str, actor: str) -> None:
    _change(principal, kind, actor, is_active=False)
    for key in principal.keys.filter(revoked_at=None):
        revoke_key(key, actor=actor)


def _change(principal: Principal, kind: str, actor: str, **values: Any) -> None:
    trail.lock_tenant(principal.tenant_id)
    if Principal.objects.filter(pk=principal.pk).exclude(**values).update(**values):
        trail.record(principal.tenant_id, actor, kind, name=principal.name, **values)
    principal.refresh_from_db()
