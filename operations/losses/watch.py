"""A worker's watch for a database that went back in time, which the database cannot see itself."""

import logging
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import islice
from math import inf
from typing import TypeVar
from uuid import UUID

from django.conf import settings
from django.db.models import Max, Q

from audit.models import Event
from contracts.format import Guarantee
from foundation import clock
from operations.dispatch.jobs import Job
from operations.dispatch.sending import Send
from operations.eras import Era, era_columns
from operations.losses import doubting, repeats
from operations.losses.memory import Memory, Sent
from operations.models import Attempt, CheckIn, Loss, Operation
from operations.states import SETTLED
from operations.writer import Change, changing
from tenants.models import Tenant

logger = logging.getLogger(__name__)

T = TypeVar("T")

# How long workers wait for one that has not checked in since the server changed. It may still be
# giving up a silent connection, which takes 4/3 of the timeout.
WAIT_IN_DATABASE_TIMEOUTS = 3
_CHECK_IN_SECONDS = 10
_GONE_AFTER = timedelta(seconds=60)
_AT_ONCE = 500
_SURVEY = """SELECT {era}, EXISTS (SELECT 1 FROM operations_attempt WHERE id = %s),
    EXISTS (SELECT 1 FROM audit_event WHERE id = %s AND digest = %s)"""


