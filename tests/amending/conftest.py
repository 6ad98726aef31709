import pytest

from approvals import amending
from tests.approvals.conftest import approver, second  # noqa: F401
from tests.approvals.desk import approval_of


@pytest.fixture
def editable(world):
    """Applies a refund that always needs approval, and whose amount and note may be changed."""

    def editable(base="payments.refund", **changes):
        policy = {"when": True, "editable": ["amount", "note"], **changes.pop("approval", {})}
        return world.tool(base, approval=policy, **changes)

    return editable


@pytest.fixture
def amend(world, approver):  # noqa: F811
    def amend(op, person=approver, **changed):
        approval = approval_of(world, op)
        return amending.amend(person, approval.pk, approval.digest, changed)

    return amend
