"""An operation's audit events, attempts and evidence, as one story."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from audit.models import Event
from console.frame import words
from operations.knowledge import Source
from operations.models import Attempt, Evidence, Operation
from operations.states import State

MOST_EVENTS = 400

_SOURCES = {
    Source.STATUS: "The provider's status",
    Source.ANSWER: "The provider's answer",
    Source.LOOKUP: "A lookup",
    Source.STATEMENT: "The provider's statement",
    Source.WEBHOOK: "A signed webhook",
    Source.OPERATOR: "Two operators' finding",
    Source.ACKNOWLEDGMENT: "The provider's reply",
    Source.LOCAL: "Oncely's own log",
}
_OUTCOMES = {
    "succeeded": ("it took effect", "good"),
    "failed": ("it did nothing", "bad"),
    "retry": ("it did nothing, and may be tried again", "neutral"),
    "accepted": ("received, not finished", "info"),
    "partial": ("a part was done", "warn"),
    "absent": ("proof that nothing was made", "neutral"),
    "nothing_yet": ("nothing found, which proves nothing yet", "warn"),
    "inconclusive": ("inconclusive", "warn"),
    "unknown": ("no telling what happened", "warn"),
}
_TITLES = {
    "submitted": "Submitted",
    "amended": "Arguments changed",
    "replayed": "Asked again with the same key; nothing more was sent",
    "twin_refused": "Asked again with a new key; refused as a duplicate",
    "key_conflict": "Its key was used for another request, which was refused",
    "lookup_withdrawn": "The lookup that this relied on was withdrawn",
    "key_withdrawn": "The provider key that this relied on was withdrawn",
    "hold_waived": "Not held, since its tool was observed",
    "revealed": "Sensitive values revealed",
    "restored": "The database went back in time",
    "case_noted": "Note added",
    "closing_checked": "Checked once more after closing",
}
# Recorded under whoever set them off, who did not choose them.
_BY_POLICY = ("held", "approval_requested")
_FACTS_WORTH_SHOWING = ("reason", "remedy", "resolution", "verdict", "role", "to", "holder")


@dataclass
class Entry:
    at: datetime
    title: str
    tone: str = "neutral"
    actor: str = ""
    facts: list[str] = field(default_factory=list)
    attempt: Attempt | None = None
    evidence: Evidence | None = None
    # How often the same thing happened in a row. The entry shows the last time.
    times: int = 1


@dataclass(frozen=True)
class Timeline:
    entries: list[Entry]
    moves: list[tuple[State, State]]
    omitted: int


def timeline_of(op: Operation) -> Timeline:
    events = list(Event.objects.filter(chain=op.id).order_by("-seq")[:MOST_EVENTS])[::-1]
    evidence = {str(row.pk): row for row in op.evidence.order_by("-at")[:MOST_EVENTS]}
    attempts = {row.number: row for row in op.attempts.all()}
    entries: list[Entry] = []
    for event in events:
        if (entry := _entry(event, attempts, evidence)) is None:
            continue
        if entries and _repeats(entries[-1], entry):
            entry.times += entries.pop().times
        entries.append(entry)
    moved = [event.data for event in events if event.kind == "moved"]
    moves = [(State(data["source"]), State(data["state"])) for data in moved]
    return Timeline(entries, moves, omitted=max(op.audit_seq - MOST_EVENTS, 0))


def _entry(
    event: Event, attempts: dict[int, Attempt], evidence: dict[str, Evidence]
) -> Entry | None:
    data: dict[str, Any] = event.data
    actor = event.actor if event.actor.startswith(("person:", "agent:")) else ""
    if event.kind in _BY_POLICY or data.get("state") == State.AWAITING_APPROVAL:
        actor = ""
    if event.kind == "evidence":
        meaning, tone = _OUTCOMES.get(data["outcome"], (data["outcome"], "neutral"))
        title = f"{_SOURCES[Source(data['source'])]}: {meaning}"
        return Entry(event.at, title, tone, evidence=evidence.get(data["evidence"]))
    facts = [_fact(str(data[name])) for name in _FACTS_WORTH_SHOWING if data.get(name)]
    if event.kind == "hold_waived":
        return Entry(event.at, _TITLES[event.kind], "warn", facts=[data["rule"]])
    if event.kind == "amended":
        return Entry(event.at, _TITLES[event.kind], "warn", actor, data["arguments"])
    if event.kind != "moved":
        title = _TITLES.get(event.kind) or words.plain(event.kind).capitalize()
        return Entry(event.at, title, actor=actor, facts=facts)
    state = State(data["state"])
    if state is State.DISPATCHING:
        number = data["attempt"]
        return Entry(event.at, f"Attempt {number} began", "info", attempt=attempts.get(number))
    if _is_a_routine_check(State(data["source"]), state) or data["reason"] == "planned":
        return None
    return Entry(event.at, words.name_of(state), words.TONES[state], actor, facts)


def _fact(value: str) -> str:
    """A person's name is kept as it is; anything else is a code."""
    return value.removeprefix("person:") if value.startswith("person:") else words.plain(value)


def _is_a_routine_check(source: State, target: State) -> bool:
    """What the check found has its own entry."""
    unchanged = source is State.RECONCILING and target is State.OUTCOME_UNKNOWN
    return unchanged or target is State.RECONCILING


def _repeats(earlier: Entry, later: Entry) -> bool:
    said_more = any(each.evidence and each.evidence.is_news for each in (earlier, later))
    gists = [(each.title, each.actor, each.facts) for each in (earlier, later)]
    return gists[0] == gists[1] and not said_more
