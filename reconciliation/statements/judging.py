"""From a worksheet to differences. It counts them first: a great many point at the statement."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import TypeVar
from uuid import UUID

from contracts.answers import Observation, Outcome
from operations import standing
from operations.incidents import open_incident
from operations.models import Effect, Incident, Operation
from operations.states import State
from operations.writer import Change, changing
from reconciliation.models import Difference
from reconciliation.statements import comparing, differences, effects
from reconciliation.statements.comparing import Comparison, Kind, word_for
from reconciliation.statements.effects import Reply
from reconciliation.statements.periods import AT_ONCE, Period
from reconciliation.statements.reading import Reading
from reconciliation.statements.turns import ACTOR, Turn
from reconciliation.statements.worksheet import ACCOUNTED_FOR, Note, Worksheet

T = TypeVar("T")

# So many new cases of one kind are believed in any statement, and more than the second in none.
# Between the two, they must concern no more than half of its operations.
FEW, MANY = 20, 100

_TO_WEIGH, _LEFT_OUT = "to weigh", "left out"
_UNCONFIRMED = "It has never been seen to list an effect."
_LISTS_NONE = "It lists no effect of the period."
_SYMPTOMS = {
    Kind.DUPLICATE: "were sent once, and have several objects in it",
    Kind.MISSING: "succeeded, and are not in it",
    Kind.LATE_EFFECT: "had no effect, and have an object in it",
    Kind.CONTRADICTION: "have an object whose state it gives otherwise",
}


class Doubted(Exception):
    """The statement is likelier to be mistaken than Oncely's records are."""


