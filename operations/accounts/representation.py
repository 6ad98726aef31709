"""Accounts as administrators see them: everything but the values."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated
from uuid import UUID

from foundation.shapes import From, Shape, View
from operations.accounts import services
from operations.states import State
from tenants.models import Account


class AccountShape(Shape):
    name: str
    value_names: list[str]
    """The values themselves are never shown."""
    version: int
    """Rises with each change."""
    changed_at: datetime
    unsettled: int
    """How many of its operations are not settled."""
    held: str | None
    """Why its calls are held, if they are."""


class StoppedOperation(Shape):
    id: UUID
    tool: Annotated[str, From("contract.name")]
    state: State


class RemovedAccount(Shape):
    name: str
    operations: list[StoppedOperation]
    """Those that were unsettled, as they now stand."""


def represent_all(accounts: Sequence[Account]) -> list[View]:
    """All are one tenant's."""
    if not accounts:
        return []
    tenant_id = accounts[0].tenant_id
    counts = services.unsettled_counts(tenant_id)
    holds = services.holds(tenant_id)
    return [
        AccountShape.of(each, unsettled=counts.get(each.name, 0), held=holds.get(each.name))
        for each in accounts
    ]
