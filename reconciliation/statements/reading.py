"""Reading a statement into a worksheet."""

from dataclasses import replace
from functools import partial

from connectors import calls
from connectors.calls import Call, explain
from connectors.lookups.statements import StatementPages
from contracts.format.environment import NotConfigured
from foundation import exact_json
from reconciliation.statements.matching import Matcher
from reconciliation.statements.periods import Period
from reconciliation.statements.turns import Turn
from reconciliation.statements.worksheet import Worksheet


class Reading:
    def __init__(self, period: Period, turn: Turn, sheet: Worksheet) -> None:
        # Why it was not read to its end, and why it may not have been.
        self.incomplete = self.unsure_of_the_end = ""
        self.longest_page = period.books.longest_page
        self._period, self._turn, self._sheet = period, turn, sheet
        try:
            self.destination = calls.destination(period.contract)
        except NotConfigured as error:
            self.destination, self.incomplete = "", explain(error)
        self._call = Call(period.contract, {}, {}, self.destination, "", limiter=turn)
        self.matcher = Matcher(period, self._call, sheet)

    def read(self) -> None:
        asked = self._period.asked()
        for place, must_exist in () if self.incomplete else self._period.places().items():
            whole = self._read(place, asked, must_exist=must_exist)
            if whole.unsure_of_the_end and not self._is_whole_in_halves(place, asked, whole.length):
                self.unsure_of_the_end = whole.unsure_of_the_end

    def _read(
        self, place: str, asked: dict[str, int], *, must_exist: bool = True
    ) -> StatementPages:
        sheet, scope = self._sheet, {"args": exact_json.loads(place or "{}"), "period": asked}
        pages = StatementPages(
            replace(self._call, scope=scope),
            self.longest_page,
            partial(sheet.remember, sheet.new_reading()),
            partial(self.matcher.take, place),
        )
        pages.read()
        self._turn.rest()
        self.longest_page = pages.longest_page
        if pages.doubts and not self.incomplete and (must_exist or not pages.is_refused):
            self.incomplete = f"{place}: {pages.doubts[0]}" if place else pages.doubts[0]
        return pages

    def _is_whole_in_halves(self, place: str, asked: dict[str, int], length: int) -> bool:
        """One page may have been cut off. Two that are each shorter were not."""
        before = self._sheet.count_objects()
        middle = self._period.middle() or (asked["start"] + asked["end"]) // 2
        # Not at that second itself, in which a burst of calls may have made them all.
        for at in (middle + 1, middle - 1):
            halves = (asked | {"end": at}, asked | {"start": at})
            lengths = [self._read(place, half).length for half in halves]
            if max(lengths) != length <= sum(lengths):
                return True
        if self._sheet.count_objects() == before:
            return False
        # The others were cut off, unless they have been made since.
        if is_cut_off := self._read(place, asked).length == length:
            self.incomplete = self.incomplete or (
                f"It ends after {length} objects, and a shorter period shows others. "
                "Page through it with `more` and `next`."
            )
        return not is_cut_off
