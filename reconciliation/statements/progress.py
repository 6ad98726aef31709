"""How far each tool's books are closed, for pages, metrics and reviews."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from contracts.format.reads import Statement
from contracts.models import Tool
from contracts.versions import contract_of
from operations.models import Effect
from reconciliation.models import Books, Difference
from reconciliation.statements import runs
from reconciliation.statements.periods import interval_of, settle_of
from tenants.models import Account


@dataclass(frozen=True)
class Progress:
    tool: Tool
    # None once its contract no longer has one.
    statement: Statement | None
    # Those that are furthest behind come first.
    books: list[Books]
    differences: int

    @property
    def closed_until(self) -> datetime | None:
        """For every account."""
        return self.books[0].closed_until if self.books else None

    @property
    def incomplete(self) -> list[Books]:
        return [each for each in self.books if each.incomplete] if self.statement else []

    @property
    def every(self) -> timedelta | None:
        return interval_of(contract_of(self.tool.current_id))

    @property
    def due_at(self) -> datetime | None:
        """When the schedule should have closed them further."""
        if not (every := self.every):
            return None
        contract = contract_of(self.tool.current_id)
        if behind := next((each for each in self.books if not is_finished(each)), None):
            frontier = behind.frontier
        elif self.books or runs.is_per_account(contract):
            return None
        else:
            frontier = runs.has_a_statement_since(self.tool)
        return frontier + settle_of(contract) + every


def of_tools(tools: Iterable[Tool]) -> list[Progress]:
    """Of those that have a statement, or have had one."""
    by_id = {tool.pk: tool for tool in tools if tool.current_id}
    counted = open_differences().filter(books__tool__in=by_id).values_list("books__tool")
    counts = dict(counted.annotate(count=Count("*")))
    account = Account.objects.filter(tenant=OuterRef("tool__tenant"), name=OuterRef("account"))
    in_use = Q(account="") | Exists(account.exclude(sealed=""))
    own = Books.objects.filter(in_use, tool__in=by_id, environment=settings.ONCELY_ENVIRONMENT)
    books = defaultdict(list)
    for each in sorted(own, key=lambda b: (bool(b.closed_until), b.frontier)):
        each.tool = by_id[each.tool_id]
        if _is_kept(each):
            books[each.tool_id].append(each)
    every = (
        Progress(tool, contract_of(tool.current_id).statement, books[pk], counts.get(pk, 0))
        for pk, tool in by_id.items()
    )
    return [each for each in every if each.statement or each.books or each.differences]


def open_differences() -> QuerySet[Difference]:
    return Difference.objects.filter(
        books__environment=settings.ONCELY_ENVIRONMENT, status=Difference.Status.OPEN
    )


def is_finished(books: Books) -> bool:
    """A retired tool's books are read until they are closed past its last effect."""
    retired_at, until = books.tool.retired_at, books.closed_until
    if not (retired_at and until and until > retired_at):
        return False
    return not Effect.objects.filter(seen_at__gt=until, operation__tool=books.tool_id).exists()


def _is_kept(books: Books) -> bool:
    """Not once the contract has gained or lost its `account`."""
    return bool(books.account) == runs.is_per_account(contract_of(books.tool.current_id))
