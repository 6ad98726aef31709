"""Whether a page is the last of its list, by what the provider shows and not by the contract."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from contracts.classification.bodies import document, plain_name
from contracts.responses import Response

_FLAGS = {"hasmore", "hasnext", "hasnextpage", "more", "moreresults", "truncated", "istruncated"}
_LAST_FLAGS = {"islast", "islastpage"}
_CURSORS = {
    *("next", "nextpage", "nexturl", "nextlink", "nextpageurl", "nextpageuri", "odatanextlink"),
    *("nextcursor", "nexttoken", "nextpagetoken", "nextmarker", "nextoffset", "nextrecordsurl"),
    *("continuationtoken", "nextcontinuationtoken", "lastevaluatedkey"),
}
_TOTALS = {
    *("total", "totalcount", "totalitems", "totalresults", "totalentries", "totalelements"),
    *("totalrecords", "totalsize", "count", "odatacount"),
}
_PAGE_TOTALS = {"totalpages", "pagecount", "lastpage", "pages"}
_PAGE_LINKS = {"next", "prev", "previous", "first", "last"}
_DEEPEST = 5
_NO_CONTENT = 204
# The first of several lines of JSON is JSON too.
_JSON_LINES = re.compile("ndjson|jsonl|json-?(seq|lines)", re.IGNORECASE)


@dataclass
class Signs:
    """The names of the fields and headers that say so."""

    of_more: list[str] = field(default_factory=list)
    of_the_end: list[str] = field(default_factory=list)
    # How many objects the whole list is said to have.
    total: int = 0

    def note(self, name: str, *, more: bool) -> None:
        (self.of_more if more else self.of_the_end).append(name)


def signs_in(response: Response, items: list[Any], *, pages: int, listed: int) -> Signs:
    """`pages` and `listed` count the pages and the objects read so far, this page's included."""
    signs, cursors = Signs(), Signs()
    # A total that equals the page's length may count only the page.
    page_sized = set()
    if links := _PAGE_LINKS.intersection(response.extra.get("links", ())):
        cursors.note("links", more="next" in links)
    body = document(response)
    headers = {name.removeprefix("x-"): text for name, text in response.headers.items()}
    headers["total"] = headers.get("total") or headers.get("content-range", "").rpartition("/")[2]
    for key, value in (*headers.items(), *_beside(items, body, _DEEPEST)):
        name = plain_name(key).removeprefix("pagination")
        word = str(value).lower() if isinstance(value, str | int) else ""
        if name in _FLAGS | _LAST_FLAGS and word in ("true", "false"):
            signs.note(key, more=(word == "true") == (name in _FLAGS))
        elif name in _CURSORS:
            cursors.note(key, more=bool(value) and word != "0")
        elif name in _TOTALS | _PAGE_TOTALS and word.isdecimal() and len(word) < 20:
            more = int(word) > (listed if name in _TOTALS else pages)
            # A `count` is often the page's own, which says nothing of the end.
            if more or name != "count":
                signs.note(key, more=more)
            if name in _TOTALS:
                signs.total = max(signs.total, int(word))
            if name in _TOTALS and int(word) == len(items):
                page_sized.add(key)
    # Some providers give a cursor on the last page too, and say in another way that it is the last.
    signs.of_more += [name for name in cursors.of_more if name == "links" or not signs.of_the_end]
    if cursors.of_more:
        signs.of_the_end = [name for name in signs.of_the_end if name not in page_sized]
    signs.of_the_end += cursors.of_the_end
    return signs


def may_be_cut_short(response: Response) -> bool:
    """With no length, only JSON's last bracket or a compression's last block marks the end."""
    headers = response.headers
    is_packed = response.text and headers.get("content-encoding", "").lower() in ("gzip", "deflate")
    is_lines = _JSON_LINES.search(headers.get("content-type", ""))
    is_closed = isinstance(response.json, dict | list) and not is_lines
    return response.has_no_length and not (is_packed or is_closed or response.status == _NO_CONTENT)


def _beside(items: list[Any], holder: Any, depth: int) -> Iterator[tuple[str, Any]]:
    """The fields around the list. Those of a listed object are its own business."""
    if depth and isinstance(holder, dict) and holder not in items:
        for key, value in holder.items():
            yield key, value
            yield from _beside(items, value, depth - 1)
