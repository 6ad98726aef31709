"""Checks on the names, globs and addresses that administrators type."""

import re
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from foundation.errors import INVALID_REQUEST, Refusal

_SLUG = re.compile(r"[a-z0-9][a-z0-9._-]{0,62}")
_NAME = re.compile(r"\w[\w .@+'-]{0,149}")
_GLOB = re.compile(r"[\w.*?!\[\]-]{1,255}")
_ACCOUNT = re.compile(r"\w[\w.@+:|-]{0,254}")
_ACCOUNT_GLOB = re.compile(r"([\w.@+:|*?-]|\[!?(\w(-\w)?)+\]){1,255}")


def fold(name: str) -> str:
    """The spelling under which two names count as the same."""
    return unicodedata.normalize("NFKC", name.strip()).lower()


def slug(text: str, what: str) -> str:
    if not _SLUG.fullmatch(fold(text)):
        raise Refusal(
            INVALID_REQUEST,
            f"{text[:80]!r} cannot name {what}: use up to 63 of a-z, 0-9, '.', '_' and '-'.",
        )
    return fold(text)


def principal_name(text: str) -> str:
    name = unicodedata.normalize("NFKC", text.strip())
    if not _NAME.fullmatch(name):
        raise Refusal(
            INVALID_REQUEST,
            f"{text[:80]!r} cannot be a name: use up to 150 letters, digits, spaces and .@+'_-",
        )
    return name


def globs(text: str) -> list[str]:
    """One glob, or several with commas or spaces between them."""
    found = text.replace(",", " ").split()
    if not found or not all(_GLOB.fullmatch(glob) for glob in found):
        raise Refusal(
            INVALID_REQUEST,
            f"{text[:80]!r} is not a list of tools: write it like 'payments.*,mail.send'.",
        )
    return found


def can_name_an_account(text: str) -> bool:
    return bool(_ACCOUNT.fullmatch(text))


def account_name(text: str) -> str:
    """Kept to the letter, since customers' ids may differ only in case."""
    if not can_name_an_account(text.strip()):
        # Not quoted: it may be a value that was typed in the name's place.
        raise Refusal(
            INVALID_REQUEST,
            "An account's name is up to 255 letters, digits and _.@+:|- "
            "and begins with a letter or a digit.",
            field="name",
        )
    return text.strip()


def account_globs(text: str) -> str:
    found = text.replace(",", " ").split()
    try:
        if found and all(_ACCOUNT_GLOB.fullmatch(glob) for glob in found):
            re.compile(as_regex(found))
            return ",".join(found)
    except re.error:
        pass
    raise Refusal(
        INVALID_REQUEST, f"{text[:80]!r} is not a list of accounts: write it like 'acme,eu-*'."
    )


def as_regex(globs: Iterable[str]) -> str:
    """For the database, which does not read the dialect that `fnmatch.translate` writes."""
    signs = str.maketrans({"*": ".*", "?": ".", "!": "^", ".": "[.]", "+": "[+]", "|": "[|]"})
    return f"^({'|'.join(glob.translate(signs) for glob in globs)})$"


def covers(globs: Iterable[str], name: str) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def mail_address(text: str) -> str:
    address = text.strip()
    try:
        if address:
            validate_email(address)
    except ValidationError:
        raise Refusal(INVALID_REQUEST, f"{text[:80]!r} is not a mail address.") from None
    if len(address) > 254:
        raise Refusal(INVALID_REQUEST, "A mail address has at most 254 characters.")
    return address


def acts_for(text: str) -> str:
    if len(text) > 255 or not text.isprintable():
        raise Refusal(INVALID_REQUEST, "on_behalf_of is at most 255 printable characters.")
    return text.strip()
