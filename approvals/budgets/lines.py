"""Calls that wait for room in a budget, oldest first, so that small ones cannot starve a large one.

Each holder has a line. Only its first has a time to wake; the others are woken as they come to fit.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from approvals.budgets import tallies
from approvals.budgets.usage import Usage, fits, size_of
from approvals.models import Budget, Tally
from approvals.models.budget import LINE_PREFIX
from foundation import clock
from foundation.locks import Busy
from foundation.rows import fetch, one_of
from operations.dispatch.rate_limits import Limiter
from operations.dispatch.targets import LINES
from operations.models import Operation, Pause
from operations.runners import presence
from operations.states import Work
from operations.writer import Change, changing

# How much of a line is looked at, and woken, at a time.
_FRONT = 100
_STEP_ASIDE = 1000

# A call whose tool is paused keeps its place, but holds up no other tool.
_WAITING = """SELECT id FROM operations_operation
    WHERE line = each.value AND line > '' AND environment = %s
        AND NOT EXISTS (SELECT 1 FROM operations_pause WHERE tenant_id IS NULL)
        AND tenant_id NOT IN (SELECT tenant_id FROM operations_pause WHERE tool_id IS NULL)
        AND tool_id NOT IN (SELECT tool_id FROM operations_pause WHERE tool_id IS NOT NULL)
    ORDER BY created_at, id LIMIT %s"""
_UNTIMED_OR_DUE = f"""SELECT value FROM (SELECT name AS value FROM ({LINES}) lines) each
    WHERE value LIKE %s AND (
        SELECT work = 'send' AND (due_at IN (expires_at, retry_deadline) OR due_at <= %s)
        FROM operations_operation WHERE id = ({_WAITING}))"""
# IS TRUE keeps the planner off the queue's index, which it may believe to be empty.
_ASLEEP = "(line LIKE %s AND work = 'send' AND due_at > created_at) IS TRUE"


class Waiter(NamedTuple):
    created_at: datetime
    id: UUID
    due_at: datetime
    amount: Decimal | None


@dataclass
class Standing:
    """One holder's part of a budget."""

    tally: Tally
    # With the calls that this transaction has let through.
    spent: Usage
    front: list[Waiter]
    # The call that `tally.kept_for` names, if it still waits for another budget.
    kept: Waiter | None

    def kept_from(self, call: Waiter) -> Usage:
        return size_of(self.kept) if self.kept and self.kept[:2] < call[:2] else Usage()

    def lets_pass(self, call: Waiter, budget: Budget, with_it: Usage, now: datetime) -> bool:
        """Only calls that are already on their way may be passed, and room is left for them."""
        older = [each for each in self.front if each[:2] < call[:2]]
        if len(older) >= _FRONT or any(each.due_at > now for each in older):
            return False
        room_left = sum(map(size_of, older), self.kept_from(call))
        return not room_left.count or fits(budget, with_it + room_left)


def standings(budget: Budget, holders: Collection[str], now: datetime) -> dict[str, Standing]:
    found = tallies.read(budget, holders, now)
    fronts = _fronts([each.line for each in found.values()], _FRONT) if budget.waits else {}
    kept = _still_waiting([each.kept_for for each in found.values() if each.kept_for])
    made = {}
    for holder, tally in found.items():
        line, waiter = kept.get(tally.kept_for, (tally.line, None))
        front = fronts.get(tally.line, [])
        made[holder] = Standing(
            tally, tallies.total(tally), front, None if line == tally.line else waiter
        )
    return made


def wake(change: Change, budget: Budget, holders: Collection[str]) -> int:
    """Wakes those at each front that fit. A first that does not learns when it will."""
    times: dict[UUID, datetime] = {}
    forecast = tallies.Forecast(budget, holders, change.now)
    for holder, standing in standings(budget, holders, change.now).items():
        total = standing.spent
        for place, waiter in enumerate(standing.front):
            size, kept = size_of(waiter), standing.kept_from(waiter)
            # One that can never fit, under a limit that was lowered, is woken to be stopped.
            if fits(budget, size) and not fits(budget, (total := total + size) + kept):
                # Kept room may be given up at any time, which only the sweep will notice.
                is_next = not place and not kept.count and waiter.due_at > change.now
                if is_next and (at := forecast.room_at(holder, total)) < waiter.due_at:
                    times[waiter.id] = at
                break
            if waiter.due_at > change.now:
                times[waiter.id] = waiter.created_at
    return _wake(change, list(times), times)


