"""Which runners are alive, and what each has in hand."""

from collections.abc import Collection as Many
from collections.abc import Iterable
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from connectors import runner as runner_transport
from contracts.models import Tool
from contracts.versions import contract_of
from foundation import clock
from operations.evidence import request_check
from operations.models import Operation, Runner, RunnerProcess
from operations.runners import running
from operations.runners.messages import Report, Ticket
from operations.states import State
from operations.writer import changing

_LONGEST_INTERVAL = timedelta(seconds=2)
_CHECKED_ON_ARRIVAL = 200


def report_interval() -> timedelta:
    interval: timedelta = min(settings.ONCELY_LEASE_MARGIN / 5, _LONGEST_INTERVAL)
    return interval


def alive() -> QuerySet[RunnerProcess]:
    return RunnerProcess.objects.filter(
        environment=settings.ONCELY_ENVIRONMENT,
        runner__is_revoked=False,
        heard_at__gt=clock.now() - settings.ONCELY_LEASE_MARGIN,
    )


def served_tools() -> set[int]:
    return {each for ids in alive().values_list("tool_ids", flat=True) for each in ids}


def without_a_runner(tools: Iterable[Tool]) -> set[int]:
    """The ids of those among them that are runners', and that no live process serves."""
    theirs = {
        tool.pk
        for tool in tools
        if tool.current_id and contract_of(tool.current_id).transport == runner_transport.NAME
    }
    if not (unserved := theirs and theirs - served_tools()):
        return unserved
    # A retired tool needs one only for its open work.
    has_work = Operation.objects.filter(tool=OuterRef("pk"), due_at__isnull=False)
    in_use = Tool.objects.filter(Q(retired_at=None) | Exists(has_work), pk__in=unserved)
    return set(in_use.values_list("pk", flat=True))


def note(runner: Runner, process_id: UUID, tool_ids: Many[int], report: Report) -> None:
    now, silence = clock.now(), settings.ONCELY_LEASE_MARGIN
    tickets = [each for sealed in report.holding if (each := Ticket.open(runner, sealed))]
    own = RunnerProcess.objects.filter(pk=process_id, runner=runner)
    if report.is_last and not tickets:
        own.delete()
        return
    before = own.first()
    if before and report.number <= before.number:
        return
    is_steady = before and timedelta() <= now - before.heard_at <= silence / 2
    values: dict[str, Any] = {
        "environment": settings.ONCELY_ENVIRONMENT,
        "number": report.number,
        "tool_ids": sorted(tool_ids),
        "holding": [ticket.tag for ticket in tickets],
        "heard_at": now,
        "heard_since": before.heard_since if before and is_steady else now,
    }
    with transaction.atomic():
        if not own.filter(number__lt=report.number).update(**values):
            new = RunnerProcess(id=process_id, runner=runner, **values)
            RunnerProcess.objects.bulk_create([new], ignore_conflicts=True)
        if not is_steady:
            running.hear_of(runner.label, tickets)
    if not is_steady:
        _check_doubts(runner, tool_ids)
    elif now - values["heard_since"] >= silence:
        # Oncely could be reached all that time, so the silence of the others is their own.
        RunnerProcess.objects.filter(
            runner__tenant=runner.tenant_id,
            environment=settings.ONCELY_ENVIRONMENT,
            heard_at__lt=now - silence,
        ).delete()


def _check_doubts(runner: Runner, tool_ids: Many[int]) -> None:
    """Their checks have backed off while there was no runner to ask."""
    waiting = Operation.objects.filter(
        tool__in=tool_ids,
        environment=settings.ONCELY_ENVIRONMENT,
        in_doubt=True,
        state__in=(State.OUTCOME_UNKNOWN, State.MANUAL_REVIEW),
        lease_id=None,
    )
    with changing(runner.label) as change:
        for op in change.lock_all(waiting.order_by("-id")[:_CHECKED_ON_ARRIVAL], skip_locked=True):
            request_check(change, op)
