"""A worker's lookup, or other read, of a runner's tool: left as a row, collected, and answered."""

import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar
from uuid import UUID

from django.conf import settings

from connectors.calls import Unreadable
from connectors.transport import Exchange
from contracts.models import Tool
from contracts.responses import Response
from foundation import clock, exact_json
from foundation.database import TRANSIENT, reconnecting
from foundation.ids import new_id
from foundation.rows import fetch, one_of, select
from operations import waking
from operations.models import Operation, Runner, RunnerRead
from operations.runners import presence
from operations.runners.messages import Reply, Task, Ticket, about, seal, unseal

T = TypeVar("T")

_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_PER_SECOND_WAITED = 0.01, 0.5, 0.2
# However long its list is, a function has no further page.
_A_WHOLE_LIST = {"has-more": "false"}
_TAG = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TAGS_TRIED = 500
_WAITING = "NOT is_collected AND environment = %s"
# However many reads wait, they take one more connection between them.
_database = ThreadPoolExecutor(1, thread_name_prefix="runner-reads")


def ask(exchange: Exchange) -> Response:
    began = time.monotonic()
    read, tag = _with_the_database(_leave, exchange)
    try:
        while left := exchange.seconds_left():
            pause = (time.monotonic() - began) * _PAUSE_PER_SECOND_WAITED
            time.sleep(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE, left))
            if reply := _with_the_database(_reply_to, read.id):
                if exchange.request["function"] == "lookup" and reply.outcome == "returned":
                    _require_the_revision(exchange.request["revision"], reply)
                    _with_the_database(_require_no_other_tag, read.tool_id, tag, reply)
                extra = {"tag": tag, "by_values": not reply.read_the_tag}
                return replace(reply.as_response(), headers=_A_WHOLE_LIST, extra=extra)
        raise Unreadable("No runner answered in time.")
    finally:
        with suppress(Unreadable):
            _with_the_database(RunnerRead.objects.filter(pk=read.id).delete)


def tools_with_reads() -> set[int]:
    sql = f"SELECT DISTINCT tool_id FROM operations_runnerread WHERE {_WAITING}"
    return {tool_id for (tool_id,) in fetch(sql, [settings.ONCELY_ENVIRONMENT])}


def collect(runner: Runner, tools: Mapping[int, str], room: int) -> list[Task]:
    condition = f"{_WAITING} AND {one_of('tool_id')} ORDER BY id LIMIT %s"
    tasks = []
    for read in select(RunnerRead, condition, [settings.ONCELY_ENVIRONMENT, list(tools), room]):
        is_ours = RunnerRead.objects.filter(pk=read.pk, is_collected=False).update(
            is_collected=True
        )
        if is_ours and (left := (read.expires_at - clock.now()).total_seconds()) > 0:
            ticket = Ticket(runner_id=runner.pk, id=read.id).sealed()
            question = unseal(read.question)
            tasks.append(
                Task(ticket, tools[read.tool_id], **question, start_within=left, timeout=left)
            )
    return tasks


def answer(ticket: Ticket, reply: Reply) -> None:
    RunnerRead.objects.filter(pk=ticket.id, answer="").update(answer=seal(dict(reply)))


def forget_abandoned() -> int:
    """Those of workers that died while they waited. No operation changes."""
    before = clock.now() - settings.ONCELY_LEASE_MARGIN
    if select(RunnerRead, "expires_at < %s LIMIT 1", [before]):
        RunnerRead.objects.filter(expires_at__lt=before).delete()
    return 0


def _leave(exchange: Exchange) -> tuple[RunnerRead, str]:
    tool = Tool.objects.get(tenant__name=exchange.owner.partition("/")[0], name=exchange.tool)
    # A statement is of no one operation.
    operation_id = exchange.request.get("operation")
    op = Operation.objects.filter(pk=operation_id).first() if operation_id else None
    operation = about(op) if op else {"account": exchange.owner.partition("/")[2]}
    if tool.pk not in presence.served_tools():
        raise Unreadable("No runner of this tool is alive.")
    question = {part: exchange.request[part] for part in ("function", "arguments")}
    read = RunnerRead.objects.create(
        id=new_id(),
        tool=tool,
        environment=settings.ONCELY_ENVIRONMENT,
        expires_at=clock.now() + timedelta(seconds=exchange.seconds_left()),
        question=seal(question | {"operation": operation}),
    )
    waking.wake_listeners()
    return read, op.tag if op else ""


def _reply_to(read_id: UUID) -> Reply | None:
    found = fetch("SELECT answer FROM operations_runnerread WHERE id = %s", [read_id])
    return Reply(**unseal(found[0][0])) if found and found[0][0] else None


def _require_the_revision(revision: str, reply: Reply) -> None:
    """An operation keeps the contract that it was sent under, but a runner has only one code."""
    if not reply.result and revision not in ("", reply.revision):
        raise Unreadable(
            "The runner's lookup is not the one that this call was sent with, so finding nothing "
            "proves nothing."
        )


def _require_no_other_tag(tool_id: int, tag: str, reply: Reply) -> None:
    """Many providers answer a filter that they do not know with everything."""
    texts = map(exact_json.dumps, reply.result if reply.read_the_tag else ())
    others = [each for text in texts if tag not in text for each in _TAG.findall(text)]
    if others and Operation.objects.filter(tool=tool_id, tag__in=others[:_TAGS_TRIED]).exists():
        raise Unreadable("The lookup returned an object that has another operation's tag.")


def _with_the_database(work: Callable[..., T], *arguments: Any) -> T:
    def run() -> T:
        with reconnecting():
            return work(*arguments)

    try:
        return _database.submit(run).result()
    except TRANSIENT:
        raise Unreadable("The database was out of reach.") from None