def wake_the_first(change: Change, names: Collection[str]) -> None:
    """It then finds out for itself what has changed, and the rest follow it."""
    _wake(change, [first.id for [first] in _fronts(list(names), 1).values()])


def move_up(change: Change, standing: Standing) -> None:
    """For when one has left the line without spending: its room may be the next one's."""
    asleep = [each for each in standing.front if each.due_at > change.now]
    if asleep and _wake(change, [asleep[0].id]):
        standing.front[standing.front.index(asleep[0])] = asleep[0]._replace(due_at=change.now)


def wake_all_that_fit() -> int:
    """A first in line has no time to wake if the one before it was cancelled or paused."""
    holders: dict[int, list[str]] = defaultdict(list)
    now, woken = clock.now(), 0
    found = fetch(_UNTIMED_OR_DUE, [f"{LINE_PREFIX}%", now, settings.ONCELY_ENVIRONMENT, 1])
    for line, [first] in (_fronts([line for (line,) in found], 1) if found else {}).items():
        if first.due_at <= now:
            woken += _step_aside(line, first.id)
        else:
            number, _, holder = line.removeprefix(LINE_PREFIX).partition(":")
            holders[int(number)].append(holder)
    for budget_id, own in holders.items():
        with changing("system:sweep") as change:
            if budget := Budget.objects.filter(pk=budget_id, then=Budget.Then.WAIT).first():
                woken += wake(change, budget, own)
            else:
                woken += _wake(change, _waiting_for(Budget(pk=budget_id)))
    return woken


def wake_everyone(budget: Budget, actor: str) -> None:
    """A budget that was changed may no longer cover those that wait for it."""
    with changing(actor) as change:
        _wake(change, _waiting_for(budget))


def _step_aside(line: str, first_id: UUID) -> int:
    """Calls whose tool or account takes no send just now would keep room that others could use.

    They leave the line, and take their old places if there is still no room when they are claimed.
    """
    first = Operation.objects.select_related("tool").get(pk=first_id)
    waiting = Operation.objects.filter(line=line, line__gt="", environment=first.environment)
    its_queue = Q(tool=first.tool_id, account=first.account)
    with suppress(Busy), changing("system:sweep") as change:
        allowance = Limiter.of(change, first.tool_id, first.account).allowance(Work.SEND, 1)
        is_stalled = isinstance(allowance, datetime) or presence.without_a_runner([first.tool])
        if is_stalled and waiting.exclude(its_queue).exists():
            own = waiting.filter(its_queue, work=Work.SEND).order_by("created_at")[:_STEP_ASIDE]
            for op in (leaving := change.lock_all(own, skip_locked=True)):
                op.line = ""
                change.schedule(op, Work.SEND, op.created_at)
            return len(leaving)
    return 0


def _fronts(names: list[str], limit: int) -> dict[str, list[Waiter]]:
    values = [settings.ONCELY_ENVIRONMENT, limit]
    rows = tallies.for_each(Operation, names, _WAITING, values).order_by("created_at", "id")
    fronts = defaultdict(list)
    for line, *waiter in rows.values_list("line", *Waiter._fields):
        fronts[line].append(Waiter(*waiter))
    return fronts


def _still_waiting(ids: list[UUID]) -> dict[UUID | None, tuple[str, Waiter | None]]:
    if not ids:
        return {}
    of_its_tenant = Q(tenant=OuterRef("tenant"), tool=None)
    paused = Pause.objects.filter(Q(tenant=None) | of_its_tenant | Q(tool=OuterRef("tool")))
    waiting = Operation.objects.filter(~Exists(paused), pk__in=ids, line__startswith=LINE_PREFIX)
    rows = waiting.values_list("line", *Waiter._fields)
    return {waiter[1]: (line, Waiter(*waiter)) for line, *waiter in rows}


def _waiting_for(budget: Budget) -> list[UUID]:
    own = Q(line=budget.line("")) | Q(line__startswith=f"{budget.line('')}:")
    return list(Operation.objects.filter(own, line__gt="").values_list("id", flat=True))


def _wake(change: Change, ids: list[UUID], times: dict[UUID, datetime] | None = None) -> int:
    if not ids:
        return 0
    woken = change.lock_free(f"{one_of('id')} AND {_ASLEEP}", [ids, f"{LINE_PREFIX}%"])
    for op in woken:
        assert op.due_at
        change.schedule(op, Work.SEND, min(op.due_at, times[op.id]) if times else op.created_at)
    return len(woken)
