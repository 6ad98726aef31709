"""What is established about an operation's effect. Pure: evidence in, knowledge out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

from contracts.answers import Answer, Cause, Observation, Outcome
from operations.states import EffectStatus


class Source(StrEnum):
    STATUS = "status"
    ANSWER = "answer"
    LOOKUP = "lookup"
    STATEMENT = "statement"
    WEBHOOK = "webhook"
    OPERATOR = "operator"
    ACKNOWLEDGMENT = "acknowledgment"
    LOCAL = "local"


RANK = {
    Source.STATUS: 1,
    Source.ANSWER: 2,
    Source.LOOKUP: 2,
    Source.STATEMENT: 2,
    Source.WEBHOOK: 3,
    Source.OPERATOR: 4,
    Source.ACKNOWLEDGMENT: 5,
    Source.LOCAL: 6,
}

DUPLICATE_EFFECT = "duplicate_effect"
CONFLICTING_EVIDENCE = "conflicting_evidence"
EFFECT_MISSING = "effect_missing"
LATE_EFFECT = "late_effect"
MULTI_STATUS = "multi_status"
# If it was sent, that was under an id and a key that are lost, so no lookup can show its absence.
LOST_IN_RESTORE = "lost_in_restore"

UNNAMED = ""
_UNNAMED_TWIN = "(unnamed {})"
_DID_NOTHING = (Outcome.FAILED, Outcome.RETRY)


class Seen(NamedTuple):
    """The standing word on one provider object."""

    outcome: str
    rank: int
    order: float | None = None
    attempt: int | None = None
    clock: str = ""
    # Of a partial effect, how many parts are done.
    done: int | None = None

    def lead_over(self, other: "Seen | Observation") -> float:
        """How much later this is by the provider's order; 0 if the two cannot be compared."""
        if self.order is None or other.order is None or self.clock != other.clock:
            return 0
        return self.order - other.order


@dataclass(frozen=True)
class Knowledge:
    # Attempts, by number, that may have made an effect which `objects` does not show.
    doubts: frozenset[int] = frozenset()
    objects: dict[str, Seen] = field(default_factory=dict)
    # The provider showed that it has the call, so finding nothing proves nothing.
    acknowledged: bool = False
    # Why only a person may settle it.
    conflict: str = ""
    # An event with no place in the provider's order contradicts `objects`; a fresh read decides.
    disputed: bool = False
    # The id that the call was acknowledged with, while it may be a job's and not its object's.
    job: str = ""
    # Attempts that are known to be running past their deadline.
    running: frozenset[int] = frozenset()

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        return cls(
            frozenset(stored.get("doubts", ())),
            {name: Seen(*seen) for name, seen in stored.get("objects", {}).items()},
            stored.get("acknowledged", False),
            stored.get("conflict", ""),
            stored.get("disputed", False),
            stored.get("job", ""),
            frozenset(stored.get("running", ())),
        )

    def dump(self) -> dict[str, Any]:
        objects = {name: list(seen) for name, seen in self.objects.items()}
        attempts = {"doubts": sorted(self.doubts), "running": sorted(self.running)}
        stored = {**vars(self), **attempts, "objects": objects}
        return {name: value for name, value in stored.items() if value}

    def having(self, *outcomes: Outcome) -> list[str]:
        return [name for name, seen in self.objects.items() if seen.outcome in outcomes]

    @property
    def live(self) -> list[str]:
        """The objects that are, or may yet become, an effect."""
        return self.having(Outcome.SUCCEEDED, Outcome.PARTIAL, Outcome.ACCEPTED)

    @property
    def object_ids(self) -> list[str]:
        """The ids that the provider gave, live objects first."""
        names = dict.fromkeys([*self.live, *self.objects])
        return [name for name in names if name and not name.startswith(_UNNAMED_TWIN[:-3])]

    @property
    def status_id(self) -> str:
        """The id to read a status by. A job has no say once its object is seen to be done."""
        if self.job and self.job not in self.objects:
            return self.job if self.pending else ""
        return next(iter(self.object_ids), "")

    @property
    def pending(self) -> bool:
        return bool(self.having(Outcome.ACCEPTED))

    @property
    def effect(self) -> EffectStatus:
        if self.conflict in (CONFLICTING_EVIDENCE, EFFECT_MISSING, MULTI_STATUS):
            return EffectStatus.UNKNOWN
        if self.having(Outcome.SUCCEEDED):
            return EffectStatus.APPLIED
        if self.having(Outcome.PARTIAL):
            return EffectStatus.PARTIAL
        return EffectStatus.UNKNOWN if self.doubts or self.pending else EffectStatus.NONE

    def says_more_than(self, before: Self) -> bool:
        return self._gist() != before._gist()

    def _gist(self) -> tuple[object, ...]:
        outcomes = {name: (seen.outcome, seen.done) for name, seen in self.objects.items()}
        return self.doubts, outcomes, self.acknowledged, self.conflict, self.running


def after_dispatch(known: Knowledge, attempt: int) -> Knowledge:
    return replace(known, doubts=known.doubts | {attempt})


