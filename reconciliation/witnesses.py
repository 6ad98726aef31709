"""Whether new credentials reach the provider's account that a call in doubt was sent to.

They do if they can see a witness: an effect that was made under the same credentials as that call.
"""

from dataclasses import replace
from typing import Self

from connectors import lookups, reads
from connectors.calls import Call
from contracts.answers import Observation, Outcome
from foundation import exact_json
from operations import payloads, standing
from operations.dispatch.jobs import Job
from operations.evidence import follow
from operations.models import Operation
from operations.states import OFFSETTING, State, Work
from operations.transitions import Checked, Trigger, key_is_usable
from operations.writer import Change

CREDENTIALS_CHANGED = "credentials_changed"
_NEAR, _READ = 500, 20
# An object may have been deleted since, so checks take turns among a few.
_TAKING_TURNS = 3
# A read that fails looks the same as another account's 404.
_MOST_TRIES = 8
_SHORTEST_UNIQUE_ID = 16


def marks_of(op: Operation) -> tuple[str, str]:
    return op.tag, str(op.id)


def bears(marks: tuple[str, str], found: Observation) -> bool:
    return any(mark in exact_json.dumps(found.body) for mark in marks)


def is_unique(object_id: str) -> bool:
    """A number or a short id may well recur in another account."""
    return len(object_id) >= _SHORTEST_UNIQUE_ID and not object_id.isdigit()


class Witness:
    def __init__(self, change: Change, op: Operation, *, by_lookup: bool) -> None:
        self._call, self._known, self._by_lookup = payloads.call_of(op, change), op.known, by_lookup
        self._marks = marks_of(op)
        self.timeout = op.contract.read_timeout

    @classmethod
    def for_the_doubt_of(cls, change: Change, op: Operation) -> Self | None:
        """None if the credentials are unchanged, or nothing could show whose they are."""
        if op.credentials == standing.MIXED or not standing.credentials_changed(change, op):
            return None
        now, usable = standing.credentials_now(change, op), []
        for other in sorted(_made_alike(op), key=lambda other: other.tool_id != op.tool_id):
            lookup = other.contract.lookup
            by_lookup = bool(lookup and (lookup.is_by_tag or other.tool_id == op.tool_id))
            by_status = other.contract.status and other.known.status_id
            if (by_lookup or by_status) and standing.credentials_now(change, other) == now:
                usable.append((other, by_lookup))
        if not usable:
            return None
        chosen, by_lookup = usable[op.check_count % min(len(usable), _TAKING_TURNS)]
        return cls(change, chosen, by_lookup=by_lookup)

    def is_seen(self, asking: Call) -> bool:
        call = replace(self._call, limiter=asking.limiter)
        if not self._by_lookup:
            # Another account may well have an object with the same id.
            seen = reads.read_status(call, self._known.status_id).observations
            return any(bears(self._marks, each) for each in seen)
        assert call.contract.lookup
        by_tag, ids = call.contract.lookup.is_by_tag, self._known.having(Outcome.SUCCEEDED)
        seen = lookups.look_up(call).observations
        return any(by_tag or (each.object_id and each.object_id in ids) for each in seen)


def _made_alike(op: Operation) -> list[Operation]:
    """Any of an account's tools will do, since each may have few calls."""
    if op.account:
        own = Operation.objects.filter(tenant=op.tenant_id, account=op.account, account__gt="")
    else:
        own = Operation.objects.filter(tool=op.tool_id, account="")
    # The newest may all be a backlog that is unsent, or was sent under the new credentials.
    before, after = (
        own.filter(pk__lt=op.pk).order_by("-id"),
        own.filter(pk__gt=op.pk).order_by("id"),
    )
    windows = (own.order_by("-id"), before, after)
    alike = Operation.objects.filter(
        pk__in={pk for each in windows for pk in each.values_list("id", flat=True)[:_NEAR]},
        state__in=[State.SUCCEEDED, *OFFSETTING],
        purged_at=None,
        credentials=op.credentials,
        destination=op.destination,
    )
    return list(alike.exclude(pk=op.pk).order_by("-id")[:_READ])


def begin(change: Change, op: Operation) -> "KeyCheck | None":
    """For a call that cannot itself be read, and that only its key could let go again."""
    if op.state not in (State.OUTCOME_UNKNOWN, State.RECONCILING) or op.check_count >= _MOST_TRIES:
        return None
    if not key_is_usable(op, change.now) or change.now >= (op.reconcile_deadline or change.now):
        return None
    witness = Witness.for_the_doubt_of(change, op)
    return KeyCheck(change, op, witness) if witness else None


class KeyCheck(Job):
    work = Work.CHECK
    _is_seen = False

    def __init__(self, change: Change, op: Operation, witness: Witness) -> None:
        super().__init__(change, op)
        self._witness, self._credentials = witness, standing.credentials_now(change, op)
        if op.state == State.OUTCOME_UNKNOWN:
            change.move(op, State.RECONCILING, "checking")
        self.lease(change, op, witness.timeout)

    def run(self) -> None:
        self._is_seen = self._witness.is_seen(self.call)

    def record(self, change: Change, op: Operation) -> None:
        if not self.release(op):
            return
        op.check_count += 1
        if self._is_seen:
            op.credentials = self._credentials
        # Credentials that have changed once more are tried in their turn.
        checked = Checked.NO if standing.credentials_changed(change, op) else Checked.IN_FULL
        follow(change, op, Trigger(CREDENTIALS_CHANGED, op.detail, checked), news=False)
