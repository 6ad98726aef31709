from typing import Any

import pgtrigger
from django.db import models
from django.db.models import Q
from django_fsm import FSMField, transition

from contracts.format import Contract
from contracts.versions import contract_of
from foundation.fields import JsonText
from operations.knowledge import Knowledge
from operations.states import SETTLED, TRANSITIONS, EffectStatus, Look, State, Work, sources_of

ONE_HOLDER = "target_held_once"


def _into(target: State) -> Any:
    """django-fsm sets the target before a method's body runs, so the body stays empty."""

    def move(_: Any) -> None: ...

    move.__name__ = f"to_{target}"
    return transition(field="state", source=sources_of(target), target=target.value)(move)


def _where_set(field: str, *more: str) -> models.Index:
    """Most operations leave the field empty, and then cost the index nothing."""
    return models.Index(
        fields=[field, *more], condition=Q(**{f"{field}__gt": ""}), name=f"operation_{field}"
    )


def _where_true(field: str, *more: str) -> models.Index:
    return models.Index(
        fields=["tool", *more], condition=Q(**{field: True}), name=f"operation_{field}"
    )


class Operation(models.Model):
    """One durable instruction. Only `operations.writer` changes a stored one."""

    id = models.UUIDField(primary_key=True)
    tenant = models.ForeignKey("tenants.Tenant", models.PROTECT, "+", db_index=False)
    environment = models.TextField()
    tool = models.ForeignKey("contracts.Tool", models.PROTECT, "+", db_index=False)
    # The version that it is sent under, pinned from the first attempt on.
    version = models.ForeignKey("contracts.ContractVersion", models.PROTECT, "+", db_index=False)
    # The version that its fingerprint was taken under, and that replays are compared under.
    submitted_version = models.ForeignKey(
        "contracts.ContractVersion", models.PROTECT, "+", db_index=False
    )
    requester = models.ForeignKey("tenants.Principal", models.PROTECT, "+", db_index=False)

    key_hash = models.TextField()
    fingerprint = models.TextField()
    # What a contract marks the provider's object with, and a lookup matches.
    tag = models.TextField(default="")
    provider_key = models.TextField()
    traceparent = models.TextField(default="")
    run_id = models.TextField(default="")
    workflow_id = models.TextField(default="")
    on_behalf_of = models.TextField(default="")
    intent = models.TextField(default="")
    # The name of the account whose credentials it is sent with; empty if its contract has none.
    account = models.TextField(default="")

    # With sensitive values masked. `operations.payloads` reads the whole ones from `sealed`.
    arguments = JsonText(null=True)
    request = JsonText(null=True)
    result = JsonText(null=True)
    parts = JsonText(null=True)
    sealed = models.TextField(default="")
    summary = models.TextField(default="")
    amount = models.DecimalField(max_digits=38, decimal_places=8, null=True)
    # Its ISO 4217 code. Empty if the contract names none, or it could not be worked out.
    currency = models.TextField(default="")
    destination = models.TextField(default="")
    purged_at = models.DateTimeField(null=True)

    target = models.TextField(default="")
    target_hash = models.TextField(default="")
    target_version = models.TextField(default="")
    holds_target = models.BooleanField(default=False)
    twin_hash = models.TextField(default="")
    # Once a person has amended it: the fingerprint of what is sent, and the `twin_hash` of what
    # was asked. A call that is like either is its twin.
    amended_fingerprint = models.TextField(default="")
    asked_twin_hash = models.TextField(default="")

    state = FSMField(default=State.PLANNED.value, choices=State.choices)
    reason = models.TextField(default="submitted")
    detail = models.TextField(default="")
    effect = models.TextField(choices=EffectStatus.choices, default=EffectStatus.NONE.value)
    knowledge = JsonText(default=dict)
    # Why it may never be sent again; empty while it may.
    stop_reason = models.TextField(default="")
    resend_granted = models.BooleanField(default=False)
    # From the first doubt until it is settled, or the provider has accepted it.
    in_doubt = models.BooleanField(default=False)
    # What a resend or a "no effect" relied on, and is in question if that is withdrawn.
    rests_on_lookup = models.BooleanField(default=False)
    rests_on_key = models.BooleanField(default=False)
    # The database went back in time while it was open, so what follows from it may be done too.
    lived_through_loss = models.BooleanField(default=False)
    look = models.TextField(choices=Look.choices, default="")
    # A keyed hash of the credentials that the latest attempts were sent under.
    credentials = models.TextField(default="")
    attempt_count = models.IntegerField(default=0)
    attempt_limit = models.IntegerField(default=0)
    check_count = models.IntegerField(default=0)
    # Replays and refused twins: requests that would otherwise have been a second call.
    repeat_count = models.IntegerField(default=0)

    # What to do next, and when. Both are empty while nothing is scheduled, and say no more.
    work = models.TextField(choices=Work.choices, default="")
    due_at = models.DateTimeField(null=True)
    # The fencing token of the attempt, check or probe under way. Its lease ends at `due_at`.
    lease_id = models.UUIDField(null=True)
    # The line that it waits in: a target's or a budget's. Whoever keeps the line wakes it.
    line = models.TextField(default="")
    # While it is in doubt and waits for a resend: when to check on it meanwhile.
    check_at = models.DateTimeField(null=True)
    # How often in a row Oncely itself has failed on it.
    failure_count = models.IntegerField(default=0)

    created_at = models.DateTimeField()
    state_since = models.DateTimeField()
    not_before = models.DateTimeField(null=True)
    expires_at = models.DateTimeField()
    cancelled_at = models.DateTimeField(null=True)
    first_attempt_at = models.DateTimeField(null=True)
    # The latest attempt's deadline: none of its bytes leave after this.
    attempt_deadline = models.DateTimeField(null=True)
    retry_deadline = models.DateTimeField(null=True)
    reconcile_deadline = models.DateTimeField(null=True)
    pending_deadline = models.DateTimeField(null=True)

    # The operation that this one offsets.
    parent = models.ForeignKey("self", models.PROTECT, "compensations", null=True, db_index=False)
    # Plain ids, so that the common operation is read without a join.
    twin_id = models.UUIDField(null=True)
    waiting_for_id = models.UUIDField(null=True)
    approval_id = models.UUIDField(null=True)
    case_id = models.UUIDField(null=True)
    compensation_id = models.UUIDField(null=True)
    # The workflow that Oncely runs it in. `workflow_id` is only the caller's label.
    managed_workflow_id = models.UUIDField(null=True, db_column="saga_id")

    audit_seq = models.IntegerField(default=0)
    audit_head = models.TextField(default="")

    # `sealed`, and the payload in it, so that one transaction decrypts it once.
    opened: tuple[str, Any] = ("", None)
    _loaded: tuple[Any, Knowledge] = (None, Knowledge())

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key_hash"], name="operation_key_unique"),
            models.UniqueConstraint(
                fields=["target_hash"], condition=Q(holds_target=True), name=ONE_HOLDER
            ),
            models.CheckConstraint(
                condition=~Q(state=State.CANCELLED_BEFORE_DISPATCH) | Q(attempt_count=0),
                name="cancelled_has_no_attempt",
            ),
            models.CheckConstraint(
                condition=~Q(state=State.FAILED_WITHOUT_EFFECT) | Q(effect=EffectStatus.NONE),
                name="failed_has_no_effect",
            ),
        ]
        indexes = [
            models.Index(
                fields=["work", "tool", "account", "environment", "due_at"],
                condition=Q(due_at__isnull=False),
                name="operation_queue",
            ),
            models.Index(
                fields=["expires_at"], condition=Q(work=Work.SEND), name="operation_expiry"
            ),
            models.Index(fields=["tag"], name="operation_by_tag"),
            models.Index(fields=["tool", "id"], name="operation_by_tool"),
            models.Index(fields=["tenant", "state", "id"], name="operation_by_state"),
            models.Index(
                fields=["parent"], condition=Q(parent__isnull=False), name="operation_parent"
            ),
            models.Index(
                fields=["state_since"],
                condition=Q(purged_at__isnull=True, state__in=sorted(s.value for s in SETTLED)),
                name="operation_purgeable",
            ),
            _where_true("in_doubt", "fingerprint"),
            _where_true("rests_on_lookup"),
            _where_true("rests_on_key"),
            _where_set("run_id"),
            _where_set("account", "id"),
            _where_set("workflow_id"),
            _where_set("traceparent"),
            _where_set("twin_hash"),
            _where_set("amended_fingerprint"),
            _where_set("asked_twin_hash"),
            _where_set("target_hash", "state", "created_at", "id"),
            _where_set("line", "created_at", "id"),
            models.Index(
                fields=["check_at"], condition=Q(check_at__isnull=False), name="operation_held"
            ),
            models.Index(
                fields=["tool"],
                condition=Q(work__in=["check", "probe"], lease_id__isnull=False),
                name="operation_reading",
            ),
        ]
        triggers = [
            pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete),
            pgtrigger.FSM(
                name="legal_moves",
                field="state",
                transitions=[
                    (source.value, target.value)
                    for source, targets in TRANSITIONS.items()
                    for target in sorted(targets)
                ],
            ),
        ]

    def __str__(self) -> str:
        return self.summary or str(self.id)

    @property
    def contract(self) -> Contract:
        return contract_of(self.version_id)

    @property
    def known(self) -> Knowledge:
        if self._loaded[0] is not self.knowledge:
            self._loaded = self.knowledge, Knowledge.load(self.knowledge)
        return self._loaded[1]

    @known.setter
    def known(self, known: Knowledge) -> None:
        self.knowledge = known.dump()
        self._loaded = self.knowledge, known

    @property
    def sent_fingerprint(self) -> str:
        return self.amended_fingerprint or self.fingerprint

    @property
    def is_step(self) -> bool:
        """Of a workflow. A step's offset belongs to the workflow too, and is no step."""
        return bool(self.managed_workflow_id and not self.parent_id)

    @property
    def settled(self) -> bool:
        return self.state in SETTLED

    to_awaiting_approval = _into(State.AWAITING_APPROVAL)
    to_ready = _into(State.READY)
    to_dispatching = _into(State.DISPATCHING)
    to_accepted = _into(State.ACCEPTED)
    to_outcome_unknown = _into(State.OUTCOME_UNKNOWN)
    to_reconciling = _into(State.RECONCILING)
    to_succeeded = _into(State.SUCCEEDED)
    to_failed_without_effect = _into(State.FAILED_WITHOUT_EFFECT)
    to_compensation_pending = _into(State.COMPENSATION_PENDING)
    to_compensating = _into(State.COMPENSATING)
    to_compensated = _into(State.COMPENSATED)
    to_manual_review = _into(State.MANUAL_REVIEW)
    to_cancelled_before_dispatch = _into(State.CANCELLED_BEFORE_DISPATCH)
    to_unresolved = _into(State.UNRESOLVED)
