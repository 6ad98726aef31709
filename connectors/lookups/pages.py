"""Reading a provider's list to its end, and noting each reason to doubt that it was."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from connectors.calls import Call, Unreadable
from connectors.lookups.list_ends import Signs, may_be_cut_short, signs_in
from connectors.transport import Request
from contracts.classification import as_number
from contracts.classification.bodies import complaint, document, envelopes, leaves, plain_name
from contracts.format.reads import Listing
from contracts.responses import Response
from contracts.templates import Scope, as_text

# Providers do not cap their pages below this, unless they are asked to.
SMALLEST_CAP = 10
_PARTIAL_CONTENT = 206
_INCOMPLETE = {"incompleteresults", "incompletesearch", "timedout"}
_OFFSETS = {"offset", "skip", "startat", "startindex"}
_DATES = (("operation", "created_at"), ("operation", "created_epoch"), ("period",))


class Pages(ABC):
    """`longest_page` is the most objects that the provider is known to have given at once."""

    def __init__(self, call: Call, listing: Listing, longest_page: int) -> None:
        # Why what was not listed may still exist.
        self.doubts: list[str] = []
        self.longest_page = longest_page
        self._call, self._listing = call, listing
        self._first: Request = {}
        # `_listed` counts a repeated object once, and `_rows` each time.
        self._pages = self._rows = self._listed = 0

    @abstractmethod
    def _fetch(self, request: Request) -> Response:
        """Raises unless the provider answers."""

    @abstractmethod
    def _take(self, request: Request, response: Response, items: list[Any], scope: Scope) -> None:
        """Is handed each page."""

    @abstractmethod
    def _remember(self, hashes: Iterable[int]) -> int:
        """Returns how many of them are new."""

    def read_to_the_end(self) -> None:
        self._first = self._call.render(self._listing)
        response, items, scope = self._read(self._first)
        while True:
            signs = self._signs(response, items)
            if self._has_more(scope):
                if self._skips(scope):
                    self.doubts.append(f"`next` skips objects: only {self._rows} were read.")
                response, items, scope = self._read(self._next(scope))
            elif sign := self._contradiction(signs):
                # Then `next` may skip some, but it may still find the effect.
                self.doubts.append(f"`more` ends the list, but `{sign}` says that it goes on.")
                response, items, scope = self._read(self._next(scope))
            elif self._end_is_plain(signs, items) or not (beyond := self._beyond(items, scope)):
                return
            else:
                self.doubts.append("`more` ends the list, but there is another page.")
                response, items, scope = beyond

    def _read(self, request: Request) -> tuple[Response, list[Any], Scope]:
        listing = self._listing
        if not self._remember([hash(("request", as_text(request)))]):
            raise Unreadable("The provider's cursor leads back to a page already read.")
        if self._pages >= listing.max_pages:
            raise Unreadable(f"There are more than {listing.max_pages} pages (`max_pages`).")
        self._pages += 1
        response = self._fetch(request)
        scope = {**self._call.scope, "response": response.fields, "page": self._pages}
        items = listing.items.evaluate(scope)
        if not isinstance(items, list):
            raise Unreadable(f"{listing.items} is not a list.")
        self.longest_page = max(self.longest_page, len(items))
        self._rows += len(items)
        self._listed += self._remember(hash(as_text(item)) for item in items)
        self._take(request, response, items, scope)
        if may_be_cut_short(response):
            self.doubts.append("The answer states no length, so it may have been cut short.")
        _require_whole_page(response, items)
        return response, items, scope

    def _signs(self, response: Response, items: list[Any]) -> Signs:
        return signs_in(response, items, pages=self._pages, listed=self._listed)

    def _has_more(self, scope: Scope) -> bool:
        listing = self._listing
        more = listing.more.evaluate(scope)
        # An empty cursor ends a list. A null where true or false belongs says nothing.
        is_cursor = listing.next and any(
            path == listing.more.path for path, _ in listing.next.reads
        )
        if not more and more is not False and not is_cursor:
            raise Unreadable(f"{listing.more} is neither true nor false.")
        return bool(more)

    def _next(self, scope: Scope) -> Request:
        call = self._call
        if self._listing.next is None:
            raise Unreadable("The contract has no `next`.")
        page = self._listing.next.render(scope)
        return call.transport.with_page(call.contract.connection, self._first, page)

    def _skips(self, scope: Scope) -> bool:
        """An offset that was worked out for longer pages jumps past what they left out."""
        if (step := self._listing.next) is None:
            return False
        now, later = (step.render({**scope, "page": scope["page"] + ahead}) for ahead in (0, 1))
        # Of its numbers, those that grow with the page, as a page size does not, or are so named.
        offsets = [a for a, b in zip(_numbers(now), _numbers(later), strict=False) if b > a + 1]
        if isinstance(now, dict):
            offsets += _numbers([now[key] for key in now if plain_name(key) in _OFFSETS])
        return any(number > self._rows + 1 for number in offsets)

    def _contradiction(self, signs: Signs) -> str:
        return "" if self._stops_by_date(signs) else next(iter(signs.of_more), "")

    def _stops_by_date(self, signs: Signs) -> bool:
        """`more` saw that the list goes on, and leaves what is older unread."""
        more = self._listing.more
        read = {str(key).lower() for path, _ in more.reads for key in path}
        saw_it = any(sign.lower() in read for sign in signs.of_more)
        return saw_it and any(more.mentions(*name) for name in _DATES)

    def _end_is_plain(self, signs: Signs, items: list[Any]) -> bool:
        is_stated = signs.of_the_end or self._listing.more.path or self._stops_by_date(signs)
        return bool(is_stated) or not items or len(items) < self.longest_page

    def _beyond(self, items: list[Any], scope: Scope) -> tuple[Response, list[Any], Scope] | None:
        """A page as full as any may have been cut off. The next, if it can be had, settles that."""
        listed = self._listed
        may_be_cut = len(items) >= SMALLEST_CAP or (
            len(items) > 1 and len(items) in _numbers(self._first)
        )
        with suppress(Exception):
            page = self._read(self._next(scope))
            if self._listed > listed:
                return page
            may_be_cut &= bool(page[1]) or self._skips(scope)
        if may_be_cut or self._listed > listed:
            self._doubt_the_end(
                f"The last page has {len(items)} objects, as many as the provider has ever given, "
                "and nothing says that the list ends there."
            )
        return None

    def _doubt_the_end(self, why: str) -> None:
        self.doubts.append(why)


def _numbers(request: Any) -> list[float]:
    return [number for leaf in leaves(request) if (number := as_number(leaf)) is not None]


def _require_whole_page(response: Response, items: list[Any]) -> None:
    is_partial = False
    for part in envelopes(document(response), items):
        if what := complaint(part):
            raise Unreadable(f"The answer {what}.")
        fields = part.items() if isinstance(part, dict) else ()
        is_partial |= any(value and plain_name(key) in _INCOMPLETE for key, value in fields)
    if is_partial or response.status == _PARTIAL_CONTENT:
        raise Unreadable("The answer says that it is incomplete.")
