"""Adding runners, and their keys."""

import secrets

from django.db import transaction

from foundation.errors import NOT_FOUND, Refusal
from foundation.rows import select
from operations.models import Runner
from tenants import names, trail
from tenants.authentication import KEY_PREFIX, digest_of_key
from tenants.errors import NAME_TAKEN
from tenants.models import Tenant


@transaction.atomic
def add(tenant: Tenant, name: str, tools: str = "*", *, actor: str = trail.COMMAND_LINE) -> str:
    """Returns its key, in the clear for the only time."""
    name, globs = names.slug(name, "a runner"), names.globs(tools)
    trail.lock_tenant(tenant.pk)
    if Runner.objects.filter(tenant=tenant, name=name).exists():
        raise Refusal(NAME_TAKEN, f"The runner name {name} is taken; choose another.")
    trail.record(tenant.pk, actor, "runner.added", name=name, tools=globs)
    return _new_key(Runner(tenant=tenant, name=name, tools=globs))


def get(tenant: Tenant, name: str) -> Runner:
    if runner := Runner.objects.filter(tenant=tenant, name=names.fold(name)).first():
        return runner
    raise Refusal(NOT_FOUND, f"There is no runner {name} in the tenant {tenant}.")


@transaction.atomic
def rotate(runner: Runner, *, actor: str = trail.COMMAND_LINE) -> str:
    trail.record(runner.tenant_id, actor, "runner.rotated", name=runner.name)
    return _new_key(runner)


@transaction.atomic
def revoke(runner: Runner, *, actor: str = trail.COMMAND_LINE) -> None:
    trail.record(runner.tenant_id, actor, "runner.revoked", name=runner.name)
    Runner.objects.filter(pk=runner.pk).update(is_revoked=True)


def authenticate(key: str) -> Runner | None:
    return next(iter(select(Runner, "digest = %s AND NOT is_revoked", [digest_of_key(key)])), None)


def _new_key(runner: Runner) -> str:
    key = f"{KEY_PREFIX}runner_{secrets.token_hex(24)}"
    runner.digest, runner.is_revoked = digest_of_key(key), False
    runner.save()
    return key
