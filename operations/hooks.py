"""How the apps above `operations` take part in its work. `config.guards_and_hooks` lists them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from operations.dispatch.jobs import Job
from operations.models import Evidence, Incident, Loss, Operation
from operations.states import State, Work
from operations.verdicts import Guard
from operations.writer import Change, Moved


@dataclass(frozen=True)
class Hooks:
    # Before `ready`. On submission the operation's row is not inserted yet.
    planning_guards: Sequence[Guard]
    # Given a tool's id and name, before a claim takes any of its sends. They may raise `Busy`.
    before_sends: Sequence[Callable[[Change, int, str], object]]
    # In the transaction that commits an attempt. One that holds it back stops those after it.
    send_guards: Sequence[Guard]
    # Handlers run before the commit, after the rows are written, and may make further moves.
    on_moves: Sequence[Callable[[Change, Sequence[Moved]], None]]
    on_evidence: Sequence[Callable[[Change, Sequence[Evidence]], None]]
    # What to do when a `Work.TIMER` runs out, by state.
    timers: Mapping[State, Callable[[Change, Operation], None]]
    # Begins the work that is due, under the row lock; the job then runs with no lock held.
    jobs: Mapping[Work, Callable[[Change, Operation], Job | None]]
    # Wraps a job's dealings with the provider, for traces and metrics.
    observers: Sequence[Callable[[Job], AbstractContextManager[object]]]
    # Called on each turn of a worker's engine, outside any transaction.
    on_turn: Sequence[Callable[[], None]]
    # Run by every worker, once in each sweep interval.
    periodic: Sequence[Callable[[], object]]
    # Run by each sweep, in transactions of their own. They return how many rows they changed.
    on_sweep: Sequence[Callable[[], int]]
    # In the transaction that pauses sending because the database went back in time.
    on_loss: Sequence[Callable[[Change, Loss], None]]
    # In the transaction that opens an incident.
    on_incident: Sequence[Callable[[Change, Incident], None]]
    # Adds fields to each operation's representation.
    describers: Sequence[Callable[[Sequence[Operation], Sequence[dict[str, Any]]], None]]


_installed: Hooks | None = None


def install(hooks: Hooks) -> None:
    global _installed
    _installed = hooks
    Change.on_evidence, Change.on_moves = hooks.on_evidence, hooks.on_moves
    Change.on_incident = hooks.on_incident


def installed() -> Hooks:
    """Without its guards Oncely would send unapproved calls, so it does nothing at all."""
    if _installed is None:
        raise ImproperlyConfigured("The hooks are not installed; is `config` in INSTALLED_APPS?")
    return _installed
