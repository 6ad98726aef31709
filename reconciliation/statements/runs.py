"""One run: read a statement, compare it, and close the books as far as that allows."""

import json
import threading
import time
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

from django.conf import settings
from django.db.models import Q, QuerySet

from contracts.format import Contract
from contracts.format.sources import Kind as SourceKind
from contracts.models import Tool
from contracts.versions import contract_of
from foundation import clock
from foundation.durations import format_duration
from foundation.errors import INVALID_REQUEST, Refusal
from foundation.shapes import timestamp
from operations import credentials
from operations.incidents import close_incidents, open_incident
from operations.models import Incident, Operation
from operations.writer import Change, changing
from reconciliation.models import Books, Difference
from reconciliation.statements import differences
from reconciliation.statements.judging import Doubted, Judge
from reconciliation.statements.periods import LONGEST_WAIT, Period, settle_of, submitted_since
from reconciliation.statements.reading import Reading
from reconciliation.statements.turns import ACTOR, Interrupted, Turn
from reconciliation.statements.worksheet import Worksheet
from tenants import accounts, trail

_LONGEST_WAIT_FOR_ANOTHER_SECONDS = 600
_DOUBTED = Incident.Kind.STATEMENT_DOUBTED
_WRITTEN = (
    *("digest", "is_confirmed", "has_the_same_ids", "longest_page"),
    *("opened_at", "closed_until", "run_at", "scheduled_at", "incomplete"),
)


class Options(NamedTuple):
    # None goes on from where the books are closed.
    since: timedelta | None = None
    # A person vouches for the statement, however much it differs.
    trusts: bool = False
    # A person gives up on the time before this run's period.
    skips_gap: bool = False


@dataclass(frozen=True)
class Result:
    books: Books
    began: datetime
    start: datetime
    end: datetime
    incomplete: str = ""
    objects: int = 0
    operations: int = 0
    # Operations in doubt that it settled.
    settled: int = 0
    # Successes that it lacks, and that the provider showed when it was asked for them.
    left_out: int = 0

    @property
    def differences(self) -> QuerySet[Difference]:
        return self.books.differences.filter(seen_at__gte=self.began, status=Difference.Status.OPEN)


def is_per_account(contract: Contract) -> bool:
    values = contract.connection.settings
    return bool(contract.account) or any(each.reads(SourceKind.ACCOUNT) for each in values)


def books_of(tool: Tool, account: str = "") -> Books:
    """New ones begin when the tool was first given a statement."""
    whose = {"tool": tool, "environment": settings.ONCELY_ENVIRONMENT, "account": account}
    if books := Books.objects.filter(**whose).first():
        return books
    opened_at = max(has_a_statement_since(tool), clock.now() - LONGEST_WAIT)
    return Books.objects.get_or_create(**whose, defaults={"opened_at": opened_at})[0]


def has_a_statement_since(tool: Tool) -> datetime:
    since = clock.now()
    for version_id, created_at in tool.versions.order_by("-number").values_list("pk", "created_at"):
        if not contract_of(version_id).statement:
            break
        since = created_at
    return since


def accounts_of(tool: Tool, since: datetime) -> list[str]:
    """Only those that it has been called for: another's token may be for another provider."""
    if not is_per_account(contract_of(tool.current_id)):
        return [""]
    own = {"tool": tool, "environment": settings.ONCELY_ENVIRONMENT}
    recent = Operation.objects.filter(submitted_since(since - LONGEST_WAIT), **own)
    used = {
        name
        for rows in (Books.objects.filter(**own), recent)
        for name in rows.values_list("account", flat=True).distinct()
    }
    existing = accounts.list_accounts(tool.tenant_id).values_list("name", flat=True)
    return sorted(used.intersection(existing))


def reconcile(
    books: Books, since: timedelta, *, trusts: bool = False, skips_gap: bool = False
) -> Result:
    """Waits for a run that is under way."""
    contract = contract_of(books.tool.current_id)
    if since <= (settle := settle_of(contract)):
        detail = f"Nothing so recent has settled. Go back further than {format_duration(settle)}."
        raise Refusal(INVALID_REQUEST, detail, field="since")
    turn, give_up = _turn(books, threading.Event()), time.monotonic()
    while not turn.begin():
        if time.monotonic() - give_up > _LONGEST_WAIT_FOR_ANOTHER_SECONDS:
            raise Refusal(INVALID_REQUEST, "Another run is still reading this statement.")
        time.sleep(0.2)
    return _run(books, turn, Options(since, trusts, skips_gap))


