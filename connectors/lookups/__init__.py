"""A lookup: finding one operation's objects. Whatever goes wrong makes it inconclusive."""

from collections.abc import Iterable
from typing import Any

from connectors.calls import Call, Unreadable, explain
from connectors.lookups.authors import author_test
from connectors.lookups.near_misses import near_miss
from connectors.lookups.pages import Pages
from connectors.transport import Request
from contracts.answers import Finding, Observation, Outcome
from contracts.classification import identifier, matches, observe
from contracts.format.reads import Lookup
from contracts.responses import Response
from contracts.templates import Scope, TemplateFailure

MAX_MATCHES = 100


def look_up(call: Call, longest_page: int = 0) -> Finding:
    """`longest_page` is the most objects that the provider is known to have given at once.

    What was found before a failure is still reported; only `complete` is lost.
    """
    assert call.contract.lookup
    search = _Search(call, call.contract.lookup, longest_page)
    try:
        search.read_to_the_end()
    except Exception as error:
        search.doubts.append(explain(error))
    scrubber = call.scrubber()
    return Finding(
        observations=tuple(map(scrubber.observation, search.found)),
        complete=not search.doubts,
        detail=scrubber.detail(search.doubts[0] if search.doubts else ""),
        near_miss=search.nearly_found,
        by_values=search.by_values,
        longest_page=search.longest_page,
        numbers=frozenset(search.numbers),
    )


class _Search(Pages):
    def __init__(self, call: Call, lookup: Lookup, longest_page: int) -> None:
        super().__init__(call, lookup, longest_page)
        self.found: list[Observation] = []
        self.nearly_found = self.by_values = False
        self.numbers: set[int] = set()
        self._lookup, self._deadline = lookup, call.deadline_of(lookup)
        self._is_own = author_test(call, lookup.author, lambda: self._deadline)
        self._seen: set[int] = set()

    def _fetch(self, request: Request) -> Response:
        response = self._call.read(request, self._deadline)
        self._call.require_answer(response)
        return response

    def _remember(self, hashes: Iterable[int]) -> int:
        before = len(self._seen)
        self._seen.update(hashes)
        return len(self._seen) - before

    def _take(self, request: Request, response: Response, items: list[Any], scope: Scope) -> None:
        self.by_values = bool(response.extra.get("by_values"))
        passed_by = [item for item in items if not self._takes({**scope, "item": item})]
        if shown := near_miss(self._call, request, response, passed_by, found=bool(self.found)):
            self.nearly_found = True
            self.doubts.insert(0, f"The answer shows {shown}, where `match` did not find it.")

    def _takes(self, scope: Scope) -> bool:
        """An item that cannot be tested spoils the proof of absence, but hides no other."""
        contract = self._call.contract
        if (object_id := identifier(contract.item_id, scope)).isdecimal():
            self.numbers.add(int(object_id))
        try:
            if not matches(contract, scope):
                return False
            if not self._is_own(scope["item"]):
                return True  # Someone else's copy, which is no sign of a fault in `match`.
        except TemplateFailure as failure:
            self.doubts.append(explain(failure))
            return False
        # An object can move from one page to the next while we read.
        if not object_id or all(object_id != each.object_id for each in self.found):
            unread = Observation(outcome=Outcome.UNKNOWN, object_id=object_id, body=scope["item"])
            self.found.append(observe(contract, self._lookup, scope, object_id) or unread)
        if len(self.found) >= MAX_MATCHES:
            raise Unreadable(f"{MAX_MATCHES} objects or more match.")
        return True
