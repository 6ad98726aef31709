"""A check: asking the provider what became of an operation."""

from dataclasses import replace
from datetime import timedelta

from connectors import lookups, reads
from contracts.answers import Finding, Observation, Outcome
from foundation import clock
from operations import standing
from operations.dispatch.attempts import time_to_send
from operations.dispatch.jobs import Job
from operations.evidence import follow, learn
from operations.knowledge import LOST_IN_RESTORE, Knowledge
from operations.models import Evidence, Operation
from operations.standing import Status
from operations.states import OFFSETTING, SETTLED, Look, State, Work
from operations.transitions import Checked, Trigger, can_be_read, settle_horizon, shown_by
from operations.writer import Change
from reconciliation import ownership, spot_checks, witnesses
from reconciliation.reports import OBJECTIONS, Report


def begin(change: Change, op: Operation) -> Job | None:
    known = op.known
    if op.purged_at:
        change.schedule(op, None, None)
        return None
    if not can_be_read(op, known):
        if job := witnesses.begin(change, op):
            return job
        op.lease_id = None
        op.check_count += 1
        follow(change, op, Trigger(op.reason, op.detail, Checked.IN_FULL), news=False)
        return None
    if op.state in (State.ACCEPTED, State.OUTCOME_UNKNOWN):
        change.move(op, State.RECONCILING, "checking")
    return Check(change, op, known)