def go_on(books: Books, stopping: threading.Event) -> Result | None:
    """From where the last complete run ended. None if another worker has done so, or is at it."""
    turn = _turn(books, stopping)
    if not turn.begin(Q(scheduled_at=books.scheduled_at)):
        return None
    return _run(books, turn, Options())


def _turn(books: Books, stopping: threading.Event) -> Turn:
    contract = contract_of(books.tool.current_id)
    return Turn(
        books, max(contract.timeout_of(contract.statement), contract.read_timeout), stopping
    )


def _run(books: Books, turn: Turn, options: Options) -> Result:
    try:
        books = Books.objects.select_related("tool").get(pk=books.pk)
        tool, began = books.tool, clock.now()
        stored = accounts.read(tool.tenant_id, books.account) if books.account else None
        contract = credentials.snapshot(
            contract_of(tool.current_id), tool.tenant_id, books.account, stored
        )
        start = began - options.since if options.since else books.frontier
        period = Period(books, contract, start, began - settle_of(contract))
        result = Result(books, began, period.covered_from, period.end)
        if options.since is None:
            books.scheduled_at = began
        try:
            with closing(Worksheet()) as sheet:
                return _compare(period, result, turn, sheet, options)
        except Interrupted as why:
            return replace(result, incomplete=str(why))
    finally:
        turn.end()


def _compare(
    period: Period, result: Result, turn: Turn, sheet: Worksheet, options: Options
) -> Result:
    books = period.books
    if books.digest != (digest := _digest(period.contract)):
        books.digest, books.longest_page = digest, 0
        books.is_confirmed = books.has_the_same_ids = False
    reading = Reading(period, turn, sheet)
    reading.read()
    books.is_confirmed |= reading.matcher.lists_our_effects
    books.has_the_same_ids |= reading.matcher.has_the_same_ids
    books.longest_page = reading.longest_page

    judge, doubt = Judge(period, reading, sheet, turn, result.began), ""
    try:
        judge.judge(trusts=options.trusts)
    except Doubted as why:
        doubt = (
            f"The statement may be mistaken, so nothing was changed. {why} Correct the contract, "
            "or if it is right, run `oncely reconcile` with --trust."
        )
    else:
        differences.review(books, sheet, result.began, turn)
    books.run_at, incomplete = result.began, doubt or reading.incomplete
    assert books.tool.current
    with changing(trail.COMMAND_LINE if options.skips_gap else ACTOR) as change:
        if doubt:
            open_incident(change, books.tool.current, _DOUBTED, doubt, books.account)
        # A later period says nothing of what keeps the books from closing.
        if options.skips_gap or period.start <= books.frontier:
            books.incomplete = incomplete
            if not incomplete:
                _close(change, books, period.covered_from, judge.closed_until)
        if not turn.held.update(**{name: getattr(books, name) for name in _WRITTEN}):
            raise Interrupted("Another run has taken over.")
        differences.end_incident(change, books)
        differences.announce(change, books)
    return replace(
        result,
        incomplete=incomplete,
        objects=sheet.count_objects(),
        operations=sheet.count_operations(),
        settled=judge.settled,
        left_out=judge.left_out,
    )


def _close(change: Change, books: Books, start: datetime, end: datetime) -> None:
    """After a gap they begin anew, so that they claim no time that was not compared."""
    if is_after_a_gap := start > books.frontier:
        gap = {"start": timestamp(books.frontier), "end": timestamp(start)}
        about = {"tool": books.tool.name, "account": books.account}
        trail.record(books.tool.tenant_id, change.actor, "statement_skipped", **about, **gap)
    books.opened_at = start if is_after_a_gap else min(books.opened_at, start)
    books.closed_until = max(books.closed_until or start, start, end)
    close_incidents(change, books.tool_id, _DOUBTED, account=books.account)


def _digest(contract: Contract) -> str:
    """Of the sections that decide what the statement shows, as they are written."""
    names = (contract.transport, "call", "lookup", "statement")
    written = {key.lower(): each for key, each in contract.document.items() if key.lower() in names}
    return sha256(json.dumps(written, sort_keys=True).encode()).hexdigest()
