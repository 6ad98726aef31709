"""Keeping sends within their budgets."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from approvals.budgets import corrections, coverage, lines, tallies
from approvals.budgets.alerts import announce_budget
from approvals.budgets.lines import Standing, Waiter
from approvals.budgets.usage import Usage, fits, holder_of, size_of
from approvals.budgets.words import limit_in_words
from approvals.models import Budget, Spend
from foundation.locks import Busy
from foundation.rows import fetch_each, loaded, one_of, select, selecting, unsaved
from operations.models import Operation
from operations.states import WITHOUT_EFFECT, State, Work
from operations.verdicts import Hold, Stop, Verdict
from operations.writer import Change, Moved

OVER_BUDGET = "over_budget"
# A tally that took this many spends to read is saved even if nothing is sent.
_WORTH_SAVING = 50
_INSTANT = timedelta(microseconds=1)

# Given a budget's name and its verdict: whether the call goes all the same.
Waives = Callable[[Change, Operation, str, Stop | Hold], bool]


@dataclass
class _Book:
    """What a transaction knows of a budget that it has locked. It is read for all calls at once."""

    standings: dict[str, Standing] = field(default_factory=dict)
    # By operation; None for one that has not spent.
    spends: dict[UUID, Spend | None] = field(default_factory=dict)
    forecast: tallies.Forecast | None = None


def lock_budgets(change: Change, tool_id: int, tool_name: str) -> list[Budget]:
    """Sends that share a budget take turns. Who takes the lock before any row loses no work."""
    return change.cached(_lock, change, tool_id, tool_name)


def within_budgets(
    change: Change, op: Operation, *, waives: Waives | None = None
) -> Verdict | None:
    budgets = _covering(change, op)
    for budget in budgets:
        if coverage.learn_currency(change, budget, op) and not _book(change, budget).standings:
            coverage.drop_other_currencies(budget)
        standing = _standing(change, budget, op)
        standing.front = [waiter for waiter in standing.front if waiter.id != op.id]
    verdicts = [
        (budget, verdict)
        for budget in budgets
        if (verdict := _verdict(change, op, budget))
        and not _unwinds(op, budget)
        and not (waives and waives(change, op, budget.name, verdict))
    ]
    if not verdicts:
        for budget in budgets:
            standing = _standing(change, budget, op)
            standing.spent += _share(change, op, budget)
            if standing.tally.kept_for == op.id:
                standing.kept = None
        return None
    budget, verdict = min(verdicts, key=lambda pair: not isinstance(pair[1], Stop))
    announce_budget(change, op, budget, verdict.detail)
    if isinstance(verdict, Hold):
        waiter = Waiter(op.created_at, op.id, verdict.until, op.amount)
        _standing(change, budget, op).front.append(waiter)
        for narrower in budgets[: budgets.index(budget)]:
            _keep_room(change, op, waiter, _standing(change, narrower, op))
    for standing in (_standing(change, each, op) for each in budgets):
        if op.line == standing.tally.line != getattr(verdict, "line", ""):
            lines.move_up(change, standing)
    return verdict


def record_spending(change: Change, moves: Sequence[Moved]) -> None:
    """Only now is it certain that no later guard held the call back."""
    spent_from: dict[Budget, dict[str, Standing]] = defaultdict(dict)
    for op in (move.operation for move in moves if move.target == State.DISPATCHING):
        for budget in _covering(change, op):
            standing = spent_from[budget][holder_of(budget, op)] = _standing(change, budget, op)
            tally, size = standing.tally, _size(change, op, budget)
            tallies.add(tally, _share(change, op, budget))
            if spend := _earlier_spend(change, op, budget):
                change.update(spend, "at", "amount", "counts")
            else:
                spend = unsaved(Spend, budget_id=budget.pk, operation_id=op.id, holder=tally.holder)
                change.add(spend)
            # Later than `since` even if the clock stepped back, or it would never leave the tally.
            spend.at = max(change.now, tally.since + _INSTANT)
            spend.amount, spend.counts = size.amount, True
            if tally.kept_for == op.id:
                tally.kept_for = None
    for standings in spent_from.values():
        for standing in standings.values():
            tallies.save(change, standing.tally)
    for budget, standings in spent_from.items():
        if holders := [holder for holder, standing in standings.items() if standing.front]:
            change.flush()
            lines.wake(change, budget, holders)


def _lock(change: Change, tool_id: int, tool_name: str) -> list[Budget]:
    """Narrowest first."""
    of_its_tenant = "tenant_id = (SELECT tenant_id FROM contracts_tool WHERE id = %s)"
    budgets = select(Budget, of_its_tenant, [tool_id])
    if not (ids := [budget.pk for budget in budgets if budget.covers_tool(tool_name)]):
        return []
    locked, noted = fetch_each(
        selecting(Budget, one_of("id"), [ids], "FOR UPDATE SKIP LOCKED"), corrections.any_for(ids)
    )
    if len(locked) < len(ids):
        raise Busy
    budgets = loaded(Budget, locked)
    if noted:
        corrections.apply(change, budgets)
    return sorted(budgets, key=lambda it: (not it.by, not it.agent_id, "*" in it.tools, it.pk))


def _covering(change: Change, op: Operation) -> list[Budget]:
    budgets = lock_budgets(change, op.tool_id, op.contract.name)
    return [budget for budget in budgets if coverage.covers(budget, op)]


def _keep_room(change: Change, op: Operation, waiter: Waiter, standing: Standing) -> None:
    """Otherwise two full budgets could pass a call back and forth for ever.

    Room is kept only while waiting for a wider budget, so that no two calls wait for each other
    and a customer at their limit takes nothing from the rest. It is kept for one call, the oldest.
    """
    if op.line == standing.tally.line and not standing.kept_from(waiter).count:
        standing.kept, standing.tally.kept_for = waiter, op.id
        tallies.save(change, standing.tally)


def _unwinds(op: Operation, budget: Budget) -> bool:
    """Whether it is an offset of a workflow that fell short, and whose steps the budget covers.

    Holding it back would leave half a workflow standing. It still counts.
    """
    if not (op.managed_workflow_id and op.parent):
        return False
    stopped = Operation.objects.filter(
        tenant=op.tenant_id,
        state__in=WITHOUT_EFFECT | {State.UNRESOLVED},
        managed_workflow_id=op.managed_workflow_id,
        parent=None,
    )
    tools = list(stopped.values_list("tool__name", flat=True))
    return bool(tools) and any(map(budget.covers_tool, [*tools, op.parent.contract.name]))


def _books() -> dict[Budget, _Book]:
    return defaultdict(_Book)


def _book(change: Change, budget: Budget) -> _Book:
    return change.cached(_books)[budget]


def _claimed(change: Change, budget: Budget) -> list[Operation]:
    return [op for op in change.held if coverage.covers(budget, op)]


def _standing(change: Change, budget: Budget, op: Operation) -> Standing:
    known, holder = _book(change, budget).standings, holder_of(budget, op)
    if holder not in known:
        holders = {holder_of(budget, each) for each in (op, *_claimed(change, budget))}
        known |= (read := lines.standings(budget, holders - known.keys(), change.now))
        for standing in read.values():
            if standing.tally.spends_read > _WORTH_SAVING:
                tallies.save(change, standing.tally)
    return known[holder]


def _earlier_spend(change: Change, op: Operation, budget: Budget) -> Spend | None:
    known = _book(change, budget).spends
    if op.id not in known:
        ops = [each for each in (op, *_claimed(change, budget)) if each.id not in known]
        known |= dict.fromkeys(each.id for each in ops)
        if resent := [each.id for each in ops if each.attempt_count]:
            spends = select(Spend, one_of("operation_id"), [resent])
            known |= {each.operation_id: each for each in spends if each.budget_id == budget.pk}
    return known[op.id]


def _size(change: Change, op: Operation, budget: Budget) -> Usage:
    """An amount that cannot be added is not, even if the call goes all the same."""
    if not coverage.why_not_addable(budget, op):
        return size_of(op)
    earlier = _earlier_spend(change, op, budget)
    return size_of(earlier) if earlier else Usage(1)


def _share(change: Change, op: Operation, budget: Budget) -> Usage:
    """What this attempt adds: nothing, if an earlier one of the operation is still counted."""
    tally = _standing(change, budget, op).tally
    return _size(change, op, budget) - tallies.part_of(tally, _earlier_spend(change, op, budget))


def _room_at(change: Change, op: Operation, budget: Budget, with_it: Usage) -> datetime:
    book, holder = _book(change, budget), holder_of(budget, op)
    if not (book.forecast and holder in book.forecast.holders):
        book.forecast = tallies.Forecast(budget, book.standings, change.now)
    return book.forecast.room_at(holder, with_it)


def _verdict(change: Change, op: Operation, budget: Budget) -> Stop | Hold | None:
    standing, share = _standing(change, budget, op), _share(change, op, budget)
    call = Waiter(op.created_at, op.id, change.now, op.amount)
    with_it = standing.spent + share
    # A resend that is still counted adds nothing, in whatever currency.
    cause = coverage.why_not_addable(budget, op) if share.count else ""
    may_pass = not share.count or standing.lets_pass(call, budget, with_it, change.now)
    if not cause and may_pass and fits(budget, with_it):
        return None
    rule, line = f"Budget {budget.name} allows {limit_in_words(budget)}", standing.tally.line
    if cause:
        return Stop(OVER_BUDGET, f"{rule}, and {cause}.")
    if not fits(budget, size_of(op)):
        return Stop(OVER_BUDGET, f"{rule}, which this call alone would exceed.")
    if not may_pass:
        detail = f"{rule}, and older calls are waiting for room."
        return Hold(OVER_BUDGET, op.expires_at, detail, Work.SEND, line=line)
    detail = f"{rule}, and has no room for this call."
    if not budget.waits:
        return Stop(OVER_BUDGET, detail)
    return Hold(OVER_BUDGET, _room_at(change, op, budget, with_it), detail, Work.SEND, line=line)