class Watch:
    def __init__(self, actor: str) -> None:
        self._actor = actor
        self._memory: Memory | None = None
        self._era: Era | None = None
        # What the database must still have: this worker's latest attempt, and anyone's event.
        self._attempt: UUID | None = None
        self._event: tuple[int, str] | None = None
        self._is_clear = False
        self._looked_at = self._checked_in_at = self._era_since = -inf
        self._set_back = clock.steadiness().set_back

    def is_clear(self) -> bool:
        """Whether to claim anything. Outside a transaction; it looks now and then."""
        since = clock.monotonic() - self._looked_at
        if since >= settings.ONCELY_SWEEP_INTERVAL.total_seconds() or not self._is_clear:
            self.look()
        return self._is_clear

    def holds(self, change: Change) -> bool:
        """Whether the last look still stands. Ask first of all in the transaction that claims."""
        if self._is_clear:
            before = clock.monotonic()
            era, is_whole = self._survey(change)
            set_back = clock.measure_by(before, change.now).set_back
            if not (is_whole and era == self._era and set_back == self._set_back):
                self._is_clear = False
        return self._is_clear

    def remember(self, jobs: Iterable[Job | None]) -> None:
        """After their commit was acknowledged, and before they run."""
        assert self._memory and self._era
        writes = (job for job in jobs if job and job.call.contract.guarantee is not Guarantee.READ)
        if sends := [job for job in writes if isinstance(job, Send)]:
            self._memory.add([repeats.sent(job, self._era.loss) for job in sends])
            self._attempt = sends[-1].id

    def look(self) -> None:
        """Puts any loss on record, and waits its turn if other workers may know of one."""
        self._is_clear = False
        self._memory = memory = self._memory or _open_memory()
        memory.sync()
        self._allow_for_the_clock()
        # Before the survey, which then vouches for the server that this was read from.
        newest = Event.objects.order_by("-id").values_list("id", "digest")
        event = newest.first()
        era, is_whole = self._survey(Change(self._actor))
        if not is_whole or era != self._era:
            era = era._replace(loss=self._compare(memory, era.loss, is_whole))
            self._era, self._era_since, self._checked_in_at = era, clock.monotonic(), -inf
            self._attempt, event = None, newest.first()
        self._event = event
        doubting.finish(self._actor)
        self._is_clear = self._all_have_checked_in(memory)
        self._looked_at = clock.monotonic()

    def leave(self) -> None:
        """Looks a last time, so that nobody need wait for this worker."""
        self.look()
        assert self._memory
        CheckIn.objects.filter(memory=self._memory.name).delete()

    def _survey(self, change: Change) -> tuple[Era, bool]:
        attempt, event = self._attempt, self._event
        [[(started, loss, has_attempt, has_event)]] = change.read(
            (_SURVEY.format(era=era_columns()), [attempt, *(event or (0, ""))])
        )
        is_whole = (has_attempt or not attempt) and (has_event or not event)
        return Era(str(started), loss), bool(is_whole)

    def _compare(self, memory: Memory, latest: int, is_whole: bool) -> int:
        """Records what is remembered and missing. Returns the number of the latest loss."""
        # An attempt that is there vouches for those before it: they are there, or on record.
        pages = list(memory.pages())
        gone = set(_missing(last for last, _ in pages))
        under = [last.loss for last in gone] + (
            [self._era.loss] if self._era and not is_whole else []
        )
        if under and max(under) >= latest:
            doubting.declare(self._actor, latest := max(under) + 1)
        for last, attempts in pages:
            if last in gone:
                for some in _batches(_missing(attempts)):
                    repeats.put_on_record(self._actor, some)
        repeats.notice_loss(latest)
        return latest

    def _all_have_checked_in(self, memory: Memory) -> bool:
        """A worker that lost nothing itself could send again what another's lost attempt sent."""
        era, now = str(self._era), clock.monotonic()
        behind = CheckIn.objects.exclude(era=era)
        if is_due := now - self._checked_in_at >= _CHECK_IN_SECONDS:
            own = CheckIn(memory.name, era, clock.now())
            CheckIn.objects.bulk_create(
                [own], update_conflicts=True, unique_fields=["memory"], update_fields=["era", "at"]
            )
            gone = Q(era=era, at__lt=own.at - _GONE_AFTER)
            # This worker has just read the files in its folder, and so speaks for their writers.
            read = Q(memory__in=memory.names() if self._checked_in_at == -inf else []) & ~Q(era=era)
            CheckIn.objects.filter(gone | read).delete()
            self._checked_in_at = now
        if not (waited_for := behind.count()):
            return True
        longest = settings.ONCELY_DATABASE_TIMEOUT.total_seconds() * WAIT_IN_DATABASE_TIMEOUTS
        if now - self._era_since < longest:
            if is_due:
                logger.warning(
                    "Work waits until %d more workers have looked for a loss.", waited_for
                )
            return False
        logger.warning("Work goes on without the word of %d workers.", waited_for)
        behind.delete()
        return True

    def _allow_for_the_clock(self) -> None:
        """Once the clock is set back, a provider's key is older than it seems."""
        set_back = clock.measure().set_back
        if step := set_back - self._set_back:
            logger.warning("The database's clock was set back by %.1f s.", step.total_seconds())
            sent = Operation.objects.filter(attempt_count__gt=0).exclude(state__in=SETTLED)
            for ids in _batches(list(sent.values_list("id", flat=True))):
                with changing(self._actor) as change:
                    for op in change.lock_all(sent.filter(pk__in=ids).order_by("id")):
                        assert op.first_attempt_at
                        op.first_attempt_at -= step
            self._set_back = set_back


def check_restore(actor: str) -> None:
    """Declares a loss on a person's word, with whatever this host remembers of it."""
    doubting.declare(actor, (Loss.objects.aggregate(last=Max("number"))["last"] or 0) + 1)
    Watch(actor).leave()


def _open_memory() -> Memory:
    """One folder for each installation, so that a new database is not taken for an older one."""
    installation = Tenant.objects.order_by("pk").values_list("audit_chain", flat=True).first()
    return Memory(settings.ONCELY_HOME / "attempts" / str(installation))


def _missing(attempts: Iterable[Sent]) -> Iterator[Sent]:
    for some in _batches(attempts):
        stored = Attempt.objects.filter(pk__in=[each.attempt_id for each in some])
        found = {str(each) for each in stored.values_list("pk", flat=True)}
        yield from (each for each in some if each.attempt_id not in found)


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, _AT_ONCE)):
        yield batch
