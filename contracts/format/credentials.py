"""Telling a credential by its name, or by its place in a URL."""

import hashlib
import html
import json
import re
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

MASK = "[redacted]"

_SECRET_NAME = re.compile(
    r"authorization|cookie|passw|secret|credential|(^|[-_])(auth|token|key)$|(api|access)[-_]?(key|token)",
    re.IGNORECASE,
)
# Too vague to refuse a contract for, and enough to keep a value out of sight.
_TELLING_NAME = re.compile(r"hook|session|(^|[-_])(pass|pwd?|pin|pat|sig)$", re.IGNORECASE)
_PUBLIC_NAME = re.compile(
    r"(^|[-_])(s?id|name|user|username|login|email|account|org|organization|owner|project|repo"
    r"|tenant|region|host|port|domain|version|env|environment|stage|mode|level|lang|language"
    r"|locale|tz|accept|type|agent|file|dir|home)$",
    re.IGNORECASE,
)
_URL = re.compile(
    r"(?P<scheme>[\w+.:-]+://)(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)(?P<query>.*)",
    re.DOTALL,
)
_WORD = re.compile(r"[A-Z]?[a-z]{0,15}|v?\d{1,4}((alpha|beta)\d?)?")
SHORTEST_KEY = 6
_LONGEST_WORDS = 20


class Guess(str):
    """A value that is hidden only because nothing says that it may be shown."""


def names_a_secret(name: str) -> bool:
    """Whether a header, parameter or variable of this name carries a credential."""
    return bool(_SECRET_NAME.search(name)) and "idempoten" not in name.lower()


def hints_at_a_secret(name: str) -> bool:
    return names_a_secret(name) or bool(_TELLING_NAME.search(name))


def names_no_secret(name: str) -> bool:
    return bool(_PUBLIC_NAME.search(name)) and not hints_at_a_secret(name)


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def keys_in(url: str, *, is_secret: bool) -> list[str]:
    """Its password, and the parts of its path and query that are not plain words or versions."""
    if not (parts := _URL.match(url)):
        return []
    user, _, password = (parts["login"] or "").partition(":")
    keys = [password] if password else []
    segments = parts["path"].strip("/").split("/")
    pairs = [pair.partition("=") for pair in re.split("[?&;#]", parts["query"])]
    keys += [value for name, _, value in pairs if value and hints_at_a_secret(name)]
    if is_secret and not keys and len(segments[-1]) >= SHORTEST_KEY:
        keys.append(segments[-1])
    others = (user, *segments, *(value or name for name, _, value in pairs))
    return keys + [text if is_secret else Guess(text) for text in others if _may_be_a_key(text)]


def _may_be_a_key(text: str) -> bool:
    are_words = len(text) <= _LONGEST_WORDS and all(map(_WORD.fullmatch, re.split("[-_.]", text)))
    return len(text) >= SHORTEST_KEY and not are_words


def login_in(url: str) -> list[str]:
    parts = _URL.match(url)
    return parts["login"].split(":", 1) if parts and parts["login"] else []


def spellings(secret: str) -> set[str]:
    """As it is, and as a URL, JSON or HTML may carry it."""
    forms = (secret, unquote(secret))
    escaped = (quote(form, safe, errors="replace") for form in forms for safe in ("", "/:@+=,"))
    once = json.dumps(secret)[1:-1]
    # Twice, where a detail quotes an answer that itself quotes JSON.
    in_json = (once, once.replace("/", "\\/"), json.dumps(once)[1:-1])
    others = (quote_plus(secret, errors="replace"), html.escape(secret))
    return {type(secret)(form) for form in (*forms, *escaped, *in_json, *others)}


@lru_cache(maxsize=1024)
def concealed(destination: str, secrets: tuple[str, ...]) -> str:
    """Without the secrets in its URL, and with a digest by which a change in them shows."""
    if not (parts := _URL.search(destination)):
        return destination
    rest = parts["path"] + parts["query"]
    for secret in sorted(secrets, key=lambda text: (-len(text), text)):
        rest = rest.replace(secret, MASK)
    shown = destination[: parts.end("scheme")] + parts["host"] + rest
    return shown if shown == destination else f"{shown} #{slow_digest(destination)}"


@lru_cache(maxsize=1024)
def slow_digest(text: str) -> str:
    """Slow, to hinder guessing. A key would tie the digest to a secret that can be rotated."""
    return hashlib.scrypt(text.encode(), salt=b"destination", n=2**13, r=8, p=1, dklen=6).hex()
