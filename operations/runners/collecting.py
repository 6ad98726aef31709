"""A runner asks for work, and answers for it.

Work is handed over only at once, in answer to a request. A wait ends with no work in hand, so a
runner that died or froze while it waited costs no attempt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.conf import settings

from connectors import runner as runner_transport
from contracts.format import Contract
from contracts.versions import contract_of
from foundation.rows import fetch, one_of
from operations.dispatch import queue
from operations.models import Runner
from operations.runners import presence, reads
from operations.runners.calls import Collector
from operations.runners.messages import Collection, Reply, Task, Ticket, not_its_ticket
from operations.states import Work
from tenants import names

_TOOLS = "SELECT id, name, current_id FROM contracts_tool WHERE tenant_id = %s"

collector = Collector()


@dataclass(eq=False)
class Interest:
    """What would make it worth a runner's while to ask again, sooner than in `seconds`."""

    seconds: float
    calls_of: set[int] = field(default_factory=set)
    reads_of: set[int] = field(default_factory=set)
    seen: set[queue.Head] = field(default_factory=set)


@dataclass(frozen=True)
class Handout:
    tasks: list[Task]
    # The tools that this process offers, and is given no work of.
    unserved: list[str]
    interest: Interest


def collect(runner: Runner, asked: Collection) -> Handout:
    tools = _tools_of(runner, asked)
    if asked.report:
        presence.note(runner, asked.process, tools, asked.report)
    interest = Interest(presence.report_interval().total_seconds())
    tasks = []
    if asked.reads and tools:
        tasks += reads.collect(runner, tools, asked.reads)
        interest.reads_of = set(tools)
    if asked.calls and tools:
        name = f"{runner.label}:{asked.process.hex[-8:]}"
        claimed = collector.collect(runner, name, tools, asked.calls)
        tasks += claimed.tasks
        idle_for = claimed.idle_for if claimed.is_clear else settings.ONCELY_SWEEP_INTERVAL
        interest.seconds = min(interest.seconds, idle_for.total_seconds())
        interest.calls_of, interest.seen = set(tools) if claimed.is_clear else set(), claimed.seen
    return Handout(tasks, sorted(asked.tools.keys() - tools.values()), interest)


def answer(runner: Runner, reply: Reply) -> None:
    if (ticket := Ticket.open(runner, reply.ticket)) is None:
        raise not_its_ticket()
    if ticket.operation_id:
        collector.answer(runner, ticket, reply)
    else:
        reads.answer(ticket, reply)


def with_news(interests: Sequence[Interest]) -> list[Interest]:
    _, found = queue.heads([Work.SEND])
    heads, asked = set(found), reads.tools_with_reads()
    return [
        each
        for each in interests
        if asked & each.reads_of or any(it.tool_id in each.calls_of for it in heads - each.seen)
    ]


def _tools_of(runner: Runner, asked: Collection) -> dict[int, str]:
    """By id, the tools whose present contract its code can honour."""
    covered = [name for name in asked.tools if names.covers(runner.tools, name)]
    sql = f"{_TOOLS} AND {one_of('name')}"
    return {
        tool_id: name
        for tool_id, name, version_id in fetch(sql, [runner.tenant_id, covered])
        if (contract := contract_of(version_id)).transport == runner_transport.NAME
        and _needs(contract) <= set(asked.tools[name])
    }


def _needs(contract: Contract) -> set[str]:
    arguments = {f"args.{name}" for name in contract.shape.fields}
    return runner_transport.functions_of(contract) | arguments