def after_answer(known: Knowledge, attempt: int, answer: Answer, *, under_key: bool) -> Knowledge:
    """An answer speaks for its own attempt. Under one key, an object speaks for them all."""
    running = known.running | {attempt} if answer.late else known.running - {attempt}
    known = replace(known, running=running) if running != known.running else known
    if answer.cause is Cause.MULTI_STATUS:
        # A lookup would find some of its parts, and take them for the whole.
        return replace(known, acknowledged=True, conflict=known.conflict or MULTI_STATUS)
    if answer.outcome is Outcome.UNKNOWN:
        if answer.cause is Cause.IN_PROGRESS or answer.object_id:
            return replace(after_dispatch(known, attempt), acknowledged=True)
        return known
    shows_failed_object = answer.outcome is Outcome.FAILED and answer.object_id
    if answer.outcome in _DID_NOTHING and not shows_failed_object:
        return replace(known, doubts=known.doubts - {attempt})

    name = answer.object_id
    made_earlier = any(known.objects[n].attempt not in (None, attempt) for n in known.live)
    if not name and made_earlier and not under_key:
        name = _UNNAMED_TWIN.format(f"from attempt {attempt}")
    if answer.may_be_a_job and not known.job and (not known.live or under_key):
        known = replace(known, job=name)
    known = _observed(known, name, answer, Source.ANSWER, attempt, adopts=not made_earlier)
    return replace(known, doubts=frozenset() if under_key else known.doubts - {attempt})


def after_observations(
    known: Knowledge,
    observations: Sequence[Observation],
    source: Source,
    *,
    attempts: int,
    conclusive: bool = False,
    fresh: bool = False,
) -> Knowledge:
    """`conclusive`: a complete, trusted lookup that began after the settle horizon.

    `fresh`: a read that began too long after all that is known to be merely lagging.
    """
    for position, observation in enumerate(observations, start=1):
        if observation.outcome is Outcome.UNKNOWN:
            known = replace(known, acknowledged=True)
            continue
        name = observation.object_id or (
            _UNNAMED_TWIN.format(position) if position > 1 else UNNAMED
        )
        # With several attempts, a failed object may be an earlier one's.
        adopts = attempts == 1 or observation.outcome not in _DID_NOTHING
        if name or adopts:
            known = _observed(known, name, observation, source, None, adopts=adopts, fresh=fresh)

    unreadable = (s for s in observations if s.outcome is Outcome.UNKNOWN)
    if attempts and any(s.object_id not in known.objects for s in unreadable):
        return replace(known, doubts=known.doubts or frozenset({attempts}))
    if attempts == 1 and any(s.outcome is not Outcome.UNKNOWN for s in observations):
        return replace(known, doubts=frozenset())
    if conclusive and not observations and known.having(Outcome.SUCCEEDED, Outcome.PARTIAL):
        return replace(known, conflict=known.conflict or EFFECT_MISSING)
    if conclusive and not known.acknowledged and not known.pending:
        return replace(known, doubts=frozenset())
    return known


def after_finding(known: Knowledge, *, applied: bool) -> Knowledge:
    """Two people have agreed on what happened. Any later word from the provider outranks them."""
    rank = RANK[Source.OPERATOR]
    if not applied:
        overruled = {name: Seen(Outcome.FAILED, rank) for name in known.live}
    elif known.having(Outcome.SUCCEEDED):
        overruled = {}
    else:
        overruled = {
            next(iter([*known.live, *known.objects, UNNAMED])): Seen(Outcome.SUCCEEDED, rank)
        }
    objects = {**known.objects, **overruled}
    return Knowledge(objects=objects, acknowledged=known.acknowledged, job=known.job)


def _observed(
    known: Knowledge,
    name: str,
    observation: Observation,
    source: Source,
    attempt: int | None,
    *,
    adopts: bool,
    fresh: bool = False,
) -> Knowledge:
    objects = dict(known.objects)
    if name not in objects and name in (UNNAMED, known.job):
        name = next(iter(known.live or objects), name)
    elif name not in objects and known.job in known.live and known.job and attempt is None:
        objects[name] = objects.pop(known.job)
    elif name not in objects and UNNAMED in objects and adopts:
        objects[name] = objects.pop(UNNAMED)

    outcome = Outcome.FAILED if observation.outcome in _DID_NOTHING else observation.outcome
    parts = (observation.parts or {}).get("done")
    done = len(parts) if isinstance(parts, list | dict) else parts if type(parts) is int else None
    new = Seen(outcome.value, RANK[source], observation.order, attempt, observation.clock, done)
    objects[name], disagrees = (
        _weigh(objects[name], new, fresh) if name in objects else (new, False)
    )
    after = replace(known, objects=objects)
    if disagrees:
        return replace(after, conflict=CONFLICTING_EVIDENCE)
    if len(after.live) > max(1, len(known.live)):
        return replace(after, conflict=known.conflict or DUPLICATE_EFFECT)
    return after


def _weigh(old: Seen, new: Seen, fresh: bool) -> tuple[Seen, bool]:
    """Which of two words on one object stands, and whether they contradict each other."""
    new, lead = new._replace(attempt=old.attempt or new.attempt), new.lead_over(old)
    if old.outcome == new.outcome:
        later = old if lead < 0 or new.order is None else new
        done = max((n for n in (old.done, new.done) if n is not None), default=None)
        return later._replace(rank=min(old.rank, new.rank), attempt=new.attempt, done=done), False
    if new.outcome == Outcome.ACCEPTED:
        # "Pending" is old news, unless it is shown to be new, or only people said otherwise.
        is_new = lead > 0 or (fresh and lead == 0) or old.rank == RANK[Source.OPERATOR]
        return (new if is_new else old), False
    if old.outcome == Outcome.ACCEPTED:
        # An end that is older than the acknowledgment was that of an earlier change.
        return (old if lead < 0 and new.rank == RANK[Source.WEBHOOK] else new), False
    if lead:
        return (new if lead > 0 else old), False
    return (new if new.rank <= old.rank else old), True
