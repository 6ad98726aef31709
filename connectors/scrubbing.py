"""Makes what a provider said fit to store: bounded, valid JSON, and free of credentials."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from contracts.answers import Observation
from contracts.format.credentials import MASK as MASK
from contracts.format.credentials import Guess
from contracts.templates import as_text

MAX_STORED_CHARACTERS = 1024 * 1024
MAX_STORED_DEPTH = 64
MAX_ID = 255
MAX_DETAIL = 1000
CUT = "[cut: too large to store]"
# Anything shorter is scrubbed only where it stands alone, or it would mangle words and ids.
SHORTEST_SECRET = 6
# One or two characters, such as the password `x` beside a key, are a placeholder.
_SHORTEST_WORD = 3
_LONG_TEXT = 4096
_NUMBER = re.compile(r"[1-9][0-9]{5,99}")
_SURROGATE = re.compile("[\ud800-\udfff]")

ObservationT = TypeVar("ObservationT", bound=Observation)


class _TooLarge(Exception):
    pass


class Scrubber:
    """`private` values are only kept out of details and ids, which reach logs and events."""

    def __init__(
        self,
        secrets: Iterable[str],
        private: Iterable[str] = (),
        limit: int = MAX_STORED_CHARACTERS,
    ) -> None:
        self._limit = limit
        self._given = list(secrets)
        self._secrets = _longest_first(self._given, SHORTEST_SECRET)
        known = _longest_first((s for s in self._given if not isinstance(s, Guess)), _SHORTEST_WORD)
        short = "|".join(re.escape(each) for each in known if len(each) < SHORTEST_SECRET)
        self._short = re.compile(rf"(?<![^\W_])(?:{short})(?![^\W_])") if short else None
        self._numbers = {int(each) for each in known if _NUMBER.fullmatch(each)}
        self._private = _longest_first(private, _SHORTEST_WORD)
        self._room = 0

    def observation(self, observation: ObservationT, **changes: Any) -> ObservationT:
        # What the provider builds its ids from, such as a project's number, is no credential.
        name = observation.object_id
        kept = [s for s in self._given if not (isinstance(s, Guess) and s in name and s != name)]
        if len(kept) < len(self._given):
            return Scrubber(kept, self._private, self._limit).observation(observation, **changes)
        return replace(
            observation,
            object_id=self.identifier(observation.object_id),
            body=self.value(observation.body),
            parts=observation.parts and {k: self.value(v) for k, v in observation.parts.items()},
            **changes,
        )

    def identifier(self, text: str) -> str:
        for value, alias in self._aliases():
            if value == text or len(value) >= SHORTEST_SECRET:
                text = text.replace(value, alias)
        return self._text(text).replace("\0", "\ufffd")[:MAX_ID]

    def real_identifier(self, text: str) -> str:
        for value, alias in self._aliases():
            text = text.replace(alias, value)
        return text

    def _aliases(self) -> Iterator[tuple[str, str]]:
        """Numbered, so that two ids stay two, and the object can still be read by its id."""
        return ((value, f"[#{number}]") for number, value in enumerate(self._private, 1))

    def detail(self, text: str) -> str:
        for value in self._private:
            text = text.replace(value, MASK)
        return self._prose(text).replace("\0", "\ufffd")[:MAX_DETAIL]

    def value(self, value: Any) -> Any:
        """Whole if it fits. Else its small fields survive, since ids and states are small."""
        try:
            return self._within(value, self._limit)
        except _TooLarge:
            return self._outline(value, levels=2)

    def _outline(self, value: Any, levels: int) -> Any:
        if isinstance(value, str):
            return self._prose(value)[:_LONG_TEXT] + CUT
        if not isinstance(value, dict) or not levels:
            return CUT
        outline = {}
        for name, field in list(value.items())[: 100 if levels > 1 else 20]:
            try:
                outline[self.identifier(str(name))] = self._within(field, _LONG_TEXT)
            except _TooLarge:
                inner = self._outline(field, levels - 1) if isinstance(field, dict) else CUT
                outline[self.identifier(str(name))] = inner
        return outline

    def _within(self, value: Any, room: int) -> Any:
        self._room = room
        return self._copy(value, 0)

    def _copy(self, value: Any, depth: int) -> Any:
        self._room -= len(value) + 4 if isinstance(value, str) else 8
        if self._room < 0 or depth > MAX_STORED_DEPTH:
            raise _TooLarge
        if isinstance(value, str):
            return self._prose(value)
        if isinstance(value, dict):
            self._room -= sum(len(str(name)) + 4 for name in value)
            return {self._text(str(k)): self._copy(v, depth + 1) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [self._copy(member, depth + 1) for member in value]
        if value is None or isinstance(value, int):
            return MASK if value in self._numbers else value
        if isinstance(value, float) and math.isfinite(value):
            return value
        return self._copy(str(value), depth)

    def _prose(self, text: str) -> str:
        return self._short.sub(MASK, self._text(text)) if self._short else self._text(text)

    def _text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def texts_of(value: Any, paths: Iterable[str]) -> list[str]:
    """The values at these paths, in each spelling that a provider might echo, longest first."""
    texts = {text for path in paths for text in texts_at(value, path.split("."))}
    return _longest_first((spelling for text in texts for spelling in _spellings(text)), 1)


def _spellings(text: str) -> tuple[str, ...]:
    if text.isascii() and text.isalnum():
        return (text,)
    in_json = (json.dumps(text, ensure_ascii=escaped)[1:-1] for escaped in (True, False))
    return (text, *in_json, quote(text, safe=""), quote_plus(text))


def texts_at(value: Any, path: list[str]) -> Iterator[str]:
    """Every text and number at or under a dotted path. Lists are looked through."""
    if isinstance(value, list):
        for member in value:
            yield from texts_at(member, path[1:] if path[:1] == ["*"] else path)
    elif isinstance(value, dict):
        for name, member in value.items():
            if not path or path[0] in (name, "*"):
                yield from texts_at(member, path[1:])
    elif not path and value is not None and not isinstance(value, bool):
        yield from {str(value), as_text(value)}


def _longest_first(texts: Iterable[str], shortest: int) -> list[str]:
    return sorted({text for text in texts if len(text) >= shortest}, key=lambda t: (-len(t), t))
