"""Oncely's real services, stepped in any order that Hypothesis picks."""

import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from django.conf import settings
from django.db import transaction
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from foundation import clock
from foundation.errors import Refusal
from operations.dispatch.jobs import Job
from operations.dispatch.worker import Worker
from operations.planning import cancel_operation
from operations.requests import Submission
from operations.submission import submit
from reconciliation import sweeps, webhooks
from recovery.compensation.offsets import compensate
from tests.machine import tools
from tests.machine.choices import (
    CALLS,
    FAIR,
    FORECASTS,
    STALLS,
    WAITS,
    WHICH,
    Call,
    Opening,
    crashes,
)
from tests.machine.judge import SECOND_OPERATION, STUCK, Judge, Violation, awaiting_oncely
from tests.machine.surroundings import Surroundings

SLOTS = 32
MOST_CALLS = 12
ROUNDS_TO_SETTLE = 60


@dataclass
class Held:
    """A job that a worker has claimed and not yet recorded."""

    job: Job
    has_run: bool = False


class Process:
    def __init__(self):
        self.worker = Worker("worker:machine", SLOTS)
        self.held: list[Held] = []


def when_any_is(*states):
    return precondition(lambda self: self.having(*states))


class Oncely(RuleBasedStateMachine):
    # Only a key with no lookup is sent again in doubt at once, so that gets more of the calls.
    opening = Opening((*tools.REFUNDS, "key_only", "key_only"))

    def __init__(self, agent, people, opening=None):
        super().__init__()
        self.agent, self.people, self.opening = agent, people, opening or self.opening
        self._undo = ExitStack()
        self._undo.enter_context(transaction.atomic())
        self._undo.callback(transaction.set_rollback, True)
        self.patch = patch = self._undo.enter_context(pytest.MonkeyPatch.context())
        home = Path(self._undo.enter_context(TemporaryDirectory()))
        patch.setattr(settings, "ONCELY_HOME", home)
        self.around = Surroundings(patch, clock.now())
        self.provider = self.around.provider
        self.judge = Judge(self.around)
        self.processes: list[Process] = []
        self.requests: list[Submission] = []
        self.operations = []

    @invariant()
    def the_guarantee_holds(self):
        self.operations = self.judge.check()

    def teardown(self):
        with self._undo:
            # Hypothesis also tears down an example that has failed, or that it gave up on.
            if sys.exception() is None:
                self.everything_settles_or_has_a_case()

    def having(self, *states) -> list:
        return [op for op in self.operations if op.state in states]

    @initialize(calls=st.tuples(CALLS, CALLS), weather=FORECASTS, stall=STALLS)
    def start(self, calls, weather, stall):
        # Until the clock has been seen to run steadily, no lookup proves anything.
        clock.measure()
        self.around.seconds += 60
        for call in (*map(Call, self.opening.tools), *calls):
            self.agent_submits(call, None)
        stall = self.opening.stall or stall
        self.worker_takes_a_turn(0, 0, self.opening.weather(weather), stall, None)
        self.after_the_first_calls(self.opening.weather(weather))
        self.around.seconds += self.opening.pause

    def after_the_first_calls(self, weather):
        """This and the next two are for a machine in which others than workers take part."""

    def before_a_turn(self):
        pass

    def others_finish(self):
        pass

    @precondition(lambda self: len(self.requests) < MOST_CALLS)
    @rule(call=CALLS, crash=crashes(1))
    def agent_submits(self, call, crash):
        arguments = {"charge": f"ch_{len(self.requests)}", "amount": call.amount}
        expiry = call.expires_in and clock.now() + timedelta(seconds=call.expires_in)
        self.requests.append(Submission(tool=call.tool, arguments=arguments, expires_at=expiry))
        self.agent_asks_again(-1, crash)

    @rule(which=WHICH, crash=crashes(1))
    def agent_asks_again(self, which, crash):
        request = _pick(self.requests, which)
        key = request.arguments["charge"]
        with self._request(crash):
            op = submit(self.agent, key, request).operation
            if self.judge.accepted.setdefault(key, op.id) != op.id:
                raise Violation(SECOND_OPERATION, key)

    @rule(which=WHICH, crash=crashes(1))
    def agent_cancels(self, which, crash):
        with self._request(crash):
            op = cancel_operation(self.agent.label, _pick(self.operations, which).id)
            if op.cancelled_at:
                self.judge.cancelled.add(op.id)

    @when_any_is("succeeded")
    @rule(which=WHICH, crash=crashes(1))
    def agent_compensates_twice(self, which, crash):
        for each in (crash, None):
            with self._request(each):
                compensate(self.agent, _pick(self.having("succeeded"), which).id)

    @precondition(lambda self: any(op.approval_id for op in self.operations))
    @rule(which=WHICH, choice=st.sampled_from(["approve"] * 3 + ["reject", "revoke"]))
    def approver_decides(self, which, choice):
        op = _pick([op for op in self.operations if op.approval_id], which)
        with self._request(None):
            self.people.decide(op, choice)
            (self.judge.approved.add if choice == "approve" else self.judge.approved.discard)(op.id)

    @when_any_is("manual_review")
    @rule(which=WHICH, remedy=WHICH, confirmed=st.booleans(), crash=crashes(2))
    def operator_proposes(self, which, remedy, confirmed, crash):
        # A careful person waits for the provider to finish, as Oncely does.
        while self.provider.busy:
            self.around.seconds += 1
        op = _pick(self.having("manual_review"), which)
        with self._request(crash):
            self.people.propose(op, self.provider, remedy)
            if confirmed:
                self.people.confirm(op)

    @when_any_is("manual_review")
    @rule(which=WHICH, crash=crashes(1))
    def operator_confirms(self, which, crash):
        with self._request(crash):
            self.people.confirm(_pick(self.having("manual_review"), which))

    @precondition(lambda self: self.provider.events)
    @rule(which=WHICH, crash=crashes(1))
    def provider_delivers_any_event(self, which, crash):
        with self._request(crash):
            webhooks.receive("default", "keyed", *_pick(self.provider.events, which).signed())

    @rule(turns=st.lists(st.tuples(WAITS, FORECASTS), min_size=2, max_size=3))
    def time_passes(self, turns):
        for wait, weather in turns:
            self.worker_takes_a_turn(wait, 1, weather, None, None)
            self.judge.check()

    @rule(wait=WAITS, swept=st.integers(0, 2), weather=FORECASTS, stall=STALLS, crash=crashes(8))
    def worker_takes_a_turn(self, wait, swept, weather, stall, crash):
        """Beat's message is lost, delivered or doubled. Each turn is another worker's."""
        self.around.seconds += wait
        self.before_a_turn()
        process = Process()
        with self._working(process, crash):
            for _ in range(swept):
                sweeps.sweep()
                webhooks.match_waiting()
            for job in process.worker.claim():
                process.held.append(Held(job))
            self._carry_on(process, weather, stall)

    @precondition(lambda self: self.processes)
    @rule(which=WHICH, weather=FORECASTS, stall=STALLS, crash=crashes(1))
    def stalled_worker_wakes(self, which, weather, stall, crash):
        process = self.processes.pop(which % len(self.processes))
        with self._working(process, crash):
            self._carry_on(process, weather, stall)

    def everything_settles_or_has_a_case(self):
        for round_ in range(ROUNDS_TO_SETTLE):
            while self.processes:
                self.stalled_worker_wakes(0, FAIR, None, None)
            self.others_finish()
            self.the_guarantee_holds()
            busy = awaiting_oncely(self.operations)
            if not busy and not self.provider.busy:
                self.the_guarantee_holds()
                return
            self.worker_takes_a_turn(min(3 + round_, 10), 1, FAIR, None, None)
        raise Violation(STUCK, busy)

    def _carry_on(self, process, weather, stall):
        if stall == "before the call":
            return
        for held, each in zip(process.held, cycle(weather)):
            if not held.has_run:
                with self.around.provider_having(each):
                    held.job.run()
                held.has_run = True
        if stall != "before recording":
            process.worker.record([held.job for held in process.held])
            process.held.clear()

    @contextmanager
    def _working(self, process, crash):
        with self.around.crashing(crash) as fate:
            yield
        if process.held and not fate.died:
            self.processes.append(process)

    @contextmanager
    def _request(self, crash):
        """Whoever asks at the wrong moment is refused, and that is no fault."""
        with self.around.crashing(crash), suppress(Refusal):
            yield


def _pick(items, which):
    return items[which % len(items)]
