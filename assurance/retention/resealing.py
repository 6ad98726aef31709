"""Re-encrypting stored values under the newest data key, beside live traffic."""

from collections.abc import Iterator
from typing import Any

from allauth.mfa.models import Authenticator
from django.apps import apps
from django.db import transaction
from django.db.models import Model

from tenants import vault
from tenants.models import Account, DataKey

ROWS_PER_QUERY = 200


def sealed_columns() -> Iterator[tuple[type[Model], str]]:
    """By convention, what `vault.seal` returns is stored in a column named `sealed…`."""
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if field.name.startswith("sealed"):
                yield model, field.name
    yield Account, "issued"


def reseal_all() -> int:
    """Safe to interrupt and to repeat. Returns how many values it changed."""
    vault.forget()
    newest = DataKey.objects.latest("pk").name
    changed = sum(_reseal(model, column, newest) for model, column in sealed_columns())
    factors = list(Authenticator.objects.values_list("pk", flat=True))
    return changed + sum(_reseal_second_factor(pk, newest) for pk in factors)


def _reseal(model: type[Model], column: str, newest: str) -> int:
    rows = model._base_manager.exclude(**{column: ""}).order_by("pk")
    stale = rows.exclude(**{f"{column}__startswith": f"{newest}:"}).values_list("pk", column)
    changed, page = 0, list(stale[:ROWS_PER_QUERY])
    while page:
        changed += sum(_replace(model, column, pk, sealed) for pk, sealed in page)
        page = list(stale.filter(pk__gt=page[-1][0])[:ROWS_PER_QUERY])
    return changed


def _replace(model: type[Model], column: str, pk: Any, sealed: str) -> int:
    """Only if the value still stands, so a result or a purge that came meanwhile is kept."""
    unchanged = model._base_manager.filter(pk=pk, **{column: sealed})
    return unchanged.update(**{column: vault.seal(vault.unseal(sealed))})


@transaction.atomic
def _reseal_second_factor(pk: int, newest: str) -> int:
    """django-allauth keeps its sealed values inside a JSON column."""
    row = Authenticator.objects.filter(pk=pk)
    data = row.select_for_update().values_list("data", flat=True).first() or {}
    stale = [n for n in ("secret", "seed") if n in data and not data[n].startswith(f"{newest}:")]
    if stale:
        row.update(data=data | {name: vault.seal(vault.unseal(data[name])) for name in stale})
    return len(stale)
