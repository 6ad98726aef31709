"""Moving a workflow on, in the commit that moves one of its steps.

No moment lies between one step's end and the next one's start, so there is none to crash in.
"""

from collections.abc import Sequence
from uuid import UUID

from contracts.format import Contract
from contracts.versions import contract_of
from foundation import exact_json
from foundation.errors import Refusal
from operations import fingerprints, payloads, planning, submission
from operations.models import Operation
from operations.requests import Submission
from operations.states import CLOSED, OFFSETTING, WITHOUT_EFFECT, State
from operations.submission import CurrentTool
from operations.writer import Change, Moved
from recovery.compensation import offsets, tracking
from recovery.models import Step, Workflow, WorkflowState
from recovery.restores import doubt_if_restored
from recovery.sensitive_values import exposed_argument
from recovery.workflows import references
from tenants import vault

STOPPED = "workflow_stopped"


def on_moves(change: Change, moves: Sequence[Moved]) -> None:
    workflows = {move.operation.managed_workflow_id for move in moves}
    for workflow_id in sorted(filter(None, workflows)):
        LockedWorkflow(change, workflow_id).advance()


class LockedWorkflow:
    """A locked workflow. Whoever changes one of its steps takes this lock before committing."""

    def __init__(self, change: Change, workflow_id: UUID) -> None:
        change.flush()
        self.change = change
        self.workflow = Workflow.objects.select_for_update(no_key=True).get(pk=workflow_id)
        self.steps = list(self.workflow.steps.select_related("operation"))
        self.started = {step: step.operation for step in self.steps if step.operation}

    @property
    def last_effect(self) -> Step | None:
        """The latest step that has done something which still stands."""
        for step, op in reversed(self.started.items()):
            if step.stands_in(op.state):
                return step
        return None

    def advance(self) -> None:
        workflow = self.workflow
        if not workflow.stop_reason:
            self._notice_failure()
        state = self._state_while_waiting() or self._go_forward() or self._go_back()
        if state != workflow.state:
            workflow.state, workflow.state_since = state, self.change.now
            workflow.save()

    def turn_back(self, reason: str, detail: str) -> None:
        self.workflow.stop_reason, self.workflow.detail = reason, detail
        self.workflow.save()
        self.workflow.steps.update(sealed="")
        unfinished = [op.id for op in self.started.values() if op.state not in CLOSED]
        # One that a worker holds just now is stopped by `its_workflow_goes_on` instead.
        rows = Operation.objects.filter(pk__in=unfinished)
        for op in self.change.lock_all(rows, skip_locked=True):
            planning.stop(self.change, op, STOPPED, detail)
        tracking.void_proposals(self.change, [*unfinished, *self._compensation_ids])

    @property
    def _compensation_ids(self) -> list[UUID]:
        return [op.compensation_id for op in self.started.values() if op.compensation_id]

    def _notice_failure(self) -> None:
        for step, op in self.started.items():
            # Once all is done, offsetting one step is no failure of the rest.
            is_taken_back = op.state in OFFSETTING and not self.workflow.completed_at
            if op.state in WITHOUT_EFFECT or is_taken_back:
                what = f"{op.state} ({op.reason})".replace("_", " ")
                self.turn_back("step_failed", f"Step `{step.name}`: {what}.")
                return

    def _state_while_waiting(self) -> WorkflowState | None:
        unsettled = [op for op in self.started.values() if not op.settled]
        if not unsettled:
            return None
        compensations = Operation.objects.filter(pk__in=self._compensation_ids)
        if any(map(_is_in_doubt, [*unsettled, *compensations])):
            return WorkflowState.HALTED
        abandoned = [op for op in unsettled if op.state == State.UNRESOLVED]
        if abandoned and not self.workflow.stop_reason:
            return WorkflowState.UNRESOLVED
        if abandoned == unsettled:
            return None  # Unwinding passes over a step that people gave up on.
        goes_back = self.workflow.stop_reason or self.workflow.completed_at
        return WorkflowState.UNWINDING if goes_back else WorkflowState.RUNNING

    def _go_forward(self) -> WorkflowState | None:
        if self.workflow.stop_reason:
            return None
        if len(self.started) == len(self.steps):
            self.workflow.completed_at = self.workflow.completed_at or self.change.now
            return self._outcome()
        step = self.steps[len(self.started)]
        if self.workflow.expires_at and self.change.now >= self.workflow.expires_at:
            self.turn_back("expired", f"It expired before step `{step.name}`.")
            return None
        try:
            self._start(step)
        except Refusal as refusal:
            self.turn_back(refusal.code.name, f"Step `{step.name}`: {refusal.detail}")
            return None
        return WorkflowState.RUNNING

    def _go_back(self) -> WorkflowState:
        step = self.last_effect
        if step is None or step.is_point_of_no_return:
            return self._outcome()
        if step.offset_asked or self.started[step].compensation_id:
            return self._outcome()  # People have let its effect stand.
        op = self.change.lock(self.started[step].id)
        if op.state == State.SUCCEEDED:
            step.offset_asked = True
            step.save(update_fields=["offset_asked"])
            offsets.start_or_escalate(
                self.change, op, "workflow_unwinding", self.workflow.turned_back_by
            )
        return WorkflowState.UNWINDING

    def _outcome(self) -> WorkflowState:
        states = [op.state for op in self.started.values()]
        if State.UNRESOLVED in states:
            return WorkflowState.UNRESOLVED
        if states.count(State.SUCCEEDED) == len(self.steps):
            return WorkflowState.SUCCEEDED
        if self.last_effect:
            return WorkflowState.PARTLY_APPLIED
        if State.COMPENSATED in states:
            return WorkflowState.COMPENSATED
        return WorkflowState.FAILED_WITHOUT_EFFECT

    def _start(self, step: Step) -> None:
        first, version_id = self.started[self.steps[0]], step.tool.current_id
        assert version_id
        # Masking may have made the intent longer than a caller could write it.
        request = Submission.model_construct(
            tool=step.tool.name,
            arguments=self._arguments(step, contract_of(version_id)),
            intent=first.intent,
            run_id=first.run_id,
            workflow_id=first.workflow_id,
            on_behalf_of=first.on_behalf_of,
            expires_at=self.workflow.expires_at,
        )
        drafted = submission.draft(
            self.change,
            first.requester,
            CurrentTool(step.tool_id, version_id),
            fingerprints.keyed(
                first.tenant_id,
                "step",
                first.key_hash,
                step.position,
                environment=first.environment,
            ),
            request,
            traceparent=first.traceparent,
            managed_workflow_id=self.workflow.id,
            environment=first.environment,
            account=step.account,
        )
        op = submission.admit(self.change, drafted)
        self.change.flush()
        step.operation, step.sealed, step.account = op, "", op.account
        step.save()
        doubt_if_restored(self.change, op, first)

    def _arguments(self, step: Step, contract: Contract) -> dict[str, object]:
        written = exact_json.loads(vault.unseal(step.sealed))
        results = {each.name: payloads.read(op).result for each, op in self.started.items()}
        masked = {each.name: op.result for each, op in self.started.items()}
        arguments: dict[str, object] = references.resolved(written, results)
        shown = references.substituted(written, lambda reference: reference.value_in(masked))
        if name := exposed_argument(contract, arguments, shown):
            raise references.refusal((name,), "takes a sensitive value, but is not `sensitive`")
        return arguments


def _is_in_doubt(op: Operation) -> bool:
    if op.state == State.RECONCILING:
        return not op.known.pending
    return op.state in (State.OUTCOME_UNKNOWN, State.MANUAL_REVIEW)