class Judge:
    def __init__(
        self, period: Period, reading: Reading, sheet: Worksheet, turn: Turn, began: datetime
    ) -> None:
        self.settled = self.left_out = 0
        # Operations that were in motion are left for a later run, which must reach back to them.
        self.closed_until = period.end
        self._period, self._reading, self._sheet, self._turn = period, reading, sheet, turn
        self._books, self._began = period.books, began
        self._told_apart = comparing.can_tell(period.contract)
        self._listed = sheet.count_operations()
        self._suspects: Counter[Kind] = Counter()
        self._examples: dict[Kind, str] = {}
        # The operations whose ids were looked up, and whether they are of the statement's kind.
        self._tested: dict[UUID, bool] = {}

    def judge(self, *, trusts: bool) -> None:
        """Raises Doubted before it has changed anything, unless it `trusts` the statement."""
        matcher = self._reading.matcher
        reads_our_tags = matcher.reads_our_tags or self._books.has_the_same_ids
        if matcher.misplaced_tag_on and not (reads_our_tags or trusts):
            raise Doubted(
                f"{matcher.misplaced_tag_on} has an operation's tag, "
                f"but not at {self._period.statement.tag} (`tag`)."
            )
        self._survey_listed()
        if not self._reading.incomplete:
            self._survey_expected(trusts=trusts)
        if not trusts:
            self._require_plausible()
        self._ask_again(trusts=trusts)
        for note in self._sheet.notes(_TO_WEIGH):
            self._weigh(UUID(note.operation))
        for note in () if self._reading.incomplete else self._sheet.notes(Kind.MISSING):
            self._report_missing(note)
        self._report_strangers()

    def _survey_listed(self) -> None:
        for ids in _batches(self._sheet.to_look_into()):
            for op in Operation.objects.filter(pk__in=ids).order_by("id"):
                self._turn.keep()
                comparison = self._compare(op)
                if comparison.is_by_guess and self._is_a_wrong_guess(op):
                    comparison = self._compare(op)
                new = differences.only_new(self._drafts(op, comparison))
                if new or (comparison.evidence and not comparison.differences):
                    self._sheet.note(Note(_TO_WEIGH, str(op.id)))
                for kind in {Kind(each.kind) for each in new} & _SYMPTOMS.keys():
                    # A second effect of a call that was sent again needs no other explanation.
                    if kind is not Kind.DUPLICATE or op.attempt_count == 1:
                        self._suspect(kind, op)

    def _is_a_wrong_guess(self, op: Operation) -> bool:
        """Another id may be another kind of id, or a twin of an object from before the period."""
        if len(self._tested) >= FEW or op.purged_at or not op.contract.lookup:
            return False
        found = {each.object_id for each in effects.look_up(op, self._turn).observations}
        listed = (each.object_id for each in self._lines(op))
        return self._tested.setdefault(op.id, found.issuperset([*op.known.live, *listed]))

    def _survey_expected(self, *, trusts: bool) -> None:
        for batch in self._period.expected():
            self._turn.keep()
            unlisted = {op_id: name for op_id, name in batch if not self._lists(op_id, name)}
            for op in Operation.objects.filter(pk__in=unlisted).order_by("id"):
                name, place = unlisted[op.id], self._period.place_of(op.arguments)
                if place is None or self._lists_by_id(place, name) or effects.may_have_changed(op):
                    continue
                if not differences.only_new([self._missing(op.id, place, name, "")]):
                    continue
                if self._could_list(op):
                    self._sheet.note(Note(_LEFT_OUT, str(op.id), place, name))
                    self._suspect(Kind.MISSING, op)
                elif not trusts:
                    raise Doubted(
                        f"It lacks the effect of {op.id}, which was sent to another destination "
                        "or under other credentials."
                    )
                if self._suspects[Kind.MISSING] > MANY and not trusts:
                    return

    def _lists(self, operation_id: UUID, name: str) -> bool:
        lines = self._sheet.lines_of(operation_id)
        if any(line.object_id == name or line.outcome != Outcome.FAILED for line in lines):
            return True
        # A failed object that stands for the effect is a contradiction, and is reported as that.
        return bool(lines) and not (name and self._books.has_the_same_ids)

    def _lists_by_id(self, place: str, name: str) -> bool:
        """A later call may have put its own tag on the object."""
        line = self._sheet.line(place, name)
        return bool(line and (self._books.has_the_same_ids or line.owner == ACCOUNTED_FOR))

    def _could_list(self, op: Operation) -> bool:
        if op.credentials not in self._reading.matcher.credentials and (
            standing.credentials_changed(Change(ACTOR), op)
        ):
            return False  # It may have gone to another account.
        return effects.went_to(op, self._period.contract, self._reading.destination)

    def _suspect(self, kind: Kind, op: Operation) -> None:
        self._suspects[kind] += 1
        self._examples.setdefault(kind, str(op.id))

    def _require_plausible(self) -> None:
        compared = self._listed + self._suspects[Kind.MISSING]
        for kind, count in self._suspects.items():
            if count > MANY or (count > FEW and count * 2 > compared):
                raise Doubted(
                    f"{f'Over {MANY}' if count > MANY else count} operations {_SYMPTOMS[kind]}, "
                    f"such as {self._examples[kind]}."
                )

    def _ask_again(self, *, trusts: bool) -> None:
        reading, is_confirmed = self._reading, self._books.is_confirmed
        unsure = reading.unsure_of_the_end if is_confirmed else _UNCONFIRMED
        for note in self._sheet.notes(_LEFT_OUT):
            op = Operation.objects.get(pk=note.operation)
            reply, heard = effects.ask_again(op, self._turn, is_seconded=is_confirmed)
            self._turn.keep()
            if reply is Reply.EXISTS:
                self.left_out += 1
                unsure = unsure or ("" if reading.matcher.lists_our_effects else _LISTS_NONE)
            if unsure and not trusts and reply is not Reply.IS_GONE:
                exists = ", which exists" if reply is Reply.EXISTS else ""
                reading.incomplete = f"It lacks the effect of {op.id}{exists}. {unsure}"
                return
            if reply is not Reply.EXISTS:
                self._sheet.note(note._replace(kind=Kind.MISSING, detail=heard))
            elif self.left_out > FEW and not trusts:
                raise Doubted(f"It leaves out effects that exist, such as {op.id}'s.")

    def _weigh(self, operation_id: UUID) -> None:
        self._turn.keep()
        with changing(ACTOR) as change:
            op = change.lock(operation_id)
            comparison = self._compare(op)
            if self._is_in_motion(op, comparison):
                self.closed_until = min(self.closed_until, op.first_attempt_at or op.created_at)
                return
            new = differences.only_new(self._drafts(op, comparison))
            if comparison.differences and not new:
                return
            was_settled = op.settled
            if not effects.weigh(change, op, comparison):
                # By the provider's own order, its word is older than ours.
                new = [each for each in new if each.kind != Kind.CONTRADICTION]
            Difference.objects.bulk_create(new)
            self.settled += op.settled and not was_settled

    def _is_in_motion(self, op: Operation, comparison: Comparison) -> bool:
        newer = Effect.objects.filter(
            operation=op, object_id__in=comparison.disputed, seen_at__gt=self._period.end
        )
        return op.state == State.DISPATCHING or newer.exists()

    def _report_missing(self, note: Note) -> None:
        self._turn.keep()
        with changing(ACTOR) as change:
            op = change.lock(UUID(note.operation))
            stands = note.object_id in op.known.having(Outcome.SUCCEEDED, Outcome.PARTIAL)
            detail = f"The statement does not list it. {note.detail}"
            name = note.object_id or effects.id_in_its_result(op)
            new = differences.only_new([self._missing(op.id, note.place, name, detail)])
            if new and stands and not effects.may_have_changed(op):
                effects.report_missing(change, op, detail)
                Difference.objects.bulk_create(new)

    def _report_strangers(self) -> None:
        version = self._books.tool.current
        assert version
        for batch in _batches(self._sheet.strangers()):
            self._turn.keep()
            drafts = []
            for row in batch:
                kind = Kind.UNKNOWN_TAG if row.tag else Kind.UNTAGGED
                whose = (
                    f"no operation has its tag {row.tag}" if row.tag else "it has no tag of ours"
                )
                detail = f"The provider lists it as {word_for(row.outcome)}, and {whose}."
                drafts.append(self._draft(kind, row.place, row.object_id, detail))
            with changing(ACTOR) as change:
                new = Difference.objects.bulk_create(differences.only_new(drafts))
                if lost := next((each for each in new if each.kind == Kind.UNKNOWN_TAG), None):
                    detail = (
                        f"{lost.object_id}: {lost.detail} The database may have lost a commit, "
                        "or another installation may have made it."
                    )
                    unknown_tag = Incident.Kind.UNKNOWN_TAG
                    open_incident(change, version, unknown_tag, detail, self._books.account)

    def _lines(self, op: Operation) -> list[Observation]:
        shown = (row.observation for row in self._sheet.lines_of(op.id))
        by_id = {each.object_id: effects.without_private_values(op, each) for each in shown}
        return list(by_id.values())

    def _compare(self, op: Operation) -> Comparison:
        contract, known, lines = op.contract, op.known, self._lines(op)
        exact = comparing.exact_ids(contract, known, same_ids=self._books.has_the_same_ids)
        comparison = comparing.compare(
            known,
            op.state,
            op.attempt_count,
            lines,
            told_apart=self._told_apart,
            exact=known.object_ids if self._tested.get(op.id) else exact,
            may_have_changed=effects.may_have_changed(op),
        )
        shown = comparison.evidence
        if any(comparing.may_be_unfinished(contract, each, self._told_apart) for each in shown):
            comparison.settle_nothing()
        return comparison

    def _drafts(self, op: Operation, comparison: Comparison) -> list[Difference]:
        place = self._sheet.lines_of(op.id)[0].place if comparison.differences else ""
        return [
            self._draft(each.kind, place, each.object_id, each.detail, op.id)
            for each in comparison.differences
        ]

    def _missing(self, operation_id: UUID, place: str, name: str, detail: str) -> Difference:
        return self._draft(Kind.MISSING, place, name, detail, operation_id)

    def _draft(
        self, kind: Kind, place: str, name: str, detail: str, operation_id: UUID | None = None
    ) -> Difference:
        return differences.drafted(
            self._books, self._began, kind, name, detail, place=place, operation_id=operation_id
        )


def _batches(values: Iterator[T]) -> Iterator[list[T]]:
    while batch := list(islice(values, AT_ONCE)):
        yield batch