class Check(Job):
    work = Work.CHECK
    status: Finding | None = None
    lookup: Finding | None = None
    _sees_the_same_account = False

    def __init__(self, change: Change, op: Operation, known: Knowledge) -> None:
        super().__init__(change, op)
        self._began, self._known, self._attempts = change.now, known, op.attempt_count
        self._steady_for = change.cached(clock.measure).steady_for
        row = standing.of(change, op)
        self._longest_page = row.longest_page if row else 0
        self._credentials = standing.credentials_now(change, op)
        self._has_new_credentials = standing.credentials_changed(change, op)
        self._marks = witnesses.marks_of(op)
        self._witness = witnesses.Witness.for_the_doubt_of(change, op)
        more = self._witness.timeout if self._witness else timedelta()
        self.lease(change, op, op.contract.read_timeout + more)

    def run(self) -> None:
        contract, known = self.call.contract, self._known
        if contract.status and known.status_id:
            self.status = reads.read_status(self.call, known.status_id)
        # Polling one pending object needs no search. Anything else may have a twin to find.
        only_polling = known.pending and not known.doubts and len(known.live) == 1
        if contract.lookup and not (only_polling and self.status and self.status.complete):
            self.lookup = lookups.look_up(self.call, self._longest_page)
        if self._has_new_credentials:
            self._drop_what_may_be_another_accounts()

    def _drop_what_may_be_another_accounts(self) -> None:
        """Unless a witness is seen. Any account may lack the object, or have one like it."""
        status, lookup = self.status, self.lookup
        own = tuple(filter(self._is_unmistakable, lookup.observations)) if lookup else ()
        doubts_the_list = lookup and (not own or own != lookup.observations)
        doubts_the_status = status and not self._shows_its_own(status)
        if self._witness and (doubts_the_list or doubts_the_status):
            self._sees_the_same_account = self._witness.is_seen(self.call)
        if not self._sees_the_same_account:
            self.lookup = lookup and replace(lookup, observations=own)
            if doubts_the_status:
                self.status = Finding(detail=OBJECTIONS[witnesses.CREDENTIALS_CHANGED])

    def _shows_its_own(self, status: Finding) -> bool:
        if status.by_its_absence:
            return False
        is_marked = (witnesses.bears(self._marks, each) for each in status.observations)
        return witnesses.is_unique(self._known.status_id) or all(is_marked)

    def _is_unmistakable(self, found: Observation) -> bool:
        assert self.call.contract.lookup and self.lookup
        by_tag = self.call.contract.lookup.is_by_tag and not self.lookup.by_values
        by_id = found.object_id in self._known.object_ids and witnesses.is_unique(found.object_id)
        return by_tag or by_id

    def record(self, change: Change, op: Operation) -> None:
        is_late = not self.release(op)
        if is_late and Evidence.objects.filter(pk=self.id).exists():
            return
        op.check_count += 1
        is_current = not is_late and (op.attempt_count, op.known) == (self._attempts, self._known)
        if is_current and self._sees_the_same_account:
            op.credentials = self._credentials
        report = self._report(change, op, is_current)
        known = self._follow_up(change, op, report.weigh(op), report)
        if known.disputed and not is_late:
            known = report.after_dispute(op, known, change.now)
        news = learn(change, op, known)
        reason = report.store(change, op, known, self.id, news=news)
        if news or not is_late:
            last = report.last
            is_enough = last.complete or (report.is_a_look and bool(last.observations))
            checked = Checked.IN_FULL if is_enough and not is_late else Checked.INCONCLUSIVE
            trigger = Trigger(reason, report.detail, checked, objection=report.objection)
            follow(change, op, trigger, news=news)

    def _report(self, change: Change, op: Operation, is_current: bool) -> Report:
        listing = self._listing(change, op)
        objection = self._objection(change, op) if listing and listing.complete else ""
        return Report(
            self.status,
            listing,
            objection,
            is_conclusive=is_current and not objection and self._is_conclusive(change, op, listing),
            is_a_look=is_current and op.state in SETTLED and bool(op.look),
            is_fresh=is_current and op.state == State.SUCCEEDED and self._began >= shown_by(op),
        )

    def _follow_up(
        self, change: Change, op: Operation, known: Knowledge, report: Report
    ) -> Knowledge:
        """What it means for a settled operation, and whether to look at that again."""
        if report.is_a_look:
            known = spot_checks.judge(
                change,
                op,
                known,
                report.last,
                began=self._began,
                could_see=bool(report.listing) and self._could_see(change, op),
                is_shown_by_id=bool(report.by_status),
            )
        is_pending = any(each.outcome is Outcome.ACCEPTED for _, each in report.seen)
        if op.state == State.SUCCEEDED and is_pending and not report.is_fresh:
            op.look = op.look or Look.SAMPLE  # It may only lag.
        return known

    def _listing(self, change: Change, op: Operation) -> Finding | None:
        """The lookup's finding, and what it teaches about the lookup itself."""
        if self.lookup is None:
            return None
        finding = ownership.own_part(op, op.known, self.lookup)
        standing.note_page(change, op, finding.longest_page)
        spot_checks.confirm_by(change, op, op.known, finding)
        return finding

    def _objection(self, change: Change, op: Operation) -> str:
        if self._known.running:
            return "still_running"
        if self._reads_another_account(change, op):
            return witnesses.CREDENTIALS_CHANGED
        if standing.has(change, op, Status.DECLARED):
            return "lookup_unconfirmed"
        return "lookup_withdrawn" if standing.has(change, op, Status.WITHDRAWN) else ""

    def _reads_another_account(self, change: Change, op: Operation) -> bool:
        changed_meanwhile = self._credentials != standing.credentials_now(change, op)
        return changed_meanwhile or standing.credentials_changed(change, op)

    def _could_see(self, change: Change, op: Operation) -> bool:
        """Whether a sound lookup would list the operation's effect, if there is one."""
        lookup = op.contract.lookup
        assert lookup and op.first_attempt_at
        return (
            lookup.proves_absence
            and not self._reads_another_account(change, op)
            and not (lookup.max_age and change.now >= op.first_attempt_at + lookup.max_age)
            # An offset may well have removed the object.
            and not (op.compensation_id or op.state in OFFSETTING)
        )

    def _is_conclusive(self, change: Change, op: Operation, listing: Finding | None) -> bool:
        """Whether what the lookup did not find does not exist."""
        contract, horizon = op.contract, settle_horizon(op)
        return bool(
            listing
            and listing.complete
            and horizon
            and contract.lookup
            and self._began >= horizon
            # The horizon may have been reached by a step of the clock, with no time passing.
            and self._steady_for
            >= time_to_send(contract) + contract.timeout + contract.lookup.settle
            and self._known.conflict != LOST_IN_RESTORE
            and self._could_see(change, op)
        )
