"""The sections that learn something from the provider, and change nothing."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from contracts.format.base import (
    Count,
    Duration,
    Expression,
    PositiveDuration,
    Section,
    Template,
)
from contracts.format.call import Timeout
from contracts.format.rules import Reader, StatusRule
from contracts.templates import Match

OVER_ITEM = ("outcomes", "done", "not_done", "order", "object_id")
_OR_NEVER = BeforeValidator(
    lambda every: None if every is False else every,
    json_schema_input_type=PositiveDuration | Literal[False] | None,
)


class Author(Section):
    """Asks who the credentials belong to, where other people could copy a tag."""

    scope = {"match": ("response", "item")}

    match: Match
    """Whether they made `item`. `response` is the answer to this request, whatever its status."""


class Listing(Reader):
    """Reads a list of the provider's objects, page by page."""

    items: Expression
    """The list of objects in one page."""
    more: Expression
    """Whether there is another page; false if the list is never paged."""
    next: Template | None = None
    """What to add to the request for the next page, or over HTTP its URL."""
    max_pages: Count = 100

    @model_validator(mode="after")
    def _can_page(self) -> Self:
        if self.next is None and self.more.source is not False:
            raise ValueError("`next` is required unless `more` is false")
        return self


class Lookup(Listing):
    """Lists the provider's objects, to find the one that an operation made."""

    scope = {
        **dict.fromkeys(("items", "more", "next"), ("response", "page")),
        **dict.fromkeys(("match", *OVER_ITEM), ("response", "item")),
    }

    match: Match
    """Whether `item` is this operation's."""
    settle: Duration
    """The longest that an effect can take to show here."""
    object_id: Expression | None = None
    """Default: the field of `item` that is named like the call's `object_id`, else `item.id`."""
    max_age: PositiveDuration | None = None
    """How long the provider lists an object."""
    timeout: Timeout | None = None
    """The total for all pages. Default: three times the call's."""
    proves_absence: bool = True
    """False if finding nothing means nothing."""
    author: Author | None = None

    @property
    def is_by_tag(self) -> bool:
        """Otherwise it matches by values, which another operation's object may have too."""
        return self.match.mentions("operation", "id") or self.match.mentions("operation", "tag")

    @model_validator(mode="after")
    def _can_find(self) -> Self:
        if not self.match.mentions("item") and self.match.source is not True:
            raise ValueError("`match` must test `item`, as in item.tag == operation.tag")
        return self


class Statement(Listing):
    """Lists all that the provider made in a period, to compare it with Oncely's records."""

    scope = {
        "*": ("period",),
        **dict.fromkeys(("items", "more", "next"), ("response", "page")),
        **dict.fromkeys(("tag", "when", *OVER_ITEM), ("response", "item")),
    }

    tag: Expression
    """The tag of `item`, or a text that holds it."""
    when: Match | None = None
    """Whether `item` belongs in these books. Default: each one does."""
    covers: Expression | None = None
    """Whether the effect of a call with these `args` is listed. Default: each one is."""
    object_id: Expression | None = None
    """Default: the lookup's."""
    settle: Duration | None = None
    """The longest that an effect can take to show here. Default: the lookup's."""
    padding: Duration = timedelta(minutes=5)
    """Added at both ends of the period, for the provider's clock."""
    every: Annotated[PositiveDuration | None, _OR_NEVER] = timedelta(hours=1)
    """How often workers read it, or false."""
    max_age: PositiveDuration | None = None
    """How long the provider lists an object. Default: the lookup's."""
    max_pages: Count = 100_000
    timeout: Timeout | None = None
    """For each page. Default: three times the call's."""
    author: Author | None = None
    """Leaves out what other people made."""


class Status(Reader):
    """Reads one object by the id that the provider gave it."""

    scope = {
        "*": ("object_id",),
        "object": ("response",),
        **dict.fromkeys(OVER_ITEM, ("response", "item")),
    }

    object: Expression = Expression("response.json")
    """What the rules know as `item`."""
    outcomes: tuple[StatusRule, ...] = ()
    timeout: Timeout | None = None


class Precondition(Section):
    """Reads the target before approval, and again before each send."""

    scope = dict.fromkeys(("require", "version", "show"), ("response",))

    when: Expression | None = None
    """Whether a call with these `args` needs the reading. Default: each one does."""
    require: Expression = Expression(True)
    version: Expression | None = None
    """An approval is void once this changes."""
    show: Template | None = None
    """What the approver sees of the target."""
    if_match: bool = False
    """Send the version as If-Match."""
    timeout: Timeout | None = None

    @model_validator(mode="after")
    def _has_a_version_to_send(self) -> Self:
        if self.if_match and self.version is None:
            raise ValueError("`if_match` needs `version`")
        if self.if_match and self.when:
            raise ValueError("`if_match` needs a reading for every call, so it takes no `when`")
        return self
