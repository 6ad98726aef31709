"""Reading statements as they fall due, in threads that nothing else waits for."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from django.conf import settings
from django.db import connection

from contracts.models import Tool
from contracts.versions import contract_of
from foundation import bounds, clock
from foundation.database import TRANSIENT, cause_of
from reconciliation.statements import runs
from reconciliation.statements.periods import interval_of, settle_of
from reconciliation.statements.progress import is_finished

logger = logging.getLogger(__name__)

# Each takes a connection to the database while it runs.
_TOOLS_AT_ONCE = 3
_SWEEPS_BETWEEN_LOOKS = 5
_SECONDS_TO_STOP = 2
# Another's run may die, or be of a later period.
_AFTER_ANOTHERS_RUN = timedelta(minutes=1)


class Schedule:
    def __init__(self, tools: str = "*") -> None:
        self.stopping = threading.Event()
        self._tools = tools
        # By tool: when it next needs looking at, under which version.
        self._due: dict[int, tuple[int | None, datetime]] = {}
        self._threads: dict[int, threading.Thread] = {}

    def due(self) -> list[Tool]:
        """Those that have waited longest come first."""
        now, due = clock.now(), []
        for tool in Tool.objects.exclude(current=None):
            try:
                every = fnmatchcase(tool.name, self._tools) and interval_of(
                    contract_of(tool.current_id)
                )
            except Exception:
                continue  # Its transport is not installed here, which the engine reports.
            if every:
                version, at = self._due.get(tool.pk, (None, now))
                if version != tool.current_id:
                    at = runs.has_a_statement_since(tool) + every
                    self._due[tool.pk] = tool.current_id, at
                due += [(at, tool)] if at <= now else []
        return [tool for _, tool in sorted(due, key=lambda each: each[0])]

    def close_books(self, tool: Tool) -> None:
        """For each of its accounts whose turn it is."""
        every, now = interval_of(contract_of(tool.current_id)), clock.now()
        assert every
        next_at = now + every
        self._due[tool.pk] = tool.current_id, next_at
        for account in runs.accounts_of(tool, now - every):
            try:
                next_at = min(next_at, self._close_account(tool, account, now) or next_at)
            except TRANSIENT:
                raise
            except Exception:
                logger.exception("A statement of %s failed. Its other accounts go on.", tool.name)
            if self.stopping.is_set():
                return
        self._due[tool.pk] = tool.current_id, next_at

    def _close_account(self, tool: Tool, account: str, now: datetime) -> datetime | None:
        """Returns when to look again, if that may be before the usual interval."""
        contract, books = contract_of(tool.current_id), runs.books_of(tool, account)
        every = interval_of(contract)
        if every and books.scheduled_at and books.scheduled_at + every > now:
            return books.scheduled_at + every
        if books.frontier < now - settle_of(contract) and not is_finished(books):
            if (result := runs.go_on(books, self.stopping)) is None:
                return now + _AFTER_ANOTHERS_RUN
            if result.incomplete:
                logger.warning("The statement of %s is incomplete.", tool.name)
        return None

    def watch(self) -> None:
        pause = settings.ONCELY_SWEEP_INTERVAL * _SWEEPS_BETWEEN_LOOKS
        while not self.stopping.wait(pause.total_seconds()):
            _guarded(self._start_due)
        for thread in self._threads.values():
            thread.join()

    def _start_due(self) -> None:
        self._threads = {pk: each for pk, each in self._threads.items() if each.is_alive()}
        for tool in self.due():
            if tool.pk not in self._threads and len(self._threads) < _TOOLS_AT_ONCE:
                self._threads[tool.pk] = thread = threading.Thread(
                    target=_guarded, args=(self.close_books, tool), name="statement", daemon=True
                )
                thread.start()


@contextmanager
def running(tools: str = "*") -> Iterator[None]:
    """A run that is cut short loses nothing: the next begins where the last complete one ended."""
    schedule = Schedule(tools)
    thread = threading.Thread(target=schedule.watch, name="statements", daemon=True)
    thread.start()
    try:
        yield
    finally:
        schedule.stopping.set()
        thread.join(_SECONDS_TO_STOP)


def _guarded(work: Callable[..., None], *arguments: object) -> None:
    try:
        with bounds.within(bounds.for_commands() if arguments else bounds.for_serving()):
            work(*arguments)
    except TRANSIENT as error:
        logger.debug("Statements wait for the database: %s", cause_of(error))
    except Exception:
        logger.exception("A statement failed.")
    finally:
        connection.close()
