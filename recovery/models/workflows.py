"""Ordered steps under one key."""

from django.db import models

from contracts.format import Contract, Guarantee
from contracts.versions import contract_of
from foundation.ids import new_id
from operations.models import Operation
from operations.states import EffectStatus, State


class WorkflowState(models.TextChoices):
    RUNNING = "running"
    HALTED = "halted"
    UNWINDING = "unwinding"
    SUCCEEDED = "succeeded"
    FAILED_WITHOUT_EFFECT = "failed_without_effect"
    COMPENSATED = "compensated"
    PARTLY_APPLIED = "partly_applied"
    UNRESOLVED = "unresolved"


class Workflow(models.Model):
    """Its requester, intent and labels are those of its first step, which exists from the start."""

    SETTLED = (
        WorkflowState.SUCCEEDED,
        WorkflowState.FAILED_WITHOUT_EFFECT,
        WorkflowState.COMPENSATED,
        WorkflowState.PARTLY_APPLIED,
    )

    id = models.UUIDField(primary_key=True, default=new_id)
    tenant = models.ForeignKey("tenants.Tenant", models.PROTECT, "+")
    fingerprint = models.TextField()
    state = models.TextField(choices=WorkflowState, default=WorkflowState.RUNNING)
    # Why it turned back, and the particulars. Once this is set, no further step is started.
    stop_reason = models.TextField(default="")
    detail = models.TextField(default="")
    # Whoever asked for that requests the offsets, and so cannot approve them.
    turned_back_by = models.ForeignKey(
        "tenants.Principal", models.PROTECT, "+", null=True, db_index=False
    )
    created_at = models.DateTimeField()
    state_since = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    # When every step had succeeded.
    completed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Workflow {self.id}"

    @classmethod
    def of(cls, op: Operation) -> "Workflow | None":
        return cls.objects.get(pk=op.managed_workflow_id) if op.managed_workflow_id else None

    @property
    def settled(self) -> bool:
        return self.state in self.SETTLED

    @property
    def is_at_rest(self) -> bool:
        """It does nothing more unless someone asks, or evidence arrives."""
        return self.settled or self.state == WorkflowState.UNRESOLVED


class Step(models.Model):
    """It becomes an operation when its turn comes. It changes under its workflow's row lock."""

    workflow = models.ForeignKey(Workflow, models.PROTECT, "steps", db_index=False)
    position = models.SmallIntegerField()
    name = models.TextField()
    tool = models.ForeignKey("contracts.Tool", models.PROTECT, "+", db_index=False)
    # The version that it was submitted under, and that replays are compared under.
    version = models.ForeignKey("contracts.ContractVersion", models.PROTECT, "+", db_index=False)
    # Empty if it has none, or if an earlier result is yet to say which.
    account = models.TextField(default="")
    # Its arguments as written, kept only for as long as it may yet be started.
    sealed = models.TextField(default="")
    operation = models.OneToOneField(
        "operations.Operation", models.PROTECT, related_name="+", null=True
    )
    # The workflow asks for a step's compensation once, and not at all once people have chosen
    # to compensate another step alone. A new request for the whole workflow clears this.
    offset_asked = models.BooleanField(default=False)

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(fields=["workflow", "position"], name="step_position_unique")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def contract(self) -> Contract:
        return self.operation.contract if self.operation else contract_of(self.version_id)

    @property
    def is_point_of_no_return(self) -> bool:
        return self.contract.guarantee is not Guarantee.READ and self.contract.compensation is None

    def stands_in(self, state: str) -> bool:
        """Whether, with its operation in that state, unwinding must compensate it or stop at it."""
        assert self.operation
        if state == State.UNRESOLVED:
            is_applied = self.operation.effect in (EffectStatus.APPLIED, EffectStatus.PARTIAL)
            return is_applied and self.is_point_of_no_return
        return state == State.SUCCEEDED and self.contract.guarantee is not Guarantee.READ
