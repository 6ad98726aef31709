"""The check of a statement: it lists an effect, in time, and can be read to its end."""

from datetime import timedelta

from assurance.drill.claims import Outcome
from assurance.drill.results import Verdict
from assurance.drill.trial import Trial, ending
from foundation import clock
from operations.states import State
from reconciliation.statements import runs
from reconciliation.statements.periods import settle_of


def lists_the_effect(trial: Trial) -> Outcome:
    settle = settle_of(trial.contract)
    if settle.total_seconds() > trial.seconds_left:
        return Verdict.NOT_RUN, "`settle` is longer than `--wait` allows."
    op = trial.work(trial.submit())
    if op.state != State.SUCCEEDED:
        return Verdict.INCONCLUSIVE, f"The call {ending(op)}"
    trial.sleep(settle.total_seconds())
    books = runs.books_of(op.tool, op.account)
    result = runs.reconcile(books, clock.now() - op.created_at + timedelta(seconds=1))
    if result.incomplete:
        return Verdict.FAILED, f"It is incomplete. {result.incomplete}"
    # Whatever else the sandbox holds is no concern of this check.
    if difference := result.differences.filter(operation=op).first():
        return Verdict.FAILED, f"{difference.object_id}: {difference.detail}"
    if not result.operations:
        return Verdict.FAILED, "It does not list the effect, or `covers` leaves the sample out."
    if trial.contract.call.object_id and not (result.books.has_the_same_ids or op.known.job):
        return Verdict.FAILED, (
            "It lists the effect, but `tag` does not read its tag, or `object_id` reads another "
            "id than the call's answer gave."
        )
    return Verdict.PASSED, f"It was complete, and listed the effect among {result.objects} objects."
