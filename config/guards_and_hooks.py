"""Every guard and hook, in the order in which it runs. `operations.hooks` says when each does."""

from functools import partial

from django.conf import settings

from approvals import guard as approval
from approvals import preconditions
from approvals import representation as approval_fields
from approvals.budgets import corrections, lines, spending
from approvals.observing import services as observing
from approvals.observing import waivers
from assurance.telemetry import heartbeats, move_log
from connectors.runner import RunnerTransport
from notifications.callbacks.outbox import queue_callbacks
from notifications.incidents import announce_incident
from operations import hooks, planning
from operations.accounts.guard import account_stands
from operations.dispatch import attempts, guards, held_resends, rate_limits, sending, targets
from operations.runners import reads, running
from operations.states import BEFORE_A_SEND, State, Work
from reconciliation import checking, spot_checks, sweeps, webhooks, withdrawals
from recovery import representation as recovery_fields
from recovery import restores
from recovery.cases import lifecycle
from recovery.compensation import lost, tracking
from recovery.workflows import guard as workflow
from recovery.workflows import progress

if settings.ONCELY_TRACING:
    from assurance.telemetry import traces

HOOKS = hooks.Hooks(
    # Nobody is asked to approve a call that has expired, or whose time has not come.
    planning_guards=[planning.is_in_its_time, approval.is_approved],
    before_sends=[spending.lock_budgets],
    send_guards=[
        # What ends a call comes before what makes it wait.
        guards.within_bounds,
        guards.requester_has_authority,
        account_stands,
        # It may render the request anew, which all later guards must see.
        guards.bound_to_the_present,
        # A call waits for its turn before its target is read or anyone is asked again.
        targets.target_is_free,
        rate_limits.within_retry_budget,
        tracking.effect_still_stands,
        workflow.its_workflow_goes_on,
        # The target's version is among what was approved.
        preconditions.was_just_read,
        approval.is_approved,
        # Late, so that a call which waits for anything above takes no room in a budget.
        partial(spending.within_budgets, waives=waivers.waives_budget),
        withdrawals.absence_still_stands,
    ],
    on_evidence=[running.presume_running, lifecycle.on_evidence, withdrawals.refute_by_evidence],
    on_moves=[
        targets.wake_next_waiters,
        # A case opens before an offset brings it news, and a workflow sees what both have done.
        lifecycle.on_moves,
        tracking.on_moves,
        progress.on_moves,
        lost.on_moves,
        approval.withdraw_unneeded,
        spending.record_spending,
        corrections.note,
        waivers.record,
        # A lookup that has just been withdrawn is not sampled.
        withdrawals.refute_by_moves,
        spot_checks.schedule,
        # These only report, and so come after all that may move an operation on.
        queue_callbacks,
        move_log.note_moves,
        *([traces.note_moves] if settings.ONCELY_TRACING else []),
    ],
    jobs={Work.SEND: sending.begin, Work.PROBE: preconditions.begin, Work.CHECK: checking.begin},
    timers={
        **dict.fromkeys(BEFORE_A_SEND, planning.advance),
        State.DISPATCHING: attempts.expire_lease,
        State.COMPENSATION_PENDING: tracking.run_out,
        State.COMPENSATING: tracking.run_out,
    },
    observers=[traces.around_job] if settings.ONCELY_TRACING else [],
    on_turn=[partial(heartbeats.note, heartbeats.Part.WORKER)],
    periodic=[sweeps.sweep, webhooks.match_waiting],
    on_sweep=[
        held_resends.check_held_resends,
        targets.wake_forgotten_waiters,
        lost.sweep,
        corrections.apply_all,
        lines.wake_all_that_fit,
        approval.grant_those_with_enough,
        observing.close_lapsed,
        withdrawals.reopen,
        running.end_those_that_no_runner_has,
        reads.forget_abandoned,
    ],
    on_loss=[restores.tell_operators],
    on_incident=[announce_incident],
    describers=[recovery_fields.describe, approval_fields.describe],
)


def install() -> None:
    hooks.install(HOOKS)
    RunnerTransport.ask = reads.ask
