"""Giving back the share of a call that was proven empty, and taking it again if the proof falls."""

from collections.abc import Sequence

from approvals.budgets import lines, tallies
from approvals.budgets.usage import Usage
from approvals.models import Budget, Correction, Spend, Tally
from foundation.rows import Query, fetch, one_of, select
from operations.states import State
from operations.writer import Change, Moved, changing

_EMPTY = State.FAILED_WITHOUT_EFFECT


def note(change: Change, moves: Sequence[Moved]) -> None:
    """An answer is recorded without the budgets' locks, so it only leaves a note."""
    if ids := [move.operation.id for move in moves if _EMPTY in (move.source, move.target)]:
        for spend in select(Spend, one_of("operation_id"), [ids]):
            change.add(Correction(budget_id=spend.budget_id, operation_id=spend.operation_id))


def any_for(budget_ids: list[int]) -> Query:
    return f"SELECT 1 FROM approvals_correction WHERE {one_of('budget_id')} LIMIT 1", [budget_ids]


def apply(change: Change, budgets: Sequence[Budget]) -> int:
    """Lock the budgets first, and read no tally before."""
    by_id = {budget.pk: budget for budget in budgets}
    if not (notes := select(Correction, one_of("budget_id"), [list(by_id)])):
        return 0
    noted = Correction.objects.filter(pk__in=[each.pk for each in notes])
    spends = Spend.objects.filter(budget__in=budgets, operation__in=noted.values("operation_id"))
    changed = [
        (by_id[spend.budget_id].line(spend.holder), spend)
        for spend in spends.select_related("operation")
        if spend.counts == (spend.operation.state == _EMPTY)
    ]
    stored = Tally.objects.in_bulk({line for line, _ in changed})
    for line, spend in changed:
        tally = stored.get(line)
        before = tallies.part_of(tally, spend) if tally else Usage()
        spend.counts = not spend.counts
        change.update(spend, "counts")
        if tally:
            tallies.add(tally, tallies.part_of(tally, spend) - before)
    for tally in stored.values():
        tallies.save(change, tally)
    noted.delete()
    lines.wake_the_first(change, {line for line, _ in changed})
    change.flush()
    return len(notes)


def apply_all() -> int:
    """For budgets that no send has come to since."""
    applied = 0
    for (budget_id,) in fetch("SELECT DISTINCT budget_id FROM approvals_correction", []):
        with changing("system:sweep") as change:
            same = Budget.objects.filter(pk=budget_id)
            if locked := list(same.select_for_update(skip_locked=True)):
                applied += apply(change, locked)
            elif not same.exists():
                Correction.objects.filter(budget_id=budget_id).delete()
    return applied
