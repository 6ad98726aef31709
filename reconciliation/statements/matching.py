"""Whose each listed object is: by its tag or, failing that, by its id. It changes no operation."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from connectors.calls import Call
from connectors.lookups.statements import Line
from connectors.scrubbing import Scrubber
from operations.knowledge import UNNAMED, Knowledge
from operations.models import Effect, Operation
from reconciliation.statements.comparing import can_tell, is_from_the_answer, says_the_same
from reconciliation.statements.periods import AT_ONCE, Period
from reconciliation.statements.worksheet import ACCOUNTED_FOR, STRANGER, Row, Worksheet, sealed

_FIELDS = ("id", "tag", "tool_id", "environment", "account", "knowledge", "credentials")
_MOST_CREDENTIALS = 1000


class Matcher:
    def __init__(self, period: Period, call: Call, sheet: Worksheet) -> None:
        self.lists_our_effects = self.reads_our_tags = self.has_the_same_ids = False
        # An object that has one of these books' tags, and not where `tag` reads.
        self.misplaced_tag_on = ""
        # The hashes of the credentials whose effects it has shown.
        self.credentials: set[str] = set()
        self._period, self._call, self._sheet = period, call, sheet
        self._told_apart = can_tell(period.contract)
        self._fields = (*_FIELDS, *(["arguments"] if period.arguments else []))

    def take(self, place: str, lines: Sequence[Line]) -> None:
        for start in range(0, len(lines), AT_ONCE):
            self._sheet.add(self._rows(place, lines[start : start + AT_ONCE]))

    def _rows(self, place: str, lines: Sequence[Line]) -> list[Row]:
        by_tag = self._tagged(tag for line in lines for tag in (*line.tags, *line.stray_tags))
        unowned = (line for line in lines if by_tag.keys().isdisjoint(line.tags))
        by_id = self._makers(place, [line.observation.object_id for line in unowned])
        rows, scrubber = [], self._call.scrubber()
        for line in lines:
            shown = line.observation
            row = Row(place, shown.object_id, STRANGER, shown.outcome.value, shown.order)
            if owners := [by_tag[tag] for tag in line.tags if tag in by_tag][:1]:
                self.reads_our_tags = True
            else:
                owners = by_id.get(shown.object_id, [])
                if any(self._is_own(by_tag[tag]) for tag in line.stray_tags if tag in by_tag):
                    self.misplaced_tag_on = shown.object_id
            if not owners:
                rows.append(row._replace(tag=line.tags[0] if line.tags else ""))
            elif len(owners) == 1 and self._is_own(owners[0]):
                rows.append(self._own_row(row, line, owners[0], scrubber))
            else:
                # Another tool's, tenant's or environment's, or changed by several operations.
                rows.append(row._replace(owner=ACCOUNTED_FOR))
        return rows

    def _own_row(self, row: Row, line: Line, op: Any, scrubber: Scrubber) -> Row:
        known = Knowledge.load(op.knowledge)
        was = known.objects.get(row.object_id)
        self.lists_our_effects = True
        if was and line.tags:
            self.has_the_same_ids |= is_from_the_answer(self._period.contract, known, row.object_id)
        if len(self.credentials) < _MOST_CREDENTIALS:
            self.credentials.add(op.credentials)
        row = row._replace(owner=str(op.id))
        if was and says_the_same(row.outcome, was.outcome, self._told_apart):
            return row._replace(agrees=len(known.live) <= 1)
        # An effect with no id is taken for this object, unless its operation has another line.
        is_the_one = known.objects.keys() == {UNNAMED} and says_the_same(
            row.outcome, known.objects[UNNAMED].outcome, self._told_apart
        )
        shown = scrubber.observation(line.observation)
        return row._replace(agrees=is_the_one and bool(known.live), sealed=sealed(shown))

    def _is_own(self, op: Any) -> bool:
        books = self._period.books
        is_this_tool = (op.tool_id, op.environment) == (books.tool_id, books.environment)
        return is_this_tool and books.account in ("", op.account)

    def _tagged(self, tags: Iterable[str]) -> dict[str, Any]:
        """Among all operations, since tools, tenants and environments may share one list."""
        wanted, rows = set(tags), Operation.objects.values_list(*self._fields, named=True)
        found = {op.tag: op for op in rows.filter(tag__in=wanted)}
        return found | {str(op.id): op for op in rows.filter(pk__in=wanted - found.keys())}

    def _makers(self, place: str, object_ids: list[str]) -> dict[str, list[Any]]:
        effects = Effect.objects.filter(
            object_id__in=object_ids, operation__destination=self._call.destination
        )
        made = list(effects.values_list("object_id", "operation"))
        rows = Operation.objects.filter(pk__in={operation for _, operation in made})
        ops = {op.id: op for op in rows.values_list(*self._fields, named=True)}
        makers = defaultdict(list)
        for object_id, operation_id in made:
            op = ops[operation_id]
            is_here = self._is_own(op) and (
                not place or self._period.place_of(op.arguments) == place
            )
            # Each list, and each kind of object, may count from 1.
            if is_here or not object_id.isdecimal():
                makers[object_id].append(op)
        return makers
