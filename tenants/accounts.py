"""Accounts: named sets of secret values. Nothing here shows, logs or audits a value."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from django.db import transaction
from django.db.models import QuerySet

from foundation import clock
from foundation.errors import INVALID_REQUEST, NOT_FOUND, Refusal
from foundation.rows import fetch, one_of
from tenants import names, trail, vault
from tenants.models import Account

MAX_VALUES, MAX_VALUE_LENGTH = 50, 16_384
_RETIRED_KEPT, _CACHED = 10, 20_000
_VALUE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_LIVE = "FROM tenants_account WHERE sealed <> '' AND tenant_id = %s"


@dataclass(frozen=True)
class Stored:
    version: int
    given: dict[str, str] = field(repr=False)
    # Values that it held before, which a provider may still echo.
    retired: list[str] = field(repr=False)
    # Its OAuth tokens, still sealed.
    issued: str = field(default="", repr=False)


def read(tenant_id: int, name: str) -> Stored | None:
    return read_many(tenant_id, [name]).get(name)


def read_many(tenant_id: int, wanted: Iterable[str]) -> dict[str, Stored]:
    sql = f"SELECT name, version, sealed, issued {_LIVE} AND {one_of('name')}"
    rows = fetch(sql, [tenant_id, list(wanted)])
    return {name: _opened(*row) for name, *row in rows}


def latest_change(tenant_id: int) -> str:
    """Differs once an account is added or removed, since that is audited in the same commit."""
    return str(fetch("SELECT audit_head FROM tenants_tenant WHERE id = %s", [tenant_id])[0][0])


@lru_cache(maxsize=_CACHED)
def exists(tenant_id: int, name: str, _latest_change: str) -> bool:
    return bool(fetch(f"SELECT 1 {_LIVE} AND name = %s", [tenant_id, name]))


def globs_of(principal_id: int) -> str:
    return str(fetch("SELECT accounts FROM tenants_principal WHERE id = %s", [principal_id])[0][0])


def list_accounts(tenant_id: int) -> QuerySet[Account]:
    return Account.objects.filter(tenant=tenant_id).exclude(sealed="")


def get_account(tenant_id: int, name: str) -> Account:
    name = names.account_name(name)
    if account := list_accounts(tenant_id).filter(name=name).first():
        return account
    raise Refusal(NOT_FOUND, f"There is no account named `{name}`.")


@transaction.atomic
def set_account(
    tenant_id: int, name: str, values: Mapping[str, str | None], *, actor: str = trail.COMMAND_LINE
) -> Account:
    """Adds the account, or changes the values that are named. None takes a value away.

    The doors call `operations.accounts.services.set_account`, which also lets held calls go.
    """
    name, changes = names.account_name(name), _checked(values)
    trail.lock_tenant(tenant_id)
    account = _locked(tenant_id, name) or Account(tenant_id=tenant_id, name=name)
    is_new = not account.sealed
    was = Stored(0, {}, []) if is_new else _opened(account.version, account.sealed)
    given = {key: value for key, value in (was.given | changes).items() if value is not None}
    if not 0 < len(given) <= MAX_VALUES:
        raise _bad_values(
            f"An account holds 1 to {MAX_VALUES} values, and this leaves {len(given)}."
        )
    if changed := sorted(key for key in changes if changes[key] != was.given.get(key)):
        replaced = [was.given[key] for key in changed if key in was.given]
        _store(account, given, [*was.retired, *replaced][-max(_RETIRED_KEPT, len(replaced)) :])
        kind = "account.added" if is_new else "account.changed"
        trail.record(tenant_id, actor, kind, account=name, names=changed, version=account.version)
    return account


@transaction.atomic
def remove_account(tenant_id: int, name: str, *, actor: str = trail.COMMAND_LINE) -> None:
    """Erases the values. The doors call `operations.accounts.services.remove_account`."""
    trail.lock_tenant(tenant_id)
    account = _locked(tenant_id, get_account(tenant_id, name).name)
    assert account
    account.issued = ""
    _store(account, {}, [])
    trail.record(tenant_id, actor, "account.removed", account=account.name)


def require_value_name(name: str) -> None:
    """The name is not quoted: it may be a value that was typed in its place."""
    if not _VALUE_NAME.fullmatch(name):
        raise _bad_values("A value's name is up to 64 of A-Z, a-z, 0-9 and _, such as TOKEN.")


def _locked(tenant_id: int, name: str) -> Account | None:
    return (
        Account.objects.select_for_update(no_key=True).filter(tenant=tenant_id, name=name).first()
    )


@lru_cache(maxsize=_CACHED)
def _opened(version: int, sealed: str, issued: str = "") -> Stored:
    return Stored(version, issued=issued, **json.loads(vault.unseal(sealed)))


def _store(account: Account, given: dict[str, str], retired: list[str]) -> None:
    plain = json.dumps({"given": given, "retired": retired}).encode()
    account.sealed, account.value_names = vault.seal(plain) if given else "", sorted(given)
    account.version, account.changed_at = account.version + 1, clock.now()
    account.save()


def _checked(values: Mapping[str, str | None]) -> dict[str, str | None]:
    """Space around a value comes from pasting it, and no provider wants it."""
    if not values:
        raise _bad_values("Give at least one value, such as TOKEN.")
    for name, value in values.items():
        require_value_name(name)
        if value is None:
            continue
        if not value.strip():
            raise _bad_values("One of the values is empty.")
        if len(value) > MAX_VALUE_LENGTH:
            raise _bad_values(f"`{name}` is longer than {MAX_VALUE_LENGTH:,} characters.")
        if not "".join(value.split()).isprintable():
            raise _bad_values(f"`{name}` holds a character that cannot be printed.")
    return {name: value and value.strip() for name, value in values.items()}


def _bad_values(detail: str) -> Refusal:
    return Refusal(INVALID_REQUEST, detail, field="values")
