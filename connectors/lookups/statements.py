"""A statement: all that a provider lists for a period, handed on a page at a time."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import UUID

from connectors.calls import Call, Unreadable, explain
from connectors.lookups.authors import author_test
from connectors.lookups.list_ends import Signs, signs_in
from connectors.lookups.pages import Pages
from connectors.transport import NoAnswer, NothingWritten, Request
from contracts.answers import Observation, Outcome
from contracts.classification import identifier, observe, value_or_none
from contracts.loading.statements import reads_a_call
from contracts.responses import Response
from contracts.templates import Scope, TemplateFailure, as_text

# A tag, or the operation id that 0.1.0 used as one. A provider may drop dashes or change case.
_GROUPS = ("[0-9a-f]{8}", "[0-9a-f]{4}", "[47][0-9a-f]{3}", "[89ab][0-9a-f]{3}", "[0-9a-f]{12}")
_TAG = re.compile(f"{'-'.join(_GROUPS)}|(?<![0-9a-f]){''.join(_GROUPS)}(?![0-9a-f])", re.IGNORECASE)
_MOST_TAGS = 8
# So many pages in a row with nothing new show that `next` does not move on.
_MOST_IDLE_PAGES = 100
# So far into a list, a page that fails is asked for again. Beginning anew might never get further.
_WORTH_RETRYING_FROM, _RETRY_AFTER_SECONDS = 10, (0.2, 1, 3)


class Line(NamedTuple):
    """One listed object. Its body is not scrubbed yet."""

    observation: Observation
    # What `tag` reads that is shaped like one of ours, last first.
    tags: tuple[str, ...]
    # The same, anywhere in an object that has none there.
    stray_tags: tuple[str, ...]


class StatementPages(Pages):
    """Keeps nothing that grows with the list: `remember` and `take` store what they need."""

    def __init__(
        self,
        call: Call,
        longest_page: int,
        remember: Callable[[Iterable[int]], int],
        take: Callable[[list[Line]], None],
    ) -> None:
        contract = call.contract
        assert contract.statement
        super().__init__(call, contract.statement, longest_page)
        # The contract says that there is one page, and the provider does not say so.
        self.unsure_of_the_end = ""
        self._statement, self._keep, self._hand_on = contract.statement, remember, take
        self._first_total = self._listed_before = self._idle_pages = 0
        self._is_answered = False
        self._object_id = self._statement.object_id or contract.item_id
        self._is_listed = author_test(call, self._statement.author, self._deadline)
        author = contract.lookup.author if contract.lookup and not self._statement.author else None
        self._is_own = author_test(call, None if reads_a_call(author) else author, self._deadline)

    @property
    def length(self) -> int:
        return self._rows

    @property
    def is_refused(self) -> bool:
        """The provider gave a definite answer, and no list."""
        return self._is_answered and bool(self.doubts) and not self._rows

    def read(self) -> None:
        try:
            self.read_to_the_end()
        except Exception as error:
            self.doubts.append(explain(error))
        self.doubts = [self._call.scrubber().detail(doubt) for doubt in self.doubts[:1]]

    def _deadline(self) -> float:
        """Each page has its own."""
        limiter = self._call.limiter
        return self._call.deadline_of(self._statement) - (limiter.seconds_waited if limiter else 0)

    def _fetch(self, request: Request) -> Response:
        for pause in _RETRY_AFTER_SECONDS if self._pages > _WORTH_RETRYING_FROM else ():
            try:
                return self._answer(request)
            except (NoAnswer, NothingWritten, Unreadable):
                time.sleep(pause)
        return self._answer(request)

    def _answer(self, request: Request) -> Response:
        self._is_answered = False
        response = self._call.read(request, self._deadline())
        self._is_answered = response.outcome in (Outcome.SUCCEEDED, Outcome.FAILED)
        self._call.require_answer(response)
        return response

    def _remember(self, hashes: Iterable[int]) -> int:
        return self._keep(hashes)

    def _signs(self, response: Response, items: list[Any]) -> Signs:
        """What is made while the list is read raises its total, and is of a later period."""
        signs = super()._signs(response, items)
        self._first_total = self._first_total or signs.total
        if (grown := signs.total - self._first_total) > 0:
            return signs_in(response, items, pages=self._pages, listed=self._listed + grown)
        return signs

    def _doubt_the_end(self, why: str) -> None:
        if self._statement.next:
            self.doubts.append(why)
        else:
            self.unsure_of_the_end = why

    def _take(self, request: Request, response: Response, items: list[Any], scope: Scope) -> None:
        self._idle_pages = 0 if self._listed > self._listed_before else self._idle_pages + 1
        self._listed_before = self._listed
        if self._idle_pages >= _MOST_IDLE_PAGES:
            raise Unreadable(
                f"{_MOST_IDLE_PAGES} pages in a row held nothing new (`more`, `next`)."
            )
        lines, scrubber = [], self._call.scrubber()
        for item in items:
            try:
                line = self._line({**scope, "item": item})
            except TemplateFailure as failure:
                self.doubts = self.doubts or [explain(failure)]
                continue
            if line:
                named = scrubber.observation(replace(line.observation, body=None, parts=None))
                observation = replace(line.observation, object_id=named.object_id)
                lines.append(line._replace(observation=observation))
        self._hand_on(lines)
        del self.doubts[1:]

    def _line(self, scope: Scope) -> Line | None:
        statement, item = self._statement, scope["item"]
        if (statement.when and not statement.when.evaluate(scope)) or not self._is_listed(item):
            return None
        if not (object_id := identifier(self._object_id, scope)):
            raise TemplateFailure(f"an object has no id at {self._object_id} (`object_id`)")
        unread = Observation(outcome=Outcome.UNKNOWN, object_id=object_id, body=item)
        observation = observe(self._call.contract, statement, scope, object_id) or unread
        if tags := _tags_in(value_or_none(statement.tag, scope)):
            # Someone else's copy of a tag is none.
            return Line(observation, tags if self._is_own(item) else (), ())
        return Line(observation, (), _tags_in(item))


def _tags_in(value: Any) -> tuple[str, ...]:
    found = _TAG.findall(as_text(value))[::-1]
    return tuple(str(UUID(text)) for text in found[:_MOST_TAGS])
